"""The tables, plots and players that most experiments make of their arms."""

from collections.abc import Container, Mapping, Sized
from functools import partial

from .arms import Runs
from .bench import Bench
from .bootstrap import spoken
from .findings import Example, Part, Plot, Row, StudyRow, Table
from .plots import draw_intervals
from .verdict import MELODY, STYLE

PAIR_SCORES = ("tune_kept", STYLE, MELODY, "rhythm_kept", "copy_likeness")
STUDY_ITEMS = 20  # of each session, as in the paper
PICTURES_NOTE = (
    "Weighted similarity is 0.5 emotion + 0.3 usage + 0.15 genre + 0.05 feature. Balance, our own, "
    "is the geometric over the arithmetic mean of the four. The genre is the dataset's; the other "
    "labels are proposed by the analysis that also guides the brief, which flatters the brief."
)
_EXAMPLES = 2


def pair_scores(runs: Runs) -> Row:
    means = {name: runs.mean(name) for name in PAIR_SCORES}
    return {"pairs": runs.size, **means, "evaluations": runs.mean("evaluations").mean}


def side_by_side(
    bench: Bench, heading: str, found: Mapping[str, Runs], reference: str = ""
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
    return parts + set_scores(bench, heading, found)


def set_scores(
    bench: Bench, heading: str, found: Mapping[str, Runs], only: Container[str] = ()
) -> list[Part]:
    """With no `only`, every score."""
    if bench.settings.quick:
        return []
    scored = zip(found, bench.sets.score(list(found.values())), strict=True)
    rows: list[Row] = [
        {heading: label, **{n: s for n, s in scores.items() if not only or n in only}}
        for label, scores in scored
    ]
    note = (
        "The distances are to the real test clips of the target genres. Where those are also "
        "sources, doing nothing scores best, so read a distance beside the style gained."
    )
    return [Table("sets", "Scores of sets", rows, note)]


def examples(found: Mapping[str, Runs], count: int = _EXAMPLES) -> list[Example]:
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


def study_rows(systems: Mapping[str, Runs]) -> list[StudyRow]:
    """For the first pairs that every system has. An arm with no picture is of the text session."""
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
    """For `Findings.not_run`."""
    what = f"{len(asked) - len(kept)} of the {len(asked)} clips"
    return {what: "No music is heard in them, or they failed."} if len(kept) < len(asked) else {}


def headlines(found: Mapping[str, Runs]) -> list[str]:
    return [
        f"{label}: style gained {spoken(runs.mean(STYLE))}, melody kept {spoken(runs.mean(MELODY))}"
        for label, runs in found.items()
    ]
