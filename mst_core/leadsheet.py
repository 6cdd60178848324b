"""A song as a musician would write it down, and the parts that a band plays from it.

Times are seconds from the start of the recording, and pitches are MIDI note numbers.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

PARTS = ("melody", "chords", "bass", "drums")
METRES = {"2/4": 2, "3/4": 3, "4/4": 4, "6/8": 2}  # beats in a bar; 6/8's are dotted quarters
NO_CHORD = "N.C."
CURVE_STEP_S = 0.02
KICK, SNARE, CYMBAL = 36, 38, 42  # General MIDI's keys for the drums that are heard


class Note(NamedTuple):
    """A note, or a drum hit whose `pitch` is its General MIDI key."""

    start_s: float
    end_s: float
    pitch: int
    level: float  # the square root of its amplitude, up to 1, as MIDI's velocity is up to 127
    curve: tuple[float, ...] = ()  # semitones from `pitch`, every `CURVE_STEP_S`; empty if steady


class Beat(NamedTuple):
    time_s: float
    number: int  # its place in the bar, from 1
    metre: str  # of its bar: one of `METRES`, or any time signature that a MIDI file gave


class Chord(NamedTuple):
    start_s: float
    end_s: float
    symbol: str  # such as F#m7 or Bb/D, or `NO_CHORD`


class Section(NamedTuple):
    start_s: float
    end_s: float
    label: str  # a letter, which sections that sound alike share
    level_db: float = 0.0  # beside the loudest section
    has_notes: bool = True
    has_drums: bool = False


@dataclass(frozen=True)
class LeadSheet:
    """What is in a recording, whatever its style. Every sequence is in the order of time."""

    duration_s: float
    melody: tuple[Note, ...] = ()  # one line: no two of its notes overlap
    bass: tuple[Note, ...] = ()
    accompaniment: tuple[Note, ...] = ()  # every other pitched note
    drums: tuple[Note, ...] = ()
    beats: tuple[Beat, ...] = ()  # the first bar may be a pickup, and any bar may be cut short
    swing: float = 0.5  # how far through a beat its second eighth note comes
    key: str | None = None  # such as "F major"
    chords: tuple[Chord, ...] = ()
    sections: tuple[Section, ...] = ()
    tuning: float = 0.0  # semitones from A = 440 Hz, for every pitch
    # The General MIDI program, from 0, of each of melody, chords and bass.
    programs: Mapping[str, int] = field(default_factory=dict, hash=False)
    # From 0 to 1 for each of melody, tempo_bpm, time_signature, key and chords; 1 if left out.
    confidence: Mapping[str, float] = field(default_factory=dict, hash=False)
    doubtful: tuple[str, ...] = ()  # those of the same names that are not to be trusted

    @property
    def beats_s(self) -> list[float]:
        return [beat.time_s for beat in self.beats]

    @property
    def downbeats_s(self) -> list[float]:
        return [beat.time_s for beat in self.beats if beat.number == 1]


class Track(NamedTuple):
    """What one instrument plays of one of `PARTS`."""

    part: str
    instrument: str
    program: int  # General MIDI's, from 0; for drums, the kit's
    notes: tuple[Note, ...]
    is_double: bool = False  # it repeats notes that another track of its part has


@dataclass(frozen=True)
class Arrangement:
    """What a restyle played, with the lead sheet that gives its bars, chords and tuning."""

    sheet: LeadSheet
    tracks: tuple[Track, ...]
