"""The beat grid that the latent lies on: a frame for each beat, from the start to the end."""

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from ...features.rolls import held_classes
from ...leadsheet import LeadSheet, Note
from .book import COMMON_TIME, SLOTS, Metre

_LONGEST_BEAT_S = 2.1  # a longer wait is a pause in the music
_FREE_BEAT_S = 0.6
_CARRIED_BEATS = 4  # how far a beat is carried on where none was heard
_SLIVER_S = 0.1
_EARLY = 0.125  # of a beat: a note this much before a beat belongs to it


class _Count(NamedTuple):
    time_s: float
    number: int  # from 0
    metre: Metre
    is_free: bool = False


class Grid:
    """Each array has a value for each beat. The first beat may begin before time 0."""

    def __init__(self, sheet: LeadSheet) -> None:
        counts = list(_counts(sheet))
        starts_s = [count.time_s for count in counts]
        last_s = starts_s[-1] - starts_s[-2] if len(counts) > 1 else _FREE_BEAT_S
        self.edges_s = np.array([*starts_s, max(starts_s[-1] + last_s, sheet.duration_s)])
        self.lengths_s = np.diff(self.edges_s)
        self.number = np.array([count.number for count in counts])  # in its bar, from 0
        self.metres = [count.metre for count in counts]
        self.is_free = np.array([count.is_free for count in counts])  # no beat was heard there
        self.slots = np.array([SLOTS if metre.is_compound else 4 for metre in self.metres])
        self.has_slot = np.arange(SLOTS) < self.slots[:, None]  # (beats, `SLOTS`)
        self.bar = np.r_[0, np.cumsum(np.diff(self.number) <= 0)]
        self.bar_starts = np.flatnonzero(np.diff(self.bar, prepend=-1))
        self.bar_middles_s = self.bar_means(self.edges_s[:-1] + self.lengths_s / 2)  # of each bar
        self.swing = sheet.swing

    def __len__(self) -> int:
        return len(self.number)

    def position(self, times_s: Iterable[float]) -> np.ndarray:
        """In beats from the first."""
        return np.interp(np.fromiter(times_s, float), self.edges_s, np.arange(len(self) + 1))

    def beat_at(self, times_s: Iterable[float]) -> np.ndarray:
        """The beat that a note at each time belongs to."""
        return (self.position(times_s) + _EARLY).astype(int).clip(max=len(self) - 1)

    def slot_times_s(self, swing: np.ndarray | float) -> np.ndarray:
        """(beats, `SLOTS`), with the second eighth of a simple beat `swing` of the way through."""
        half = np.broadcast_to(swing, len(self))[:, None]
        simple = half * [0, 0.5, 1, 0.5, 0, 0] + [0, 0, 0, 0.5, 1, 1]
        shares = np.where(self.slots[:, None] == SLOTS, np.arange(SLOTS) / SLOTS, simple)
        return self.edges_s[:-1, None] + shares * self.lengths_s[:, None]

    def onsets(self, notes: Iterable[Note]) -> np.ndarray:
        """(beats, `SLOTS`): 1 at the slot nearest to the start of each note."""
        used = np.flatnonzero(self.has_slot)
        times_s = self.slot_times_s(self.swing).ravel()[used]
        nearest = np.searchsorted((times_s[1:] + times_s[:-1]) / 2, [n.start_s for n in notes])
        marks = np.zeros(len(self) * SLOTS, np.float32)
        marks[used[nearest]] = 1
        return marks.reshape(-1, SLOTS)

    def held(self, notes: Iterable[Note]) -> np.ndarray:
        """(beats, 12): the share of each beat for which notes hold each pitch class."""
        return held_classes(notes, self.edges_s).clip(max=1).round(6)

    def bar_sums(self, values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(values.astype(float), self.bar_starts)

    def bar_means(self, values: np.ndarray) -> np.ndarray:
        return (self.bar_sums(values).T / np.bincount(self.bar)).T


def _metre(signature: str) -> Metre:
    count, unit = map(int, signature.split("/"))
    is_compound = unit >= 8 and count % 3 == 0 and count > 3
    return Metre(count // 3 if is_compound else count, is_compound)


def _counts(sheet: LeadSheet) -> Iterator[_Count]:
    """The sheet's beats, carried on a little at each end of a run, with free time between runs."""
    heard = [_Count(b.time_s, b.number - 1, _metre(b.metre)) for b in sheet.beats]
    heard = [count for count in heard if count.time_s < sheet.duration_s]
    if len(heard) < 2:
        yield from _free(0.0, sheet.duration_s)
        return
    beat_s = min(heard[1].time_s - heard[0].time_s, _LONGEST_BEAT_S)
    before = min(_CARRIED_BEATS, math.ceil((heard[0].time_s - _SLIVER_S) / beat_s))
    lead_in = [_moved(heard[0], -steps, beat_s) for steps in range(before, 0, -1)]
    yield from _free(0.0, (lead_in or heard)[0].time_s)
    yield from lead_in
    for count, after in zip(heard, [*heard[1:], None], strict=True):
        yield count
        end_s = after.time_s if after else sheet.duration_s
        if after and end_s - count.time_s <= max(_LONGEST_BEAT_S, 1.5 * beat_s):
            beat_s = max(end_s - count.time_s, 1e-3)
            continue
        steps = min(_CARRIED_BEATS, math.ceil((end_s - count.time_s - _SLIVER_S) / beat_s) - 1)
        yield from (_moved(count, step, beat_s) for step in range(1, steps + 1))
        yield from _free(count.time_s + (max(steps, 0) + 1) * beat_s, end_s, count.metre)


def _moved(count: _Count, steps: int, beat_s: float) -> _Count:
    number = (count.number + steps) % count.metre.beats
    return _Count(count.time_s + steps * beat_s, number, count.metre)


def _free(start_s: float, end_s: float, metre: Metre = COMMON_TIME) -> Iterator[_Count]:
    if end_s - start_s > _SLIVER_S or (start_s == 0 and end_s > _SLIVER_S / 2):
        count = math.ceil((end_s - start_s) / _FREE_BEAT_S)
        for step in range(count):
            yield _Count(
                start_s + (end_s - start_s) * step / count, step % metre.beats, metre, True
            )
