"""The editing maths. It knows tensors and callables only."""
