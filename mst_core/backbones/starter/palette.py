"""What the starter can play, and the traits that make up a style."""

from typing import NamedTuple


class Instrument(NamedTuple):
    program: int | None  # General MIDI's number from 0; None for a patch of our own
    low: int  # its range, in MIDI notes
    high: int
    release_s: float  # time to fall 40 dB once a note ends


INSTRUMENTS = {
    "piano": Instrument(0, 24, 105, 0.35),
    "electric piano": Instrument(4, 33, 96, 0.25),
    "harpsichord": Instrument(6, 33, 93, 0.25),
    "celesta": Instrument(8, 54, 105, 1.2),
    "glockenspiel": Instrument(9, 84, 107, 2.0),
    "music box": Instrument(10, 62, 105, 1.8),
    "vibraphone": Instrument(11, 48, 93, 0.9),
    "marimba": Instrument(12, 42, 96, 0.6),
    "electric organ": Instrument(16, 36, 96, 0.08),
    "pipe organ": Instrument(19, 30, 96, 0.4),
    "accordion": Instrument(21, 42, 90, 0.1),
    "harmonica": Instrument(22, 54, 90, 0.1),
    "nylon guitar": Instrument(24, 40, 84, 0.4),
    "acoustic guitar": Instrument(25, 40, 81, 0.5),
    "jazz guitar": Instrument(26, 40, 84, 0.15),
    "electric guitar": Instrument(27, 40, 86, 0.15),
    "overdriven guitar": Instrument(29, 38, 86, 0.12),
    "distorted guitar": Instrument(30, 35, 84, 0.12),
    "upright bass": Instrument(32, 28, 60, 0.15),
    "electric bass": Instrument(33, 28, 60, 0.1),
    "picked bass": Instrument(34, 28, 60, 0.1),
    "synth bass": Instrument(38, 28, 60, 0.08),
    "violin": Instrument(40, 55, 96, 0.25),
    "cello": Instrument(42, 36, 76, 0.25),
    "pizzicato strings": Instrument(45, 33, 90, 0.5),
    "harp": Instrument(46, 30, 99, 1.2),
    "strings": Instrument(48, 30, 96, 0.45),
    "choir": Instrument(52, 42, 84, 0.45),
    "trumpet": Instrument(56, 52, 88, 0.12),
    "tuba": Instrument(58, 28, 58, 0.15),
    "french horn": Instrument(60, 36, 78, 0.25),
    "brass": Instrument(61, 40, 86, 0.15),
    "saxophone": Instrument(66, 44, 80, 0.12),
    "oboe": Instrument(68, 58, 90, 0.12),
    "clarinet": Instrument(71, 50, 90, 0.12),
    "flute": Instrument(73, 60, 96, 0.15),
    "pan flute": Instrument(75, 56, 92, 0.2),
    "square synth": Instrument(80, 33, 99, 0.06),
    "saw synth": Instrument(81, 33, 99, 0.1),
    "synth pad": Instrument(None, 33, 93, 0.9),
    "poly synth": Instrument(90, 36, 96, 0.2),
    "synth brass": Instrument(62, 36, 96, 0.08),
    "synth pluck": Instrument(None, 33, 99, 0.12),
    "supersaw": Instrument(None, 36, 99, 0.12),
    "acid bass": Instrument(None, 28, 64, 0.06),
    "sitar": Instrument(104, 45, 84, 0.8),
    "banjo": Instrument(105, 48, 84, 0.4),
    "koto": Instrument(107, 45, 88, 0.8),
    "kalimba": Instrument(108, 51, 90, 0.7),
    "steel drums": Instrument(114, 52, 88, 0.7),
}

# The programs that sound most like our own patches: a warm pad, two leads and a synth bass.
_STAND_INS = {"synth pad": 89, "synth pluck": 84, "supersaw": 81, "acid bass": 39}
_FIXED_PITCH = (
    *("piano", "electric piano", "harpsichord", "celesta", "glockenspiel", "music box"),
    *("vibraphone", "marimba", "kalimba", "steel drums", "harp", "pizzicato strings"),
    *("electric organ", "pipe organ", "accordion"),
)
BENDING = frozenset(INSTRUMENTS).difference(_FIXED_PITCH)  # these play slides and vibrato
ONE_NOTE = frozenset((
    "harmonica", "violin", "cello", "trumpet", "tuba", "french horn", "saxophone", "oboe",
    "clarinet", "flute", "pan flute", "upright bass", "electric bass", "picked bass", "synth bass",
    "acid bass",
))  # fmt: skip
AMPLIFIED = frozenset(("overdriven guitar", "distorted guitar"))
FRETTED = frozenset(name for name in INSTRUMENTS if name.endswith(("guitar", "banjo", "sitar")))
KEYBOARDS = frozenset(("piano", "electric piano", "harpsichord", "celesta"))  # played by two hands
PEDALLED = frozenset(("piano", "electric piano", "celesta", "vibraphone"))
# These go on at full level for as long as a note is held.
SUSTAINING = (ONE_NOTE | AMPLIFIED).union(
    ("electric organ", "pipe organ", "accordion", "strings", "choir", "brass", "supersaw"),
    (name for name in INSTRUMENTS if "synth" in name),
)

# General MIDI's kits and keys.
KITS = {"standard": 0, "power": 16, "machine": 25, "electronic": 24, "jazz": 32, "brush": 40}


