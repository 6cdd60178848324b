"""Standard MIDI files: what was heard or played goes out as one, and any one can be read."""
