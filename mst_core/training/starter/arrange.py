"""How a band of each style would play a sheet's notes: the music that the flow learns from.

Rolls are (pitch, frames). Every rule looks less than a second around it, as the flow does.
"""

from collections.abc import Mapping
from typing import NamedTuple

import torch
from torch import Tensor

from ...backbones.starter.encoder import as_played
from ...backbones.starter.palette import DRUMS
from ...features.rolls import LOW_PITCH, PITCHES, delayed, nearby_max, peaks

# Factors on the levels of the lead, chords and bass.
_BALANCES = {"even": (1.0, 1.0, 1.0), "lead": (1.15, 0.8, 0.9), "backing": (0.9, 1.05, 1.15)}
# The MIDI notes that the chords are voiced within.
_VOICINGS = {"low": (40, 63), "middle": (52, 75), "high": (64, 87)}

# For each drum, its level on: strong beats, backbeats, eighths, sixteenths, and other attacks.
GROOVES: dict[str, dict[str, tuple[float, ...]]] = {
    "none": {},
    "soft": {
        "kick": (0.5, 0, 0, 0, 0),
        "rim": (0, 0.45, 0, 0, 0),
        "shaker": (0.3, 0.3, 0.35, 0, 0.35),
    },
    "rock": {
        "kick": (0.85, 0, 0, 0, 0.6),
        "snare": (0, 0.85, 0, 0, 0),
        "hat": (0.5, 0.5, 0.45, 0, 0.45),
    },
    "metal": {
        "kick": (0.85, 0.7, 0.75, 0, 0.75),
        "snare": (0, 0.95, 0, 0, 0),
        "open hat": (0.55, 0.55, 0.4, 0, 0.5),
    },
    "dance": {
        "kick": (1.0, 1.0, 0, 0, 0),
        "snare": (0, 0.75, 0, 0, 0),
        "open hat": (0, 0, 0.5, 0, 0),
        "hat": (0.45, 0.45, 0, 0.4, 0.6),
    },
    "swing": {
        "ride": (0.42, 0.45, 0, 0, 0.42),
        "hat": (0, 0.4, 0, 0, 0),
        "snare": (0, 0, 0, 0, 0.4),
    },
    "boom bap": {
        "kick": (1.0, 0, 0, 0, 0.9),
        "snare": (0, 0.95, 0, 0, 0),
        "hat": (0.5, 0.5, 0.5, 0.35, 0.5),
    },
    "one drop": {
        "kick": (0, 0.85, 0, 0, 0),
        "rim": (0, 0.75, 0, 0, 0.5),
        "hat": (0.45, 0.45, 0.55, 0, 0.4),
    },
    "latin": {
        "low conga": (0.65, 0, 0, 0, 0.6),
        "high conga": (0, 0.55, 0.65, 0, 0),
        "rim": (0, 0, 0, 0, 0.55),
        "shaker": (0.45, 0.45, 0.45, 0.35, 0),
    },
    "train": {"kick": (0.7, 0, 0, 0, 0), "snare": (0.35, 0.65, 0.38, 0, 0.4)},
    "hand drums": {
        "low conga": (0.75, 0, 0, 0, 0),
        "high conga": (0, 0.65, 0.45, 0, 0.65),
        "shaker": (0, 0.35, 0.4, 0, 0),
    },
    "toms": {"tom": (0.9, 0.5, 0, 0, 0.65), "kick": (0.75, 0, 0, 0, 0)},
}


class Line(NamedTuple):
    """What one part plays."""

    level: Tensor
    struck: Tensor


