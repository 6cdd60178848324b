"""Chroma read from a mel spectrogram, so that guidance needs no vocoder."""

from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ...features.spectrum import mel_filters, pitch_to_hz

_PITCHES = np.arange(18, 116)  # MIDI notes; the outer ones only soak up what is not counted
_COUNTED, _NOTES = slice(18, 90), slice(10, 70)  # of those: six octaves from C2, and five from E1
_HARMONICS = 12
_ROUNDS = 10  # more read a little better, but guide no better
_WINDOW_S = 0.25  # as the chroma of a wave has


class MelScale(NamedTuple):
    """Magnitudes under a Hann window of `fft_size`, through triangles on the Slaney scale."""

    sample_rate: int
    fft_size: int
    hop: int
    bands: int
    low_hz: float
    high_hz: float

    def filters(self) -> np.ndarray:
        """(bands, bins)."""
        rate, size, _, bands, low_hz, high_hz = self
        return mel_filters(rate, size, bands, low_hz, high_hz).numpy()


@runtime_checkable
class MelStage(Protocol):
    """A `Codec` that decodes to a mel spectrogram, which a vocoder then plays."""

    mel_scale: MelScale

    def magnitudes(self, latent: Tensor) -> Tensor:
        """-> (channels, bands, mel frames), not logarithmic. Differentiable, as `render` is."""


class MelReader:
    """Magnitudes (channels, bands, mel frames) -> chroma (12, mel frames / `stride`), from C.

    Up to about 600 Hz a band is wider than a semitone, so bands cannot just be folded. But a
    partial's share in neighbouring bands, and its overtones, still tell its pitch. So each frame
    is explained as a sum of pure tones and harmonic notes, by multiplicative updates (Lee and
    Seung, 2001), and the partials of those are folded.
    """

    def __init__(self, scale: MelScale, stride: int, device: torch.device) -> None:
        tones = np.eye(len(_PITCHES))
        notes = sum(
            np.eye(len(_PITCHES), k=-round(12 * np.log2(harmonic))) / harmonic
            for harmonic in range(1, _HARMONICS + 1)
        )
        partials = np.hstack([tones, np.asarray(notes)[:, _NOTES]])
        heard = _tone_bands(scale) @ partials
        # As in a constant-Q transform, each octave weighs 3 dB more than the next one up.
        counted = partials[_COUNTED] * 2 ** (-np.arange(72)[:, None] / 24)
        halo = round((_WINDOW_S * scale.sample_rate / scale.hop - stride) / 2)
        taps = np.hanning(stride + 2 * halo + 2)[1:-1] ** 2
        self._stride, self._halo = stride, halo
        with torch.inference_mode(False):  # or autograd would refuse them
            self._heard, self._shares, self._counted, self._taps = (
                torch.tensor(table, dtype=torch.float32, device=device)
                for table in (heard, (heard / (heard.sum(axis=0) + 1e-6)).T, counted, taps)
            )

    def __call__(self, magnitudes: Tensor) -> Tensor:
        power = functional.pad(magnitudes.square().mean(dim=0), (self._halo,) * 2)
        bands = (power.unfold(-1, len(self._taps), self._stride) @ self._taps + 1e-20).sqrt()
        levels = self._shares @ (bands / (self._heard.sum(dim=1, keepdim=True) + 1e-3))
        for _ in range(_ROUNDS):
            levels = levels * (self._shares @ (bands / (self._heard @ levels + 1e-9)))
        return (self._counted @ levels).unflatten(0, (-1, 12)).sum(dim=0)


def _tone_bands(scale: MelScale) -> np.ndarray:
    """(bands, pitches): the magnitudes of a pure tone at each of `_PITCHES`."""
    size, hz = scale.fft_size, pitch_to_hz(torch.tensor(_PITCHES)[:, None]).numpy()
    tones = np.exp(2j * np.pi * hz * np.arange(size) / scale.sample_rate)
    spectra = np.abs(np.fft.fft(tones * np.hanning(size + 1)[:-1]))[:, : size // 2 + 1]
    return scale.filters() @ (spectra * (hz < scale.sample_rate / 2)).T
