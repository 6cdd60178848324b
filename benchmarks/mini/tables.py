"""The scores as Markdown, with 95% intervals over the tunes."""

from collections.abc import Iterator, Mapping

import numpy as np

from .measure import Scores

_RESAMPLES = 2000
_DEFAULT = "default"


def tables(scores: Mapping[str, list[Scores]]) -> str:
    """Each arm, and then each method that has several strengths, at the default's style."""
    columns = {
        arm: {name: np.array([row[name] for row in rows], float) for name in rows[0]}
        for arm, rows in scores.items()
    }
    count = len(next(iter(scores.values())))
    draws = np.random.default_rng(0).integers(count, size=(1 + _RESAMPLES, count))
    draws[0] = range(count)
    # For each arm and score: its mean, and then its mean in each resample of the same tunes.
    means = {
        arm: {name: np.nanmean(values[draws], axis=1) for name, values in own.items()}
        for arm, own in columns.items()
    }
    return "\n".join([*_each_arm(means, count), "", *_at_equal_style(means)])


def _each_arm(means: Mapping[str, dict], count: int) -> Iterator[str]:
    """Differences from the default are paired by tune, so their intervals are the narrower."""
    names = ["Style", "Hits", "Tune kept", "From the answer, dB", "Moved", "Evaluations"]
    names += ["Style, less the default's", "Tune, less the default's"] * (_DEFAULT in means)
    yield f"| {count} pairs | {' | '.join(names)} |"
    yield "|---" * (1 + len(names)) + "|"
    for arm, own in means.items():
        cells = [_spoken(own["style"]), f"{own['hit'][0]:.2f}", _spoken(own["tune"])]
        cells += [_spoken(own["distance_db"], 1), f"{own['moved'][0]:.2f}"]
        cells += [f"{own['evaluations'][0]:.0f}"]
        if _DEFAULT in means:
            cells += [_spoken(own[name] - means[_DEFAULT][name]) for name in ("style", "tune")]
        yield f"| {arm} | {' | '.join(cells)} |"


def _at_equal_style(means: Mapping[str, dict]) -> Iterator[str]:
    """A method that never reaches that style is given its figure at the most style that it does."""
    curves: dict[str, list[dict]] = {}
    for arm, own in means.items():
        if " at " in arm:
            curves.setdefault(arm.rpartition(" at ")[0], []).append(own)
    if not (curves and _DEFAULT in means):
        return
    ours = means[_DEFAULT]
    yield "| At the default's style | Reaches it | Tune lost | The default's loss, as a share |"
    yield "|---" * 4 + "|"
    yield f"| {_DEFAULT} | | {_spoken(1 - ours['tune'])} | |"
    for method, points in curves.items():
        styles, tunes = (np.stack([own[name] for own in points], 1) for name in ("style", "tune"))
        order = styles.argsort(axis=1)
        styles, tunes = (np.take_along_axis(values, order, axis=1) for values in (styles, tunes))
        lost = 1 - np.array(list(map(np.interp, ours["style"], styles, tunes)))
        reaches = "yes" if styles[0, -1] >= ours["style"][0] else f"no, {styles[0, -1]:.2f}"
        share = (1 - ours["tune"]) / lost.clip(min=1e-3)
        yield f"| {method} | {reaches} | {_spoken(lost)} | {_spoken(share)} |"


def _spoken(means: np.ndarray, digits: int = 2) -> str:
    low, high = np.nanpercentile(means[1:], [2.5, 97.5])
    return f"{means[0]:.{digits}f} [{low:.{digits}f}, {high:.{digits}f}]"