class Drum(NamedTuple):
    key: int  # General MIDI's
    gain_db: float  # in the kit, as every voice is fitted at one level
    pan: float
    like: tuple[int, ...] = ()  # the other keys that it plays
    stand_in: str = ""  # what plays it in voices that were fitted before it had its own


KIT = {
    "kick": Drum(36, 7, 0.0, (35,)),
    "rim": Drum(37, -1, 0.1),
    "snare": Drum(38, 5, 0.05, (40,)),
    "clap": Drum(39, 2, -0.1, stand_in="snare"),
    "tom": Drum(41, 4, -0.35, (43,)),
    "hat": Drum(42, -6, 0.35),
    "pedal hat": Drum(44, -8, 0.35, stand_in="hat"),
    "low tom": Drum(45, 4, -0.15, stand_in="tom"),
    "open hat": Drum(46, -6, 0.35),
    "middle tom": Drum(47, 4, 0.05, (48,), "tom"),
    "crash": Drum(49, -2, 0.25, (52, 55, 57), "open hat"),
    "high tom": Drum(50, 3, 0.25, stand_in="tom"),
    "ride": Drum(51, -6, -0.35, (59,)),
    "ride bell": Drum(53, -4, -0.35, (80, 81), "ride"),
    "tambourine": Drum(54, -7, 0.45, stand_in="shaker"),
    "cowbell": Drum(56, -3, -0.25, (67, 68), "rim"),
    "high conga": Drum(62, 0, 0.3, (60, 78)),
    "open conga": Drum(63, 1, 0.2, (65,), "high conga"),
    "low conga": Drum(64, 1, -0.3, (61, 66, 79)),
    "shaker": Drum(70, -11, -0.45),
    "claves": Drum(75, -4, 0.4, (76, 77), "rim"),
}
_DRUM_NAMES = {key: name for name, drum in KIT.items() for key in (drum.key, *drum.like)}


def nearest_drum(key: int) -> str:
    """The one of `KIT` for a General MIDI key. Small percussion becomes the shaker."""
    return _DRUM_NAMES.get(key, "shaker")


# A style is one choice for each trait. The manners of the chords and bass, and the groove, lead to
# the idioms below; the decoder reads the rest.
TRAITS = {
    "lead": tuple(INSTRUMENTS),
    "chords": tuple(INSTRUMENTS),
    "bass": tuple(INSTRUMENTS),
    "double": ("none", *INSTRUMENTS),  # a second instrument on the tune
    "lead_manner": ("as played", "legato", "detached"),
    "chord_manner": ("as played", "held", "beats", "eighths", "offbeats", "broken", "power"),
    "bass_manner": ("as played", "light", "held", "beats", "eighths", "offbeats"),
    "register": ("as played", "low", "middle", "high"),
    "balance": ("even", "lead", "backing"),
    "groove": (
        "none",
        "soft",
        "rock",
        "metal",
        "dance",
        "swing",
        "boom bap",
        "one drop",
        "latin",
        "train",
        "hand drums",
        "toms",
    ),
    "kit": tuple(KITS),
    "tone": ("neutral", "dark", "warm", "bright", "brilliant"),
    "space": ("room", "dry", "hall", "cathedral"),
}

# The ways of playing that the book of patterns holds, by genre. The first is the genre at large.
GENRE_IDIOMS = {
    "blues": ("blues", "boogie"),
    "classical": ("classical", "baroque", "chorale", "piano", "march"),
    "electronic": ("house", "trance", "synthwave", "chiptune", "breakbeat"),
    "folk": ("folk", "picking", "strumming", "polka"),
    "jazz": ("jazz",),
    "metal": ("metal", "doom"),
    "pop": ("pop", "ballad", "lullaby", "arpeggios"),
    "rock": ("rock", "punk"),
    "ambient": ("ambient",),
    "cinematic": ("cinematic",),
    "country": ("country", "bluegrass"),
    "hip hop": ("boom bap", "trap"),
    "Latin": ("salsa", "bossa nova", "flamenco", "tango", "reggaeton"),
    "R&B": ("R&B", "soul", "funk"),
    "reggae": ("reggae", "ska"),
    "world": ("world", "drone", "calypso"),
}
IDIOMS = tuple(idiom for idioms in GENRE_IDIOMS.values() for idiom in idioms)
# Each backing part has an idiom of its own, so that a walking bass can go under any chords.
IDIOM_TRAITS = {"chord_idiom": IDIOMS, "bass_idiom": IDIOMS, "drum_idiom": IDIOMS}
# Whose drums play each groove, where the song's own idiom has none.
GROOVE_IDIOMS = {
    "soft": "ballad", "rock": "rock", "metal": "metal", "dance": "house", "swing": "jazz",
    "boom bap": "boom bap", "one drop": "reggae", "latin": "salsa", "train": "country",
    "hand drums": "world", "toms": "cinematic",
}  # fmt: skip


def midi_program(instrument: str) -> int:
    """Its General MIDI program, from 0, or the nearest one for a patch of our own."""
    program = INSTRUMENTS[instrument].program
    return _STAND_INS[instrument] if program is None else program


def nearest_instrument(program: int) -> str:
    """The instrument for a General MIDI program, from the same family of eight if there is one."""

    def distance(name: str) -> int:
        ours = midi_program(name)
        return abs(ours - program) + 8 * (ours // 8 != program // 8)

    return min(INSTRUMENTS, key=distance)
