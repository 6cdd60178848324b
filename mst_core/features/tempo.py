"""The tempo of an `onset_strength`: as one figure, or as it changes."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from .agreement import Answer
from .grid import grid_fits
from .spectrum import FRAME_RATE_HZ

_STEP_OCTAVES = 0.004
_BPM = 60 * 2 ** torch.arange(-0.1, 1.6, _STEP_OCTAVES)  # 56 to 181
_USUAL_BPM = 110
_WINDOW, _STEP, _FFT = 10 * FRAME_RATE_HZ, 2 * FRAME_RATE_HZ, 4096
_LONGEST_LOOP_S = 20
_LOOP_ODDS = {4: 4.5, 3: 2.5}  # by the beats in a bar
_SAME_OCTAVES = 0.056  # 4%
_REPEATS, _GRID = 13, 2  # turn the two kinds of fit into logits
_ENOUGH = 0.65


def read_tempo(
    strengths: Sequence[Tensor], duration_s: float, notes: Sequence[Tensor] = ()
) -> Answer[float]:
    """From excerpts of a piece of `duration_s`. Every 10 s of them is one reading.

    `notes` holds each one's `note_strength`; without it, the attacks stand for the notes. Half and
    double the tempo agree with it.
    """
    grids = [grid_fits(row, _BPM, min(_WINDOW, len(row)), _STEP) for row in notes or strengths]
    anywhere, from_start = (torch.cat(rows) for rows in zip(*grids, strict=True))
    repeats = _REPEATS * torch.cat([_fits(strength) for strength in strengths])
    fits, loops = repeats + _GRID * anywhere, _loop_odds(duration_s)
    on_beat = (from_start - anywhere).clamp(min=-4)  # a loop also starts on a beat
    loops = loops + 0.45 * on_beat * (loops > 0)
    octaves = (_BPM / _BPM[(fits + loops).mean(dim=0).argmax()]).log2()
    # Plain beats fit the grid of half their tempo best, so the grid has less say in the octave.
    doubles = (octaves - octaves.round()).abs() < _STEP_OCTAVES / 2
    best = _BPM[doubles][(repeats + 0.5 * anywhere).mean(dim=0)[doubles].argmax()]
    same = (octaves - octaves.round()).abs() < _SAME_OCTAVES
    # Any clip is a loop at some tempo, so that alone must not make the answer sure.
    agreement = (fits + loops / 4).softmax(dim=1)[:, same].sum(dim=1).mean()
    return Answer(float(best), float(agreement), _ENOUGH)


def _loop_odds(duration_s: float) -> Tensor:
    """For each of `_BPM`, the log odds that it gains by fitting 1, 2, 4 or 8 bars in the clip."""
    odds = torch.zeros_like(_BPM)
    if duration_s <= _LONGEST_LOOP_S:
        for beats, gain in _LOOP_ODDS.items():
            doublings = (_BPM * duration_s / 60 / beats).log2()
            odds += gain * ((doublings - doublings.round()).abs() < _STEP_OCTAVES)
    is_round = abs(math.remainder(duration_s, 5)) < 0.002  # as excerpts are cut
    return odds / (1 + is_round)


def is_same_tempo(first_bpm: float, second_bpm: float) -> bool:
    """Within 4%, allowing for octaves."""
    return abs(math.remainder(math.log2(first_bpm / second_bpm), 1)) < _SAME_OCTAVES


def tempo_curve(strength: Tensor) -> Tensor:
    """(frames,) in bpm. It drifts freely, but jumps only to a tempo that lasts."""
    octaves = _BPM.log2()
    path = best_path(_fits(strength), (8 * (octaves - octaves[:, None]).abs()).clamp(max=1.5))
    window = (torch.arange(len(strength)) - (_WINDOW - _STEP) // 2) // _STEP
    return _BPM[path][window.clamp(0, len(path) - 1)]


def best_path(gains: Tensor, costs: Tensor) -> Tensor:
    """The state at each step with the most `gains` (steps, states), less `costs` (to, from)."""
    total, origins = gains[0], []
    for gain in gains[1:]:
        reached, origin = (total - costs).max(dim=1)
        total = reached + gain
        origins.append(origin)
    path = [total.argmax()]
    for origin in reversed(origins):
        path.append(origin[path[-1]])
    return torch.stack(path[::-1])


def _fits(strength: Tensor) -> Tensor:
    """(windows, tempos): how well each of `_BPM` explains each 10 s.

    Autocorrelation also favours a tempo's fractions, and the spectrum its multiples, so their sum
    favours the tempo itself.
    """
    around = functional.avg_pool1d(
        strength[None], FRAME_RATE_HZ + 1, 1, FRAME_RATE_HZ // 2, count_include_pad=False
    )
    size = min(_WINDOW, len(strength))
    windows = (strength - around[0]).unfold(0, size, _STEP)
    lags, fits = 60 * FRAME_RATE_HZ / _BPM, []
    for batch in windows.split(64):
        spectrum = torch.fft.rfft(batch * torch.hann_window(size).sqrt(), _FFT).abs()
        spectrum = functional.normalize(spectrum, dim=1)
        echo = torch.fft.irfft(spectrum.square()) * (_FFT / 2)  # 1 at no lag
        repeats = sum(_between(echo, beats * lags) for beats in (1, 2, 3, 4)) / 4
        beat, triplet, sixteenth = (_between(spectrum, n * _FFT / lags) for n in (1, 3, 4))
        fits.append(repeats + 3 * beat + 0.75 * (triplet + sixteenth))
    return torch.cat(fits) * torch.exp(-0.5 * (_BPM / _USUAL_BPM).log2().square())


def _between(rows: Tensor, positions: Tensor) -> Tensor:
    below = positions.long()
    return torch.lerp(rows[:, below], rows[:, below + 1], positions - below)
