"""Stable Audio's kind of autoencoder: strided convolutions on the waveform, which know no pitch."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from mst_core.features.spectrum import magnitudes


class SnakeUnit(nn.Module):
    """A residual unit with Snake activations (Ziyin et al., 2020)."""

    def __init__(self, channels: int, dilation: int) -> None:
        super().__init__()
        self.wide = nn.Conv1d(channels, channels, 7, padding="same", dilation=dilation)
        self.mix = nn.Conv1d(channels, channels, 1)

    def forward(self, x: Tensor) -> Tensor:
        hidden = self.wide(x + x.sin().square())
        return x + 0.3 * self.mix(hidden + hidden.sin().square())


def oobleck(
    stages: Sequence[tuple[int, int, int]], latent_channels: int
) -> tuple[nn.Sequential, nn.Sequential]:
    """An encoder and a decoder. Each stage is its channels in and out, and its stride."""
    down: list[nn.Module] = []
    up: list[nn.Module] = []
    for outer, inner, stride in stages:
        shape = (3 * stride, stride, stride)
        down += [nn.Conv1d(outer, inner, *shape), SnakeUnit(inner, 1), SnakeUnit(inner, 3)]
        up[:0] = [
            SnakeUnit(inner, 1),
            SnakeUnit(inner, 3),
            nn.ConvTranspose1d(inner, outer, *shape),
        ]
    return (
        nn.Sequential(*down, nn.Conv1d(inner, latent_channels, 3, padding=1)),
        nn.Sequential(nn.Conv1d(latent_channels, inner, 3, padding=1), *up),
    )


def reconstruction_loss(result: Tensor, waves: Tensor) -> Tensor:
    """The distance between compressed spectrograms at three resolutions, and between the waves.

    The latter stands in for the discriminator that teaches a large codec phase.
    """
    both = torch.cat([result, waves])
    spectra = (
        (magnitudes(both, size, size // 4) + 1e-4).sqrt().chunk(2) for size in (128, 512, 2048)
    )
    spectral = torch.stack([(ours - true).norm() / true.norm() for ours, true in spectra]).mean()
    return spectral + 0.5 * (result - waves).norm() / waves.norm()
