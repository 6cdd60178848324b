"""A song as a musician would write it down, and the parts that a band plays from it.

Times are seconds from the start of the recording, and pitches are MIDI note numbers.
"""

import math
from bisect import bisect_right
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from statistics import fmean, median_low
from typing import Any, NamedTuple

PARTS = ("melody", "chords", "bass", "drums")
METRES = {"2/4": 2, "3/4": 3, "4/4": 4, "6/8": 2}  # beats in a bar; 6/8's are dotted quarters
NO_CHORD = "N.C."
CURVE_STEP_S = 0.02
_SHORTEST_CUT_S = 0.15  # less of a note than this is not worth beginning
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
    # From 0 to 1 for each of melody, tempo_bpm, time_signature, key, mode and chords.
    confidence: Mapping[str, float] = field(default_factory=dict, hash=False)
    doubtful: tuple[str, ...] = ()  # those of the same names that are not to be trusted

    @property
    def beats_s(self) -> list[float]:
        return [beat.time_s for beat in self.beats]

    @property
    def downbeats_s(self) -> list[float]:
        return [beat.time_s for beat in self.beats if beat.number == 1]

    @property
    def has_notes(self) -> bool:
        """Whether anything with a pitch plays."""
        return bool(self.melody or self.bass or self.accompaniment)

    @property
    def is_bare(self) -> bool:
        """Whether the tune is all that has a pitch. Its chords were then made for it, not heard."""
        return bool(self.melody) and not (self.bass or self.accompaniment)

    @property
    def tempo_bpm(self) -> float | None:
        """The usual number of beats a minute, or None with fewer than two beats."""
        gaps_s = [after - before for before, after in pairwise(self.beats_s) if after > before]
        if not gaps_s:
            return None
        usual_s = median_low(gaps_s)
        return round(60 / fmean(gap for gap in gaps_s if abs(gap / usual_s - 1) < 0.15), 1)

    @property
    def time_signature(self) -> str | None:
        """The time signature that most of the beats have."""
        metres = Counter(beat.metre for beat in self.beats)
        return max(metres, key=metres.__getitem__, default=None)

    def resting(self, spans_s: Sequence[tuple[float, float]]) -> "LeadSheet":
        """A copy whose melody rests in those spans, given in order. Its notes there accompany."""
        ends_s, melody, moved = [end_s for _, end_s in spans_s], [], []
        for note in self.melody:
            index = bisect_right(ends_s, note.start_s)
            rest_s = spans_s[index][0] if index < len(spans_s) else math.inf
            if note.end_s <= rest_s or rest_s - note.start_s >= _SHORTEST_CUT_S:
                melody.append(note._replace(end_s=min(note.end_s, rest_s)))
            else:
                moved.append(note._replace(curve=()))
        if tuple(melody) == self.melody:
            return self
        accompaniment = tuple(sorted([*self.accompaniment, *moved]))
        return replace(self, melody=tuple(melody), accompaniment=accompaniment)

    def excerpt(self, start_s: float, end_s: float) -> "LeadSheet":
        """The sheet of that stretch, with its start at time 0. Outside the song, the song repeats."""
        length_s, slack_s = end_s - start_s, 1e-6
        first = math.floor((start_s + slack_s) / self.duration_s)
        rounds = range(first, math.ceil((end_s - slack_s) / self.duration_s))
        shifts_s = [count * self.duration_s - start_s for count in rounds]

        def cut(spans: tuple[Any, ...]) -> tuple[Any, ...]:
            return tuple(
                _cut(span, shift_s, length_s)
                for shift_s in shifts_s
                for span in spans
                if span.end_s + shift_s > slack_s and span.start_s + shift_s < length_s - slack_s
            )

        beats = tuple(
            beat._replace(time_s=beat.time_s + shift_s)
            for shift_s in shifts_s
            for beat in self.beats
            if 0 <= beat.time_s + shift_s < length_s
        )
        names = ("melody", "bass", "accompaniment", "drums", "chords", "sections")
        spans: dict[str, Any] = {name: cut(getattr(self, name)) for name in names}
        return replace(self, duration_s=length_s, beats=beats, **spans)


def _cut(span: Note | Chord | Section, shift_s: float, length_s: float) -> Note | Chord | Section:
    """`span` moved by `shift_s`, without what then lies before 0 or after `length_s`."""
    start_s = span.start_s + shift_s
    if isinstance(span, Note) and start_s < 0:
        span = span._replace(curve=span.curve[round(-start_s / CURVE_STEP_S) :])
    return span._replace(start_s=max(0.0, start_s), end_s=min(length_s, span.end_s + shift_s))


class Track(NamedTuple):
    """What one instrument plays of one of `PARTS`."""

    part: str
    instrument: str
    program: int  # General MIDI's, from 0; for drums, the kit's
    notes: tuple[Note, ...]
    is_double: bool = False  # it repeats notes that another track of its part has
    pedal: tuple[tuple[float, float], ...] = ()  # when the sustain pedal goes down, and up again
    volume: float = 1.0  # up to 1; it scales the sound as a note's level does, but not the tone


@dataclass(frozen=True)
class Arrangement:
    """What a restyle played, with the lead sheet that gives its bars, chords and tuning."""

    sheet: LeadSheet
    tracks: tuple[Track, ...]
