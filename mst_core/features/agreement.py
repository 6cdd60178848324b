"""One answer from several readings, and how far they agree (MusePainter, appendix B.1)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from torch import Tensor


@dataclass(frozen=True)
class Answer[Value]:
    """`agreement` is the mean probability that the separate readings give to `value`."""

    value: Value
    agreement: float
    enough: float  # the agreement from which this kind of answer is usually right

    @property
    def is_doubtful(self) -> bool:
        return self.agreement < self.enough

    @property
    def trusted(self) -> Value | None:
        return None if self.is_doubtful else self.value


UNKNOWN: Answer[Any] = Answer(None, 0.0, 1.0)


def agree[Value](options: Sequence[Value], logits: Tensor, enough: float) -> Answer[Value]:
    """The option with the best mean of `logits`, (readings, options)."""
    best = int(logits.mean(dim=0).argmax())
    return Answer(options[best], float(logits.softmax(dim=1)[:, best].mean()), enough)
