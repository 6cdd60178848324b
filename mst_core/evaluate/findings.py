"""What an experiment is, and what it hands back. The writers know nothing more about any."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from ..errors import MSTError
from ..types import Score
from .bootstrap import Estimate
from .work import Task

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from .bench import Bench

Cell = str | int | float | Estimate | Score | None
Row = dict[str, Cell]


class Table(NamedTuple):
    name: str  # in its file's name
    title: str
    rows: Sequence[Row]
    note: str = ""

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(name for row in self.rows for name in row))


class Plot(NamedTuple):
    name: str
    title: str
    draw: Callable[[], "Figure"]  # called once, by the process that writes


class Example(NamedTuple):
    """Words and pictures beside a player for each clip."""

    title: str
    text: str
    pictures: Sequence[Path]
    clips: Mapping[str, Path]
    is_compared: bool = False  # the first two clips also get a page with the A/B player


Part = Table | Plot | Example


class StudyRow(NamedTuple):
    """A row of study.csv."""

    item: str
    system: str
    session: str
    text: str
    image: Path | None
    source: Path
    result: Path


@dataclass(frozen=True)
class Findings:
    parts: Sequence[Part] = ()  # in the report's order
    summary: Sequence[str] = ()  # sentences for the terminal and the head of the section
    not_run: Mapping[str, str] = field(default_factory=dict)  # what, and why
    data: Mapping[str, Any] = field(default_factory=dict)  # for the JSON alone
    study: Sequence[StudyRow] = ()


class CannotRun(MSTError):
    """What one experiment needs was not given. Unless that one was asked for, the others go on."""


class Experiment(NamedTuple):
    """`plan` does nothing slow, and raises `CannotRun` if the experiment cannot run.

    `find` is called once the planned tasks are done. It may do more, which `unplanned` bounds: so
    many restyles under each heading, where experiments that use one heading mean the same work.
    `require` loads the models that a restyle does not need, before any experiment starts.
    """

    title: str
    plan: Callable[["Bench"], Iterable[Task]]
    find: Callable[["Bench"], Findings]
    unplanned: Callable[["Bench"], Mapping[str, int]] = lambda _: {}
    require: Callable[["Bench"], None] = lambda _: None
