"""Doing each piece of work once: across experiments, across runs and across processes."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from ..errors import MSTError
from ..files import atomic
from ..types import OnStep

FOLDER = "work"
Record = dict[str, Any]  # JSON. That of a task which failed holds only "error".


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


class Team(Protocol):
    """What `training.team.join_team` returns."""

    rank: int
    size: int
    device: str | None

    def gather(self, items: list[Any]) -> list[Any]: ...


class Work:
    """Every process of a team makes the same calls, and gets the same answers."""

    def __init__(self, output: Path, team: Team | None, on_step: OnStep | None = None) -> None:
        self.failures: dict[str, tuple[str, str]] = {}  # by key: the task's label, and why
        self._folder, self._team, self._on_step = output / FOLDER, team, on_step
        self._records: dict[tuple[str, tuple[Path, ...]], Record] = {}

    def path(self, key: str, suffix: str) -> Path:
        return self._folder / key[:2] / f"{key}{suffix}"

    def gather(self, items: list[Any]) -> list[Any]:
        return self._team.gather(items) if self._team else items

    def is_done(self, task: Task) -> bool:
        return self._stored(task) is not None

    def do(self, tasks: Iterable[Task]) -> list[Record]:
        """Each task's record. One that fails is tried again by the next run, not by this one."""
        tasks = list(tasks)
        new = {(t.key, t.files): t for t in tasks if (t.key, t.files) not in self._records}
        if new:
            # Dealt out before looking at the disk, which the other processes are changing.
            share = self._share(list(new.values()))
            for name, record in self.gather(self._run(share)):
                self._records[name] = record
                if "error" in record and not new[name].is_trial:
                    self.failures[name[0]] = new[name].label, record["error"]
        return [self._records[task.key, task.files] for task in tasks]

    def _share(self, tasks: Sequence[Task]) -> list[Task]:
        groups = defaultdict(list)
        for task in tasks:
            groups[task.group or task.key].append(task)
        rank, size = (self._team.rank, self._team.size) if self._team else (0, 1)
        # Of two tasks with one key, the one that leaves files also serves the other.
        return [
            task
            for group in list(groups.values())[rank::size]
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
        with suppress(OSError, ValueError):  # a damaged record is made again
            record = json.loads(self.path(task.key, ".json").read_bytes())
            if isinstance(record, dict) and all(path.is_file() for path in task.files):
                return record
        return None

    def _make(self, task: Task) -> Record:
        try:
            text = json.dumps(task.make(), allow_nan=False)
        except MSTError as error:
            return {"error": str(error)}
        except Exception as error:  # such as a device out of memory, which the next may fit in
            return {"error": f"{type(error).__name__}: {error}"}
        with atomic(self.path(task.key, ".json")) as scratch:
            scratch.write_text(text)
        return json.loads(text)
