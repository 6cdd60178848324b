"""MusePainter's Tables 6 and 5: our description of a clip, and the music made again from it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from ...cache import digest
from ...data.dataset import Triplet
from ...features.clip import clip_digest
from ...metrics.captioning import CAPTION_SCORES, LIKENESS_SCORES, caption_scores, likeness_scores
from ...metrics.clips import ScoredClip
from ...metrics.reference import MetricModels, load_embedders
from ...metrics.wording import DISTANCES
from ...types import EditSettings
from ..context import EvaluationContext, description_tasks, descriptions
from ..estimates import ClipScores, Row, credit, formatted, from_record, to_record
from ..findings import Example, Experiment, Findings, Part, Plot, Table, set_scores
from ..pairs import TransferPair, caption_of, song_of
from ..plots import draw_intervals
from ..restyles import Arm, ArmResults
from ..tasks import Record, Task

_DESCRIPTIONS_OURS = "description"
_DESCRIPTIONS_NOTE = (
    "A text score is the cosine with the dataset's caption, and clap audio that with the sound. "
    "CLAP also chose the description's words, which flatters clap audio."
)


def _descriptions_scored(context: EvaluationContext, captions: Mapping[Triplet, str]) -> ClipScores:
    clips, model = list(captions), context.settings.clip
    texts = list(captions.values()), [caption_of(clip) for clip in clips]
    songs = [song_of(clip) for clip in clips]

    def make() -> Record:
        found = caption_scores(
            *texts, [ScoredClip(clip.audio) for clip in clips], songs, context.clip_embedder
        )
        return {"each": [to_record(scores) for scores in found]}

    sounds = [context.runner.content(clip.audio) for clip in clips]
    key = digest(
        "captions", context.runner.code(), model and clip_digest(model), texts, songs, sounds
    )
    (record,) = context.runner.run([Task(key, f"the scores of {len(clips)} captions", make)])
    return ClipScores(clips, [from_record(one) for one in record.get("each", [{}] * len(clips))])


def _find_descriptions(context: EvaluationContext) -> Findings:
    """MusePainter's Table 6: what we say of each clip, against the dataset's caption and the sound."""
    if not (said := descriptions(context, context.clips)):
        return Findings(not_run={"this experiment": "No test clip could be described."})
    captions = {
        _DESCRIPTIONS_OURS: said,
        "the dataset's genre": {clip: f"{clip.genre} music".strip() for clip in said},
        "the dataset's caption": {clip: caption_of(clip) for clip in said},
    }
    found = {label: _descriptions_scored(context, texts) for label, texts in captions.items()}
    ours = found[_DESCRIPTIONS_OURS]
    rows: list[Row] = [{"caption": label} | one.row(CAPTION_SCORES) for label, one in found.items()]
    parts: list[Part] = [
        Table("scores", "Cosines", rows, f"{_DESCRIPTIONS_NOTE} {credit(ours.models)}")
    ]
    leads = {
        name: {label: one.over_shuffled(name) for label, one in found.items()}
        for name in CAPTION_SCORES
        if ours.over_shuffled(name).size
    }
    if leads:
        title = "The lead of each over the other songs' captions"
        rows = [{"caption": label, **{n: leads[n][label] for n in leads}} for label in found]
        parts += [Table("leads", title, rows), Plot("leads", title, partial(draw_intervals, leads))]
    rows = [
        {"clip": clip.id, "caption": caption_of(clip), _DESCRIPTIONS_OURS: said[clip]}
        | {name: score.value for name, score in scores.items() if ours.mean(name).size}
        for clip, scores in zip(ours.clips, ours.each, strict=True)
    ]
    summary = [
        f"{name.replace('_', ' ')}: {ours.formatted(name)}"
        + (
            f", a lead of {formatted(leads[name][_DESCRIPTIONS_OURS], '+')} over other songs'"
            if name in leads
            else ""
        )
        for name in CAPTION_SCORES
    ]
    return Findings(
        [*parts, Table("clips", "Each clip", rows)], summary, data={"models": ours.models}
    )


DESCRIPTIONS = Experiment(
    "Descriptions (MusePainter's Table 6)",
    lambda context: description_tasks(context, context.clips).values(),
    _find_descriptions,
    require=EvaluationContext.require_describers,
)


_REGENERATION_OURS, _THEIRS, _UNRELATED = "description", "the dataset's caption", "unrelated music"
_LIKENESS = "clap_likeness"
_OF_SETS = (*DISTANCES, "clap_score")
_REGENERATION_NOTE = (
    "Both compare the music with the clip that its caption describes. Clap likeness is their "
    "cosine, and over shuffled its lead over music made from other songs' captions. KL is the "
    "divergence of their AudioSet tags, and lower is nearer. CLAP also chose the description's "
    "words, which flatters its likeness."
)


def _composes(context: EvaluationContext) -> bool:
    return context.backbone.abilities.composes


def _arm(context: EvaluationContext) -> Arm:
    """SDEdit at full strength starts from pure noise."""
    anew = EditSettings(strength=1, melody=0, method="sdedit")
    edit = anew if _composes(context) else context.default.edit
    return replace(context.default, edit=edit, picture="none")


def _targets(context: EvaluationContext) -> list[Triplet]:
    return list(dict.fromkeys(pair.target for pair in context.pairs))


def _worded(pair: TransferPair, text: str) -> TransferPair:
    return pair._replace(target=replace(pair.target, text=text, caption=pair.caption))


def _plan_regeneration(context: EvaluationContext) -> Iterable[Task]:
    captioned = [_worded(pair, pair.caption) for pair in context.pairs]
    return [
        *description_tasks(context, _targets(context)).values(),
        *context.tasks([_arm(context)], captioned),
    ]


def _regeneration_scored(
    context: EvaluationContext, targets: Sequence[Triplet], made: Sequence[Path | None]
) -> ClipScores:
    cnn14, content = context.settings.cnn14, context.runner.content

    pairs = {n: (targets[n].audio, path) for n, path in enumerate(made) if path}
    songs = [song_of(targets[n]) for n in pairs]

    def make() -> Record:
        originals, results = (
            [*map(ScoredClip, side)] for side in zip(*pairs.values(), strict=True)
        )
        found = likeness_scores(
            originals, results, songs, load_embedders(MetricModels(cnn14=cnn14))
        )
        return {str(n): to_record(scores) for n, scores in zip(pairs, found, strict=True)}

    files = {n: [*map(content, pair)] for n, pair in pairs.items()}
    key = digest("likeness", context.runner.code(), cnn14 and content(cnn14), files, songs)
    task = Task(key, f"the likeness of {len(pairs)} pieces to their originals", make)
    record = context.runner.run([task])[0] if pairs else {}
    return ClipScores(targets, [from_record(record.get(str(n), {})) for n in range(len(made))])


def _find_regeneration(context: EvaluationContext) -> Findings:
    """MusePainter's Table 5: music made from a clip's description, against the clip itself.

    A pair's target is the clip that is described. Its source is unrelated music, which gives a model
    that can compose only a length and a loudness, and gives the starter its notes too.
    """
    said = descriptions(context, _targets(context))
    if not (pairs := [pair for pair in context.pairs if pair.target in said]):
        return Findings(not_run={"this experiment": "No test clip could be described."})
    texts = {
        _REGENERATION_OURS: [said[p.target] for p in pairs],
        _THEIRS: [p.caption for p in pairs],
    }
    runs: dict[str, ArmResults] = {
        label: context.run([_arm(context)], list(map(_worded, pairs, words)))[0]
        for label, words in texts.items()
    }
    made = {label: [run.audio for run in own.each] for label, own in runs.items()}
    made[_UNRELATED] = [run.audio and run.pair.source.audio for run in runs[_THEIRS].each]
    targets = [pair.target for pair in pairs]
    found = {label: _regeneration_scored(context, targets, paths) for label, paths in made.items()}
    ours, unrelated = found[_REGENERATION_OURS], found[_UNRELATED]
    defined = [name for name in LIKENESS_SCORES if ours.mean(name).size] or [_LIKENESS]
    rows: list[Row] = [{"from": label} | one.row(LIKENESS_SCORES) for label, one in found.items()]
    for row, label in zip(rows, runs, strict=False):
        row["over_shuffled"] = found[label].over_shuffled(_LIKENESS)
    leads: list[Row] = [
        {"from": label, **{name: found[label].lead(unrelated, name) for name in defined}}
        for label in runs
    ]
    means = {name: {label: one.mean(name) for label, one in found.items()} for name in defined}
    parts: list[Part] = [
        Table(
            "scores",
            "Likeness to the original",
            rows,
            f"{_REGENERATION_NOTE} {credit(ours.models)}",
        ),
        Plot("scores", "Means, with 95% intervals", partial(draw_intervals, means)),
        Table("differences", f"Each minus “{_UNRELATED}”, pair by pair", leads),
        *set_scores(context, "from", runs, _OF_SETS),
    ]
    first = {"original": targets[0].audio} | {label: paths[0] for label, paths in made.items()}
    if all(first.values()):
        clips = {label: path for label, path in first.items() if path}
        parts.append(
            Example(f"{targets[0].id}, made again", texts[_REGENERATION_OURS][0], [], clips)
        )
    summary = [
        "The music is composed from noise."
        if _composes(context)
        else "This backbone cannot compose, so it replays unrelated music as the caption asks.",
        *(
            f"{label}: clap likeness {found[label].formatted(_LIKENESS)}, a lead of "
            f"{formatted(found[label].lead(unrelated, _LIKENESS), '+')} over {_UNRELATED} and "
            f"{formatted(found[label].over_shuffled(_LIKENESS), '+')} over other songs' results"
            for label in runs
        ),
    ]
    return Findings(parts, summary, data={"models": ours.models})


REGENERATION = Experiment(
    "From a description back to music (MusePainter's Table 5)",
    _plan_regeneration,
    _find_regeneration,
    lambda context: {"restyles from descriptions": len(context.pairs)},
)
