"""The half of the flow that decides what each part plays: a mixture over the book's patterns.

Under a prior that is a finite set of patterns, the expected clean latent has a closed form: each
pattern weighs as its prior times the likelihood of the noisy latent. The prior is the band
network's, which knows the song's own rhythms; and the bars of sections that are alike share one
choice.
"""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from .band import RHYTHMS, Band, band_features, rhythms
from .book import (
    BASS_STROKES,
    CHORD_STROKES,
    COMMON_TIME,
    DRUM_KEYS,
    HOLD,
    REST,
    SLOTS,
    Metre,
    Pattern,
    beat_of,
    hit_level,
    in_metre,
    read_book,
    stroke_level,
    stroke_name,
)
from .encoder import Outline
from .latent import BACKING

_STROKES = {"chords": CHORD_STROKES, "bass": BASS_STROKES}
_DRUMS = tuple(DRUM_KEYS)
_FIT = 0.6  # the weight of a beat's log likelihood under the band network
_ECHO = 0.5  # and of its strikes' agreeing with those of the same part in the source
_ENERGY = 2.0  # the cost of a squared step between a pattern's energy and its section's
_FULLNESS = 1.5  # in favour of a pattern with more strikes in a loud section, and fewer in a quiet
_OWN_METRE = 1.5  # in favour of a pattern that was written for the bar's metre
_FASTEST_HZ, _HASTE = 7.5, 2.0  # strikes a second beyond which each costs this much
_SECTION_CLARITY = 1.5  # a section's evidence beside that of two bars
_PATTERN_TURN, _POSITION_TURN = 2.5, 8.0  # in favour of the option whose turn it is
_NEVER = -1e4

Place = tuple[Metre, int, int]  # with the bar of a pattern, and the beat of that bar


class Figures(NamedTuple):
    """Each of some patterns at each of some places, (patterns, places, slots, ...)."""

    strokes: Tensor  # as the chart holds them
    levels: Tensor
    strikes: Tensor  # (patterns, places, slots): of the chords, the bass or the kick
    busiest: Tensor  # (patterns, places): the most strikes of any line


