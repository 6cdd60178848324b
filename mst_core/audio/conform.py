"""Changing a recording's rate, channels and length."""

import math

import soxr
import torch
from torch import Tensor
from torch.nn import functional

from ..types import Audio, StemWaves

_CENTRE, _LFE = 2, 3  # in the WAV and FLAC order for 5.1 and 7.1
_PIECE_SAMPLES = 2**18


def resample(waveform: Tensor, rate: int, new_rate: int) -> Tensor:
    """(samples,) or (channels, samples) at another rate, with no delay."""
    if rate == new_rate:
        return waveform
    return torch.from_numpy(soxr.resample(waveform.numpy().T, rate, new_rate).T).contiguous()


def mono(audio: Audio, rate: int) -> Tensor:
    """(samples,): the channels' mean, after flipping any that would cancel the loudest."""
    overlap = audio.waveform @ audio.waveform.T
    power = overlap.diagonal()
    loudest = power.argmax()
    opposed = overlap[loudest] < -0.5 * (power * power[loudest]).sqrt()
    gains = (1.0 - 2.0 * opposed) / len(power)
    if rate == audio.sample_rate:
        return gains @ audio.waveform
    # In pieces, as an hour's mix at the source's rate would take 0.6 GB.
    stream = soxr.ResampleStream(audio.sample_rate, rate, 1)
    pieces = audio.waveform.split(_PIECE_SAMPLES, dim=1)
    out, filled = torch.empty(math.ceil(audio.duration_s * rate) + 1), 0
    for piece in pieces:
        part = stream.resample_chunk((gains @ piece).numpy(), last=piece is pieces[-1])
        out[filled : filled + len(part)] = torch.from_numpy(part)
        filled += len(part)
    return out[:filled]


def fit_length(waveform: Tensor, samples: int) -> Tensor:
    """Cut the end off, or add silence to it."""
    return functional.pad(waveform, (0, samples - waveform.shape[-1]))


def conform(audio: Audio, like: Audio, stems: StemWaves | None = None) -> Audio:
    """Mono or stereo `audio` with the rate, channel count and length of `like`.

    If it has those already, it is not copied.
    """
    stems = {} if stems is None else stems
    out = _spread(audio.waveform, audio.sample_rate, like)
    for name, stem in stems.items():
        stems[name] = _spread(stem, audio.sample_rate, like)
    if len(out) > 2:  # each speaker keeps the share of the sound that it had
        gains = like.waveform.norm(dim=1, keepdim=True) / (out.norm(dim=1, keepdim=True) + 1e-12)
        for wave in (out, *stems.values()):
            wave *= gains
    return Audio(out, like.sample_rate)


def fade_out(audio: Audio, duration_s: float = 0.008, stems: StemWaves | None = None) -> Audio:
    """Close the last few milliseconds in place, so that a note cut off by the end does not click."""
    samples = round(duration_s * audio.sample_rate)
    for wave in (audio.waveform, *(stems or {}).values()):
        wave[:, -samples:] *= torch.linspace(1, 0, samples)
    return audio


def _spread(waveform: Tensor, rate: int, like: Audio) -> Tensor:
    """The linear part of `conform`."""
    channels, samples = like.waveform.shape
    sides = waveform.mean(dim=0, keepdim=True) if channels == 1 else waveform
    sides = resample(sides, rate, like.sample_rate)
    sides = sides if sides.shape[1] == samples else fit_length(sides, samples)
    out = sides if len(sides) == channels else sides[torch.arange(channels) % len(sides)]
    if channels > 2 and channels != 4:
        out[_CENTRE] = sides.mean(dim=0)
    if channels in (6, 8):
        from scipy.signal import butter, sosfiltfilt  # slow to import, and seldom needed

        low_pass = butter(2, 120, fs=like.sample_rate, output="sos")
        rumble = sosfiltfilt(low_pass, out[_CENTRE].numpy(), padtype=None)
        out[_LFE] = torch.from_numpy(rumble.copy())
    return out
