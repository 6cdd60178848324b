"""Making the starter's weights from music that this package composes."""
