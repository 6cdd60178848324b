"""pYIN (Mauch and Dixon, 2014): one pitch, or none, for each frame of a recording.

It gives the track of `librosa.pyin` at 22,050 Hz, 65.4 to 2093 Hz, frame 2048 and hop 512. It is
quicker because a pitch moves at most five semitones a frame, and few pitches are candidates.
"""

import math
from typing import NamedTuple

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view
from scipy.special import betainc
from torch import Tensor
from torch.nn import functional

from ..features.spectrum import RATE_HZ

LOW_HZ, HIGH_HZ, FRAME, HOP = 65.4, 2093.0, 2048, 512
_SHORTEST, _LONGEST = math.floor(RATE_HZ / HIGH_HZ), math.ceil(RATE_HZ / LOW_HZ)  # periods
_FFT_SIZE = 2560  # long enough that no period wraps round
_BINS_PER_OCTAVE = 120
_BINS = math.floor(_BINS_PER_OCTAVE * math.log2(HIGH_HZ / LOW_HZ)) + 1
_REACH = 50  # bins that the pitch may move in a frame
_SWITCH = 0.01  # the chance of a change between voiced and unvoiced
_THRESHOLDS = np.linspace(0, 1, 101)
_THRESHOLD_CDF = betainc(2, 18, _THRESHOLDS)
_NEXT_TROUGH = math.exp(-2)  # how much less likely each later trough is
_NO_TROUGH = 0.01  # what the deepest trough gets of the thresholds that it misses
_BATCH_FRAMES = 128  # whose spectra fit in the processor's cache
_CHUNK_FRAMES, _HALO_FRAMES = 4096, 128  # a chunk's path joins the whole piece's within the halo


class _Candidates(NamedTuple):
    """Possible pitches, in the order of their frames."""

    frames: np.ndarray
    bins: np.ndarray
    chances: np.ndarray


def track_pitch(wave: Tensor) -> Tensor:
    """(samples,) at `RATE_HZ` -> (frames,) in Hz, NaN where unvoiced. Frame t is at t * HOP."""
    count, tracks = len(wave) // HOP + 1, []
    for start in range(0, count, _CHUNK_FRAMES):
        first, end = max(0, start - _HALO_FRAMES), min(count, start + _CHUNK_FRAMES + _HALO_FRAMES)
        low, high = first * HOP - FRAME // 2, (end - 1) * HOP + FRAME // 2
        part = functional.pad(wave[max(0, low) : high], (max(0, -low), max(0, high - len(wave))))
        batches = part.unfold(0, FRAME, HOP).split(_BATCH_FRAMES)
        differences = torch.cat([_differences(batch) for batch in batches]).numpy()
        path = _likeliest_path(_candidates(differences), end - first)
        tracks.append(path[start - first :][:_CHUNK_FRAMES])
    return torch.from_numpy(LOW_HZ * 2 ** (np.concatenate(tracks) / _BINS_PER_OCTAVE)).float()


def _differences(frames: Tensor) -> Tensor:
    """(frames, samples) -> (frames, periods): YIN's cumulative mean normalised difference."""
    spectrum = torch.fft.rfft(frames, _FFT_SIZE)
    likeness = torch.fft.irfft(spectrum * spectrum.conj())[:, : _LONGEST + 1]
    left_out = frames[:, :_LONGEST].square().cumsum(dim=1)
    left_out[:, 0] = 0  # as librosa has it
    difference = 2 * (likeness[:, :1] - likeness[:, 1:]) - left_out
    mean = difference.cumsum(dim=1) / torch.arange(1, _LONGEST + 1)
    return (difference / (mean + torch.finfo().tiny))[:, _SHORTEST - 1 :]


def _candidates(differences: np.ndarray) -> _Candidates:
    """Every trough, with the chance that YIN would choose it under a random threshold."""
    falls = differences[:, 1:] < differences[:, :-1]
    is_trough = np.empty(differences.shape, bool)
    is_trough[:, 0] = differences[:, 0] < differences[:, 1]
    is_trough[:, 1:-1] = falls[:, :-1] & ~falls[:, 1:]
    is_trough[:, -1] = falls[:, -1]
    deepest = differences.argmin(axis=1)
    is_trough &= differences < 1
    is_trough[np.arange(len(deepest)), deepest] = differences.any(axis=1)
    frames, lags = np.divmod(np.flatnonzero(is_trough), differences.shape[1])

    missed = np.searchsorted(_THRESHOLDS[1:], differences[frames, lags], side="right")
    chances = _trough_chances(frames, missed, len(differences))
    chances += _NO_TROUGH * _THRESHOLD_CDF[missed] * (lags == deepest[frames])

    inner = lags.clip(1, differences.shape[1] - 2)
    before, here, after = (differences[frames, inner + step].astype(float) for step in (-1, 0, 1))
    slope, curve = (after - before) / 2, after + before - 2 * here
    has_vertex = (lags == inner) & (abs(slope) < abs(curve))
    periods = _SHORTEST + lags - np.divide(slope, curve, np.zeros_like(slope), where=has_vertex)
    bins = np.round(_BINS_PER_OCTAVE * np.log2(RATE_HZ / periods / LOW_HZ)).clip(0).astype(int)
    is_last_in_bin = np.diff(frames * 2 * _BINS + bins, append=-1) != 0
    kept = is_last_in_bin & (bins < _BINS) & (chances > 0)
    return _Candidates(frames[kept], bins[kept], chances[kept])


