"""Blinded studies in which people rate results in a browser."""
