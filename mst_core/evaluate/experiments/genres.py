"""Table 6: from each genre to each other, beside how alike the two already sound."""

from collections.abc import Iterable, Sequence
from functools import partial
from itertools import permutations

import numpy as np

from ..bench import Bench
from ..bootstrap import Estimate
from ..findings import Experiment, Findings, Part, Plot, Row, Table
from ..pairs import Pair
from ..parts import pair_scores, set_scores
from ..plots import Point, draw_scatter, exactly
from ..verdict import MELODY, STYLE
from ..work import Task

_PAPERS = ("blues", "rock", "metal", "jazz", "classical")
_MOST_GENRES = 6  # the cost grows with their square


def _cells(bench: Bench) -> dict[tuple[str, str], list[Pair]]:
    """Among the paper's genres, and then those with the most clips."""
    sources = list(dict.fromkeys(pair.source for pair in bench.pairs))
    clips, asked = bench.test.genres, {source.genre for source in sources}
    ranked = sorted(clips, key=lambda g: (g not in asked, g not in _PAPERS, -len(clips[g]), g))
    return {
        (start, end): [bench.test.pair(source, end) for source in sources if source.genre == start]
        for start, end in permutations(sorted(ranked[:_MOST_GENRES]), 2)
        if start in asked
    }


def plan(bench: Bench) -> Iterable[Task]:
    return bench.tasks([bench.default], [pair for cell in _cells(bench).values() for pair in cell])


def find(bench: Bench) -> Findings:
    cells = _cells(bench)
    centres = bench.sets.centres(sorted({genre for cell in cells for genre in cell}))
    found, rows = {}, []
    points: dict[str, list[Point]] = {STYLE: [], MELODY: []}
    for (start, end), pairs in cells.items():
        (runs,) = bench.run([bench.default], pairs)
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
        *set_scores(bench, "transfer", found),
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


EXPERIMENT = Experiment("Genre to genre (Table 6)", plan, find)
