"""The scores of each of some clips, whatever was scored, and their means by song."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import NamedTuple

from ..data.dataset import Triplet
from ..types import Score
from .bootstrap import Estimate, difference, estimate, spoken
from .findings import Row
from .pairs import song_of
from .work import Record

Scores = Mapping[str, Score]


def to_record(scores: Scores) -> Record:
    return {name: asdict(score) for name, score in scores.items()}


def from_record(record: Record) -> Scores:
    """A task that failed has no scores."""
    return {} if "error" in record else {name: Score(**score) for name, score in record.items()}


class Scored(NamedTuple):
    clips: Sequence[Triplet]
    each: Sequence[Scores]

    @property
    def songs(self) -> list[str]:
        return [song_of(clip) for clip in self.clips]

    def values(self, name: str, part: str = "value") -> list[float | None]:
        return [getattr(scores.get(name), part, None) for scores in self.each]

    def mean(self, name: str) -> Estimate:
        return estimate(self.values(name), self.songs)

    def lead(self, other: "Scored", name: str) -> Estimate:
        return difference(self.values(name), other.values(name), self.songs)

    def over_shuffled(self, name: str) -> Estimate:
        return difference(self.values(name), self.values(name, "shuffled"), self.songs)

    def row(self, names: Sequence[str]) -> Row:
        return {"clips": sum(map(bool, self.each)), **{name: self._cell(name) for name in names}}

    def spoken(self, name: str) -> str:
        cell = self._cell(name)
        return f"undefined ({cell.note})" if isinstance(cell, Score) else spoken(cell)

    def _cell(self, name: str) -> Estimate | Score:
        """The mean; or if no clip has that score, an undefined one that says why."""
        lacks = (scores[name] for scores in self.each if scores)
        mean = self.mean(name)
        return mean if mean.size else next(lacks, Score(name, None, "every clip failed"))

    @property
    def models(self) -> dict[str, str]:
        return {n: s.model for scores in self.each for n, s in scores.items() if s.model}


def credit(models: Mapping[str, str]) -> str:
    """The models behind a table's scores, for its note."""
    names: dict[str, list[str]] = {}
    for name, model in models.items():
        names.setdefault(model, []).append(name.replace("_", " "))
    if len(names) == 1:
        return f"Scored by {next(iter(names))}."
    listed = (f"{', '.join(them)} by {model}" for model, them in names.items())
    return f"Scored: {'; '.join(listed)}." * bool(names)
