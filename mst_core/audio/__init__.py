"""Reading, writing and conforming sound."""
