"""Doing each task once, across experiments, runs and processes, under a key for its inputs."""

import json
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

from ..cache import DiskCache, content_digest, digest, package_digest
from ..data.dataset import Triplet
from ..distributed import SINGLE_PROCESS, DistributedContext
from ..errors import MSTError
from ..types import OnStep

FOLDER = "work"
Record = dict[str, Any]  # JSON. That of a task which failed holds only "error".
# Whatever is not named here counts, so that a new part of the package is never overlooked.
_NO_BEARING = (
    "__init__.py", "__main__.py", "check.py", "cli", "data", "demo", "evaluate", "jobs",
    "painting", "report", "study", "training",
)  # fmt: skip
_PAINTING = ("painting/", "evaluate/paintings.py", "evaluate/picture_scores.py")


class Task(NamedTuple):
    """`key` digests all that decides the outcome, and `files` are what `make` leaves on disk.

    The tasks of one `group` run one after another in one process, and so share what it has loaded.
    """

    key: str
    label: str
    make: Callable[[], Record]
    group: str = ""
    files: tuple[Path, ...] = ()
    kind: str = "restyles"  # what the forecast counts it among
    is_trial: bool = False  # it may well fail, and that is a finding rather than a failure


class TaskRunner:
    """Every one of `processes` makes the same calls, and gets the same answers."""

    def __init__(
        self,
        output: Path,
        processes: DistributedContext = SINGLE_PROCESS,
        on_step: OnStep | None = None,
    ) -> None:
        self.failures: dict[str, tuple[str, str]] = {}  # by key: the task's label, and why
        self._folder, self.processes, self._on_step = output / FOLDER, processes, on_step
        self._cache = DiskCache(self._folder)
        self._records: dict[tuple[str, tuple[Path, ...]], Record] = {}
        self.content, self.code = cache(content_digest), cache(code_digest)  # once for each run

    def path(self, key: str, suffix: str) -> Path:
        return self._folder / f"{key}{suffix}"

    def is_done(self, task: Task) -> bool:
        return self._stored(task) is not None

    def run(self, tasks: Iterable[Task]) -> list[Record]:
        """Each task's record. One that fails is tried again by the next run, not by this one."""
        tasks = list(tasks)
        new = {(t.key, t.files): t for t in tasks if (t.key, t.files) not in self._records}
        if new:
            # Dealt out before looking at the disk, which the other processes are changing.
            share = self._share(list(new.values()))
            for name, record in self.processes.gather(self._run(share)):
                self._records[name] = record
                if "error" in record and not new[name].is_trial:
                    self.failures[name[0]] = new[name].label, record["error"]
        return [self._records[task.key, task.files] for task in tasks]

    def run_each[Key](self, tasks: Mapping[Key, Task]) -> dict[Key, Record]:
        return dict(zip(tasks, self.run(tasks.values()), strict=True))

    def clip_tasks(
        self,
        kind: str,
        noun: str,
        clips: Iterable[Triplet],
        make: Callable[[Triplet], Record],
        inputs: Callable[[Triplet], object],
    ) -> dict[Triplet, Task]:
        """A task for each clip, whose outcome follows from the clip's audio and its `inputs`."""
        keys = {clip: digest(kind, self.content(clip.audio), inputs(clip)) for clip in clips}
        return {
            clip: Task(key, f"the {noun} of {clip.id}", partial(make, clip), clip.id, kind=kind)
            for clip, key in keys.items()
        }

    def _share(self, tasks: Sequence[Task]) -> list[Task]:
        groups = defaultdict(list)
        for task in tasks:
            groups[task.group or task.key].append(task)
        # Of two tasks with one key, the one that leaves files also serves the other.
        return [
            task
            for group in self.processes.share(list(groups.values()))
            for task in sorted(group, key=lambda task: not task.files)
        ]

    def _run(self, tasks: Sequence[Task]) -> list[Any]:
        total = len({task.key for task in tasks if not self.is_done(task)})
        records, done = [], 0
        for task in tasks:
            if (record := self._stored(task)) is None:
                if self._on_step:
                    self._on_step(min(done, total), total)
                record, done = self._make(task), done + 1
            records.append(((task.key, task.files), record))
        return records

    def _stored(self, task: Task) -> Record | None:
        return self._cache.load(task.key) if all(path.is_file() for path in task.files) else None

    def _make(self, task: Task) -> Record:
        try:
            record = json.loads(json.dumps(task.make(), allow_nan=False))
        except MSTError as error:
            return {"error": str(error)}
        except Exception as error:  # such as a device out of memory, which the next may fit in
            return {"error": f"{type(error).__name__}: {error}"}
        self._cache.save(task.key, record)
        return record


def code_digest(without: Collection[str] = ()) -> str:
    """A digest of the code and the shipped weights that make a restyle and score it."""
    return package_digest(lambda name: not (name.split("/")[0] in _NO_BEARING or name in without))


def painting_digest() -> str:
    """A digest of the code and the tables that write a brief, paint it and score the picture."""
    return digest(code_digest(), package_digest(lambda name: name.startswith(_PAINTING)))
