"""What the listeners of appendix A.5 hear: every method, from words alone and with the picture."""

from collections.abc import Iterable
from dataclasses import replace

from ..bench import Bench
from ..findings import Experiment, Findings, Row, StudyRow, Table
from ..parts import STUDY_ITEMS, pair_scores, study_rows
from ..search import baselines, impossible, plan_search, search_size, tune
from ..work import Task


def plan(bench: Bench) -> Iterable[Task]:
    ours = [bench.default, replace(bench.default, picture="none")]
    return [*plan_search(bench), *bench.tasks(ours, bench.pairs[:STUDY_ITEMS])]


def unplanned(bench: Bench) -> dict[str, int]:
    each = len(baselines(bench)) * len(bench.pairs[:STUDY_ITEMS])
    return search_size(bench) | {"of the baselines for the study": 2 * each}


def find(bench: Bench) -> Findings:
    both = {"flowedit": bench.default, **tune(bench).chosen}
    words = {method: replace(arm, picture="none") for method, arm in both.items()}
    rows: list[Row] = []
    study: list[StudyRow] = []
    for session, arms in (("text", words), ("text+picture", both)):
        found = bench.run_named(arms, bench.pairs[:STUDY_ITEMS])
        rows += [
            {"session": session, "method": m, **pair_scores(runs)} for m, runs in found.items()
        ]
        study += study_rows(found)
    summary = [f"{len(study)} results are listed for mst study."]
    return Findings(
        [Table("scores", "Scores of pairs", rows)], summary, impossible(bench), study=study
    )


EXPERIMENT = Experiment("For the listening study", plan, find, unplanned)
