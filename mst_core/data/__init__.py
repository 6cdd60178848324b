"""Tables and datasets as users bring them."""
