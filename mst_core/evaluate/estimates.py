"""Means with 95% percentile intervals (Efron, 1979), resampling whole songs.

Clips of one song are not independent, so resampling clips would give intervals that are too narrow.
"""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ..data.dataset import Triplet
from ..types import Score
from .pairs import song_of
from .tasks import Record

RESAMPLES = 2000
Scores = Mapping[str, Score]


class Estimate(NamedTuple):
    """The mean of `size` values and its interval. An interval needs two songs."""

    mean: float | None = None
    low: float | None = None
    high: float | None = None
    size: int = 0


Cell = str | int | float | Estimate | Score | None  # of a table
Row = dict[str, Cell]


def estimate(values: Sequence[float | None], songs: Sequence[str]) -> Estimate:
    """The mean of the values that are defined. Each comes from the song at its place in `songs`."""
    known = [(song, value) for song, value in zip(songs, values, strict=True) if value is not None]
    if not known:
        return Estimate()
    names, numbers = zip(*known, strict=True)
    places = np.unique(names, return_inverse=True)[1]
    sums, counts = np.bincount(places, numbers), np.bincount(places).astype(float)
    mean = float(np.mean(numbers))
    if len(counts) < 2:
        return Estimate(mean, size=len(known))
    draws = _draws(len(counts))
    low, high = np.percentile(draws @ sums / (draws @ counts), [2.5, 97.5])
    return Estimate(mean, float(low), float(high), len(known))


def difference(
    first: Sequence[float | None], second: Sequence[float | None], songs: Sequence[str]
) -> Estimate:
    """`first` minus `second`, pair by pair, over the pairs that both have."""
    both = zip(first, second, strict=True)
    return estimate([None if a is None or b is None else a - b for a, b in both], songs)


def formatted(value: Estimate, sign: str = "") -> str:
    """The mean and its interval as text, such as "0.82 [0.79, 0.85]"."""
    if value.mean is None:
        return "undefined"
    interval = "" if value.low is None else f" [{value.low:.3f}, {value.high:.3f}]"
    return f"{value.mean:{sign}.3f}{interval}"


@lru_cache(maxsize=2)
def _draws(songs: int) -> np.ndarray:
    """(resamples, songs): how often each song is drawn."""
    chances = np.full(songs, 1 / songs)
    return np.random.default_rng(0).multinomial(songs, chances, RESAMPLES).astype(float)


def to_record(scores: Scores) -> Record:
    return {name: asdict(score) for name, score in scores.items()}


def from_record(record: Record) -> Scores:
    """The scores that `to_record` stored. A task that failed has none."""
    return {} if "error" in record else {name: Score(**score) for name, score in record.items()}


class ClipScores(NamedTuple):
    clips: Sequence[Triplet]
    each: Sequence[Scores]

    @property
    def songs(self) -> list[str]:
        return [song_of(clip) for clip in self.clips]

    def values(self, name: str, part: str = "value") -> list[float | None]:
        return [getattr(scores.get(name), part, None) for scores in self.each]

    def mean(self, name: str) -> Estimate:
        return estimate(self.values(name), self.songs)

    def lead(self, other: "ClipScores", name: str) -> Estimate:
        return difference(self.values(name), other.values(name), self.songs)

    def over_shuffled(self, name: str) -> Estimate:
        return difference(self.values(name), self.values(name, "shuffled"), self.songs)

    def row(self, names: Sequence[str]) -> Row:
        return {"clips": sum(map(bool, self.each)), **{name: self._cell(name) for name in names}}

    def formatted(self, name: str) -> str:
        cell = self._cell(name)
        return f"undefined ({cell.note})" if isinstance(cell, Score) else formatted(cell)

    def _cell(self, name: str) -> Estimate | Score:
        """The mean; or if no clip has that score, an undefined one that says why."""
        lacks = (scores[name] for scores in self.each if scores)
        mean = self.mean(name)
        return mean if mean.size else next(lacks, Score(name, None, "every clip failed"))

    @property
    def models(self) -> dict[str, str]:
        return {n: s.model for scores in self.each for n, s in scores.items() if s.model}


def credit(models: Mapping[str, str]) -> str:
    """The models behind a table's scores, for its note."""
    names: dict[str, list[str]] = {}
    for name, model in models.items():
        names.setdefault(model, []).append(name.replace("_", " "))
    if len(names) == 1:
        return f"Scored by {next(iter(names))}."
    listed = (f"{', '.join(them)} by {model}" for model, them in names.items())
    return f"Scored: {'; '.join(listed)}." * bool(names)
