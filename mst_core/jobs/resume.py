"""Whether a job has been done already, so that a batch can go on where it stopped."""

import time
from functools import cache
from pathlib import Path

from ..cache import digest, package_digest
from ..files import hash_file, resolved
from .plan import Job
from .record import is_sealed, recorded_job

_package_digest = cache(package_digest)


def is_done(job: Job) -> bool:
    """Whether all of its files are whole and of one run, with these settings, inputs and models.

    As with make, an input that has been saved since then asks for the job to be done again.
    """
    main, *named = map(resolved, job.outputs.named)
    if (made_by := recorded_job(main)) is None or made_by != fingerprint(job):
        return False
    made_ns, now_ns = main.stat().st_mtime_ns, time.time_ns()
    if any(made_ns < path.stat().st_mtime_ns <= now_ns for path in job.inputs):
        return False
    return is_sealed(main, [*named, *map(resolved, job.outputs.earlier())])


def fingerprint(job: Job) -> str:
    """A digest of all that decides a job's result. A copy in another folder has the same one."""
    options = {
        name: value for name, value in job.options.items() if not isinstance(value, Path | tuple)
    }
    weights = job.options["weights"]
    parts = [
        sorted(options.items()),
        [len(job.options["image"]), *((path.name, hash_file(path)) for path in job.inputs)],
        [name for name, value in job.options.items() if isinstance(value, Path)],
        _package_digest(),
        # A large model would take longer to hash than to run.
        weights and [_stamp(path) for path in (weights, *sorted(weights.rglob("*.*")))],
    ]
    return digest(*parts)[:20]


def _stamp(path: Path) -> object:
    return path.is_file() and (path.name, path.stat().st_size, path.stat().st_mtime_ns)
