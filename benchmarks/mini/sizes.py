"""How large a miniature is, and how long it learns."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from .vae import MiniatureVAE, SpectrogramVAE, WaveformVAE


class Budget(NamedTuple):
    """One network's training. The learning rate falls with the clock, so any machine finishes it."""

    seconds: float
    batch: int
    learning_rate: float


class Size(NamedTuple):
    clips: int  # to train on; the classifier gets an eighth as many of its own
    autoencoder: Callable[[], MiniatureVAE]
    layers: int
    heads: int  # of 64 channels each
    classifier: Budget
    vae: Budget
    flow: Budget
    pairs: int  # to measure on


_CPU = Size(
    clips=6_000,
    autoencoder=partial(SpectrogramVAE, 192),
    layers=3,
    heads=3,
    classifier=Budget(40, 16, 1e-3),
    vae=Budget(240, 24, 1e-3),
    flow=Budget(1200, 16, 6e-3),
    pairs=40,
)
_GPU = Size(
    clips=40_000,
    autoencoder=partial(SpectrogramVAE, 256),
    layers=5,
    heads=4,
    classifier=Budget(8, 128, 2.5e-3),
    vae=Budget(35, 256, 2.5e-3),
    flow=Budget(190, 384, 4e-3),
    pairs=60,
)
SIZES = {
    "toy": Size(8, partial(WaveformVAE, 64), 2, 1, *[Budget(0.2, 2, 1e-3)] * 3, 1),
    "cpu": _CPU,
    "cpu-waveform": _CPU._replace(
        autoencoder=partial(WaveformVAE, 128),
        vae=Budget(1020, 4, 1.5e-3),
        flow=Budget(900, 16, 6e-3),
    ),
    "gpu": _GPU,
    "gpu-waveform": _GPU._replace(
        autoencoder=partial(WaveformVAE, 256),
        vae=Budget(90, 64, 1e-3),
        flow=Budget(140, 384, 4e-3),
    ),
}
