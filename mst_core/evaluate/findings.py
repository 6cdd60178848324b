"""What an experiment is and what it returns, with the tables and plots that most of them make."""

from collections.abc import Callable, Container, Iterable, Mapping, Sequence, Sized
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from matplotlib.figure import Figure

from .baselines import MELODY, STYLE
from .context import EvaluationContext
from .estimates import Row, formatted
from .plots import draw_intervals
from .restyles import ArmResults
from .tasks import Task

PAIR_SCORES = ("tune_kept", STYLE, MELODY, "rhythm_kept", "copy_likeness")
STUDY_ITEMS = 20  # of each session, as in the paper
PICTURES_NOTE = (
    "Weighted similarity is 0.5 emotion + 0.3 usage + 0.15 genre + 0.05 feature. Balance, our own, "
    "is the geometric mean of each label's chance against the others and noise. The genre is the "
    "dataset's; the other labels are proposed by the analysis that also guides the brief, which "
    "flatters the brief."
)
_EXAMPLES = 2


class Table(NamedTuple):
    name: str  # in its file's name
    title: str
    rows: Sequence[Row]
    note: str = ""

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(name for row in self.rows for name in row))


class Plot(NamedTuple):
    name: str
    title: str
    draw: Callable[[], Figure]  # called once, by the process that writes


class Example(NamedTuple):
    """Words and pictures beside a player for each clip."""

    title: str
    text: str
    pictures: Sequence[Path]
    clips: Mapping[str, Path]
    is_compared: bool = False  # the first two clips also get a page with the A/B player


Part = Table | Plot | Example


class StudyRow(NamedTuple):
    """A row of study.csv."""

    item: str
    system: str
    session: str
    text: str
    image: Path | None
    source: Path
    result: Path


@dataclass(frozen=True)
class Findings:
    parts: Sequence[Part] = ()  # in the report's order
    summary: Sequence[str] = ()  # sentences for the terminal and the head of the section
    not_run: Mapping[str, str] = field(default_factory=dict)  # what, and why
    data: Mapping[str, Any] = field(default_factory=dict)  # for the JSON alone
    study: Sequence[StudyRow] = ()


class Experiment(NamedTuple):
    """`plan` does nothing slow, and raises `CannotRun` if the experiment cannot run.

    `find` is called once the planned tasks are done. It may do more, which `unplanned` bounds: so
    many restyles under each heading, where experiments that use one heading mean the same work.
    `require` loads the models that a restyle does not need, before any experiment starts.
    """

    title: str
    plan: Callable[[EvaluationContext], Iterable[Task]]
    find: Callable[[EvaluationContext], Findings]
    unplanned: Callable[[EvaluationContext], Mapping[str, int]] = lambda _: {}
    require: Callable[[EvaluationContext], None] = lambda _: None


def pair_scores(runs: ArmResults) -> Row:
    means = {name: runs.mean(name) for name in PAIR_SCORES}
    return {"pairs": runs.size, **means, "evaluations": runs.mean("evaluations").mean}


def side_by_side(
    context: EvaluationContext, heading: str, found: Mapping[str, ArmResults], reference: str = ""
) -> list[Part]:
    """Each arm's scores, and its paired differences from the arm that `reference` names."""
    rows = [{heading: label, **pair_scores(runs)} for label, runs in found.items()]
    means = {name: {label: r.mean(name) for label, r in found.items()} for name in (STYLE, MELODY)}
    parts: list[Part] = [
        Table("scores", "Scores of pairs", rows),
        Plot("scores", "Means, with 95% intervals", partial(draw_intervals, means)),
    ]
    if reference and len(found) > 1:
        leads: list[Row] = [
            {heading: label, **{name: runs.lead(found[reference], name) for name in PAIR_SCORES}}
            for label, runs in found.items()
            if label != reference
        ]
        parts.append(Table("differences", f"Each minus “{reference}”, pair by pair", leads))
    return parts + set_scores(context, heading, found)


def set_scores(
    context: EvaluationContext,
    heading: str,
    found: Mapping[str, ArmResults],
    only: Container[str] = (),
) -> list[Part]:
    """The table of set scores, limited to those in `only` if any are named."""
    if context.settings.quick:
        return []
    scored = zip(found, context.sets.score(list(found.values())), strict=True)
    rows: list[Row] = [
        {heading: label, **{n: s for n, s in scores.items() if not only or n in only}}
        for label, scores in scored
    ]
    note = (
        "The distances are to the real test clips of the target genres. Where those are also "
        "sources, doing nothing scores best, so read a distance beside the style gained."
    )
    return [Table("sets", "Scores of sets", rows, note)]


def examples(found: Mapping[str, ArmResults], count: int = _EXAMPLES) -> list[Example]:
    """The first pairs in the seed's order, so that none is picked for sounding good."""
    shown: list[Example] = []
    for row in zip(*(runs.each for runs in found.values()), strict=True):
        clips = {label: run.audio for label, run in zip(found, row, strict=True) if run.audio}
        if clips and len(shown) < count:
            source, target, _ = pair = row[0].pair
            title = f"{source.id} ({source.genre}) as {target.genre}"
            shown.append(
                Example(title, pair.caption, [target.image], {"source": source.audio} | clips)
            )
    return shown


def study_rows(systems: Mapping[str, ArmResults]) -> list[StudyRow]:
    """Study rows for the first pairs that every system has. With no picture, the session is text."""
    rows: list[StudyRow] = []
    for each in zip(*(runs.each for runs in systems.values()), strict=True):
        results = [run.audio for run in each if run.audio]
        if len(results) < len(each) or len(rows) == STUDY_ITEMS * len(systems):
            continue
        pair = each[0].pair
        for (system, runs), result in zip(systems.items(), results, strict=True):
            image = pair.target.image if runs.arm.picture == "shown" else None
            session = "text+picture" if image else "text"
            rows.append(
                StudyRow(pair.name, system, session, pair.caption, image, pair.source.audio, result)
            )
    return rows


def left_out(asked: Sized, kept: Sized) -> dict[str, str]:
    """An entry for `Findings.not_run`, if any of the clips were left out."""
    what = f"{len(asked) - len(kept)} of the {len(asked)} clips"
    return {what: "No music is heard in them, or they failed."} if len(kept) < len(asked) else {}


def headlines(found: Mapping[str, ArmResults]) -> list[str]:
    return [
        f"{label}: style gained {formatted(runs.mean(STYLE))}, melody kept {formatted(runs.mean(MELODY))}"
        for label, runs in found.items()
    ]
