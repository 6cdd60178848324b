"""Choosing excerpts, so that an hour takes no longer to describe than a few minutes."""

import math

import torch

from ..types import Audio

_QUIET = 0.02  # of the loudest stretch's amplitude


def excerpts(audio: Audio, duration_s: float, most: int) -> list[Audio]:
    """Up to `most` excerpts of `duration_s`, spread through the parts that are not silent."""
    samples, size = audio.waveform.shape[-1], round(duration_s * audio.sample_rate)
    count = max(1, math.ceil(samples / size - 0.1))
    starts = [max(0, samples - size) * index // max(1, count - 1) for index in range(count)]
    parts = [audio.waveform[:, start : start + size] for start in starts]
    levels = torch.stack([part.norm() for part in parts])
    parts = [parts[index] for index in (levels >= _QUIET * levels.max()).nonzero()[:, 0]]
    count = min(most, len(parts))
    middles = [(2 * index + 1) * len(parts) // (2 * count) for index in range(count)]
    return [Audio(parts[index], audio.sample_rate) for index in middles]
