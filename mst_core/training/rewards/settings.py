"""What can be chosen about a reward model's training, and about fine-tuning by its reward."""

from dataclasses import dataclass

from ...errors import require_choice, require_range
from ...painting.rewards.axes import ENCODERS, SIDES
from ...types import MAX_SEED

Numbers = dict[str, tuple[float, float, str]]  # each one's least and greatest value, and its help

LEAST_STEPS = 300
REWARD_NUMBERS: Numbers = {
    "epochs": (1, 10_000, f"passes over the pairs, or as many more as make {LEAST_STEPS} steps"),
    "learning_rate": (1e-8, 1, "at its peak"),
    "batch": (1, 4096, "pairs in a step"),
    "side": (*SIDES, "pixels a side at which pictures are seen; fewer are quicker"),
    "folds": (2, 20, "parts that are held out in turn to measure the accuracy"),
    "seed": (0, MAX_SEED, "the same seed repeats a run"),
}
TUNE_NUMBERS: Numbers = {
    "steps": (1, 10_000_000, "optimiser steps for each LoRA"),
    "learning_rate": (1e-8, 1, "at its peak; a short run needs about 0.0001"),
    "batch": (1, 4096, "examples in a step, over all processes together"),
    "rows": (1, 4096, "examples that a process holds at once; fewer take less memory"),
    "rank": (1, 256, "of the LoRA"),
    "sampler_steps": (1, 100, "steps in which a picture is painted for the reward model"),
    "cfg": (1, 30, "classifier-free guidance while it is painted; 1 is none"),
    "seed": (0, MAX_SEED, "the same seed repeats a run"),
}


def _require_numbers(settings: object, numbers: Numbers) -> None:
    for name, (low, high, _) in numbers.items():
        require_range(name, getattr(settings, name), low, high)


@dataclass(frozen=True)
class RewardSettings:
    """The epochs and batch are the paper's. Its rate, 1e-5, is for encoders that learn too."""

    encoder: str = "vit"
    epochs: int = 3
    learning_rate: float = 1e-3
    batch: int = 64
    side: int = 224
    folds: int = 5
    seed: int = 0

    def __post_init__(self) -> None:
        require_choice("encoder", self.encoder, ENCODERS)
        _require_numbers(self, REWARD_NUMBERS)


@dataclass(frozen=True)
class TuneSettings:
    """The steps, rate and batch are the paper's (C.2). With no `size`, it is the model's own."""

    steps: int = 20_000
    learning_rate: float = 1e-5
    batch: int = 2
    rows: int = 1
    rank: int = 16
    sampler_steps: int = 20
    cfg: float = 5.0
    seed: int = 0
    size: int | None = None

    def __post_init__(self) -> None:
        _require_numbers(self, TUNE_NUMBERS)
