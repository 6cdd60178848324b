"""A guitar amplifier and its loudspeaker cabinet."""

from functools import lru_cache
from typing import NamedTuple

import torch
from torch import Tensor

from ...audio.filters import Convolution, Overlap, high_pass, resonator

_PICKUP_SAMPLES, _CABINET_SAMPLES = 512, 2048
_BIAS = 0.25  # a valve clips one half of the wave sooner, which adds even harmonics
_AT_A_TIME = 2**15


class Amp(NamedTuple):
    drive: float  # the gain before the clipping, for a string at unit level
    tight_hz: float  # the bass is cut below this first, or chords would turn to mud
    scoop: float  # the cabinet's gain in the low middle
    line_hz: tuple[float, float]  # the band of the pickup that a single line is played on


AMPS = {
    "overdriven guitar": Amp(35.0, 400.0, 0.7, (100.0, 500.0)),
    "distorted guitar": Amp(250.0, 450.0, 0.4, (250.0, 1000.0)),
}
CLEAN_STRINGS = "jazz guitar"  # a humbucker, whose strong fundamental survives the clipping


@lru_cache(maxsize=8)
def pickup(amp: Amp, rate: int, is_line: bool) -> Convolution:
    """The filter before the clipping.

    Clipping favours the strongest partial. So a single line is played on a darker pickup,
    which keeps the fundamental.
    """
    size = 4 * _PICKUP_SAMPLES
    tight_hz, top_hz = amp.line_hz if is_line else (amp.tight_hz, 1800)
    response = high_pass(size, rate, tight_hz) * resonator(size, rate, top_hz, 0.6)
    return Convolution(torch.fft.irfft(response)[None, :_PICKUP_SAMPLES])


class Amplifier:
    """Distorts the sum of the strings, piece after piece, so that their tones intermodulate."""

    def __init__(self, amp: Amp, rate: int) -> None:
        self._amp, self._cabinet, self._overlap = amp, _cabinet(amp, rate), Overlap()
        self._last = torch.zeros(1, 1)

    def __call__(self, strings: Tensor) -> Tensor:
        """(channels, samples), each channel through an amplifier of its own."""
        clipped = torch.empty_like(strings)
        rest = _BIAS / (1 + _BIAS**2) ** 0.5
        for out, own in zip(*(w.split(_AT_A_TIME, dim=1) for w in (clipped, strings)), strict=True):
            x = torch.cat([self._last.expand(len(own), 1), own], dim=1)
            x, self._last = x.mul_(self._amp.drive).add_(_BIAS), own[:, -1:].clone()
            # The mean of x / sqrt(1 + x^2) from each sample to the next, which aliases far less
            # than its value at the sample does (antiderivative antialiasing).
            root = x.square().add_(1).sqrt_()
            out.copy_((x[:, 1:] + x[:, :-1]).div_(root[:, 1:] + root[:, :-1]).sub_(rest))
        return self._overlap(self._cabinet(clipped), strings.shape[1])


@lru_cache(maxsize=4)
def _cabinet(amp: Amp, rate: int) -> Convolution:
    """Four twelve-inch speakers: a thump, a scooped middle, presence, and no fizz above it."""
    size = 4 * _CABINET_SAMPLES
    response = (
        resonator(size, rate, 95, 1.3, low=0, high=1)
        * (2 - high_pass(size, rate, 250))
        * resonator(size, rate, 650, 0.6, low=1, band=amp.scoop, high=1)
        * resonator(size, rate, 2600, 1.2, low=1, band=1.9, high=1)
        * resonator(size, rate, 4800, 1.2)
        * resonator(size, rate, 6500, 0.6)
    )
    return Convolution(torch.fft.irfft(response)[None, :_CABINET_SAMPLES])
