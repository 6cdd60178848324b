"""A tempo map and time signatures that put a MIDI file's beats and bar lines on a recording's."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from ..leadsheet import Beat

DEFAULT_TEMPO = 500_000  # microseconds in a quarter note, where a file names none
# A first beat that comes sooner is put at 0, as no DAW can play a bar so short. Notes stay put.
SHORTEST_BAR_S = 0.02
_FASTEST_QUARTER_S, _SLOWEST_QUARTER_S = 0.15, 2.5
_GAP_BEATS = 3.5  # a longer wait is a gap without beats, and a shorter one a fermata
_STEADY_S = 2e-4  # a tempo stands for as long as its beats are this close
_MAX_TICKS = 9_900_000  # pretty_midi takes a file with ten million to be corrupt
_LONGEST_BAR = 32


@dataclass(frozen=True)
class TempoMap:
    resolution: int  # ticks in a quarter note
    tempos: tuple[tuple[int, int], ...]  # (tick, microseconds in a quarter note), from tick 0
    signatures: tuple[tuple[int, int, int], ...]  # (tick, numerator, denominator), from tick 0

    def ticks(self, times_s: Sequence[float] | np.ndarray) -> np.ndarray:
        """The nearest tick to each time. Times before the start count as the start."""
        ticks, starts_s, tick_s = self._segments()
        times_s = np.maximum(times_s, 0.0)
        at = np.searchsorted(starts_s, times_s, side="right") - 1
        return np.rint(ticks[at] + (times_s - starts_s[at]) / tick_s[at]).astype(np.int64)

    def seconds(self, ticks: Sequence[float] | np.ndarray) -> np.ndarray:
        starts, starts_s, tick_s = self._segments()
        at = np.searchsorted(starts, ticks, side="right") - 1
        return starts_s[at] + (ticks - starts[at]) * tick_s[at]

    def _segments(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each tempo: its first tick, the time of that, and the seconds in one tick."""
        ticks, tempos = np.array(self.tempos, dtype=np.float64).T
        tick_s = tempos / (1e6 * self.resolution)
        return ticks, np.concatenate([[0], np.cumsum(np.diff(ticks) * tick_s[:-1])]), tick_s


def count_beats(numerator: int, denominator: int) -> tuple[int, float]:
    """The beats in a bar and the quarter notes in a beat: 6/8 has two beats of one and a half."""
    if numerator % 3 == 0 and numerator > 3:
        return numerator // 3, 12 / denominator
    return numerator, 4 / denominator


def beats_in(metre: str) -> int:
    return count_beats(*_signature(metre))[0]


def steady_runs(beats: Sequence[Beat]) -> list[list[Beat]]:
    """`beats` split at the gaps in which the recording has none."""
    beats = [beat for beat in beats if beat.time_s >= 0]
    waits = [after.time_s - before.time_s for before, after in pairwise(beats)]
    runs = [beats[:1]] if beats else []
    for index, (wait, (before, after)) in enumerate(zip(waits, pairwise(beats), strict=True)):
        usual = statistics.median_low(waits[max(0, index - 4) : index + 5])
        slowest = _SLOWEST_QUARTER_S * count_beats(*_signature(before.metre))[1]
        if wait > min(slowest, _GAP_BEATS * usual):
            runs.append([])
        runs[-1].append(after)
    return runs


def fit_tempo_map(beats: Sequence[Beat], duration_s: float) -> TempoMap:
    """A map with a beat at each of `beats`, and beats of its own before them and in their gaps."""
    grid = _fill(steady_runs(beats))
    bars = _bars(grid)
    signatures = [_bar_signature(bar, is_last=bar is bars[-1]) for bar in bars]
    quarters = [
        count_beats(*sign)[1] for bar, sign in zip(bars, signatures, strict=True) for _ in bar
    ]
    times_s = [beat.time_s for beat in grid]
    resolution = _resolution(
        np.diff(times_s) / quarters[:-1], sum(quarters), duration_s - times_s[-1]
    )
    ticks = [0, *np.cumsum(np.rint(np.array(quarters) * resolution), dtype=int).tolist()]

    changes: list[tuple[int, int, int]] = []
    index = 0
    for bar, signature in zip(bars, signatures, strict=True):
        if not changes or changes[-1][1:] != signature:
            changes.append((ticks[index], *signature))
        index += len(bar)
    return TempoMap(resolution, _tempos(ticks[:-1], times_s, resolution), tuple(changes))


