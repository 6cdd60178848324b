"""The chromagram: how much of each of the twelve pitch classes sounds, over time."""

from functools import lru_cache

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ..audio.conform import resample
from .spectrum import RATE_HZ

_HOP = 512
CHROMA_RATE_HZ = RATE_HZ / _HOP
_BINS_PER_OCTAVE = 36
_OCTAVES, _TOP_C = 7, 96  # the highest octave starts at this MIDI note
_FFT_SIZE = 1024  # holds its longest filter
_SPARSITY = 0.01  # the share of each filter's spectrum that is dropped
_BATCH_FRAMES = 768  # a whole number of blocks in every octave
_LONGEST_BLOCK_HOP = 64
_WINDOW_S = 0.25  # parts semitones from about 130 Hz up
_LOW_HZ, _HIGH_HZ = 60, 4200


def chromagram(wave: Tensor, tuning: float = 0.0) -> Tensor:
    """(samples,) at `RATE_HZ` -> (12, frames) from C, not normalised. `tuning` is in semitones.

    These are the values of `librosa.feature.chroma_cqt`: a constant-Q transform (Schörkhuber and
    Klapuri, 2010) that halves the rate for each octave down. One set of filters then serves all.
    """
    frames = len(wave) // _HOP + 1
    margin = _FFT_SIZE // 2 << (_OCTAVES - 1)  # half of the lowest octave's window
    wave = functional.pad(wave.float(), (margin, margin + _HOP))
    total = wave.new_zeros(frames, _BINS_PER_OCTAVE)
    for octave in range(_OCTAVES):
        wave, hop = resample(wave, 2, 1) if octave else wave, _HOP >> octave
        respond = _by_windows if hop > _LONGEST_BLOCK_HOP else _by_blocks
        for start in range(0, frames, _BATCH_FRAMES):
            sums = total[start : start + _BATCH_FRAMES]
            first = (margin >> octave) - _FFT_SIZE // 2 + start * hop
            part = wave[first : first + (len(sums) - 1) * hop + _FFT_SIZE]
            real, imaginary = respond(part, hop, tuning).square_().chunk(2, dim=1)
            sums.add_((real + imaginary).sqrt_(), alpha=2 ** (octave / 2))
    return total.roll(1, dims=1).unflatten(1, (12, -1)).sum(dim=2).T.contiguous()


def _by_windows(wave: Tensor, hop: int, tuning: float) -> Tensor:
    """(frames, 72): the real, then the imaginary, parts of the filters' responses."""
    band, filters = _top_octave(tuning)
    spectra = torch.fft.rfft(wave.unfold(0, _FFT_SIZE, hop))
    return torch.view_as_real(spectra)[:, band].flatten(1) @ filters


def _by_blocks(wave: Tensor, hop: int, tuning: float) -> Tensor:
    """The same by polyphase overlap-save, which is quicker where the windows mostly overlap."""
    taps, frames = _FFT_SIZE // hop, (len(wave) - _FFT_SIZE) // hop + 1
    phases = functional.pad(wave, (0, (-frames % (3 * taps) + 1) * hop)).view(-1, hop)
    spectra = torch.fft.rfft(phases.unfold(0, 4 * taps, 3 * taps)).permute(2, 0, 1).contiguous()
    responses = torch.fft.irfft((spectra @ _phase_filters(hop, tuning)).permute(1, 2, 0))
    return responses[..., : 3 * taps].transpose(1, 2).flatten(0, 1)[:frames]


@lru_cache(maxsize=8)
def _phase_filters(hop: int, tuning: float) -> Tensor:
    """(frequencies, hop, 72): the spectrum of every `hop`th sample of each filter."""
    band, filters = _top_octave(tuning)
    spectra = torch.zeros(_FFT_SIZE // 2 + 1, filters.shape[1], dtype=torch.complex64)
    spectra[band] = torch.complex(filters[0::2], filters[1::2]) * (_FFT_SIZE / 2)
    phases = torch.fft.irfft(spectra, dim=0).unflatten(0, (-1, hop))
    return torch.fft.rfft(phases, 4 * len(phases), dim=0).conj_physical().contiguous()


@lru_cache(maxsize=2)
def _top_octave(tuning: float) -> tuple[slice, Tensor]:
    """The FFT bins that its filters touch, and the filters as one real matrix.

    That takes the bins' interleaved real and imaginary parts to all the real, then all the
    imaginary, parts of the responses.
    """
    step = 2 ** (2 / _BINS_PER_OCTAVE)
    filters = np.zeros((_BINS_PER_OCTAVE, _FFT_SIZE), complex)
    for number, row in enumerate(filters):
        pitch = _TOP_C + tuning + 12 * number / _BINS_PER_OCTAVE
        period = RATE_HZ / (440 * 2 ** ((pitch - 69) / 12))
        length = period * (step + 1) / (step - 1)
        times = np.arange(-length // 2, length // 2)
        window, start = np.hanning(len(times) + 1)[:-1], (_FFT_SIZE - len(times)) // 2
        wavelet = window / window.sum() * np.exp(2j * np.pi * times / period)
        row[start : start + len(times)] = wavelet * np.sqrt(length) / _FFT_SIZE
    spectra = np.fft.rfft(filters.real) + 1j * np.fft.rfft(filters.imag)
    rising = np.sort(abs(spectra), axis=1)
    is_slight = rising.cumsum(axis=1) < _SPARSITY * rising.sum(axis=1, keepdims=True)
    spectra *= abs(spectra) > (rising * is_slight).max(axis=1, keepdims=True)
    touched = np.flatnonzero(spectra.any(axis=0))
    band = slice(int(touched[0]), int(touched[-1]) + 1)
    real, imaginary = spectra[:, band].real.T, spectra[:, band].imag.T
    matrix = np.block([real, imaginary, -imaginary, real]).reshape(-1, 2 * _BINS_PER_OCTAVE)
    return band, torch.from_numpy(matrix).float()


def differentiable_chroma(wave: Tensor, rate: int, hop: int) -> Tensor:
    """(channels, samples) -> (12, samples // hop) from C. Frame t is the middle of its hop.

    Its one short window, unlike a constant-Q transform's, suits a few seconds of audio.
    """
    size = max(2 * hop, 256 * round(_WINDOW_S * rate / 256))
    frames = functional.pad(wave, ((size - hop) // 2, (size - hop + 1) // 2)).unfold(-1, size, hop)
    low, high = _LOW_HZ * size // rate, min(_HIGH_HZ * size // rate, size // 2)
    spectrum = torch.fft.rfft(frames * torch.hann_window(size, device=wave.device))[..., low:high]
    power = torch.view_as_real(spectrum).square().sum(dim=-1).mean(dim=0) / size**2
    pitch = 69 + 12 * torch.log2(torch.arange(low, high, device=wave.device) * rate / size / 440)
    semitones = torch.arange(36, 108, device=wave.device)
    bands = (1 - (pitch - semitones[:, None]).abs()).clamp(min=0).square()
    # As in a constant-Q transform, each octave weighs 3 dB more than the next one up.
    amplitudes = (bands @ power.T + 1e-12).sqrt() * 2 ** ((36 - semitones[:, None]) / 24)
    return amplitudes.unflatten(0, (-1, 12)).sum(dim=0)


def relative_chroma(chroma: Tensor) -> Tensor:
    """Each frame scaled so that its strongest class is about 1. Near silence stays near 0."""
    return chroma / (chroma.amax(dim=0) + 1e-3 * chroma.max() + 1e-12)
