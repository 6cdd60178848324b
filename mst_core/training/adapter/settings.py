"""What can be chosen about an adapter's training. Each has one name in the node and the CLI."""

from dataclasses import dataclass

from ...errors import require_choice, require_range
from ...types import DEFAULT_ENCODER, MAX_SEED, PICTURE_ENCODERS

# For each number: its least and greatest value, and its help. Saved workflows hold the order.
NUMBERS: dict[str, tuple[float, float, str]] = {
    "epochs": (1, 100_000, "passes over the training split"),
    "learning_rate": (1e-8, 1, "at its peak; a small dataset needs about 0.001"),
    "batch": (1, 4096, "examples in a step, over all processes together"),
    "rows": (1, 4096, "examples that a process holds at once; fewer take less memory"),
    "text_drop": (0, 1, "the share of examples shown without their words"),
    "picture_drop": (0, 0.9, "the share shown without their picture"),
    "tokens": (1, 64, "tokens made from each encoder's features"),
    "seed": (0, MAX_SEED, "the same seed repeats a run"),
}


@dataclass(frozen=True)
class TrainSettings:
    """The epochs, rate and batch are the paper's."""

    encoder: str = DEFAULT_ENCODER
    epochs: int = 20
    learning_rate: float = 1e-5
    batch: int = 16
    rows: int = 16
    text_drop: float = 0.5
    picture_drop: float = 0.05
    tokens: int = 16
    seed: int = 0

    def __post_init__(self) -> None:
        require_choice("encoder", self.encoder, PICTURE_ENCODERS)
        for name, (low, high, _) in NUMBERS.items():
            require_range(name, getattr(self, name), low, high)