def arrange(notes: Tensor, pulse: Tensor, style: Mapping[str, str]) -> tuple[Tensor, Tensor]:
    """`Sheet.played` and `Sheet.drums` for a choice of each trait."""
    played = as_played(notes)
    lead, chords, bass = (Line(played[i] * played[-1], played[3 + i] > 0) for i in range(3))
    grid = _Grid(pulse, anything=(notes[0] > 0).any(dim=0))
    bass = _bass(bass, _merge(lead, chords, bass), style["bass_manner"], grid)
    chords = _chords(chords, lead, bass, style["chord_manner"], style["register"], grid)
    lead = _lead(lead, style["lead_manner"], style["register"])
    if style["register"] == "high":
        bass = _fold(bass, 52, 75)
    lines = (lead, chords, bass)
    held = torch.stack([line.level > 0 for line in lines])
    struck = held & (torch.stack([line.struck for line in lines]) | ~delayed(held, 1))
    gains = _BALANCES[style["balance"]]
    level = torch.stack([line.level * gain for line, gain in zip(lines, gains, strict=True)])
    return torch.cat([held, struck, level.amax(dim=0, keepdim=True)]), _drums(style["groove"], grid)


class _Grid:
    """The frames on which a band might play, each (frames,)."""

    def __init__(self, pulse: Tensor, anything: Tensor) -> None:
        self.strong, self.back, self.eighth, self.sixteenth = pulse[1:] > 0.5
        self.beats = self.strong | self.back
        self.accent = nearby_max(pulse[0], 1)
        self.attacks = peaks(pulse[0], 0.3, 2)
        self.music = nearby_max((anything | self.attacks).float(), 12) > 0

    def besides(self, marks: Tensor) -> Tensor:
        """The recording's own attacks that are not close to one of `marks`."""
        return self.attacks & (nearby_max(marks.float(), 3) == 0)


def _since(marks: Tensor) -> tuple[Tensor, Tensor]:
    """The frame of the latest mark, and how long ago that is (very long before the first)."""
    frames = torch.arange(marks.shape[-1])
    latest = torch.where(marks, frames, -1000).cummax(dim=-1).values
    return latest.clamp(min=0), frames - latest


def _merge(*lines: Line) -> Line:
    levels, struck = (torch.stack(field) for field in zip(*lines, strict=True))
    return Line(levels.amax(dim=0), struck.any(dim=0))


def _scaled(line: Line, gain: float | Tensor) -> Line:
    level = line.level * gain
    return Line(level, line.struck & (level > 0))


def _shift(line: Line, semitones: int) -> Line:
    return Line(*(delayed(roll.T, semitones).T for roll in line))


def _within(line: Line, low: int, high: int) -> Line:
    pitch = LOW_PITCH + torch.arange(PITCHES)[:, None]
    return _scaled(line, (pitch >= low) & (pitch <= high))


def _fold(line: Line, low: int, high: int) -> Line:
    """Move the notes outside `low`..`high` inside, by the fewest octaves."""
    pitch = LOW_PITCH + torch.arange(PITCHES)
    pitch = torch.where(pitch < low, low + (pitch - low) % 12, pitch)
    rows = torch.where(pitch > high, high - (high - pitch) % 12, pitch) - LOW_PITCH
    index = rows[:, None].expand_as(line.level)
    level, struck = (
        torch.zeros_like(line.level).scatter_reduce(0, index, roll.float(), "amax") for roll in line
    )
    return Line(level, struck > 0)


def _lowest(line: Line) -> Line:
    return _scaled(line, (line.level > 0).cumsum(dim=0) == 1)


def _sustain(line: Line, frames: int, stops: Tensor) -> Line:
    """Let notes ring on for `frames`, or until the next of `stops`."""
    last, age = _since(line.level > 0)
    rings = (age == 0) | ((age <= frames) & (_since(stops)[1] >= age))
    return Line(line.level.gather(1, last) * rings, line.struck)


def _restrike(line: Line, marks: Tensor, frames: int, grid: _Grid) -> Line:
    """On each mark, play what sounds then or just after: for `frames`, or while it lasts."""
    mark, age = _since(marks)
    soon = torch.maximum(delayed(line.level, -1), delayed(line.level, -3))
    level = (soon * (0.85 + 0.25 * grid.accent))[:, mark] * (age < frames)
    level = level * (nearby_max(line.level, 3) > 0)
    level = level * (_since(level == 0)[1] > age)
    return Line(level, marks & (level > 0))


