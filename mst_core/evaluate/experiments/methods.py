"""Our edit beside the four baselines, each at its best settings, and the listening study's clips."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from ..baselines import (
    LEAD,
    MELODY,
    STYLE,
    STYLE_SHARE,
    TunedBaselines,
    as_data,
    baselines,
    impossible,
    plan_search,
    reaches,
    search_size,
    strength,
    tune,
    verdict,
)
from ..context import EvaluationContext
from ..estimates import Row, formatted
from ..findings import (
    STUDY_ITEMS,
    Experiment,
    Findings,
    Part,
    Plot,
    StudyRow,
    Table,
    examples,
    pair_scores,
    set_scores,
    study_rows,
)
from ..plots import Point, draw_curves
from ..restyles import Arm, ArmResults
from ..tasks import Task

OURS, UNGUIDED, ROUND_TRIP = "flowedit", "flowedit, no guidance", "round trip"
STRENGTHS = (0.25, 0.5, 0.75, 1.0)
_REFINEMENTS = 2
_CLOSE_SHARE = 0.75  # of our style: the points that the second plot shows
_UNMET = {
    "all_baselines_reach": "not every baseline reaches our style",
    "half_the_loss": "we lose more than half as much melody as the best baseline",
    "lead_is_large": f"our lead is under {LEAD}",
    "interval_excludes_0": "our lead has no interval that lies above 0",
}


def _points(context: EvaluationContext) -> dict[str, Arm]:
    ours = context.default
    return {OURS: ours, UNGUIDED: ours.edited(melody=0.0), ROUND_TRIP: replace(ours, edit=None)}


def _at(arm: Arm, strength: float) -> Arm:
    return replace(arm.edited(strength=strength), is_kept=False)


def _plan_methods(context: EvaluationContext) -> Iterable[Task]:
    curve = [_at(context.default, strength) for strength in STRENGTHS]
    return [*plan_search(context), *context.tasks([*_points(context).values(), *curve])]


def _unplanned_methods(context: EvaluationContext) -> dict[str, int]:
    each = len(baselines(context)) * len(context.pairs)
    return search_size(context) | {
        "for the baselines' curves": each * (1 + len(STRENGTHS) + _REFINEMENTS)
    }


def _curves(
    context: EvaluationContext, chosen: Mapping[str, Arm], ours: ArmResults
) -> dict[str, list[ArmResults]]:
    """Each method at rising strengths, with more points where a baseline reaches our style.

    Without those, a baseline would be judged at a strength well past what it needs.
    """
    starts = {OURS: context.default, **chosen}
    arms = [*starts.values(), *(_at(arm, value) for arm in starts.values() for value in STRENGTHS)]
    found: dict[str, dict[float, ArmResults]] = {method: {} for method in starts}
    for _ in range(1 + _REFINEMENTS):
        for runs in context.run(arms):
            found[runs.arm.method].setdefault(strength(runs), runs)
        arms = []
        for method, arm in chosen.items():
            if enough := [value for value, runs in found[method].items() if reaches(runs, ours)]:
                short = max((value for value in found[method] if value < min(enough)), default=0)
                arms.append(_at(arm, (short + min(enough)) / 2))
    return {method: [curve[value] for value in sorted(curve)] for method, curve in found.items()}


def _find_methods(context: EvaluationContext) -> Findings:
    """Ours beside the four baselines, each at the settings that suit it best."""
    points, tuning = context.run_named(_points(context)), tune(context)
    ours, curves = points[OURS], _curves(context, tuning.chosen, points[OURS])
    theirs = {method: curves[method] for method in tuning.chosen}
    judged = verdict(ours, points[ROUND_TRIP], theirs, list(impossible(context)))
    systems = {OURS: ours} | context.run_named(tuning.chosen)
    heard = systems | {ROUND_TRIP: points[ROUND_TRIP]}
    curves |= {label: [points[label]] for label in (UNGUIDED, ROUND_TRIP)}
    parts: list[Part] = [
        *_plots(curves, ours),
        _verdict_table(judged),
        Table(
            "scores",
            "Each method at the settings and strength that the validation pairs chose",
            [_row(label, runs, ours) for label, runs in heard.items()],
        ),
        *set_scores(context, "method", heard),
        *examples(heard),
        Table(
            "curves",
            "The curves' points",
            [_row(label, runs, ours) for label, curve in curves.items() for runs in curve],
        ),
        *_search_table(tuning),
    ]
    data = {"verdict": judged, "tuned": as_data(tuning.chosen)}
    summary = _summary(judged)
    trials = [*tuning.tried, *(runs for curve in theirs.values() for runs in curve)]
    if lost := sum(len(runs.each) - runs.size for runs in trials):
        summary.append(f"{lost} of the baselines' trials gave no result; restyles.csv says why.")
    return Findings(parts, summary, impossible(context), data, study_rows(systems))


def _plots(curves: Mapping[str, Sequence[ArmResults]], ours: ArmResults) -> list[Plot]:
    """Every point; then those near our style, which a collapse at full strength would crowd."""
    gained = ours.mean(STYLE).mean
    lines = {f"{STYLE_SHARE:.0%} of our style": STYLE_SHARE * gained} if gained else {}

    def points(curve: Sequence[ArmResults], is_close: bool) -> list[Point]:
        return [
            Point(
                r.mean(STYLE), r.mean(MELODY), f"{strength(r):.2g}" * (is_close and len(curve) > 1)
            )
            for r in curve
            if not is_close or (r.share(ours, STYLE) or 0) >= _CLOSE_SHARE
        ]

    whole, close = (
        partial(
            draw_curves, {m: points(c, is_close) for m, c in curves.items()}, STYLE, MELODY, lines
        )
        for is_close in (False, True)
    )
    return [
        Plot(
            "curves",
            "Melody kept against style gained as strength rises, with 95% intervals",
            whole,
        ),
        Plot(
            "close", f"The points with {_CLOSE_SHARE:.0%} of our style or more, by strength", close
        ),
    ]


def _row(label: str, runs: ArmResults, ours: ArmResults) -> Row:
    return {
        "method": label,
        "settings": runs.arm.described,
        "strength": strength(runs) if runs.arm.edit else "",
        "style_share": runs.share(ours, STYLE),
        **pair_scores(runs),
    }


def _search_table(tuning: TunedBaselines) -> Sequence[Table]:
    if (ours := tuning.ours) is None:
        return []
    tried = sorted(tuning.tried, key=lambda r: (r.arm.method, r.arm.described, strength(r)))
    chosen = [arm.edit for arm in tuning.chosen.values()]
    rows = [
        _row(runs.arm.method, runs, ours) | {"chosen": "yes" * (runs.arm.edit in chosen)}
        for runs in (ours, *tried)
    ]
    return [Table("search", "The search, on validation pairs", rows)]


def _verdict_table(judged: Mapping[str, Any]) -> Table:
    shown = (
        "strength",
        "style_share",
        MELODY,
        "loss",
        "our_lead",
        "melody_at_threshold",
        "evaluations",
    )
    rows: list[Row] = [
        {"method": method, "reaches": {True: "yes", False: "no"}.get(found.get("reaches"), "")}  # type: ignore[arg-type]
        | {name: found.get(name, "") for name in shown}
        for method, found in ({OURS: judged["ours"]} | judged["baselines"]).items()
    ]
    note = (
        f"A baseline is at its best melody among the strengths that reach {STYLE_SHARE:.0%} of our "
        "style gained or, if none does, at its most style. Loss is counted from the codec's round "
        "trip. Melody at threshold is read off the line between the two points either side."
    )
    return Table("verdict", "The verdict", rows, note)


def _summary(judged: Mapping[str, Any]) -> list[str]:
    ours, found, best = judged["ours"], judged["baselines"], judged["best_baseline"]
    lines = [
        f"Ours gains {formatted(ours[STYLE])} of style and keeps {formatted(ours[MELODY])} of the melody; "
        f"the codec's round trip keeps {formatted(judged['round_trip'][MELODY])}."
    ]
    if (ours[STYLE].mean or 0) <= 0:
        return [*lines, "The verdict is not met: ours gains no style for a baseline to reach."]
    if short := [method for method in found if not found[method]["reaches"]]:
        lines.append(
            f"Short of {STYLE_SHARE:.0%} of our style at every strength: {', '.join(short)}."
        )
    if best:
        lines.append(
            f"Of the baselines that reach {STYLE_SHARE:.0%} of our style, {best} keeps the most "
            "melody. It loses "
            f"{formatted(found[best]['loss'])} and we lose {formatted(ours['loss'])}, so our lead is "
            f"{formatted(found[best]['our_lead'], '+')}."
        )
    unmet = "; ".join(_UNMET[name] for name, holds in judged["checks"].items() if holds is False)
    return [*lines, "The verdict is met." if judged["met"] else f"The verdict is not met: {unmet}."]


METHODS = Experiment("Methods", _plan_methods, _find_methods, _unplanned_methods)


def _plan_study(context: EvaluationContext) -> Iterable[Task]:
    ours = [context.default, replace(context.default, picture="none")]
    return [*plan_search(context), *context.tasks(ours, context.pairs[:STUDY_ITEMS])]


def _unplanned_study(context: EvaluationContext) -> dict[str, int]:
    each = len(baselines(context)) * len(context.pairs[:STUDY_ITEMS])
    return search_size(context) | {"of the baselines for the study": 2 * each}


def _find_study(context: EvaluationContext) -> Findings:
    """What the listeners of appendix A.5 hear: every method, from words alone and with the picture."""
    both = {"flowedit": context.default, **tune(context).chosen}
    words = {method: replace(arm, picture="none") for method, arm in both.items()}
    rows: list[Row] = []
    study: list[StudyRow] = []
    for session, arms in (("text", words), ("text+picture", both)):
        found = context.run_named(arms, context.pairs[:STUDY_ITEMS])
        rows += [
            {"session": session, "method": m, **pair_scores(runs)} for m, runs in found.items()
        ]
        study += study_rows(found)
    summary = [f"{len(study)} results are listed for mst study."]
    return Findings(
        [Table("scores", "Scores of pairs", rows)], summary, impossible(context), study=study
    )


STUDY = Experiment("For the listening study", _plan_study, _find_study, _unplanned_study)
