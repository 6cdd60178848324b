"""A performance whose notes, beats and chords are known."""

from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

UNKNOWN = -100  # a label that cross_entropy ignores
SINGER = 53  # General MIDI's nearest program to a voice; a tune that has it is always sung


class Part(IntEnum):
    """`FILL` is a second accompanying instrument, and any more are numbered from `OTHERS`."""

    LEAD = 0
    CHORDS = 1
    BASS = 2
    FILL = 3
    DRUMS = 4
    OTHERS = 5


class PlayedNote(NamedTuple):
    start_s: float
    end_s: float
    pitch: int
    velocity: int
    part: int


class WrittenBeat(NamedTuple):
    time_s: float
    number: int  # its place in the bar, from 1
    chord: int  # numbered as in the hearing's vocabulary


@dataclass(frozen=True)
class Song:
    notes: list[PlayedNote]
    programs: dict[int, int]  # for each part, its General MIDI number from 0; for drums, the kit
    duration_s: float
    beats: tuple[WrittenBeat, ...] = ()  # from before the start to after the end
    metre: str = ""
    key: int = UNKNOWN  # the tonic's pitch class, plus 12 if minor
    has_known_tune: bool = True  # otherwise it may be in any of the other parts
