"""Ranking several results of one restyle."""

from collections.abc import Iterable
from typing import NamedTuple

from ..types import Audio
from .comparison import Comparison


class Take(NamedTuple):
    audio: Audio
    comparison: Comparison  # with the source
    seed: int | None = None  # which repeats it
    words: str = ""  # what it was edited from and to

    @property
    def merit(self) -> float:
        """Tune kept times style gained: a copy gains no style, and another song keeps no tune."""
        kept, gained = map(self._score, self.comparison.main_scores)
        return max(0.0, kept) * gained if gained > 0 else gained

    def _score(self, name: str) -> float:
        return self.comparison.scores[name].value or 0.0

    def __str__(self) -> str:
        kept, gained = map(self._score, self.comparison.main_scores)
        verdict = ", a near copy" * self.comparison.near_copy
        name = self.comparison.main_scores[0].replace("_", " ")
        return f"seed {self.seed}: {name} {kept:.2f}, style gained {gained:.2f}{verdict}"


def ranked(takes: Iterable[Take]) -> list[Take]:
    """The best first. A near copy comes after every take that is not one."""
    return sorted(takes, key=lambda take: (take.comparison.near_copy, -take.merit))
