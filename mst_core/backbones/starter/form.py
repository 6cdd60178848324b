"""A song's form as the band follows it: sections, phrases, stops, breaks and the ending."""

from itertools import groupby

import numpy as np

from ...leadsheet import LeadSheet
from .grid import Grid

_PHRASE_BARS = 8
_DRUMMED_SHARE = 0.2  # drums that are heard in fewer of the bars are taken for mishearing
_BREATH_BARS = 2  # a bare tune's rests up to this long are played through
_ENDING_BEATS = 2


class Form:
    """Each array has a value for each beat of `grid`."""

    def __init__(self, sheet: LeadSheet, grid: Grid) -> None:
        pitched = sheet.melody + sheet.bass + sheet.accompaniment
        sounds = grid.held(pitched).max(axis=1) > 0.05
        hits = np.bincount(grid.beat_at(n.start_s for n in sheet.drums), minlength=len(grid))
        struck = grid.onsets(pitched).any(axis=1)
        starts_s = [section.start_s for section in sheet.sections[1:]]
        section = np.searchsorted(starts_s, grid.bar_middles_s)  # of each bar

        drummed = _drummed_bars(sheet, grid, hits, section)
        playing = _bridged(grid.bar_sums(sounds) > 0, _BREATH_BARS * sheet.is_bare)
        has_drums = drummed.sum() > _DRUMMED_SHARE * (playing | drummed).sum()
        # Where the source's drums stop and its notes only ring, the band holds its chord too.
        moves = grid.bar_sums(struck & (grid.number > 0)) > 0
        stopped = playing & ~drummed & ~moves & has_drums

        is_heard = sounds | (hits > 0)
        inside = _trimmed((playing | drummed)[grid.bar], is_heard)
        first, last = np.flatnonzero(is_heard)[[0, -1]] if is_heard.any() else (0, -1)
        self.plays = playing[grid.bar] & inside  # the chords and the bass
        self.holds = self.plays & (stopped[grid.bar] | grid.is_free)  # one chord, in no rhythm
        self.drums = (drummed if has_drums else playing)[grid.bar] & inside & ~grid.is_free
        self.breaks = (drummed & ~playing)[grid.bar] & inside  # the source has only drums
        attacks = np.flatnonzero(struck | ((hits > 0) & has_drums))
        if len(attacks) > 8 and last - attacks[-1] >= _ENDING_BEATS and sounds[last]:
            self.holds[attacks[-1] :] = self.plays[attacks[-1] :]
            self.drums[attacks[-1] :] = False
        self.drums &= ~self.holds

        is_full = np.bincount(grid.bar) > grid.number[grid.bar_starts]  # not a pickup
        opens = np.diff(section, prepend=-1) != 0
        bars = np.arange(len(section))
        opening = np.maximum.accumulate(np.where(opens, bars, 0))
        count = bars - opening - ((opening == 0) & (not is_full[0] or grid.number[0] > 0))
        closes = np.r_[opens[1:], False]
        self.phase = (count % 4)[grid.bar]  # the bar of a pattern
        self.cell = np.cumsum(opens | (count % 2 == 0))[grid.bar] - 1  # two bars, chosen as one
        turns = closes | ((count % _PHRASE_BARS == _PHRASE_BARS - 1) & (count > 0))
        # The cells that end a phrase, in which a part may leave its section's pattern.
        self.is_turn = np.isin(self.cell, self.cell[(turns & (count > 2))[grid.bar]])
        labels = [section.label for section in sheet.sections] or [""]
        keys = [(labels[n], grid.metres[b]) for n, b in zip(section, grid.bar_starts, strict=True)]
        numbers = {key: number for number, key in enumerate(dict.fromkeys(keys))}
        self.group = np.array([numbers[key] for key in keys])[grid.bar]  # played alike
        # The same four bars of sections that are played alike.
        phrases = np.stack([self.group, (count.clip(min=0) // 4)[grid.bar]])
        self.phrase = np.unique(phrases, axis=1, return_inverse=True)[1].ravel()
        self.energy = _energies(sheet)[section][grid.bar]  # 1 for quiet to 3 for full

        is_downbeat = np.diff(grid.bar, prepend=-1) > 0
        was_drumming = np.r_[False, self.drums[:-1]]
        opens_now = is_downbeat & opens[grid.bar] & (grid.bar > 0)
        enters = self.drums & ~was_drumming & (np.arange(len(grid)) > first) & is_downbeat
        self.crashes = (opens_now & self.drums) | enters
        self.last_hits = was_drumming & self.holds & ~grid.is_free  # one hit opens a stop
        after_turn = is_downbeat & np.r_[False, turns[:-1]][grid.bar]
        # The beats that a fill leads into.
        self.fills = np.flatnonzero(was_drumming & after_turn & (self.drums | self.holds))


def _drummed_bars(
    sheet: LeadSheet, grid: Grid, hits: np.ndarray, section: np.ndarray
) -> np.ndarray:
    """Where the source's drums play. A section decides, but for bars that plainly differ from it."""
    per_beat = grid.bar_means(hits)
    in_section = np.array([s.has_drums for s in sheet.sections] or [per_beat.mean() > 0.5])[section]
    late = grid.bar_sums(hits * (grid.number > 0))  # a crash on a bar's first beat is not a groove
    usual = np.median(per_beat[in_section]) if in_section.any() else np.inf
    is_cut = np.bincount(grid.bar) < 2
    is_missed = (late == 0) & ~is_cut & (usual >= 1)  # faint drums are not heard in every bar
    return (in_section & ~is_missed) | ((per_beat > max(1, 0.7 * usual)) & (late > 1))


def _trimmed(beats: np.ndarray, is_heard: np.ndarray) -> np.ndarray:
    """Each run of `beats`, from the first on which something is heard to the last."""
    trimmed = np.zeros_like(beats)
    for start, end in np.flatnonzero(np.diff(beats, prepend=False, append=False)).reshape(-1, 2):
        if len(heard := start + np.flatnonzero(is_heard[start:end])):
            trimmed[heard[0] : heard[-1] + 1] = True
    return trimmed


def _bridged(bars: np.ndarray, longest: int) -> np.ndarray:
    """`bars` with its inner gaps of up to `longest` filled."""
    runs = [(value, len(list(run))) for value, run in groupby(bars.tolist())]
    filled = [v or (n <= longest and 0 < i < len(runs) - 1) for i, (v, n) in enumerate(runs)]
    return np.repeat(filled, [length for _, length in runs])


def _energies(sheet: LeadSheet) -> np.ndarray:
    """For each section. A song with no loud and quiet sections is played at 2 throughout."""
    if not sheet.sections:
        return np.array([2.0])
    levels_db = np.array([section.level_db for section in sheet.sections]).clip(min=-18)
    lengths_s = [section.end_s - section.start_s + 1e-6 for section in sheet.sections]
    return (2 + (levels_db - np.average(levels_db, weights=lengths_s)) / 2.5).clip(1, 3)
