"""Transfers from one genre to another: Table 6, and the single cases of Figures 9 to 15."""

from collections.abc import Iterable, Sequence
from functools import partial
from itertools import permutations

import numpy as np

from ..baselines import MELODY, STYLE
from ..context import EvaluationContext
from ..estimates import Estimate, Row
from ..findings import (
    PAIR_SCORES,
    Experiment,
    Findings,
    Part,
    Plot,
    Table,
    examples,
    pair_scores,
    set_scores,
)
from ..pairs import TransferPair
from ..plots import Point, draw_scatter, draw_spectrograms, exactly
from ..restyles import ArmResults
from ..tasks import Task

_GENRES_PAPERS = ("blues", "rock", "metal", "jazz", "classical")
_MOST_GENRES = 6  # the cost grows with their square


def _cells(context: EvaluationContext) -> dict[tuple[str, str], list[TransferPair]]:
    """Among the paper's genres, and then those with the most clips."""
    sources = list(dict.fromkeys(pair.source for pair in context.pairs))
    clips, asked = context.test.genres, {source.genre for source in sources}
    ranked = sorted(
        clips, key=lambda g: (g not in asked, g not in _GENRES_PAPERS, -len(clips[g]), g)
    )
    return {
        (start, end): [
            context.test.pair(source, end) for source in sources if source.genre == start
        ]
        for start, end in permutations(sorted(ranked[:_MOST_GENRES]), 2)
        if start in asked
    }


def _plan_genres(context: EvaluationContext) -> Iterable[Task]:
    return context.tasks(
        [context.default], [pair for cell in _cells(context).values() for pair in cell]
    )


def _find_genres(context: EvaluationContext) -> Findings:
    """Table 6: from each genre to each other, beside how alike the two already sound."""
    cells = _cells(context)
    centres = context.sets.centres(sorted({genre for cell in cells for genre in cell}))
    found, rows = {}, []
    points: dict[str, list[Point]] = {STYLE: [], MELODY: []}
    for (start, end), pairs in cells.items():
        (runs,) = context.run([context.default], pairs)
        found[f"{start} → {end}"] = runs
        similarity = (
            float(centres[start] @ centres[end]) if {start, end} <= centres.keys() else None
        )
        row: Row = {"source": start, "target": end, "similarity": similarity}
        rows.append(row | pair_scores(runs))
        for score, series in points.items():
            series.append(
                Point(Estimate() if similarity is None else exactly(similarity), runs.mean(score))
            )
    correlations = {score: _correlation(series) for score, series in points.items()}
    note = "Similarity is the cosine of the two genres' mean CLAP embeddings, so higher is closer."
    parts: list[Part] = [
        Table("scores", "Scores of pairs", rows, note),
        Plot(
            "similarity",
            "Each transfer by its genres' similarity",
            partial(draw_scatter, "similarity", points),
        ),
        *set_scores(context, "transfer", found),
    ]
    summary = [
        f"Over {len(rows)} transfers, {score.replace('_', ' ')} correlates with similarity at {value:.2f}."
        for score, value in correlations.items()
        if value is not None
    ]
    return Findings(parts, summary, data={"correlations": correlations})


def _correlation(points: Sequence[Point]) -> float | None:
    known = np.array([(p.x.mean, p.y.mean) for p in points if None not in (p.x.mean, p.y.mean)])
    return (
        float(np.corrcoef(known.T)[0, 1])
        if len(known) > 2 and np.ptp(known, axis=0).all()
        else None
    )


GENRES = Experiment("Genre to genre (Table 6)", _plan_genres, _find_genres)


_CASES = 7
_CASES_PAPERS = (
    ("classical", "jazz"), ("world", "blues"), ("blues", "classical"), ("rock", "classical"),
    ("folk", "Latin"), ("jazz", "blues"),
)  # fmt: skip


def _pairs(context: EvaluationContext) -> list[TransferPair]:
    """The paper's transfers where the dataset has their genres, and then the first test pairs."""
    first = {pair.source.genre: pair.source for pair in reversed(context.pairs)}
    papers = [
        context.test.pair(first[start], end)
        for start, end in _CASES_PAPERS
        if start in first and end in context.test.genres
    ]
    others = [pair for pair in context.pairs if all(pair.source != own.source for own in papers)]
    return [*papers, *others][: min(_CASES, len(context.pairs))]


def _find_cases(context: EvaluationContext) -> Findings:
    """Figures 9 to 15: single restyles to look at and listen to."""
    (runs,) = context.run([context.default], _pairs(context))
    rows: list[Row] = []
    parts: list[Part] = [Table("scores", "Scores of pairs", rows)]
    for number, run in enumerate(runs.each, start=1):
        for example in examples({"result": ArmResults(runs.arm, [run])}):
            rows.append({"case": example.title} | {n: run.record["scores"][n] for n in PAIR_SCORES})
            draw = partial(draw_spectrograms, example.clips)
            parts += [
                example._replace(is_compared=True),
                Plot(str(number), "Mel spectrograms", draw),
            ]
    return Findings(parts)


CASES = Experiment(
    "Cases (Figures 9 to 15)",
    lambda context: context.tasks([context.default], _pairs(context)),
    _find_cases,
)