def _tempos(ticks: list[int], times_s: list[float], resolution: int) -> tuple[tuple[int, int], ...]:
    """Each tempo is worked out from where the rounded ones before it lead, so nothing drifts."""
    tempos: list[tuple[int, int]] = []
    reached_s = 0.0
    for (tick, next_tick), wanted_s in zip(pairwise(ticks), times_s[1:], strict=True):
        per_microsecond = (next_tick - tick) / (1e6 * resolution)
        if not tempos or abs(reached_s + tempos[-1][1] * per_microsecond - wanted_s) > _STEADY_S:
            tempo = round((wanted_s - reached_s) / per_microsecond)
            tempos.append((tick, min(max(1, tempo), 2**24 - 1)))
        reached_s += tempos[-1][1] * per_microsecond
    return tuple(tempos)


def _resolution(quarters_s: np.ndarray, quarters: float, rest_s: float) -> int:
    """960 ticks, or more where that is too coarse for a millisecond, or fewer for a long piece."""
    resolution = 1920 if quarters_s.max() > 1.8 else 960
    while resolution > 120 and resolution * (quarters + rest_s / quarters_s[-1]) > _MAX_TICKS:
        resolution //= 2
    return resolution


def _fill(runs: list[list[Beat]]) -> list[Beat]:
    """An unbroken grid from time 0, of two beats or more."""
    runs = runs or [[Beat(0.0, 1, "4/4")]]
    grid: list[Beat] = []
    period_s = DEFAULT_TEMPO / 1e6
    for run in runs:
        if len(run) > 1:
            period_s = statistics.median(np.diff([beat.time_s for beat in run[:5]]))
        grid += _bridge(grid[-1], run[0], period_s) if grid else _lead_in(run[0], period_s)
        grid += run
    if len(runs[-1]) == 1:
        last = grid[-1]
        grid.append(
            Beat(last.time_s + period_s, last.number % beats_in(last.metre) + 1, last.metre)
        )
    return [grid[0]._replace(time_s=0.0), *grid[1:]]


def _lead_in(first: Beat, period_s: float) -> list[Beat]:
    """The beats from time 0 up to the first one that was heard."""
    if first.time_s < SHORTEST_BAR_S:
        return []
    length, quarters = count_beats(*_signature(first.metre))
    joins_pickup = first.number > 1 and first.time_s >= _FASTEST_QUARTER_S * quarters
    if first.time_s < 0.7 * period_s and not joins_pickup:  # a short bar, at about the song's tempo
        denominator = 2 ** round(math.log2(4 * period_s / (quarters * first.time_s)))
        return [Beat(0.0, 1, f"1/{min(max(4, denominator), 32)}")]
    count = _count(first.time_s / period_s, first.number - 1, length)
    return [
        Beat(first.time_s * k / count, (first.number - 1 - count + k) % length + 1, first.metre)
        for k in range(count)
    ]


def _bridge(before: Beat, after: Beat, period_s: float) -> list[Beat]:
    """The beats in a gap. They count on from `before`, and lead into the bar of `after`."""
    length, gap_s = beats_in(before.metre), after.time_s - before.time_s
    count = _count(gap_s / period_s, after.number - before.number, length)
    return [
        Beat(before.time_s + gap_s * k / count, number, after.metre)
        if (number := after.number - count + k) >= 1
        else Beat(
            before.time_s + gap_s * k / count, (before.number - 1 + k) % length + 1, before.metre
        )
        for k in range(1, count)
    ]


def _count(beats: float, remainder: int, length: int) -> int:
    """How many beats fill a stretch: a number that leaves whole bars, if the tempo stays close."""
    whole = remainder + length * round((beats - remainder) / length)
    return max(1, whole if abs(whole - beats) <= 0.1 * beats else round(beats))


def _bars(grid: list[Beat]) -> list[list[Beat]]:
    bars = [[grid[0]]]
    for before, beat in pairwise(grid):
        if (
            beat.number <= before.number
            or beat.metre != before.metre
            or len(bars[-1]) == _LONGEST_BAR
        ):
            bars.append([])
        bars[-1].append(beat)
    return bars


def _bar_signature(bar: list[Beat], is_last: bool) -> tuple[int, int]:
    """The time signature that readers count as many beats in as `bar` has."""
    signature = _signature(bar[0].metre)
    length, quarters = count_beats(*signature)
    count = len(bar)
    if is_last and bar[0].number <= length:
        count = max(count, length - bar[0].number + 1)
    if count == length:
        return signature
    is_compound = length != signature[0]
    if count == 1:  # 3/8 would be read as three beats
        return 1, 4 if is_compound else signature[1]
    if is_compound:
        return 3 * count, signature[1]
    if count % 3 == 0 and count > 3:  # 6/4 would be read as two beats
        return 3 * count, round(8 / quarters)
    return count, signature[1]


def _signature(metre: str) -> tuple[int, int]:
    numerator, denominator = metre.split("/")
    return int(numerator), int(denominator)
