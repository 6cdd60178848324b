"""What a backbone must offer for an adapter to be trained on it, and what all flows share."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import torch
from torch import Tensor

from ...backbones.adapter.mount import ImageKeysValues
from ...types import AttentionSites, Audio


class TrainingExample(NamedTuple):
    """One row of a batch."""

    example: Any  # from `Objective.prepare`
    has_words: bool
    generator: torch.Generator  # its own, so that it does not matter which process takes it


class Objective(Protocol):
    mount: AttentionSites  # an objective may work on its own copy of a small network
    device: torch.device
    fingerprint: str  # differs wherever `prepare` would

    def prepare(self, audio: Audio, text: str) -> Any:
        """The latent and the encoded words, as tensors on the CPU and plain data. It is cached."""

    def losses(self, examples: Sequence[TrainingExample], pictures: ImageKeysValues) -> Tensor:
        """A loss for each example, whose picture is the same row of `pictures`."""


def plain_words(text: str) -> str:
    """A caption in the paper's form, "{harp & all}, {calm & all}", as people type a style."""
    return re.sub(r"\{([^{}]+) & (?:all|start|mid|end)\}", r"\1", text)


def noised(
    latent: Tensor, frames: int | None, generator: torch.Generator
) -> tuple[Tensor, float, Tensor]:
    """Crop `latent` to `frames` and noise it. Returns the point, its sigma and its velocity."""
    frames = min(frames or latent.shape[-1], latent.shape[-1])
    start = int(torch.randint(latent.shape[-1] - frames + 1, (), generator=generator))
    clean = latent[..., start : start + frames]
    sigma = float(torch.randn((), generator=generator).sigmoid())
    noise = torch.randn(clean.shape, generator=generator)
    return clean.lerp(noise, sigma), sigma, noise - clean