class Patterning:
    """What the book can play on one song."""

    def __init__(self, song: Outline, band: Band) -> None:
        self._song = song
        grid, form = song.grid, song.form
        places = list(zip(grid.metres, form.phase.tolist(), grid.number.tolist(), strict=True))
        numbers = {place: number for number, place in enumerate(dict.fromkeys(places))}
        self._places, self._place = tuple(numbers), torch.tensor([numbers[p] for p in places])
        self._cell, self._group = torch.tensor(form.cell), torch.tensor(form.group)
        # A change of metre inside two bars parts them too.
        self._cell = torch.stack([self._cell, self._group]).unique(dim=1, return_inverse=True)[1]
        struck = rhythms(song.sheet, grid)
        features = band_features(song.sheet, grid, struck).expand(len(RHYTHMS), -1, -1)
        liked = _FIT * band(features, torch.arange(len(RHYTHMS)))
        self._liked, used = {}, torch.from_numpy(grid.has_slot)
        for part, line, logits in zip(BACKING, RHYTHMS, liked, strict=True):
            logits = logits + _ECHO * torch.from_numpy(struck[line])
            # Centred, so that it says where a part strikes, and the idiom says how often.
            self._liked[part] = (logits - logits[used].mean()) * used
        self._priors: dict[tuple[str, str], Tensor] = {}

    def denoise(self, idiom: str, part: str, evidence: Tensor, seed: int) -> tuple[Tensor, Tensor]:
        """The expected strokes and levels of `part`, (slots, ..., beats).

        `evidence` is shaped like the strokes: its product with a pattern is its log likelihood.
        """
        page, figures = read_book()[idiom], _figures(idiom, part, self._places)
        seen = torch.einsum("kbsr,srb->bk", figures.strokes[:, self._place], evidence)
        prior = self._prior(idiom, part)
        is_free = torch.from_numpy(self._song.form.is_turn | ("varies" in page.flags))[:, None]
        by_cell = _pooled(prior, seen, self._cell)
        turn = _PATTERN_TURN * _in_turn(prior > _NEVER / 2, self._group, seed)
        by_section = _pooled(prior + turn, _SECTION_CLARITY * seen, self._group)
        # At the turn of a phrase, two bars are chosen afresh, with a leaning to the section's own.
        leaning = 0.0 if ("varies" in page.flags) else 1.5 * by_section.softmax(dim=1)
        weights = torch.where(is_free, by_cell + leaning, by_section).softmax(dim=1)
        strokes, levels = (
            torch.einsum("bk,kbsr->srb", weights, rows[:, self._place]) for rows in figures[:2]
        )
        if part == "drums":
            self._mark_sections(idiom, strokes, levels, evidence)
        return strokes, levels

    def position(self, evidence: Tensor, seed: int) -> Tensor:
        """(positions, beats): the posterior of a part's register in each phrase."""
        seen, form = evidence.T, self._song.form
        prior = _POSITION_TURN * _in_turn(torch.ones_like(seen), self._group, seed)
        return (8 * _pooled(prior, seen, torch.from_numpy(form.phrase))).softmax(dim=1).T

    def variation(self, evidence: Tensor) -> Tensor:
        """(variations, beats): the posterior of equally likely ones, for every two bars."""
        return (8 * _pooled(0 * evidence.T, evidence.T, self._cell)).softmax(dim=1).T

    def _prior(self, idiom: str, part: str) -> Tensor:
        """(beats, patterns): log odds."""
        if (idiom, part) not in self._priors:
            grid, patterns = self._song.grid, read_book()[idiom].patterns[part]
            figures = _figures(idiom, part, self._places)
            fit = torch.einsum("kbs,bs->bk", figures.strikes[:, self._place], self._liked[part])
            rate_hz = figures.busiest[:, self._place].T / torch.tensor(grid.lengths_s)[:, None]
            energies = torch.tensor([pattern.energy for pattern in patterns])
            off = (energies - torch.tensor(self._song.form.energy)[:, None]) * (energies > 0)
            metres = torch.tensor([_metre_odds(patterns, place[0]) for place in self._places])
            prior = fit - _HASTE * (rate_hz - _FASTEST_HZ).clamp(min=0) - _ENERGY * off.square() / 2
            hits = (figures.levels > 0).flatten(1).sum(dim=1).log1p()
            fullness = (hits - hits.mean()) / (hits.std(correction=0) + 0.1)
            prior += _FULLNESS * torch.tensor(self._song.form.energy - 2)[:, None] * fullness
            self._priors[idiom, part] = (prior + metres[self._place]).float()
        return self._priors[idiom, part]

    def _mark_sections(self, idiom: str, strokes: Tensor, levels: Tensor, evidence: Tensor) -> None:
        """Write the fills and the crashes over the groove, in place."""
        page, grid, form = read_book()[idiom], self._song.grid, self._song.form
        for end in form.fills.tolist() if page.fills else ():
            start = max(0, end - max(fill.metre.beats for fill in page.fills))
            metres = tuple(grid.metres[start:end])
            own, hits, used = _fills(idiom, metres)
            pairs = zip((own, hits), (strokes, levels), strict=True)
            options = [torch.where(used, new, old[..., start:end]) for new, old in pairs]
            seen = (options[0] * evidence[..., start:end]).sum(dim=(1, 2, 3))
            for rows, option in zip((strokes, levels), options, strict=True):
                rows[..., start:end] = torch.einsum("k,ksrb->srb", seen.softmax(dim=0), option)
        crashes = "crash" in page.flags
        beats = torch.from_numpy(np.flatnonzero(form.crashes & crashes | form.last_hits))
        for drum, level in (("crash", 0.85 * crashes), ("kick", 0.85)):
            strokes[0, _DRUMS.index(drum), beats] = float(level > 0) - 0.5
            levels[0, _DRUMS.index(drum), beats] = level


