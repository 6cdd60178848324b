"""An evaluation from start to end."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path
from typing import Any

from ..types import Backbone, OnStep
from .bench import Bench
from .experiments import EXPERIMENTS
from .findings import CannotRun, Experiment, Findings
from .output import REPORT, claim, require_folder, results_of, write_all
from .settings import EvaluateSettings
from .work import Task, Team, Work


@dataclass(frozen=True)
class Evaluation:
    folder: Path
    results: Mapping[str, Any]  # as in results.json

    def __str__(self) -> str:
        lines = []
        for name, found in self.results["experiments"].items():
            skipped = [f"Not run: {what}. {why}" for what, why in found["not_run"].items()]
            if said := [*found["summary"], *skipped]:
                lines += [f"{name}:", *(f"  {line}" for line in said)]
        return "\n".join([*lines, f"The report is {self.folder / REPORT}."])


def evaluate(
    dataset: str | Path,
    output: str | Path,
    settings: EvaluateSettings | None = None,
    *,
    backbone: tuple[Backbone, str] | None = None,
    team: Team | None = None,
    on_forecast: Callable[[str], None] | None = None,
    on_step: OnStep | None = None,
) -> Evaluation:
    """Run the experiments into the folder `output`, reusing whatever work it already holds.

    `backbone` is a model of your own with a name, which must change whenever the model does.
    `on_forecast` is told how much there is to do before any of it starts. Every process of a `team`
    makes this call. An item that fails is listed under "failures", and the rest go on.
    """
    folder = Path(output)
    bench, experiments, tasks, refused = _plan(
        Path(dataset), folder, settings, backbone, team, on_step
    )
    is_first = team is None or team.rank == 0
    if on_forecast and is_first:
        on_forecast(_forecast(bench, experiments, tasks, refused))
    claim(folder)
    bench.work.do(tasks)
    found = {}
    for name, experiment in experiments.items():
        skipped = Findings(not_run={"this experiment": refused.get(name, "")})
        found[name] = experiment.title, skipped if name in refused else experiment.find(bench)
    results = results_of(bench, found)
    if is_first:
        write_all(folder, bench, found, results)
    return Evaluation(folder, results)


def forecast(
    dataset: str | Path,
    output: str | Path,
    settings: EvaluateSettings | None = None,
    *,
    backbone: tuple[Backbone, str] | None = None,
    team: Team | None = None,
) -> str:
    """Make every check that `evaluate` does, and say how much it would do. Writes nothing."""
    return _forecast(*_plan(Path(dataset), Path(output), settings, backbone, team, None))


def _plan(
    dataset: Path,
    output: Path,
    settings: EvaluateSettings | None,
    backbone: tuple[Backbone, str] | None,
    team: Team | None,
    on_step: OnStep | None,
) -> tuple[Bench, dict[str, Experiment], list[Task], dict[str, str]]:
    """The last is why each experiment that cannot run is left out."""
    settings = settings or EvaluateSettings()
    settings = replace(settings, device=settings.device or (team.device if team else None))
    require_folder(output, settings)
    bench = Bench(dataset, settings, Work(output, team, on_step), backbone)
    experiments: dict[str, Experiment] = {
        name: import_module(f".experiments.{name}", __package__).EXPERIMENT
        for name in settings.experiments or EXPERIMENTS
    }
    tasks: list[Task] = []
    refused = {}
    for name, experiment in experiments.items():
        try:
            tasks += experiment.plan(bench)
        except CannotRun as error:
            if settings.experiments:
                raise
            refused[name] = str(error)
    if any(task.kind == "restyles" for task in tasks):
        bench.require_models()
    for name, experiment in experiments.items():
        if name not in refused:
            experiment.require(bench)
    return bench, experiments, tasks, refused


def _forecast(
    bench: Bench,
    experiments: Mapping[str, Experiment],
    tasks: Sequence[Task],
    refused: Mapping[str, str],
) -> str:
    distinct = {
        task.key: task for task in sorted(tasks, key=lambda task: bool(task.files))
    }.values()
    planned = Counter(task.kind for task in distinct)
    made = Counter(task.kind for task in distinct if bench.work.is_done(task))
    lines = [
        f"{count:,} {kind} are planned, of which {made[kind]:,} are already made."
        for kind, count in planned.items()
    ]
    later: dict[str, int] = {}
    for name, experiment in experiments.items():
        later |= {} if name in refused else experiment.unplanned(bench)
    if counts := [f"{count:,} {why}" for why, count in later.items() if count]:
        lines.append(f"Then come at most {', '.join(counts)}, less any already made.")
    return " ".join(lines)
