"""Where notes begin, and how well they fall on the subdivisions of a beat.

A line without drums may never repeat a rhythm, and may change notes with no attack. Its notes
still keep to a grid.
"""

import math

import torch
from torch import Tensor
from torch.nn import functional

from .spectrum import FRAME_RATE_HZ, peak_offset, pitch_spectrogram

# For each feel, the subdivisions of a beat and how often a note begins on each.
_FEELS = (
    {0: 3, 0.25: 1, 0.5: 2, 0.75: 1},  # sixteenths
    {0: 5, 0.25: 0.3, 0.5: 3, 0.75: 0.5},  # eighths, mostly
    {0: 3, 0.29: 1, 0.57: 2, 0.79: 1},  # a light swing
    {0: 3, 0.33: 0.7, 0.65: 2, 0.83: 0.7},
    {0: 3, 1 / 3: 1, 2 / 3: 2},
)
_PHASES = 48  # in a beat
_SLOP_S = 0.022  # of a player's timing and of our hearing it
_STRAYS = 0.2  # the share of starts that are on no grid
_LAG_S = 0.016  # how long after a note begins its rise peaks
_FAINT = 0.15  # of the strongest start within 2 s


def note_strength(wave: Tensor) -> Tensor:
    """(samples,) -> (frames,): the mean rise of pitches that were not sounding, in dB.

    A pitch must rise above its neighbours too, or vibrato would count (Böck and Widmer, 2013).
    """
    level = pitch_spectrogram(wave, 2048, torch.arange(40.0, 112.0))
    level_db = 20 * (level + 0.03 * level.max() + 1e-9).log10()
    before = functional.pad(level_db, (2, 0), mode="replicate")[:, :-2]
    return (level_db - functional.max_pool1d(before.T, 3, 1, 1).T).clamp(min=0).mean(dim=0)


def grid_fits(strength: Tensor, bpm: Tensor, size: int, step: int) -> tuple[Tensor, Tensor]:
    """How much likelier each of `bpm` makes the starts in each window of `size` frames.

    Two log ratios, each (windows, tempos): with the beats anywhere, and with one at frame 0.
    """
    frames, weights = _starts(strength)
    times_s = frames / FRAME_RATE_HZ - _LAG_S
    phases = (times_s * bpm[:, None] / 60 * _PHASES).round().long() % _PHASES
    feels, anywhere, from_start = torch.fft.rfft(_log_densities(bpm)).conj(), [], []
    for first in range(0, len(strength) - size + 1, step):
        here = (frames >= first) & (frames < first + size)
        counts = torch.zeros(len(bpm), _PHASES)
        counts.scatter_add_(1, phases[:, here], weights[here].expand(len(bpm), -1))
        fits = torch.fft.irfft(torch.fft.rfft(counts) * feels)  # (feels, tempos, first beat)
        # Starts are not independent, so four times as many count only double.
        fits = fits / (weights[here].sum() / 10).clamp(min=0.5).sqrt()
        anywhere.append(_log_mean(fits))
        from_start.append(_log_mean(fits[..., [-2, -1, 0, 1, 2]]))
    return torch.stack(anywhere), torch.stack(from_start)


def _starts(strength: Tensor) -> tuple[Tensor, Tensor]:
    """Their frames, with fractions, and their weights up to 1."""
    around = functional.avg_pool1d(strength[None], 25, 1, 12, count_include_pad=False)
    rise = (strength - 0.7 * around).clamp(min=0)
    strongest = functional.max_pool1d(rise, 4 * FRAME_RATE_HZ + 1, 1, 2 * FRAME_RATE_HZ)
    rise = rise / (strongest + 0.1 * rise.max() + 1e-9)
    frames = ((rise == functional.max_pool1d(rise, 5, 1, 2)) & (rise > _FAINT)).nonzero()[:, 1]
    below, peak, above = (functional.pad(rise[0], (1, 1))[frames + shift] for shift in range(3))
    return frames + peak_offset(below, peak, above), peak


def _log_densities(bpm: Tensor) -> Tensor:
    """(feels, tempos, phases): of a note's start within the beat."""
    phases, slop = torch.arange(_PHASES) / _PHASES, _SLOP_S * bpm[:, None] / 60
    densities = []
    for feel in _FEELS:
        places, shares = torch.tensor([*feel.items()]).T[..., None, None]
        bells = torch.exp(-0.5 * (((phases - places + 0.5) % 1 - 0.5) / slop).square())
        densities.append((shares / shares.sum() * bells).sum(dim=0) / slop / math.sqrt(math.tau))
    return (_STRAYS + (1 - _STRAYS) * torch.stack(densities)).log()


def _log_mean(fits: Tensor) -> Tensor:
    """Over feels and phases."""
    return fits.logsumexp(dim=(0, 2)) - math.log(fits.shape[0] * fits.shape[2])