def _trough_chances(frames: np.ndarray, missed: np.ndarray, count: int) -> np.ndarray:
    """Each threshold's chance is shared by the troughs under it, the shortest period first.

    A trough is under all but the first `missed` thresholds.
    """
    levels = len(_THRESHOLDS)
    is_under = 1 - np.tri(levels, levels - 1, -1)  # by `missed`, then threshold
    shrinkage = _NEXT_TROUGH**is_under
    sharing = np.bincount(frames * levels + missed, minlength=count * levels).reshape(count, levels)
    first_share = (1 - _NEXT_TROUGH) / (1 - _NEXT_TROUGH ** np.arange(_LONGEST).clip(1))
    shares = np.diff(_THRESHOLD_CDF) * first_share[sharing[:, :-1].cumsum(axis=1)]

    # With the frames that have most troughs first, those that have an nth are always a slice.
    troughs = sharing.sum(axis=1)
    order = np.argsort(-troughs)
    shares, firsts, chances = shares[order], np.searchsorted(frames, order), np.zeros(len(frames))
    for nth in range(troughs.max()):
        chosen = firsts[: np.count_nonzero(troughs > nth)] + nth
        active = shares[: len(chosen)]
        chances[chosen] = np.einsum("ft,ft->f", active, is_under[missed[chosen]])
        active *= shrinkage[missed[chosen]]
    return chances


def _likeliest_path(candidates: _Candidates, count: int) -> np.ndarray:
    """(count,) bins, NaN where unvoiced, by Viterbi's algorithm over voiced and unvoiced bins."""
    frames, bins, chances = candidates
    unvoiced = (1 - np.bincount(frames, chances, count).clip(0, 1)) / _BINS
    odds = (np.log(chances) - np.log(unvoiced + np.finfo(float).tiny)[frames]).astype(np.float32)
    edges = np.searchsorted(frames, np.arange(count + 1)).tolist()

    triangle = 1 - abs(np.arange(-_REACH, _REACH + 1)) / (_REACH + 1)
    moves = np.log(triangle, dtype=np.float32)
    totals = np.log(np.convolve(np.ones(_BINS), triangle, "same"))  # smaller near either end
    kinds = np.log([[1 - _SWITCH, _SWITCH], [_SWITCH, 1 - _SWITCH]])  # 0 is voiced, 1 unvoiced
    leaving = (kinds[:, :, None] - totals).astype(np.float32)  # (from kind, to kind, bin)

    # The best log chance of any path that ends in each state, less a constant for each frame.
    best = np.full((count, 2, _BINS), -np.inf, np.float32)
    offers = np.zeros((2, _BINS + 2 * _REACH), np.float32)  # to each kind, from each bin
    offers[:, :_REACH] = offers[:, -_REACH:] = -np.inf
    inside = offers[:, _REACH:-_REACH]
    to_voiced = sliding_window_view(offers[0], len(moves))  # (bin, move)
    to_unvoiced = sliding_window_view(offers[1], _BINS)  # (move, bin)
    from_below, from_above = to_unvoiced[: _REACH + 1], to_unvoiced[: _REACH - 1 : -1]
    costs = np.repeat(moves[: _REACH + 1, None], _BINS, axis=1)
    scratch = np.empty_like(costs)
    for frame, states in enumerate(best):
        np.maximum(from_below, from_above, out=scratch)
        scratch += costs
        np.maximum.reduce(scratch, axis=0, out=states[1])
        own = slice(edges[frame], edges[frame + 1])
        states[0, bins[own]] = (to_voiced[bins[own]] + moves).max(axis=1) + odds[own]
        if frame % 8 == 0:  # keeps float32 precise
            states -= states.max()
        np.maximum(states[0] + leaving[0], states[1] + leaving[1], out=inside)

    path = np.full(count, np.nan)
    kind, place = divmod(int(best[-1].argmax()), _BINS)
    for frame in range(count - 1, -1, -1):
        if kind == 0:
            path[frame] = place
        low, high = max(0, place - _REACH), min(_BINS, place + _REACH + 1)
        ways = best[frame - 1, :, low:high] + leaving[:, kind, low:high]
        ways += moves[low - place + _REACH : high - place + _REACH]
        kind, place = divmod(int(ways.argmax()), high - low)
        place += low
    return path
