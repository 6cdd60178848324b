"""Hybrid-length distillation: a small language model learns to write visual briefs."""
