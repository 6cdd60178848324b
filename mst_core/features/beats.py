"""Beat tracking by dynamic programming (Ellis, 2007), on an `onset_strength`. Times are in frames.

It finds the beats that librosa's tracker does, without the two seconds that each new process would
spend compiling that one.
"""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from .spectrum import FRAME_RATE_HZ

_WINDOW = 8 * FRAME_RATE_HZ
_USUAL_BPM, _FASTEST_BPM = 120, 320
_TIGHTNESS = 100  # what an uneven gap costs, against attacks of unit deviation
_BLURS_PER_BEAT = 32


def steady_period(strength: Tensor) -> int:
    """The lag at which the attacks repeat most, with a leaning to `_USUAL_BPM`."""
    ramp = torch.arange(_WINDOW // 2, dtype=torch.float64) / (_WINDOW // 2)
    padded = torch.cat([strength[0] * ramp, strength, strength[-1] * ramp.flip(0)])
    windows = padded.unfold(0, _WINDOW, 1)[: len(strength)] * torch.hann_window(_WINDOW)
    spectrum = torch.fft.rfft(windows, 2 * _WINDOW)
    echoes = torch.fft.irfft(spectrum * spectrum.conj())[:, :_WINDOW]
    echo = functional.normalize(echoes, torch.inf, eps=1e-300).mean(dim=0)
    lags = torch.arange(60 * FRAME_RATE_HZ // _FASTEST_BPM + 1, _WINDOW)
    octaves = torch.log2(60 * FRAME_RATE_HZ / lags / _USUAL_BPM)
    return int(lags[(torch.log1p(1e6 * echo[lags]) - octaves.square() / 2).argmax()])


def best_beats(strength: Tensor, periods: Tensor) -> Tensor:
    """The chain of frames that gathers the most `strength` in steps near to each frame's period."""
    gains = _blurred((strength / (strength.std() + 1e-30)).double().numpy(), periods.numpy())
    costs = {period: _gap_costs(period) for period in periods.unique().tolist()}
    totals, previous = gains.copy(), np.full(len(gains), -1)
    for frame, period in enumerate(periods.tolist()):
        first, end = frame - 2 * period, frame - 2 * period + len(costs[period])
        if end > 0:
            options = totals[max(0, first) : end] - costs[period][max(0, -first) :]
            best = len(options) - 1 - options[::-1].argmax()  # the nearest of equals
            totals[frame] += options[best]
            previous[frame] = max(0, first) + best
    previous[: (gains >= 0.01 * gains.max()).argmax()] = -1  # the music has not begun
    chain = [_last_beat(totals)]
    while previous[chain[-1]] >= 0:
        chain.append(previous[chain[-1]])
    beats, heard = np.array(chain[::-1], np.int64), gains.nonzero()[0]
    return torch.from_numpy(beats[(beats >= heard[0]) & (beats <= heard[-1])])


def _blurred(strength: np.ndarray, periods: np.ndarray) -> np.ndarray:
    """A beat may miss its attack by a small share of the period."""
    out = np.empty_like(strength)
    for period in np.unique(periods):
        bell = np.exp(-0.5 * np.linspace(-_BLURS_PER_BEAT, _BLURS_PER_BEAT, 2 * period + 1) ** 2)
        np.copyto(out, np.convolve(strength, bell)[period:-period], where=periods == period)
    return out


def _gap_costs(period: int) -> np.ndarray:
    """For each gap from two periods down to half of one."""
    gaps = np.arange(2 * period, round(period / 2) - 1, -1)
    return _TIGHTNESS * np.log(gaps / period) ** 2


def _last_beat(totals: np.ndarray) -> int:
    """The last peak of `totals` that is at least half as high as the usual one."""
    rises = np.diff(totals, prepend=totals[0], append=totals[-1])
    tops = np.flatnonzero((rises[:-1] > 0) & (rises[1:] <= 0))
    high = tops[totals[tops] >= np.median(totals[tops]) / 2] if len(tops) else tops
    return int(high[-1]) if len(high) else len(totals) - 1
