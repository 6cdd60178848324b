"""One way of restyling every pair, and what came of it."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, Literal, NamedTuple

from ..types import EditSettings
from .bootstrap import Estimate, difference, estimate
from .pairs import Pair
from .work import Record


@dataclass(frozen=True)
class Arm:
    edit: EditSettings | None  # None is the codec's round trip
    words: Literal["text", "caption", "none"] = "text"  # which of the target's
    most_words: int | None = None
    picture: Literal["shown", "captioned", "none"] = (
        "shown"  # captioned: its reading joins the words
    )
    encoder: str = "vit"
    adapter: Path | None = None  # None is the backbone's own
    is_kept: bool = True  # whether its audio stays on disk

    def edited(self, **changes: Any) -> "Arm":
        return replace(self, edit=replace(self.edit or EditSettings(), **changes))

    def text(self, pair: Pair) -> str:
        text = {"text": pair.target.text, "caption": pair.caption, "none": ""}[self.words]
        if self.most_words is None or len(text.split()) <= self.most_words:
            return text
        return " ".join(text.split()[: self.most_words]).rstrip(",;:")

    @property
    def method(self) -> str:
        return self.edit.method if self.edit else "round trip"

    @property
    def changes(self) -> dict[str, Any]:
        """Its settings that are not the defaults, apart from the method, strength and seed."""
        edit = self.edit or EditSettings()
        return {
            field.name: getattr(edit, field.name)
            for field in fields(edit)
            if getattr(edit, field.name) != field.default
            and field.name not in ("method", "strength", "seed")
        }

    @property
    def described(self) -> str:
        return ", ".join(f"{name} {value}" for name, value in self.changes.items())


class Run(NamedTuple):
    pair: Pair
    record: Record
    audio: Path | None  # None if it failed, or is not kept


class Runs(NamedTuple):
    """An arm's run for each of some pairs."""

    arm: Arm
    each: Sequence[Run]

    @property
    def size(self) -> int:
        """How many did not fail."""
        return sum("error" not in run.record for run in self.each)

    def values(self, score: str) -> list[float | None]:
        return [run.record.get("scores", {}).get(score) for run in self.each]

    def mean(self, score: str) -> Estimate:
        return estimate(self.values(score), [run.pair.song for run in self.each])

    def lead(self, other: "Runs", score: str) -> Estimate:
        songs = [run.pair.song for run in self.each]
        return difference(self.values(score), other.values(score), songs)

    def share(self, other: "Runs", score: str) -> float | None:
        """Its mean over that of `other`, on the pairs that both have, if those are at least half."""
        both = zip(self.values(score), other.values(score), strict=True)
        known = [(own, theirs) for own, theirs in both if own is not None and theirs is not None]
        whole = sum(theirs for _, theirs in known)
        if 2 * len(known) < other.size or whole <= 0:
            return None
        return sum(own for own, _ in known) / whole