def _pooled(prior: Tensor, seen: Tensor, group: Tensor) -> Tensor:
    """(beats, options): log odds that are alike within each `group`.

    The evidence is scaled to that of eight beats, so that noise has the same say at any length.
    """
    sizes = torch.bincount(group)[:, None].clamp(min=1)
    totals = (
        seen.new_zeros(len(sizes), seen.shape[1]).index_add(0, group, x) for x in (prior, seen)
    )
    prior, seen = totals
    return (prior / sizes + seen * (8 / sizes).sqrt())[group]


def _in_turn(is_possible: Tensor, group: Tensor, seed: int) -> Tensor:
    """(beats, options): 1 for the option whose turn it is.

    Neighbouring seeds lean to different options, so that takes seldom draw the same by chance.
    """
    ranks = is_possible.cumsum(dim=1)
    turn = (group[:, None] + seed % 720_720) % ranks[:, -1:]
    return ((ranks == turn + 1) * is_possible).float()


def _metre_odds(patterns: Sequence[Pattern], metre: Metre) -> list[float]:
    """A pattern in 4/4 is fitted to any metre, and the others are played only in their own."""
    return [
        _OWN_METRE if own.metre == metre else 0.0 if own.metre == COMMON_TIME else _NEVER
        for own in patterns
    ]


@lru_cache(maxsize=64)
def _figures(idiom: str, part: str, places: tuple[Place, ...]) -> Figures:
    rows = [
        [
            _beat(part, {line: beat_of(pattern, line, *place) for line in pattern.lines})
            for place in places
        ]
        for pattern in read_book()[idiom].patterns[part]
    ]
    strokes, levels = (
        torch.from_numpy(np.array([[beat[field] for beat in row] for row in rows]))
        for field in (0, 1)
    )
    busiest = (levels > 0).sum(dim=2).amax(dim=2)
    return Figures(strokes, levels, (levels[..., 0] > 0).float(), busiest)


@lru_cache(maxsize=64)
def _fills(idiom: str, metres: tuple[Metre, ...]) -> tuple[Tensor, Tensor, Tensor]:
    """Strokes and levels, (fills, slots, drums, beats), and the beats that each fill takes."""
    fills = read_book()[idiom].fills
    strokes, levels = torch.zeros(2, len(fills), SLOTS, len(_DRUMS), len(metres))
    used = torch.zeros(len(fills), 1, 1, len(metres), dtype=torch.bool)
    for number, fill in enumerate(fills):
        for back in range(1, 1 + min(fill.metre.beats, len(metres))):
            is_compound = metres[-back].is_compound
            lines = {
                n: in_metre(bars[0][-back], is_compound, True) for n, bars in fill.lines.items()
            }
            own = map(torch.from_numpy, _beat("drums", lines))
            strokes[number, ..., -back], levels[number, ..., -back] = own
            used[number, ..., -back] = True
    return strokes, levels, used


def _beat(part: str, lines: Mapping[str, str]) -> tuple[np.ndarray, np.ndarray]:
    """One beat's strokes and levels, each (slots, ...)."""
    if part == "drums":
        levels = np.zeros((SLOTS, len(_DRUMS)), np.float32)
        for drum, slots in lines.items():
            levels[: len(slots), _DRUMS.index(drum)] = [hit_level(stroke) for stroke in slots]
        return (levels > 0).astype(np.float32) - 0.5, levels
    slots = lines[""].ljust(SLOTS, REST)
    numbers = [_STROKES[part].index(stroke_name(stroke)) for stroke in slots]
    struck = [[0.0 if stroke in (REST, HOLD) else stroke_level(stroke)] for stroke in slots]
    return np.eye(len(_STROKES[part]), dtype=np.float32)[numbers], np.array(struck, np.float32)
