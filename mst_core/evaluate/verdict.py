"""Whether our edit keeps more of the tune than the baselines do, once they gain as much style."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

from .arms import Runs

STYLE_SHARE = 0.9  # of our style gained, which a baseline must reach
LOSS_SHARE = 0.5  # of the best baseline's loss of melody, which ours may not pass
LEAD = 0.05
STYLE, MELODY = "style_gained", "melody_kept"


def reaches(runs: Runs, ours: Runs) -> bool:
    return (runs.share(ours, STYLE) or 0) >= STYLE_SHARE


def best_of(tried: Sequence[Runs], ours: Runs) -> Runs:
    """Most melody among those that reach our style, then fewest evaluations; else most style."""

    def merit(runs: Runs) -> tuple[float, ...]:
        if not reaches(runs, ours):
            gain = runs.lead(ours, STYLE)
            return (0, 2 * gain.size >= max(1, ours.size), gain.mean or 0)
        return (1, runs.lead(ours, MELODY).mean or 0, -(runs.mean("evaluations").mean or 0))

    return max(tried, key=merit)


def verdict(
    ours: Runs, round_trip: Runs, curves: Mapping[str, Sequence[Runs]], missing: Sequence[str] = ()
) -> dict[str, Any]:
    """`curves` has each baseline at rising strengths, and `missing` those that could not run.

    A loss is the round trip's melody kept minus the method's. A check is None where no baseline
    reaches our style, as there is then nothing to compare.
    """
    baselines = {name: _baseline(curve, ours, round_trip) for name, curve in curves.items()}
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


def _baseline(curve: Sequence[Runs], ours: Runs, round_trip: Runs) -> dict[str, Any]:
    best = best_of(curve, ours)
    return _point(best) | {
        "reaches": reaches(best, ours),
        "reaching_strengths": [strength(runs) for runs in curve if reaches(runs, ours)],
        "style_share": best.share(ours, STYLE),
        "loss": round_trip.lead(best, MELODY),
        "our_lead": ours.lead(best, MELODY),
        "melody_at_threshold": _at_threshold(curve, ours),
    }


def _point(runs: Runs) -> dict[str, Any]:
    return {
        "strength": strength(runs),
        "settings": runs.arm.changes,
        "evaluations": runs.mean("evaluations").mean,
        STYLE: runs.mean(STYLE),
        MELODY: runs.mean(MELODY),
    }


def _at_threshold(curve: Sequence[Runs], ours: Runs) -> float | None:
    """Melody kept where the curve first crosses the threshold, in case its points overshoot it."""
    points = [(runs.share(ours, STYLE), runs.mean(MELODY).mean) for runs in curve]
    known = [(share, kept) for share, kept in points if share is not None and kept is not None]
    for (below, before), (above, after) in pairwise(known):
        if below < STYLE_SHARE <= above:
            return before + (after - before) * (STYLE_SHARE - below) / (above - below)
    return None


def strength(runs: Runs) -> float:
    return runs.arm.edit.strength if runs.arm.edit else 0.0
