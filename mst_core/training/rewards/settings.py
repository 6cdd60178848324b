"""What can be chosen about a reward model's training, and about fine-tuning by its reward."""

from dataclasses import dataclass

from ...painting.rewards.axes import ENCODERS, SIDES
from ...settings import Settings, setting
from ..settings import BATCH_HELP, BATCHES, RATES, ROWS_HELP, SEED

LEAST_STEPS = 300


@dataclass(frozen=True)
class RewardSettings(Settings):
    """The epochs and batch are the paper's. Its rate, 1e-5, is for encoders that learn too."""

    encoder: str = setting(ENCODERS[0], "SigLIP, or ViT with MiniLM", choices=ENCODERS)
    epochs: int = setting(3, f"passes over the pairs; at least {LEAST_STEPS} steps", (1, 10_000))
    learning_rate: float = setting(1e-3, "the peak rate", RATES)
    batch: int = setting(64, "pairs in a step", BATCHES)
    side: int = setting(224, "pixels a side at which pictures are seen; fewer are quicker", SIDES)
    folds: int = setting(5, "parts that are held out in turn to measure the accuracy", (2, 20))
    seed: int = SEED.field()


@dataclass(frozen=True)
class TuneSettings(Settings):
    """The steps, rate and batch are the paper's (C.2)."""

    steps: int = setting(20_000, "optimiser steps for each LoRA", (1, 10_000_000))
    learning_rate: float = setting(1e-5, "the peak rate; a short run needs about 0.0001", RATES)
    batch: int = setting(2, BATCH_HELP, BATCHES)
    rows: int = setting(1, ROWS_HELP, BATCHES)
    rank: int = setting(16, "the LoRA's rank", (1, 256))
    sampler_steps: int = setting(20, "steps to paint a picture for the reward model", (1, 100))
    cfg: float = setting(5.0, "classifier-free guidance while it is painted; 1 is none", (1, 30))
    seed: int = SEED.field()
    size: int | None = setting(None, "pixels a side (default: the model's own)")
