"""Learning preferences between pictures, and tuning an image model to them."""
