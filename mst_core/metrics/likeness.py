"""Spotting a result that is only its source again."""

import math

import torch
from torch import Tensor

NEAR_COPY = 0.8  # a `copy_likeness` above this is a near copy
LIKENESS_MODEL = "coherence and log-mel distance"
_CHUNK_FRAMES = 2048  # spectra are made in chunks, so that an hour fits in memory


def copy_likeness(waves: tuple[Tensor, Tensor], mels_db: tuple[Tensor, Tensor]) -> float:
    """0..1: how nearly a result is its source, which comes first. The larger of two readings.

    Coherence finds the source's own waveform under any filter or gain. The spectrograms' distance
    finds a copy that a codec has given new phases; it reads 1 at 0 dB and 0 at 10 dB.
    """
    distance_db = float((floored(mels_db[0], 50) - floored(mels_db[1], 50)).std())
    return min(1.0, max(_coherent_share(*waves), 1 - distance_db / 10))


def _coherent_share(source: Tensor, result: Tensor) -> float:
    """The share of the power of `result` that a filter could make from `source` (Welch, 1967)."""
    size = min(2048, len(source) // 8)
    window, sums = torch.hann_window(size), torch.zeros(3, size // 2 + 1, dtype=torch.complex128)
    chunks = (
        wave.unfold(0, size, size - size // 2).split(_CHUNK_FRAMES) for wave in (source, result)
    )
    for pair in zip(*chunks, strict=True):
        x, y = (torch.fft.rfft((part - part.mean(dim=1, keepdim=True)) * window) for part in pair)
        sums += torch.stack([(a * b.conj()).sum(dim=0) for a, b in ((x, x), (y, y), (x, y))])
    source_power, result_power, cross = sums.abs()
    return float((cross.square() / source_power).nansum() / (result_power.sum() + 1e-30))


def floored(level_db: Tensor, range_db: float) -> Tensor:
    """Give a spectrogram a floor `range_db` under its loudest band."""
    per_db = math.log(10) / 10
    return torch.logaddexp(level_db * per_db, (level_db.max() - range_db) * per_db) / per_db
