"""Figure 5: moving each end of the editing window while the other stays."""

from collections.abc import Iterable
from functools import partial

from ...sampling.plan import Plan
from ..arms import Arm
from ..bench import Bench
from ..findings import Experiment, Findings, Part, Plot, Row, Table
from ..parts import examples, pair_scores
from ..plots import Point, draw_chromagrams, draw_sweep, exactly
from ..verdict import MELODY, STYLE
from ..work import Task


def _arms(bench: Bench) -> dict[tuple[str, float], Arm]:
    """Around the window of the edit under test, which belongs to both sweeps."""
    recipe = Plan(bench.backbone.recipe, bench.settings.edit).recipe
    high, low = recipe.sigma_max, recipe.sigma_min
    sweeps = {
        "sigma_max": (high, [low + (high - low) / 3, low + 2 * (high - low) / 3, 1.0]),
        "sigma_min": (low, [0.0, low / 3, 2 * low / 3, (low + high) / 2]),
    }
    arms: dict[tuple[str, float], Arm] = {}
    for end, (own, others) in sweeps.items():
        allowed = [
            v for v in (round(v, 2) for v in others) if end == "sigma_min" or v >= max(low, 0.01)
        ]
        values = {
            v: bench.default.edited(**{end: v}) for v in allowed if v <= high or end == "sigma_max"
        }
        values[round(own, 2)] = bench.default
        arms |= {(end, value): values[value] for value in sorted(values)}
    return arms


def plan(bench: Bench) -> Iterable[Task]:
    return bench.tasks(_arms(bench).values())


def find(bench: Bench) -> Findings:
    arms = _arms(bench)
    found = dict(zip(arms, bench.run(arms.values()), strict=True))
    rows: list[Row] = [
        {
            "end": end,
            "value": value,
            "default": "yes" * (runs.arm == bench.default),
            **pair_scores(runs),
        }
        for (end, value), runs in found.items()
    ]
    parts: list[Part] = [Table("scores", "Scores of pairs", rows)]
    for end in ("sigma_max", "sigma_min"):
        sweep = {value: runs for (name, value), runs in found.items() if name == end}
        panels = {
            s: [Point(exactly(v), r.mean(s)) for v, r in sweep.items()] for s in (STYLE, MELODY)
        }
        parts.append(Plot(end, f"Moving {end}", partial(draw_sweep, end, panels)))
        for example in examples({f"{end} {value:g}": runs for value, runs in sweep.items()}, 1):
            title = f"Chromagrams of {example.title}"
            parts += [
                Plot(f"{end}-chroma", title, partial(draw_chromagrams, example.clips)),
                example,
            ]
    return Findings(parts)


EXPERIMENT = Experiment("The editing window (Figure 5)", plan, find)
