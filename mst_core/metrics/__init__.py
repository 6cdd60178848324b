"""Scores of a result against its source and its style."""
