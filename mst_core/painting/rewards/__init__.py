"""Scoring pictures by learned preferences, and painting with what was tuned to them."""
