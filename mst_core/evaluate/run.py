"""An evaluation from start to end."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ..distributed import SINGLE_PROCESS, DistributedContext
from ..types import Backbone, OnStep
from .context import EvaluationContext
from .experiments import BY_NAME
from .findings import Experiment, Findings
from .output import REPORT, claim, require_folder, results_of, write_all
from .settings import EXPERIMENTS, CannotRun, EvaluateSettings
from .tasks import Task, TaskRunner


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
    processes: DistributedContext = SINGLE_PROCESS,
    on_forecast: Callable[[str], None] | None = None,
    on_step: OnStep | None = None,
) -> Evaluation:
    """Run the experiments into the folder `output`, reusing whatever work it already holds.

    `backbone` is a model of your own with a name, which must change whenever the model does.
    `on_forecast` is told how much there is to do before any of it starts. Every one of `processes`
    makes this call. An item that fails is listed under "failures", and the rest go on.
    """
    folder = Path(output)
    context, experiments, tasks, refused = _plan(
        Path(dataset), folder, settings, backbone, processes, on_step
    )
    if on_forecast and processes.is_main:
        on_forecast(_forecast(context, experiments, tasks, refused))
    claim(folder)
    context.runner.run(tasks)
    found = {}
    for name, experiment in experiments.items():
        skipped = Findings(not_run={"this experiment": refused.get(name, "")})
        found[name] = experiment.title, skipped if name in refused else experiment.find(context)
    results = results_of(context, found)
    if processes.is_main:
        write_all(folder, context, found, results)
    return Evaluation(folder, results)


def forecast(
    dataset: str | Path,
    output: str | Path,
    settings: EvaluateSettings | None = None,
    *,
    backbone: tuple[Backbone, str] | None = None,
    processes: DistributedContext = SINGLE_PROCESS,
) -> str:
    """Make every check that `evaluate` does, and say how much it would do. Writes nothing."""
    return _forecast(*_plan(Path(dataset), Path(output), settings, backbone, processes, None))


def _plan(
    dataset: Path,
    output: Path,
    settings: EvaluateSettings | None,
    backbone: tuple[Backbone, str] | None,
    processes: DistributedContext,
    on_step: OnStep | None,
) -> tuple[EvaluationContext, dict[str, Experiment], list[Task], dict[str, str]]:
    """The last is why each experiment that cannot run is left out."""
    settings = settings or EvaluateSettings()
    settings = replace(settings, device=settings.device or processes.device)
    require_folder(output, settings)
    context = EvaluationContext(dataset, settings, TaskRunner(output, processes, on_step), backbone)
    experiments = {name: BY_NAME[name] for name in settings.experiments or EXPERIMENTS}
    tasks: list[Task] = []
    refused = {}
    for name, experiment in experiments.items():
        try:
            tasks += experiment.plan(context)
        except CannotRun as error:
            if settings.experiments:
                raise
            refused[name] = str(error)
    if any(task.kind == "restyles" for task in tasks):
        context.require_models()
    for name, experiment in experiments.items():
        if name not in refused:
            experiment.require(context)
    return context, experiments, tasks, refused


def _forecast(
    context: EvaluationContext,
    experiments: Mapping[str, Experiment],
    tasks: Sequence[Task],
    refused: Mapping[str, str],
) -> str:
    distinct = {
        task.key: task for task in sorted(tasks, key=lambda task: bool(task.files))
    }.values()
    planned = Counter(task.kind for task in distinct)
    made = Counter(task.kind for task in distinct if context.runner.is_done(task))
    lines = [
        f"{count:,} {kind} are planned, of which {made[kind]:,} are already made."
        for kind, count in planned.items()
    ]
    later: dict[str, int] = {}
    for name, experiment in experiments.items():
        later |= {} if name in refused else experiment.unplanned(context)
    if counts := [f"{count:,} {why}" for why, count in later.items() if count]:
        lines.append(f"Then come at most {', '.join(counts)}, less any already made.")
    return " ".join(lines)
