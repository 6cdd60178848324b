"""The beats and bars of a MIDI file, and whether its notes keep to them."""

import math
from collections.abc import Sequence

import numpy as np

from ..leadsheet import Beat, Note
from .tempo_map import TempoMap, beats_in, count_beats

MAX_BEATS = 100_000
_DIVISIONS = np.array([1, 2, 3, 4, 6])
_QUANTISED = 0.9  # notes this close to the divisions were written on the grid, or moved to it


def file_beats(tempo_map: TempoMap, duration_s: float) -> list[Beat]:
    """Every beat before `duration_s`, or none if there are too many to be meant.

    A time signature that lasts for one short bar marks a pickup, or a bar that is cut short, and
    that bar is counted in the metre of those around it.
    """
    last_tick = int(tempo_map.ticks([duration_s])[0])
    changes = [change for change in tempo_map.signatures if change[0] < last_tick]
    spans: list[tuple[np.ndarray, str]] = []
    total = 0
    ends = [*(tick for tick, _, _ in changes[1:]), last_tick]
    for (start, numerator, denominator), end in zip(changes, ends, strict=False):
        step = count_beats(numerator, denominator)[1] * tempo_map.resolution
        count = max(1, math.ceil((end - start) / step - (0.02 if end < last_tick else 0)))
        if (total := total + count) > MAX_BEATS:
            return []
        spans.append((start + step * np.arange(count), f"{numerator}/{denominator}"))
    if not spans:
        return []

    lasting = [m for ticks, m in spans[:-1] if len(ticks) > beats_in(m)] + [spans[-1][1]]
    times_s = iter(tempo_map.seconds(np.concatenate([ticks for ticks, _ in spans])).tolist())
    beats: list[Beat] = []
    around, is_opening = lasting[0], True
    for index, (ticks, metre) in enumerate(spans):
        first = 0
        if len(ticks) > beats_in(metre) or index == len(spans) - 1:
            around, is_opening = metre, False
        elif len(ticks) < beats_in(around):
            metre, first = around, beats_in(around) - len(ticks) if is_opening else 0
        else:
            is_opening = False
        length = beats_in(metre)
        beats += [Beat(next(times_s), (first + k) % length + 1, metre) for k in range(len(ticks))]
    # A first bar of less than a beat only moves the grid off time 0.
    if len(beats) > 2 and len(spans[0][0]) == 1 and spans[0][1] in ("1/8", "1/16", "1/32"):
        return beats[1:]
    return beats


def follows_grid(notes: Sequence[Note], beats: Sequence[Beat]) -> bool:
    """Whether notes fall on the beats and their divisions, unlike those played without a click."""
    if len(beats) < 2 or all(beats_in(beat.metre) == 1 for beat in beats):
        return False
    places = _places(notes, beats)
    if not len(places):
        return False
    on_divisions = np.cos(2 * np.pi * np.outer(_DIVISIONS, places)).mean(axis=1).max()
    # Music that is a sixteenth off the grid is on its divisions too, but seldom on a beat.
    sixteenths = np.bincount(np.rint(4 * places).astype(int) % 4, minlength=4)
    chance = min(0.8, 2 / math.sqrt(len(np.unique(places.round(1)))))
    if on_divisions <= max(0.3, chance) or sixteenths[0] < 0.6 * sixteenths.max():
        return False
    return bool(on_divisions > _QUANTISED) or _follows_bars(notes, beats)


def _follows_bars(notes: Sequence[Note], beats: Sequence[Beat]) -> bool:
    """Whether long notes start at bar lines. One who plays to a click may come in on any beat."""
    places = np.interp([n.start_s for n in notes], [b.time_s for b in beats], range(len(beats)))
    eighths = np.rint(2 * places).astype(int)
    in_bar = 2 * (np.array([beat.number for beat in beats])[eighths // 2] - 1) + eighths % 2
    held_s = np.bincount(in_bar, [min(note.end_s - note.start_s, 2) for note in notes])
    return bool(held_s[0] >= 0.6 * held_s.max())


def measure_swing(notes: Sequence[Note], beats: Sequence[Beat]) -> float:
    """How far through a beat its second eighth note comes; a half, unless they clearly swing."""
    if len(beats) < 2:
        return 0.5
    phases = _places(notes, beats) % 1
    late = phases[(phases > 0.56) & (phases < 0.72)]
    others = phases[(phases > 0.2) & (phases <= 0.56)]
    return round(float(np.median(late)), 2) if len(late) > max(3, 2 * len(others)) else 0.5


def _places(notes: Sequence[Note], beats: Sequence[Beat]) -> np.ndarray:
    """When each note starts, in beats from the first."""
    times_s = [beat.time_s for beat in beats]
    starts_s = np.array([note.start_s for note in notes])
    inside_s = starts_s[(starts_s > times_s[0] - 0.01) & (starts_s < times_s[-1] + 0.01)]
    return np.interp(inside_s, times_s, np.arange(len(beats)))
