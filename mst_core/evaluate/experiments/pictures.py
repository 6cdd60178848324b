"""MusePainter's Table 8: how well each way of picturing a clip suits its four labels."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path

from ...metrics.weighted import BALANCE, WEIGHTED
from ...painting.rewards.axes import REWARD_WEIGHTS
from ..bench import Bench
from ..bootstrap import spoken
from ..describing import description_tasks, descriptions
from ..findings import Experiment, Findings, Part, Plot, Row, Table
from ..loras import Tuning
from ..parts import PICTURES_NOTE, left_out
from ..picture_scores import PICTURE_SCORES
from ..plots import draw_intervals, draw_pictures
from ..scored import credit
from ..studio import NO_IMAGE_MODEL
from ..work import Task

_OWN, _DESCRIPTION, _BRIEF = "the dataset's picture", "from the description", "from the brief"
_SHOWN = 3


def _tuned(bench: Bench) -> dict[str, tuple[Path, ...]]:
    """The LoRAs that were trained at the paper's weights."""
    given = {axis: bench.studio.loras.get(Tuning(axis, w)) for axis, w in REWARD_WEIGHTS.items()}
    return {axis: paths for axis, paths in given.items() if paths}


def plan(bench: Bench) -> Iterable[Task]:
    clips, studio = bench.clips, bench.studio
    if not bench.settings.image_model:
        return studio.label_tasks(clips)
    return studio.label_tasks(clips) + studio.brief_tasks(clips) + description_tasks(bench, clips)


def unplanned(bench: Bench) -> dict[str, int]:
    ways = 2 + sum(map(len, _tuned(bench).values())) if bench.settings.image_model else 0
    return {"pictures for the table": ways * len(bench.clips)}


def require(bench: Bench) -> None:
    (bench.require_writer if bench.settings.image_model else bench.require_listeners)()
    bench.studio.require_models()


def find(bench: Bench) -> Findings:
    studio = bench.studio
    labels = studio.labels(bench.clips)
    clips = list(studio.briefs(list(labels)) if bench.settings.image_model else labels)
    not_run = left_out(bench.clips, clips)
    if not clips:
        return Findings(not_run=not_run)
    found = {_OWN: studio.gallery(clips, {clip: clip.image for clip in clips})}
    if bench.settings.image_model:
        briefs = {clip: brief["prompt"] for clip, brief in studio.briefs(clips).items()}
        found[_DESCRIPTION] = studio.paint(clips, descriptions(bench, clips))
        found[_BRIEF] = studio.paint(clips, briefs)
        for axis, weight in REWARD_WEIGHTS.items():
            if loras := _tuned(bench).get(axis):
                found[f"{_BRIEF}, {axis} LoRA"] = studio.paint(clips, briefs, loras)
            else:
                not_run[f"the {axis} LoRA"] = f"None of weight {weight} was given with --lora."
    else:
        not_run["painted pictures"] = NO_IMAGE_MODEL
    scored = {label: gallery.scored for label, gallery in found.items()}
    leads = {label: one.over_shuffled(WEIGHTED) for label, one in scored.items()}
    rows: list[Row] = [
        {"picture": label, **one.row(PICTURE_SCORES), "over_shuffled": leads[label]}
        for label, one in scored.items()
    ]
    models = scored[_OWN].models
    parts: list[Part] = [Table("scores", "Similarities", rows, f"{PICTURES_NOTE} {credit(models)}")]
    if bench.settings.image_model:
        means = {n: {k: one.mean(n) for k, one in scored.items()} for n in (WEIGHTED, BALANCE)}
        rows = [
            {"picture": label, **{name: one.lead(scored[_BRIEF], name) for name in means}}
            for label, one in scored.items()
            if label != _BRIEF
        ]
        grid = {c.id: [g.pictures.get(c) for g in found.values()] for c in clips[:_SHOWN]}
        parts += [
            Plot("scores", "Means, with 95% intervals", partial(draw_intervals, means)),
            Table("differences", f"Each minus “{_BRIEF}”, clip by clip", rows),
            Plot("examples", "The first clips", partial(draw_pictures, grid, list(found))),
        ]
    parts.append(Table("labels", "Labels", [{"clip": clip.id} | labels[clip] for clip in clips]))
    summary = [
        f"{label}: weighted similarity {one.spoken(WEIGHTED)}, a lead of "
        f"{spoken(leads[label], '+')} over other labels; balance {one.spoken(BALANCE)}"
        for label, one in scored.items()
    ]
    return Findings(parts, summary, not_run, {"models": models})


EXPERIMENT = Experiment("Pictures (MusePainter's Table 8)", plan, find, unplanned, require)
