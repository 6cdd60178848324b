"""Linear filters, designed and applied in the frequency domain."""

import math

import torch
from torch import Tensor
from torch.nn import functional

_LEAST_FRAME = 2**13


def fft_size(samples: int) -> int:
    """The least length from `samples` up that is 4, 5, 6 or 7 times a power of two."""
    unit = 1 << max(1, samples.bit_length() - 3)
    return unit * math.ceil(samples / unit)


def analogue_axis(size: int, rate: int, corner_hz: float) -> Tensor:
    """The Laplace variable s at each bin of a real FFT, in units of the corner frequency.

    It is warped by the bilinear transform, so an analogue response of it is a causal filter.
    """
    warped = (torch.arange(size // 2 + 1) * (math.pi / size)).clamp(max=1.57).tan()
    return torch.complex(torch.zeros_like(warped), warped / math.tan(math.pi * corner_hz / rate))


def high_pass(size: int, rate: int, corner_hz: float) -> Tensor:
    """The response of one pole, 6 dB an octave, at each bin of a real FFT."""
    s = analogue_axis(size, rate, corner_hz)
    return s / (1 + s)


def resonator(
    size: int,
    rate: int,
    corner_hz: float,
    q: float,
    low: float = 1,
    band: float = 0,
    high: float = 0,
) -> Tensor:
    """The response of two poles, with these gains below, at and above `corner_hz`."""
    s = analogue_axis(size, rate, corner_hz)
    return (low + band * s / q + high * s * s) / (1 + s / q + s * s)


class Convolution:
    """Applies an impulse response, (channels or 1, samples), by overlap-add."""

    def __init__(self, response: Tensor) -> None:
        self.response, self.tail = response, response.shape[1] - 1
        self._spectra: dict[int, Tensor] = {}

    def __call__(self, dry: Tensor) -> Tensor:
        """(channels or 1, samples) -> (channels, samples + `tail`)."""
        samples, tail = dry.shape[1], self.tail
        # Torch plans every call afresh, which costs as much as ten transforms. So the frames are
        # many, and of a power of two, which is the quickest to plan.
        size = 1 << max(tail + min(2 * tail, max(samples, tail)), _LEAST_FRAME - 1).bit_length()
        hop = size - tail
        count = math.ceil(samples / hop)
        if (spectrum := self._spectra.get(size)) is None:
            spectrum = self._spectra[size] = torch.fft.rfft(self.response, size)[:, None]
        # Copies cost as much as the transforms do, so there is one on the way in and one out.
        frames = torch.empty(len(dry), count, size)
        for frame, own in zip(frames.unbind(1), dry.split(hop, dim=1), strict=True):
            frame[:, : own.shape[1]], frame[:, own.shape[1] :] = own, 0
        frames = torch.fft.rfft(frames)
        frames = frames.mul_(spectrum) if len(dry) >= len(spectrum) else frames * spectrum
        frames = torch.fft.irfft(frames, size)
        frames[:, 1:, :tail] += frames[:, :-1, hop:]
        return torch.cat([*frames[:, :-1, :hop].unbind(1), frames[:, -1]], dim=1)[
            :, : samples + tail
        ]


class Overlap:
    """Joins the pieces of a filtered signal, each of which rings on into the next."""

    def __init__(self) -> None:
        self._ringing = torch.zeros(1, 0)

    def __call__(self, wet: Tensor, samples: int) -> Tensor:
        """The first `samples` of `wet`, with what earlier pieces left there. It writes on `wet`."""
        if (short := self._ringing.shape[1] - wet.shape[1]) > 0:
            wet = functional.pad(wet, (0, short))
        wet[:, : self._ringing.shape[1]] += self._ringing
        self._ringing = wet[:, samples:].clone()
        return wet[:, :samples]
