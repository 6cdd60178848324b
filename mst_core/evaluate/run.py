"""An evaluation from start to end."""

from collections import Counter
from collections.abc import Callable, Mapping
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
    dry_run: bool = False,
) -> Evaluation:
    """Run the experiments into the folder `output`, reusing whatever work it already holds.

    `backbone` is a model of your own with a name, which must change whenever the model does.
    `on_forecast` is told how much there is to do before any of it starts. Every one of `processes`
    makes this call. An item that fails is listed under "failures", and the rest go on. A `dry_run`
    ends after the checks and the forecast, and writes nothing.
    """
    folder, settings = Path(output), settings or EvaluateSettings()
    settings = replace(settings, device=settings.device or processes.device)
    require_folder(folder, settings)
    runner = TaskRunner(folder, processes, on_step)
    context = EvaluationContext(Path(dataset), settings, runner, backbone)
    tasks, runnable, refused = _plan(context)
    if on_forecast and processes.is_main:
        on_forecast(_forecast(context, runnable, tasks))
    if dry_run:
        return Evaluation(folder, results_of(context, {}))
    claim(folder)
    runner.run(tasks)
    found = {}
    for name in dict.fromkeys(settings.experiments or EXPERIMENTS):
        skipped = Findings(not_run={"this experiment": refused.get(name, "")})
        found[name] = (
            BY_NAME[name].title,
            skipped if name in refused else BY_NAME[name].find(context),
        )
    results = results_of(context, found)
    if processes.is_main:
        write_all(folder, context, found, results)
    return Evaluation(folder, results)


def _plan(context: EvaluationContext) -> tuple[list[Task], list[Experiment], dict[str, str]]:
    """The tasks, the experiments that can run, and why each of the others cannot."""
    tasks: list[Task] = []
    runnable, refused = [], {}
    for name in context.settings.experiments or EXPERIMENTS:
        try:
            tasks += BY_NAME[name].plan(context)
            runnable.append(BY_NAME[name])
        except CannotRun as error:
            if context.settings.experiments:
                raise
            refused[name] = str(error)
    if any(task.kind == "restyles" for task in tasks):
        context.require_models()
    for experiment in runnable:
        experiment.require(context)
    return tasks, runnable, refused


def _forecast(context: EvaluationContext, runnable: list[Experiment], tasks: list[Task]) -> str:
    distinct = {
        task.key: task for task in sorted(tasks, key=lambda task: bool(task.files))
    }.values()
    planned = Counter(task.kind for task in distinct)
    made = Counter(task.kind for task in distinct if context.runner.is_done(task))
    lines = [
        f"{count:,} {kind} are planned, of which {made[kind]:,} are already made."
        for kind, count in planned.items()
    ]
    later = {why: count for one in runnable for why, count in one.unplanned(context).items()}
    if counts := [f"{count:,} {why}" for why, count in later.items() if count]:
        lines.append(f"Then come at most {', '.join(counts)}, less any already made.")
    return " ".join(lines)
