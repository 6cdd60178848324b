"""The statistics of a study. One that has no value says why."""

from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np
from scipy import stats

from ..errors import require_choice
from ..types import Score

_DECIMALS = 9  # means of ratings that are equal on paper must be equal here, or ties are lost
_NO_PAIRS = "Nobody has rated both."


def wilcoxon(first: Sequence[float], second: Sequence[float]) -> Score:
    """The two-sided p of the signed-rank test (Wilcoxon, 1945). Zero differences are dropped."""
    differences = _differences(first, second)
    if not differences.any():
        return Score("p", None, "No rater tells them apart." if len(differences) else _NO_PAIRS)
    return Score("p", float(stats.wilcoxon(differences).pvalue))


def bonferroni(p: float, tests: int) -> float:
    """`p`, corrected for being one of several `tests`."""
    return min(1.0, tests * p)


def cohens_d(first: Sequence[float], second: Sequence[float]) -> tuple[Score, Score]:
    """The mean difference over the differences' deviation (d_z), and over the samples' (d_av)."""
    differences = _differences(first, second)
    if len(differences) < 2:
        note = "Cohen's d needs two raters." if len(differences) else _NO_PAIRS
        return Score("d_z", None, note), Score("d_av", None, note)

    def over(name: str, variance: float, note: str) -> Score:
        if variance < 10**-_DECIMALS:
            return Score(name, None, note)
        return Score(name, float(differences.mean() / np.sqrt(variance)))

    mean_variance = float(np.var(first, ddof=1) + np.var(second, ddof=1)) / 2
    return (
        over("d_z", float(differences.var(ddof=1)), "Every rater gives the same difference."),
        over("d_av", mean_variance, "Every rater gives the same means."),
    )


def krippendorff_alpha(units: Iterable[Sequence[float]], level: str) -> Score:
    """1 - observed / expected disagreement (Krippendorff, 2004), over each unit's ratings.

    Units that were rated once are dropped; `size` counts the rest.
    """
    require_choice("level", level, ("nominal", "ordinal", "interval"))
    kept = [unit for unit in units if len(unit) > 1]
    if not kept:
        return Score("alpha", None, "Nothing was rated twice.", size=0)
    values = np.concatenate(kept)
    if values.min() == values.max():
        return Score("alpha", None, "All ratings are equal.", size=len(kept))
    if level == "ordinal":  # its distance is the interval one between mid-ranks
        values = stats.rankdata(values)

    def disagreement(ratings: np.ndarray) -> float:
        """The squared distances of all ordered pairs, summed, over one less than their number."""
        size = len(ratings)
        if level == "nominal":
            return (size**2 - sum(count**2 for count in Counter(ratings).values())) / (size - 1)
        return 2 * size**2 * float(ratings.var()) / (size - 1)

    edges = np.cumsum([len(unit) for unit in kept])[:-1]
    observed = sum(map(disagreement, np.split(values, edges)))
    return Score("alpha", 1 - observed / disagreement(values), size=len(kept))


def margin(means: Sequence[float]) -> Score:
    """Half the width of Student's 95% interval for the mean of independent `means`."""
    if len(means) < 2:
        return Score("margin", None, "An interval needs two raters.")
    return Score("margin", float(stats.t.ppf(0.975, len(means) - 1) * stats.sem(means)))


def _differences(first: Sequence[float], second: Sequence[float]) -> np.ndarray:
    if len(first) != len(second):
        raise ValueError(f"Paired samples must be equally long: {len(first)} and {len(second)}.")
    return np.subtract(first, second, dtype=float).round(_DECIMALS)
