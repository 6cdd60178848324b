"""How large a miniature is, and how long it learns."""

from typing import NamedTuple


class Budget(NamedTuple):
    """One network's training. The learning rate falls with the clock, so any machine finishes it."""

    seconds: float
    batch: int
    learning_rate: float


class Size(NamedTuple):
    clips: int  # to train on; the classifier gets an eighth as many of its own
    vae_width: int
    layers: int
    heads: int  # of 64 channels each
    classifier: Budget
    vae: Budget
    flow: Budget
    pairs: int  # to measure on


SIZES = {
    "toy": Size(8, 64, 2, 1, *[Budget(0.2, 2, 1e-3)] * 3, 1),
    "cpu": Size(
        4_000, 192, 3, 3, Budget(40, 16, 1e-3), Budget(180, 24, 1e-3), Budget(480, 16, 7e-3), 40
    ),
    "gpu": Size(
        40_000,
        384,
        6,
        5,
        Budget(8, 128, 2.5e-3),
        Budget(35, 256, 2.5e-3),
        Budget(170, 384, 3e-3),
        60,
    ),
}
