"""The chromagram: how much of each of the twelve pitch classes sounds, over time."""

import librosa
import numpy as np
import torch
from torch import Tensor

from .spectrum import RATE_HZ

_HOP = 512
CHROMA_RATE_HZ = RATE_HZ / _HOP
_BINS_PER_OCTAVE = 36
WINDOW_PERIODS = 1 / (2 ** (1 / _BINS_PER_OCTAVE) - 1)
_CHUNK_FRAMES, _HALO_FRAMES = 2048, 48  # the halo outlasts the lowest note's window


def chromagram(wave: Tensor, tuning: float = 0.0) -> Tensor:
    """(samples,) at `RATE_HZ` -> (12, frames) from C, not normalised. `tuning` is in semitones."""
    frames = len(wave) // _HOP + 1
    # Every chunk must be longer than the lowest octave's window, the last and only ones too.
    padded = np.pad(wave.numpy(), (_HALO_FRAMES * _HOP, 2 * _HALO_FRAMES * _HOP))
    chunks = [
        librosa.feature.chroma_cqt(
            y=padded[start * _HOP : (start + _CHUNK_FRAMES + 2 * _HALO_FRAMES) * _HOP],
            sr=RATE_HZ,
            hop_length=_HOP,
            bins_per_octave=_BINS_PER_OCTAVE,
            tuning=tuning * _BINS_PER_OCTAVE / 12,
            norm=None,
        )[:, _HALO_FRAMES : _HALO_FRAMES + min(_CHUNK_FRAMES, frames - start)]
        for start in range(0, frames, _CHUNK_FRAMES)
    ]
    return torch.from_numpy(np.concatenate(chunks, axis=1))


def relative_chroma(chroma: Tensor) -> Tensor:
    """Each frame scaled so that its strongest class is about 1. Near silence stays near 0."""
    return chroma / (chroma.amax(dim=0) + 1e-3 * chroma.max() + 1e-12)
