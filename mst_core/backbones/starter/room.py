"""The tone control and the reverb that the band is heard through."""

from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ...audio.filters import Convolution, fft_size, high_pass
from ...audio.levels import apply_gain, block_size

_TAIL_SHARE = 0.8  # of the reverb time, by when the tail has fallen 48 dB
_LEAST_TAIL_S = 0.05


class Room(NamedTuple):
    tone: float  # -1 (dark) to 1 (bright)
    reverb_s: float  # the time to fall 60 dB
    reverb_level: float  # its amplitude beside the direct sound's

    def is_like(self, other: "Room") -> bool:
        """Whether going from one to the other is too small a step to notice."""
        return (
            abs(self.tone - other.tone) < 0.15
            and abs(self.reverb_s - other.reverb_s) < 0.25 * other.reverb_s
            and abs(self.reverb_level - other.reverb_level) < 0.1
        )


PLAIN_ROOM = Room(0.0, 0.3, 0.12)


def reverberate(dry: Tensor, shares: Mapping[Room, np.ndarray], send: float, rate: int) -> Tensor:
    """(1 or 2, samples) -> (2, samples and the tail). `send` scales the reverb.

    `shares` has each room's share of the sound at the edges of the blocks. They add up to 1.
    """
    size, sounds = block_size(rate), []
    for room, share in shares.items():
        through = _acoustics(room._replace(reverb_level=send * room.reverb_level), rate)
        if len(shares) == 1:
            return through(dry)
        heard = np.flatnonzero(share)
        first, last = max(0, heard[0] - 1), heard[-1] + 1
        own = dry[:, first * size : last * size].clone()
        apply_gain(own, share[first : last + 1], size)
        sounds.append((first * size, through(own)))
    wet = torch.zeros(2, max(start + sound.shape[1] for start, sound in sounds))
    for start, sound in sounds:
        wet[:, start : start + sound.shape[1]] += sound
    return wet


@lru_cache(maxsize=8)
def _acoustics(room: Room, rate: int) -> Convolution:
    tail = _reverb(room.reverb_s, rate)
    size = fft_size(tail.shape[1] + 1024)
    response = torch.fft.rfft(tail, size) * room.reverb_level + 1
    shelf = 10 ** (room.tone * (9 if room.tone > 0 else 16) / 20)
    response *= 1 + (shelf - 1) * high_pass(size, rate, 1800 if shelf > 1 else 900)
    return Convolution(torch.fft.irfft(response, size)[:, : tail.shape[1]])


@lru_cache(maxsize=8)
def _reverb(reverb_s: float, rate: int) -> Tensor:
    """(2, samples): decaying noise, with a gain of 1 in the middle of the spectrum."""
    reverb_s = max(reverb_s, _LEAST_TAIL_S)
    samples = round(_TAIL_SHARE * reverb_s * rate)
    size, time_s = fft_size(samples), torch.arange(samples) / rate
    # With one channel after the other in time, a longer reverb begins as a shorter one does.
    noise = torch.from_numpy(np.random.default_rng(0).standard_normal((size, 2), np.float32).T)
    # Air and walls take the treble first; the bass stays dry so that it stays clear.
    spectrum = torch.fft.rfft(noise) * high_pass(size, rate, 150)
    whole, treble = (
        torch.fft.irfft(own, size)[:, :samples]
        for own in (spectrum, spectrum * high_pass(size, rate, 3000))
    )
    fall = 10 ** (-3 * time_s / reverb_s)
    tail = ((whole - treble) * fall + 0.5 * treble * fall**2.5) * (time_s / 0.02 - 0.5).clamp(0, 1)
    middle = torch.fft.rfft(functional.pad(tail, (0, size - samples)))
    middle = middle[:, 300 * size // rate : 1500 * size // rate]
    return tail / middle.abs().square().mean().sqrt()
