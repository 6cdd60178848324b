"""Each baseline's best settings, found on validation pairs alone."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from ..errors import MSTError, bare_name
from ..files import open_input
from ..sampling.baselines import SEARCH
from ..types import EditSettings
from .arms import Arm, Runs
from .bench import Bench
from .findings import CannotRun
from .verdict import best_of, reaches
from .work import Task

_RUNGS = 8  # strengths are eighths
_MOST_PROBES = 6  # four over all the rungs, and two over the lower half


class Tuning(NamedTuple):
    chosen: dict[str, Arm]
    tried: list[Runs]  # empty if the choice was an earlier evaluation's
    ours: Runs | None


def baselines(bench: Bench) -> list[str]:
    return [method for method in SEARCH if method not in impossible(bench)]


def impossible(bench: Bench) -> dict[str, str]:
    if bench.backbone.tapping is None:
        return {"rf-edit": "It cannot reach this backbone's attention."}
    return {}


def plan_search(bench: Bench) -> Iterable[Task]:
    """Our own edit on the validation pairs, which sets the style that a baseline must gain."""
    if bench.settings.tuned:
        _read_tuning(bench, bench.settings.tuned)
        return []
    if not bench.search_pairs:
        raise CannotRun(
            "The baselines are tuned on the validation split, which needs clips of two genres; "
            "add songs to the dataset, or leave out the methods and study experiments."
        )
    return bench.tasks([replace(bench.default, is_kept=False)], bench.search_pairs)


def search_size(bench: Bench) -> dict[str, int]:
    candidates = 0 if bench.settings.tuned else sum(len(SEARCH[m]) for m in baselines(bench))
    return {"to tune the baselines": candidates * _MOST_PROBES * len(bench.search_pairs)}


def tune(bench: Bench) -> Tuning:
    """For each of its settings, bisect for the least strength at which a baseline gains our style.

    More strength only costs melody, so that is where the settings are at their best.
    """
    if bench.settings.tuned:
        return Tuning(_read_tuning(bench, bench.settings.tuned), [], None)
    (ours,) = bench.run([replace(bench.default, is_kept=False)], bench.search_pairs)
    candidates = [
        replace(_baseline(bench, method, settings), is_kept=False)
        for method in baselines(bench)
        for settings in SEARCH[method]
    ]
    tried, short = _bisect(bench, candidates, _RUNGS + 1, ours)
    # Too much noise can cost style too, so what never got there may yet do so further down.
    tried += _bisect(bench, short, _RUNGS // 2, ours)[0]
    best = {m: best_of([r for r in tried if r.arm.method == m], ours) for m in baselines(bench)}
    return Tuning({m: replace(runs.arm, is_kept=True) for m, runs in best.items()}, tried, ours)


def _bisect(
    bench: Bench, candidates: Sequence[Arm], end: int, ours: Runs
) -> tuple[list[Runs], list[Arm]]:
    """Over the rungs below `end`: all that was tried, and the candidates that never got there."""
    ends, tried = dict.fromkeys(candidates, (0, end)), []
    while rungs := {arm: (low + high) // 2 for arm, (low, high) in ends.items() if high - low > 1}:
        probes = [arm.edited(strength=rung / _RUNGS) for arm, rung in rungs.items()]
        found = bench.run(probes, bench.search_pairs)
        for (arm, rung), runs in zip(rungs.items(), found, strict=True):
            low, high = ends[arm]
            ends[arm] = (low, rung) if reaches(runs, ours) else (rung, high)
        tried += found
    return tried, [arm for arm, (_, high) in ends.items() if high == end]


def as_data(chosen: Mapping[str, Arm]) -> dict[str, dict[str, Any]]:
    """What `tuned` reads back."""
    return {
        m: {"strength": arm.edit.strength} | arm.changes for m, arm in chosen.items() if arm.edit
    }


def _baseline(bench: Bench, method: str, settings: Mapping[str, Any]) -> Arm:
    """It sees the prompt that we do, but takes none of our edit's settings, and no guidance."""
    return replace(
        bench.default, edit=EditSettings(**{**settings, "method": method, "melody": 0.0})
    )


def _read_tuning(bench: Bench, path: Path) -> dict[str, Arm]:
    with open_input(path) as file:
        try:
            tuned = json.load(file)["experiments"]["methods"]["tuned"]
            return {method: _baseline(bench, method, tuned[method]) for method in baselines(bench)}
        except (ValueError, KeyError, TypeError, RecursionError) as error:
            raise MSTError(
                f"{bare_name(path)} does not hold tuned baselines; "
                "name the results.json of a methods experiment."
            ) from error
