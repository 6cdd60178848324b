"""MusePainter's experiments on painting: the brief's length, the pictures and the reward LoRAs."""

from collections.abc import Iterable, Mapping
from functools import partial
from itertools import islice
from pathlib import Path

from ...cache import digest
from ...data.dataset import Triplet
from ...metrics.weighted import BALANCE, WEIGHTED
from ...painting.request import LENGTHS
from ...painting.rewards.axes import REWARD_WEIGHTS
from ..context import EvaluationContext, description_tasks, descriptions
from ..estimates import ClipScores, Row, credit, formatted, from_record, to_record
from ..findings import PICTURES_NOTE, Experiment, Findings, Part, Plot, Table, left_out
from ..paintings import DRAFT_SCORES, NO_IMAGE_MODEL, LoraSetting, draft_scores
from ..pairs import caption_of, song_of
from ..picture_scores import PICTURE_SCORES
from ..plots import Point, draw_curves, draw_intervals, draw_pictures, draw_sweep, exactly
from ..settings import CannotRun
from ..tasks import Record, Task

_MERGED = "merged"
_MOST_OTHERS = 32
_NOTE = (
    "The paper defines neither of its measures, so these are ours. Grounding is how often a phrase "
    "is nearer to the clip's caption than to another song's; chance is 0.5. Richness is the share "
    "of the three drafts' distinct words that a text holds."
)


def _texts(brief: Record, length: str) -> dict[str, str]:
    drafted = {name: drafts.get(length, "") for name, drafts in brief["drafts"].items()}
    return brief[_MERGED] if length == _MERGED else drafted


def _task(context: EvaluationContext, clip: Triplet, brief: Record, length: str) -> Task:
    own = caption_of(clip)
    others = (c for c in context.test.clips if song_of(c) != song_of(clip) and caption_of(c) != own)
    written = {name: ", ".join(drafts.values()) for name, drafts in brief["drafts"].items()}
    given = _texts(brief, length), written, own, [*map(caption_of, islice(others, _MOST_OTHERS))]
    return Task(
        digest("drafts", context.paintings.code, given),
        f"the scores of the brief of {clip.id}",
        lambda: to_record(draft_scores(*given)),
        clip.id,
    )


def _scored(
    context: EvaluationContext, briefs: Mapping[Triplet, Record], length: str
) -> ClipScores:
    records = context.runner.run(
        _task(context, clip, brief, length) for clip, brief in briefs.items()
    )
    return ClipScores(list(briefs), [from_record(record) for record in records])


def _find_lengths(context: EvaluationContext) -> Findings:
    """MusePainter's Figure 8: the brief's drafts of 20, 50 and 70 tokens, and their merge."""
    briefs = context.paintings.briefs(context.clips)
    not_run = left_out(context.clips, briefs)
    if not briefs:
        return Findings(not_run=not_run)
    found = {length: _scored(context, briefs, length) for length in (*map(str, LENGTHS), _MERGED)}
    merged, (clip, first) = found[_MERGED], next(iter(briefs.items()))
    rows: list[Row] = [
        {"draft": n} | one.row(("tokens", *DRAFT_SCORES)) for n, one in found.items()
    ]
    defined = [name for name in DRAFT_SCORES if merged.mean(name).size] or ["richness"]
    leads: list[Row] = [
        {"draft": str(n), **{name: found[str(n)].lead(merged, name) for name in defined}}
        for n in LENGTHS
    ]
    panels = {s: [Point(exactly(n), found[str(n)].mean(s)) for n in LENGTHS] for s in defined}
    levels = {_MERGED: {name: merged.mean(name) for name in defined}}
    shown: list[Row] = [{"draft": length, **_texts(first, length)} for length in found]
    parts: list[Part] = [
        Plot("sweep", "By length", partial(draw_sweep, "most tokens a dimension", panels, levels)),
        Table("scores", "Scores of drafts", rows, f"{_NOTE} {credit(merged.models)}"),
        Table("differences", f"Each minus “{_MERGED}”, clip by clip", leads),
        Table("example", f"The drafts for {clip.id}", shown, f"Its caption: {caption_of(clip)}"),
    ]
    summary = [f"Written by {first['writer']}."]
    if failed := sum(len(brief["failed"]) for brief in briefs.values()):
        whole = sum(len(brief["drafts"]) for brief in briefs.values())
        summary[0] += f" The catalogue had to fill in {failed} of the {whole} dimensions."
    for length, one in found.items():
        means = (f"{name.replace('_', ' ')} {one.formatted(name)}" for name in DRAFT_SCORES)
        summary.append(f"{length}{' tokens' * (length != _MERGED)}: {', '.join(means)}")
    return Findings(parts, summary, not_run, {"models": merged.models})


BRIEF_LENGTHS = Experiment(
    "The brief's length (MusePainter's Figure 8)",
    lambda context: context.paintings.brief_tasks(context.clips).values(),
    _find_lengths,
    require=EvaluationContext.require_writer,
)


_OWN, _DESCRIPTION, _BRIEF = "the dataset's picture", "from the description", "from the brief"
_SHOWN = 3