def _lead(lead: Line, manner: str, register: str) -> Line:
    if manner == "legato":
        lead = _sustain(lead, 12, lead.struck.any(dim=0))
    elif manner == "detached":
        lead = _scaled(lead, _since(lead.struck)[1] < 9)
    # The tune moves as a whole: folding it into a range would break its shape.
    if register == "high":
        return _shift(_fold(lead, 24, 95), 12)
    return _shift(lead, -12) if register == "low" else lead


def _chords(chords: Line, lead: Line, bass: Line, manner: str, register: str, grid: _Grid) -> Line:
    if manner not in ("as played", "held"):
        # Under a bare tune, the band takes its notes from the tune.
        bare = nearby_max(chords.level.amax(dim=0), 4) == 0
        chords = _merge(chords, _scaled(_shift(lead, -12), 0.7 * bare))
    if register in _VOICINGS:
        chords = _fold(chords, *_VOICINGS[register])
    eighths = grid.beats | grid.eighth
    if manner == "held":
        return _sustain(chords, 20, grid.beats)
    if manner == "beats":
        return _restrike(chords, grid.beats | grid.besides(grid.beats), 24, grid)
    if manner == "eighths":
        return _restrike(chords, eighths | grid.besides(eighths), 16, grid)
    if manner == "offbeats":
        return _merge(_scaled(chords, 0.6), _restrike(chords, grid.eighth, 6, grid))
    if manner == "broken":
        thumb = _restrike(_within(chords, 0, 59), grid.beats | grid.besides(eighths), 28, grid)
        fingers = _restrike(_within(chords, 60, 127), grid.eighth, 28, grid)
        return _merge(thumb, fingers, _scaled(chords, 0.9))
    if manner == "power":
        root = _fold(bass, 40, 51)
        riff = _merge(root, _scaled(_shift(root, 7), 0.7), _scaled(_shift(root, 12), 0.8))
        return _merge(
            _scaled(chords, 0.9), _restrike(riff, eighths | grid.besides(eighths), 16, grid)
        )
    return chords


def _bass(bass: Line, everything: Line, manner: str, grid: _Grid) -> Line:
    if manner == "as played":
        return bass
    if manner == "light":
        return _scaled(_fold(bass, 40, 63), 0.85)
    # Where the recording has no bass, its lowest note becomes one.
    missing = nearby_max(bass.level.amax(dim=0), 6) == 0
    line = _fold(_lowest(_merge(bass, _scaled(everything, 0.7 * missing))), 31, 50)
    if manner == "held":
        return _sustain(line, 12, line.level.amax(dim=0) > 0)
    marks, frames = {
        "beats": (grid.beats | grid.besides(grid.beats), 22),
        "eighths": (grid.beats | grid.eighth, 14),
        "offbeats": (grid.eighth | grid.besides(grid.eighth), 10),
    }[manner]
    line = _sustain(line, 8, line.level.amax(dim=0) > 0)
    return _lowest(_restrike(line, marks, frames, grid))


def _drums(groove: str, grid: _Grid) -> Tensor:
    """The drummer leans on what the recording accents, and rests when it rests."""
    drums = torch.zeros(len(DRUMS), len(grid.accent))
    places = torch.stack([grid.strong, grid.back, grid.eighth, grid.sixteenth])
    for drum, (*levels, other) in GROOVES[groove].items():
        row = (torch.tensor(levels)[:, None] * places).amax(dim=0)
        taken = (row > 0) | grid.beats
        drums[list(DRUMS).index(drum)] = row + other * grid.besides(taken)
    return drums * (0.62 + 0.38 * grid.accent) * grid.music
