"""Means with 95% percentile intervals (Efron, 1979), resampling whole songs.

Clips of one song are not independent, so resampling clips would give intervals that are too narrow.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

RESAMPLES = 2000


class Estimate(NamedTuple):
    """Of `size` values. With none there is no mean, and with only one song no interval."""

    mean: float | None = None
    low: float | None = None
    high: float | None = None
    size: int = 0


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


def spoken(value: Estimate, sign: str = "") -> str:
    """ "0.82 [0.79, 0.85]"."""
    if value.mean is None:
        return "undefined"
    interval = "" if value.low is None else f" [{value.low:.3f}, {value.high:.3f}]"
    return f"{value.mean:{sign}.3f}{interval}"


@lru_cache(maxsize=2)
def _draws(songs: int) -> np.ndarray:
    """(resamples, songs): how often each song is drawn."""
    chances = np.full(songs, 1 / songs)
    return np.random.default_rng(0).multinomial(songs, chances, RESAMPLES).astype(float)
