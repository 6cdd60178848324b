"""Figures 9 to 15: single restyles to look at and listen to."""

from functools import partial

from ..arms import Runs
from ..bench import Bench
from ..findings import Experiment, Findings, Part, Plot, Row, Table
from ..pairs import Pair
from ..parts import PAIR_SCORES, examples
from ..plots import draw_spectrograms

_CASES = 7
_PAPERS = (
    ("classical", "jazz"), ("world", "blues"), ("blues", "classical"), ("rock", "classical"),
    ("folk", "Latin"), ("jazz", "blues"),
)  # fmt: skip


def _pairs(bench: Bench) -> list[Pair]:
    """The paper's transfers where the dataset has their genres, and then the first test pairs."""
    first = {pair.source.genre: pair.source for pair in reversed(bench.pairs)}
    papers = [
        bench.test.pair(first[start], end)
        for start, end in _PAPERS
        if start in first and end in bench.test.genres
    ]
    others = [pair for pair in bench.pairs if all(pair.source != own.source for own in papers)]
    return [*papers, *others][: min(_CASES, len(bench.pairs))]


def find(bench: Bench) -> Findings:
    (runs,) = bench.run([bench.default], _pairs(bench))
    rows: list[Row] = []
    parts: list[Part] = [Table("scores", "Scores of pairs", rows)]
    for number, run in enumerate(runs.each, start=1):
        for example in examples({"result": Runs(runs.arm, [run])}):
            rows.append({"case": example.title} | {n: run.record["scores"][n] for n in PAIR_SCORES})
            draw = partial(draw_spectrograms, example.clips)
            parts += [
                example._replace(is_compared=True),
                Plot(str(number), "Mel spectrograms", draw),
            ]
    return Findings(parts)


EXPERIMENT = Experiment(
    "Cases (Figures 9 to 15)", lambda bench: bench.tasks([bench.default], _pairs(bench)), find
)
