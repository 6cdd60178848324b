"""Synthesiser sounds that General MIDI lacks: saws through a moving, resonant filter."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from ...backbones.starter.voices import SYNTH_RATE_HZ
from ...features.spectrum import pitch_to_hz


class Patch(NamedTuple):
    detune_cents: tuple[float, ...]  # one saw each
    open_hz: float  # the filter's cutoff at the attack
    closed_hz: float
    closing_s: float
    resonance: float
    swell_s: float = 0.0


PATCHES = {
    "synth pluck": Patch((-9, 0, 9), 9000, 700, 0.09, 2.5),
    "supersaw": Patch((-24, -11, 0, 12, 23), 14000, 4000, 0.15, 1.0),
    "synth pad": Patch((-11, -3, 5, 12), 600, 1100, 0.4, 0.7, swell_s=0.12),
    "acid bass": Patch((0,), 3500, 220, 0.08, 4.0),
}


def play_patch(patch: Patch, pitch: int, duration_s: float) -> Tensor:
    """One held note at `SYNTH_RATE_HZ`."""
    time_s = torch.arange(int(duration_s * SYNTH_RATE_HZ)) / SYNTH_RATE_HZ
    root_hz = float(pitch_to_hz(torch.tensor(pitch)))
    closed_hz = max(patch.closed_hz, 1.5 * root_hz)
    cutoff_hz = closed_hz * (max(patch.open_hz, root_hz) / closed_hz) ** torch.exp(
        -time_s / patch.closing_s
    )
    wave = torch.zeros_like(time_s)
    for harmonic in range(1, min(100, int(15_000 / root_hz)) + 1):
        ratio = harmonic * root_hz / cutoff_hz
        gain = 1 / harmonic / torch.hypot(1 - ratio**2, ratio / patch.resonance)
        for cents in patch.detune_cents:
            cycles = harmonic * (root_hz * 2 ** (cents / 1200) * time_s.double() + cents / 37)
            wave += gain * torch.sin(math.tau * cycles).float()
    if patch.swell_s:
        return wave * (1 - 0.75 * torch.exp(-time_s / patch.swell_s))
    return wave * (0.45 + 0.55 * torch.exp(-time_s / 0.2))
