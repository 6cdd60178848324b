"""Tuning the baselines on validation pairs, and whether our edit then keeps more of the tune."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

from ..errors import MSTError, bare_name
from ..files import open_input
from ..sampling.baselines import SEARCH
from ..types import EditSettings
from .context import EvaluationContext
from .restyles import Arm, ArmResults
from .settings import CannotRun
from .tasks import Task

STYLE_SHARE = 0.9  # of our style gained, which a baseline must reach
LOSS_SHARE = 0.5  # of the best baseline's loss of melody, which ours may not pass
LEAD = 0.05
STYLE, MELODY = "style_gained", "melody_kept"
_RUNGS = 8  # strengths are eighths
_MOST_PROBES = 6  # four over all the rungs, and two over the lower half


def reaches(runs: ArmResults, ours: ArmResults) -> bool:
    return (runs.share(ours, STYLE) or 0) >= STYLE_SHARE


def best_of(tried: Sequence[ArmResults], ours: ArmResults) -> ArmResults:
    """Most melody among those that reach our style, then fewest evaluations; else most style."""

    def merit(runs: ArmResults) -> tuple[float, ...]:
        if not reaches(runs, ours):
            gain = runs.lead(ours, STYLE)
            return (0, 2 * gain.size >= max(1, ours.size), gain.mean or 0)
        return (1, runs.lead(ours, MELODY).mean or 0, -(runs.mean("evaluations").mean or 0))

    return max(tried, key=merit)


def verdict(
    ours: ArmResults,
    round_trip: ArmResults,
    curves: Mapping[str, Sequence[ArmResults]],
    missing: Sequence[str] = (),
) -> dict[str, Any]:
    """`curves` has each baseline at rising strengths, and `missing` those that could not run.

    A loss is the round trip's melody kept minus the method's. A check is None where no baseline
    reaches our style, as there is then nothing to compare.
    """
    baselines = {name: _judged(curve, ours, round_trip) for name, curve in curves.items()}
    reaching = {name: found for name, found in baselines.items() if found["reaches"]}
    best = min(reaching, key=lambda name: reaching[name]["our_lead"].mean, default=None)
    our_loss = round_trip.lead(ours, MELODY)
    checks: dict[str, bool | None] = {
        "all_baselines_reach": len(reaching) == len(baselines) and not missing,
        **dict.fromkeys(("half_the_loss", "lead_is_large", "interval_excludes_0")),
    }
    if best is not None:
        lead, loss = baselines[best]["our_lead"], baselines[best]["loss"]
        if our_loss.mean is not None and loss.mean is not None:
            checks["half_the_loss"] = our_loss.mean <= LOSS_SHARE * loss.mean
        checks["lead_is_large"] = lead.mean >= LEAD
        checks["interval_excludes_0"] = lead.low is not None and lead.low > 0
    return {
        "met": all(checks.values()),
        "checks": checks,
        "thresholds": {"style_share": STYLE_SHARE, "loss_share": LOSS_SHARE, "lead": LEAD},
        "round_trip": {MELODY: round_trip.mean(MELODY)},
        "ours": _point(ours) | {"loss": our_loss},
        "baselines": baselines,
        "best_baseline": best,
    }


def _judged(
    curve: Sequence[ArmResults], ours: ArmResults, round_trip: ArmResults
) -> dict[str, Any]:
    best = best_of(curve, ours)
    return _point(best) | {
        "reaches": reaches(best, ours),
        "reaching_strengths": [strength(runs) for runs in curve if reaches(runs, ours)],
        "style_share": best.share(ours, STYLE),
        "loss": round_trip.lead(best, MELODY),
        "our_lead": ours.lead(best, MELODY),
        "melody_at_threshold": _at_threshold(curve, ours),
    }


def _point(runs: ArmResults) -> dict[str, Any]:
    return {
        "strength": strength(runs),
        "settings": runs.arm.changes,
        "evaluations": runs.mean("evaluations").mean,
        STYLE: runs.mean(STYLE),
        MELODY: runs.mean(MELODY),
    }


def _at_threshold(curve: Sequence[ArmResults], ours: ArmResults) -> float | None:
    """Melody kept where the curve first crosses the threshold, in case its points overshoot it."""
    points = [(runs.share(ours, STYLE), runs.mean(MELODY).mean) for runs in curve]
    known = [(share, kept) for share, kept in points if share is not None and kept is not None]
    for (below, before), (above, after) in pairwise(known):
        if below < STYLE_SHARE <= above:
            return before + (after - before) * (STYLE_SHARE - below) / (above - below)
    return None


def strength(runs: ArmResults) -> float:
    return runs.arm.edit.strength if runs.arm.edit else 0.0


class TunedBaselines(NamedTuple):
    chosen: dict[str, Arm]
    tried: list[ArmResults]  # empty if the choice was an earlier evaluation's
    ours: ArmResults | None


def baselines(context: EvaluationContext) -> list[str]:
    return [method for method in SEARCH if method not in impossible(context)]


def impossible(context: EvaluationContext) -> dict[str, str]:
    if context.backbone.tapping is None:
        return {"rf-edit": "It cannot reach this backbone's attention."}
    return {}


def plan_search(context: EvaluationContext) -> Iterable[Task]:
    """Our own edit on the validation pairs, which sets the style that a baseline must gain."""
    if context.settings.tuned:
        _read_tuning(context, context.settings.tuned)
        return []
    if not context.search_pairs:
        raise CannotRun(
            "The baselines are tuned on the validation split, which needs clips of two genres; "
            "add songs to the dataset, or leave out the methods and study experiments."
        )
    return context.tasks([replace(context.default, is_kept=False)], context.search_pairs)


def search_size(context: EvaluationContext) -> dict[str, int]:
    candidates = 0 if context.settings.tuned else sum(len(SEARCH[m]) for m in baselines(context))
    return {"to tune the baselines": candidates * _MOST_PROBES * len(context.search_pairs)}


def tune(context: EvaluationContext) -> TunedBaselines:
    """Tune each baseline, by bisecting for the least strength at which it gains our style.

    More strength only costs melody, so that is where the settings are at their best.
    """
    if context.settings.tuned:
        return TunedBaselines(_read_tuning(context, context.settings.tuned), [], None)
    (ours,) = context.run([replace(context.default, is_kept=False)], context.search_pairs)
    candidates = [
        replace(_baseline(context, method, settings), is_kept=False)
        for method in baselines(context)
        for settings in SEARCH[method]
    ]
    tried, short = _bisect(context, candidates, _RUNGS + 1, ours)
    # Too much noise can cost style too, so what never got there may yet do so further down.
    tried += _bisect(context, short, _RUNGS // 2, ours)[0]
    best = {m: best_of([r for r in tried if r.arm.method == m], ours) for m in baselines(context)}
    return TunedBaselines(
        {m: replace(runs.arm, is_kept=True) for m, runs in best.items()}, tried, ours
    )


def _bisect(
    context: EvaluationContext, candidates: Sequence[Arm], end: int, ours: ArmResults
) -> tuple[list[ArmResults], list[Arm]]:
    """Over the rungs below `end`: all that was tried, and the candidates that never got there."""
    ends, tried = dict.fromkeys(candidates, (0, end)), []
    while rungs := {arm: (low + high) // 2 for arm, (low, high) in ends.items() if high - low > 1}:
        probes = [arm.edited(strength=rung / _RUNGS) for arm, rung in rungs.items()]
        found = context.run(probes, context.search_pairs)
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


def _baseline(context: EvaluationContext, method: str, settings: Mapping[str, Any]) -> Arm:
    """It sees the prompt that we do, but takes none of our edit's settings, and no guidance."""
    return replace(
        context.default, edit=EditSettings(**{**settings, "method": method, "melody": 0.0})
    )


def _read_tuning(context: EvaluationContext, path: Path) -> dict[str, Arm]:
    with open_input(path) as file:
        try:
            tuned = json.load(file)["experiments"]["methods"]["tuned"]
            return {
                method: _baseline(context, method, tuned[method]) for method in baselines(context)
            }
        except (ValueError, KeyError, TypeError, RecursionError) as error:
            raise MSTError(
                f"{bare_name(path)} does not hold tuned baselines; "
                "name the results.json of a methods experiment."
            ) from error
