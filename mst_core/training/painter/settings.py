"""What can be chosen about a painter's training."""

from dataclasses import dataclass

from ...errors import MSTError, require_range
from ...types import MAX_SEED

# For each number: its least and greatest value, and its help.
NUMBERS: dict[str, tuple[float, float, str]] = {
    "epochs": (1, 10_000, "passes over the training captions"),
    "learning_rate": (1e-8, 1, "at its peak"),
    "batch": (1, 4096, "answers in a step, over all processes together"),
    "rows": (1, 4096, "answers that a process holds at once; fewer take less memory"),
    "rank": (1, 1024, "of the LoRA"),
    "seed": (0, MAX_SEED, "the same seed repeats a run"),
}


@dataclass(frozen=True)
class PainterSettings:
    """`llm` is the student. With no `teacher`, the catalogue of scenes teaches."""

    llm: str = "google/flan-t5-base"
    teacher: str | None = None
    teacher_server: str | None = None
    epochs: int = 3
    learning_rate: float = 1e-3
    batch: int = 8
    rows: int = 8
    rank: int = 16
    seed: int = 0

    def __post_init__(self) -> None:
        for name, (low, high, _) in NUMBERS.items():
            require_range(name, getattr(self, name), low, high)
        if self.teacher_server is not None and not self.teacher:
            raise MSTError("A teacher's server needs the name of one of its models; add --teacher.")
