"""The parts of miniature.py."""
