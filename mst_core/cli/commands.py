"""One function a command. Each imports what it needs, which keeps `mst --help` quick."""

import sys
from argparse import Namespace
from typing import TYPE_CHECKING

from tqdm import tqdm

from ..distributed import init_distributed
from ..errors import MSTError, bare_name
from ..interrupts import stop_if_interrupted
from .common import progress

if TYPE_CHECKING:
    from ..jobs.plan import Job


def restyle(arguments: Namespace) -> None:
    from ..jobs.plan import plan_job

    job = plan_job({name: text for name, text in vars(arguments).items() if isinstance(text, str)})
    _run(job)


def batch(arguments: Namespace) -> None:
    processes = init_distributed()

    from ..jobs.plan import plan_batch
    from ..jobs.resume import is_done

    planned = plan_batch(arguments.table)
    failed = []

    def fail(line: int, error: MSTError) -> None:
        stop_if_interrupted()
        failed.append(line)
        tqdm.write(f"mst: line {line}: {error}", file=sys.stderr)

    jobs = {}
    for line, job in processes.share(list(planned.items())):
        if isinstance(job, MSTError):
            fail(line, job)
        elif is_done(job):
            job.outputs.tidy()
            print(f"{job.output}: already made with these settings")
        else:
            jobs[line] = job
    for line, job in tqdm(jobs.items(), unit="job", disable=None if jobs else True):
        try:
            _run(job)
        except MSTError as error:
            fail(line, error)
    # The launcher ends every process when one fails, so each first waits for the others.
    if (failed := processes.gather(failed)) and processes.is_main:
        raise MSTError(
            f"{len(failed)} of the {len(planned)} rows in {bare_name(arguments.table)} failed; "
            "mend them and run it again, and only they are made."
        )


def check(arguments: Namespace) -> None:
    from ..backbones.loading import load_backbone
    from ..check import check_backbone

    backbone = load_backbone(arguments.backbone, arguments.weights, arguments.device)
    with progress("check") as on_step:
        report = check_backbone(backbone, on_step)
    print(report)
    if report.failed:
        raise MSTError(f"The backbone failed at: {', '.join(report.failed)}; see the lines above.")


def _run(job: "Job") -> None:
    from ..jobs.run import run_job

    with progress(job.output.name) as on_step:
        summary = run_job(job, on_step)
    tqdm.write(f"{job.output}: {summary}")
