"""MusePainter's Table 5: music made from a clip's description, against the clip itself.

A pair's target is the clip that is described. Its source is unrelated music, which gives a model
that can compose only a length and a loudness, and gives the starter its notes too.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from ...data.dataset import Triplet
from ...metrics.captioning import LIKENESS_SCORES, likeness_scores
from ...metrics.clips import Clip
from ...metrics.reference import MetricModels, load_embedders
from ...metrics.wording import DISTANCES
from ...types import EditSettings
from ..arms import Arm, Runs
from ..bench import Bench
from ..bootstrap import spoken
from ..describing import description_tasks, descriptions
from ..findings import Example, Experiment, Findings, Part, Plot, Row, Table
from ..keys import digest
from ..pairs import Pair, song_of
from ..parts import set_scores
from ..plots import draw_intervals
from ..scored import Scored, credit, from_record, to_record
from ..work import Record, Task

_OURS, _THEIRS, _UNRELATED = "description", "the dataset's caption", "unrelated music"
_LIKENESS = "clap_likeness"
_OF_SETS = (*DISTANCES, "clap_score")
_NOTE = (
    "Both compare the music with the clip that its caption describes. Clap likeness is their "
    "cosine, and over shuffled its lead over music made from other songs' captions. KL is the "
    "divergence of their AudioSet tags, and lower is nearer. CLAP also chose the description's "
    "words, which flatters its likeness."
)


def _composes(bench: Bench) -> bool:
    return bench.backbone.abilities.composes


def _arm(bench: Bench) -> Arm:
    """SDEdit at full strength starts from pure noise."""
    anew = EditSettings(strength=1, melody=0, method="sdedit")
    edit = anew if _composes(bench) else bench.default.edit
    return replace(bench.default, edit=edit, picture="none")


def _targets(bench: Bench) -> list[Triplet]:
    return list(dict.fromkeys(pair.target for pair in bench.pairs))


def _worded(pair: Pair, text: str) -> Pair:
    return pair._replace(target=replace(pair.target, text=text, caption=pair.caption))


def plan(bench: Bench) -> Iterable[Task]:
    captioned = [_worded(pair, pair.caption) for pair in bench.pairs]
    return [*description_tasks(bench, _targets(bench)), *bench.tasks([_arm(bench)], captioned)]


def _scored(bench: Bench, targets: Sequence[Triplet], made: Sequence[Path | None]) -> Scored:
    cnn14, content = bench.settings.cnn14, bench.restyles.content

    pairs = {n: (targets[n].audio, path) for n, path in enumerate(made) if path}
    songs = [song_of(targets[n]) for n in pairs]

    def make() -> Record:
        originals, results = ([*map(Clip, side)] for side in zip(*pairs.values(), strict=True))
        found = likeness_scores(
            originals, results, songs, load_embedders(MetricModels(cnn14=cnn14))
        )
        return {str(n): to_record(scores) for n, scores in zip(pairs, found, strict=True)}

    files = {n: [*map(content, pair)] for n, pair in pairs.items()}
    key = digest("likeness", bench.code, cnn14 and content(cnn14), files, songs)
    task = Task(key, f"the likeness of {len(pairs)} pieces to their originals", make)
    record = bench.work.do([task])[0] if pairs else {}
    return Scored(targets, [from_record(record.get(str(n), {})) for n in range(len(made))])


def find(bench: Bench) -> Findings:
    said = descriptions(bench, _targets(bench))
    if not (pairs := [pair for pair in bench.pairs if pair.target in said]):
        return Findings(not_run={"this experiment": "No test clip could be described."})
    texts = {_OURS: [said[p.target] for p in pairs], _THEIRS: [p.caption for p in pairs]}
    runs: dict[str, Runs] = {
        label: bench.run([_arm(bench)], list(map(_worded, pairs, words)))[0]
        for label, words in texts.items()
    }
    made = {label: [run.audio for run in own.each] for label, own in runs.items()}
    made[_UNRELATED] = [run.audio and run.pair.source.audio for run in runs[_THEIRS].each]
    targets = [pair.target for pair in pairs]
    found = {label: _scored(bench, targets, paths) for label, paths in made.items()}
    ours, unrelated = found[_OURS], found[_UNRELATED]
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
        Table("scores", "Likeness to the original", rows, f"{_NOTE} {credit(ours.models)}"),
        Plot("scores", "Means, with 95% intervals", partial(draw_intervals, means)),
        Table("differences", f"Each minus “{_UNRELATED}”, pair by pair", leads),
        *set_scores(bench, "from", runs, _OF_SETS),
    ]
    first = {"original": targets[0].audio} | {label: paths[0] for label, paths in made.items()}
    if all(first.values()):
        clips = {label: path for label, path in first.items() if path}
        parts.append(Example(f"{targets[0].id}, made again", texts[_OURS][0], [], clips))
    summary = [
        "The music is composed from noise."
        if _composes(bench)
        else "This backbone cannot compose, so it replays unrelated music as the caption asks.",
        *(
            f"{label}: clap likeness {found[label].spoken(_LIKENESS)}, a lead of "
            f"{spoken(found[label].lead(unrelated, _LIKENESS), '+')} over {_UNRELATED} and "
            f"{spoken(found[label].over_shuffled(_LIKENESS), '+')} over other songs' results"
            for label in runs
        ),
    ]
    return Findings(parts, summary, data={"models": ours.models})


EXPERIMENT = Experiment(
    "From a description back to music (MusePainter's Table 5)",
    plan,
    find,
    lambda bench: {"restyles from descriptions": len(bench.pairs)},
)
