"""The chords and metres that the networks tell apart."""

from ...leadsheet import METRES

# The semitones of each quality above its root. Chord n has root n % 12 and quality n // 12.
QUALITIES = {
    "": (0, 4, 7),
    "m": (0, 3, 7),
    "7": (0, 4, 7, 10),
    "maj7": (0, 4, 7, 11),
    "m7": (0, 3, 7, 10),
    "dim": (0, 3, 6),
    "sus4": (0, 5, 7),
    "sus2": (0, 2, 7),
}
SILENT = 12 * len(QUALITIES)  # the number of no chord at all
METRE_NAMES = tuple(METRES)


def chord_tones(chord: int) -> list[int]:
    """The pitch classes of a numbered chord, root first."""
    quality, root = divmod(chord, 12)
    return [(root + step) % 12 for step in list(QUALITIES.values())[quality]]
