"""MusePainter's Figure 9: pictures from LoRAs that were trained at different reward weights."""

from collections.abc import Iterable
from functools import partial

from ...data.dataset import Triplet
from ...metrics.weighted import BALANCE, WEIGHTED
from ..bench import Bench
from ..bootstrap import spoken
from ..findings import CannotRun, Experiment, Findings, Part, Plot, Row, Table
from ..parts import PICTURES_NOTE, left_out
from ..picture_scores import PICTURE_SCORES
from ..plots import Point, draw_curves, draw_pictures, exactly
from ..scored import credit
from ..studio import NO_IMAGE_MODEL
from ..work import Task

_NONE = "no LoRA"


def _clips(bench: Bench) -> list[Triplet]:
    """Choosing a weight is tuning, so the test clips serve only if there are no others."""
    return (bench.validation.clips or bench.test.clips)[: bench.settings.pairs]


def plan(bench: Bench) -> Iterable[Task]:
    if not bench.settings.image_model:
        raise CannotRun(NO_IMAGE_MODEL)
    if not bench.studio.loras:
        raise CannotRun(
            "No LoRAs were given; train some at several weights with mst train image-lora, and "
            "name their folder with --lora."
        )
    return bench.studio.label_tasks(_clips(bench)) + bench.studio.brief_tasks(_clips(bench))


def unplanned(bench: Bench) -> dict[str, int]:
    ways = 1 + sum(map(len, bench.studio.loras.values()))
    return {"pictures for the sweep": ways * len(_clips(bench))}


def require(bench: Bench) -> None:
    bench.require_writer()
    bench.studio.require_models()


def find(bench: Bench) -> Findings:
    studio = bench.studio
    briefs = studio.briefs(list(studio.labels(_clips(bench))))
    clips, not_run = list(briefs), left_out(_clips(bench), briefs)
    if not clips:
        return Findings(not_run=not_run)
    prompts = {clip: brief["prompt"] for clip, brief in briefs.items()}
    plain = studio.paint(clips, prompts)
    found = {tuning: studio.paint(clips, prompts, paths) for tuning, paths in studio.loras.items()}
    gains = {tuning: one.scored.lead(plain.scored, WEIGHTED) for tuning, one in found.items()}
    rows: list[Row] = [
        {"axis": _NONE, "weight": "", "runs": "", **plain.scored.row(PICTURE_SCORES)}
    ]
    for tuning, one in found.items():
        named: Row = {"axis": tuning.axis, "weight": f"{tuning.weight:g}"}
        runs = len(studio.loras[tuning])
        rows.append(
            {**named, "runs": runs, **one.scored.row(PICTURE_SCORES), "gain": gains[tuning]}
        )
    axes = {axis: [t for t in found if t.axis == axis] for axis, _ in found}
    parts: list[Part] = []
    for name in (WEIGHTED, BALANCE):
        curves = {
            axis: [Point(exactly(t.weight), found[t].scored.lead(plain.scored, name)) for t in own]
            for axis, own in axes.items()
        }
        label = f"{name} minus that with {_NONE}"
        draw = partial(draw_curves, curves, "weight of the reward loss", label, levels={_NONE: 0})
        parts.append(Plot(name, f"The gain in {name.replace('_', ' ')}", draw))
    models = plain.scored.models
    note = f"{PICTURES_NOTE} Gain is in weighted similarity, clip by clip. {credit(models)}"
    parts.append(Table("scores", "Similarities", rows, note))
    summary, best = [f"On {len(clips)} {clips[0].split} clip(s)."], {}
    for axis, own in axes.items():
        shown = [plain, *(found[tuning] for tuning in own)]
        grid = {clips[0].id: [gallery.pictures.get(clips[0]) for gallery in shown]}
        draw = partial(draw_pictures, grid, [_NONE, *(f"{t.weight:g}" for t in own)])
        parts.append(Plot(axis, f"The first clip, by the weight for {axis}", draw))
        if known := {t: mean for t in own if (mean := gains[t].mean) is not None}:
            top = max(known, key=known.__getitem__)
            best[axis] = top.weight
            summary.append(
                f"{axis}: of {len(known)} weight(s), {top.weight:g} scores highest, a lead of "
                f"{spoken(gains[top], '+')} over {_NONE}"
            )
    return Findings(parts, summary, not_run, {"models": models, "best_weights": best})


EXPERIMENT = Experiment("Reward weights (MusePainter's Figure 9)", plan, find, unplanned, require)
