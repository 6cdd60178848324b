"""The key of a piece."""

import torch
from torch import Tensor

from .chroma import relative_chroma

PITCH_CLASSES = ("C", "C#", "D", "Eb", "E", "F", "F#", "G", "Ab", "A", "Bb", "B")
# The share of the time that each degree sounds (Albrecht and Shanahan, 2013).
_PROFILES = {
    "major": (0.238, 0.006, 0.111, 0.006, 0.137, 0.094, 0.016, 0.214, 0.009, 0.080, 0.008, 0.081),
    "minor": (0.220, 0.006, 0.104, 0.123, 0.019, 0.103, 0.012, 0.214, 0.062, 0.022, 0.061, 0.052),
}


def estimate_key(chroma: Tensor) -> str:
    """Such as "F major": the key whose profile best correlates with a (12, frames) chromagram."""
    heard = relative_chroma(chroma).sum(dim=1)
    fits = {
        f"{tonic} {mode}": float(
            torch.corrcoef(torch.stack([heard, torch.tensor(profile).roll(step)]))[0, 1]
        )
        for mode, profile in _PROFILES.items()
        for step, tonic in enumerate(PITCH_CLASSES)
    }
    return max(fits, key=fits.__getitem__)