def _tuned(context: EvaluationContext) -> dict[str, tuple[Path, ...]]:
    """The LoRAs that were trained at the paper's weights."""
    given = {
        axis: context.paintings.loras.get(LoraSetting(axis, w))
        for axis, w in REWARD_WEIGHTS.items()
    }
    return {axis: paths for axis, paths in given.items() if paths}


def _plan_pictures(context: EvaluationContext) -> Iterable[Task]:
    yield from context.paintings.label_tasks(context.clips).values()
    if context.settings.image_model:
        yield from context.paintings.brief_tasks(context.clips).values()
        yield from description_tasks(context, context.clips).values()


def _unplanned_pictures(context: EvaluationContext) -> dict[str, int]:
    ways = 2 + sum(map(len, _tuned(context).values())) if context.settings.image_model else 0
    return {"pictures for the table": ways * len(context.clips)}


def _require_pictures(context: EvaluationContext) -> None:
    (context.require_writer if context.settings.image_model else context.require_describers)()
    context.paintings.require_models()


def _find_pictures(context: EvaluationContext) -> Findings:
    """MusePainter's Table 8: how well each way of picturing a clip suits its four labels."""
    paintings = context.paintings
    labels = paintings.labels(context.clips)
    clips = list(paintings.briefs(list(labels)) if context.settings.image_model else labels)
    not_run = left_out(context.clips, clips)
    if not clips:
        return Findings(not_run=not_run)
    found = {_OWN: paintings.gallery(clips, {clip: clip.image for clip in clips})}
    if context.settings.image_model:
        briefs = {clip: brief["prompt"] for clip, brief in paintings.briefs(clips).items()}
        found[_DESCRIPTION] = paintings.paint(clips, descriptions(context, clips))
        found[_BRIEF] = paintings.paint(clips, briefs)
        for axis, weight in REWARD_WEIGHTS.items():
            if loras := _tuned(context).get(axis):
                found[f"{_BRIEF}, {axis} LoRA"] = paintings.paint(clips, briefs, loras)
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
    if context.settings.image_model:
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
        f"{label}: weighted similarity {one.formatted(WEIGHTED)}, a lead of "
        f"{formatted(leads[label], '+')} over other labels; balance {one.formatted(BALANCE)}"
        for label, one in scored.items()
    ]
    return Findings(parts, summary, not_run, {"models": models})


PICTURES = Experiment(
    "Pictures (MusePainter's Table 8)",
    _plan_pictures,
    _find_pictures,
    _unplanned_pictures,
    _require_pictures,
)


_NONE = "no LoRA"


def _clips(context: EvaluationContext) -> list[Triplet]:
    """Choosing a weight is tuning, so the test clips serve only if there are no others."""
    return (context.validation.clips or context.test.clips)[: context.settings.pairs]


def _plan_rewards(context: EvaluationContext) -> Iterable[Task]:
    if not context.settings.image_model:
        raise CannotRun(NO_IMAGE_MODEL)
    if not context.paintings.loras:
        raise CannotRun(
            "No LoRAs were given; train some at several weights with mst train image-lora, and "
            "name their folder with --lora."
        )
    clips, paintings = _clips(context), context.paintings
    return [*paintings.label_tasks(clips).values(), *paintings.brief_tasks(clips).values()]


def _unplanned_rewards(context: EvaluationContext) -> dict[str, int]:
    ways = 1 + sum(map(len, context.paintings.loras.values()))
    return {"pictures for the sweep": ways * len(_clips(context))}


def _require_rewards(context: EvaluationContext) -> None:
    context.require_writer()
    context.paintings.require_models()


def _find_rewards(context: EvaluationContext) -> Findings:
    """MusePainter's Figure 9: pictures from LoRAs that were trained at different reward weights."""
    paintings = context.paintings
    briefs = paintings.briefs(list(paintings.labels(_clips(context))))
    clips, not_run = list(briefs), left_out(_clips(context), briefs)
    if not clips:
        return Findings(not_run=not_run)
    prompts = {clip: brief["prompt"] for clip, brief in briefs.items()}
    plain = paintings.paint(clips, prompts)
    found = {
        tuning: paintings.paint(clips, prompts, paths) for tuning, paths in paintings.loras.items()
    }
    gains = {tuning: one.scored.lead(plain.scored, WEIGHTED) for tuning, one in found.items()}
    rows: list[Row] = [
        {"axis": _NONE, "weight": "", "runs": "", **plain.scored.row(PICTURE_SCORES)}
    ]
    for tuning, one in found.items():
        named: Row = {"axis": tuning.axis, "weight": f"{tuning.weight:g}"}
        runs = len(paintings.loras[tuning])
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
                f"{formatted(gains[top], '+')} over {_NONE}"
            )
    return Findings(parts, summary, not_run, {"models": models, "best_weights": best})


REWARDS = Experiment(
    "Reward weights (MusePainter's Figure 9)",
    _plan_rewards,
    _find_rewards,
    _unplanned_rewards,
    _require_rewards,
)
