"""Spectra on a pitch axis. Waves are mono at `RATE_HZ`; frame t is centred on sample t * HOP."""

import math

import torch
from torch import Tensor

RATE_HZ = 22_050
HOP = 441
FRAME_RATE_HZ = RATE_HZ // HOP
_PART_FRAMES, _HALO_FRAMES = 3500, 2  # the halo outlasts half of a mel frame's window
_MELS, _MEL_SIZE = 80, 1024
_BANDS_AT_ONCE = 36


def pitch_to_hz(pitch: Tensor) -> Tensor:
    """MIDI note numbers, fractions allowed, as frequencies."""
    return 440.0 * 2.0 ** ((pitch - 69.0) / 12.0)


def magnitudes(wave: Tensor, size: int, hop: int = HOP) -> Tensor:
    """(..., samples) -> (..., size / 2 + 1, frames), scaled so that a sine reads its amplitude."""
    return _spectrum(wave, size, hop).abs()


def _spectrum(wave: Tensor, size: int, hop: int) -> Tensor:
    window = torch.hann_window(size, device=wave.device) * (4.0 / size)
    return torch.stft(wave, size, hop, window=window, pad_mode="constant", return_complex=True)


def _power(spectrum: Tensor) -> Tensor:
    """Several times quicker than squaring `abs`."""
    real, imaginary = spectrum.real, spectrum.imag
    return (real * real).addcmul_(imaginary, imaginary)


def mel_filters(rate_hz: int, size: int, bands: int, low_hz: float, high_hz: float) -> Tensor:
    """(bands, size / 2 + 1): triangles of equal area on Slaney's mel scale, as librosa has them."""
    step = math.log(6.4) / 27  # the scale is linear up to 1 kHz, at 15 mels, and then logarithmic
    ends = [
        hz * 0.015 if hz < 1000 else 15 + math.log(hz / 1000) / step for hz in (low_hz, high_hz)
    ]
    mels = torch.linspace(ends[0], ends[1], bands + 2, dtype=torch.float64)[:, None]
    edges_hz = torch.where(mels < 15, mels / 0.015, 1000 * torch.exp((mels - 15) * step))
    low, centre, high = edges_hz[:-2], edges_hz[1:-1], edges_hz[2:]
    hz = torch.fft.rfftfreq(size, 1 / rate_hz, dtype=torch.float64)
    triangles = torch.minimum((hz - low) / (centre - low), (high - hz) / (high - centre))
    return (triangles.clamp(min=0) * 2 / (high - low)).float()


def mel_db(wave: Tensor, range_db: float = 70.0) -> Tensor:
    """(samples,) -> (80, frames) in dB, with a floor `range_db` under the loudest band."""
    bands = mel_filters(RATE_HZ, _MEL_SIZE, _MELS, 0, RATE_HZ / 2)
    power = wave.new_empty(_MELS, len(wave) // HOP + 1)
    for start in range(0, power.shape[1], _PART_FRAMES):  # an hour's transform is 0.7 GB
        first, end = max(0, start - _HALO_FRAMES), start + _PART_FRAMES
        part = _spectrum(wave[first * HOP : (end + _HALO_FRAMES) * HOP], _MEL_SIZE, HOP)
        power[:, start:end] = bands @ _power(part[:, start - first : end - first])
    return 10 * torch.log10(power + power.max() * 10 ** (-range_db / 10) + 1e-30)


def pitch_spectrogram(wave: Tensor, size: int, pitches: Tensor) -> Tensor:
    """(..., samples) -> (..., pitches, frames): amplitude around evenly spaced MIDI `pitches`.

    A band is a triangle that reaches its neighbours, or the next FFT bins where those are wider.
    """
    spacing = 2.0 ** (float(pitches[1] - pitches[0]) / 12.0) - 1.0
    power, parts = _power(_spectrum(wave, size, HOP)), []
    # A few neighbouring bands cover few bins, and the rest of the product would be zeros.
    for centres in (pitch_to_hz(pitches.cpu())[:, None] * size / RATE_HZ).split(_BANDS_AT_ONCE):
        reach = (centres * spacing).clamp(min=1.0)
        low = max(0, int((centres - reach).min()))
        near = power[..., low : int((centres + reach).max()) + 1, :]
        bands = 1.0 - (low + torch.arange(near.shape[-2]) - centres).abs() / reach
        parts.append(bands.clamp(min=0.0).to(wave.device) @ near)
    return torch.cat(parts, dim=-2).sqrt()


def tuning_semitones(wave: Tensor) -> float:
    """How far the music lies from A = 440 Hz, in -0.5..0.5; 0 if it has no steady pitch.

    The circular mean of the spectral peaks' distances from the nearest semitone.
    """
    size = 8192
    low, high = 150 * size // RATE_HZ, 2500 * size // RATE_HZ
    hop = max(size // 2, len(wave) // 400)
    level = (_spectrum(wave, size, hop)[low - 1 : high + 1].abs() + 1e-9).log()
    below, here, above = level[:-2], level[1:-1], level[2:]
    is_peak = (here > below) & (here > above) & (here > here.amax(dim=0) - 3.0)
    if not is_peak.any():
        return 0.0
    bins = is_peak.nonzero()[:, 0] + low
    exact = bins + peak_offset(below[is_peak], here[is_peak], above[is_peak])
    pitch = 12.0 * torch.log2(exact * RATE_HZ / size / 440.0)
    weight = here[is_peak].exp()
    mean = torch.polar(weight, 2.0 * math.pi * pitch).sum() / weight.sum()
    return float(mean.angle()) / (2.0 * math.pi) if mean.abs() > 0.05 else 0.0


def peak_offset(below: Tensor, here: Tensor, above: Tensor) -> Tensor:
    """Where the parabola through three neighbouring values peaks, in steps from the middle one."""
    curve = (2.0 * here - below - above).clamp(min=1e-9)
    return (0.5 * (above - below) / curve).clamp(-0.5, 0.5)
