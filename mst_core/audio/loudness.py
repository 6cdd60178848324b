"""Loudness and peaks."""

import math
from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor

from ..types import Audio, StemWaves
from .levels import (
    METER_BLOCKS,
    apply_gain,
    block_size,
    gated_mean,
    in_blocks,
    moving_max,
    moving_mean,
    weighted_power,
)

CEILING = 0.95  # leaves room for a lossy encoder's overshoot
# ITU-R BS.1770 counts the surrounds for more, and leaves out the LFE.
_CHANNEL_WEIGHTS = (1, 1, 1, 1.41, 1.41)
_WEIGHTS_WITH_LFE = (1, 1, 1, 0, 1.41, 1.41)
_GATE = 1e-7  # -70 LUFS
_FAINT = 1e-5  # under this mean power, the gate goes down with the audio
_LIMITER_S = 0.012
_LIMITER_STEPS_PER_S = 1500  # its gain is worked out this often, and is linear in between
_STEPS_AT_A_TIME = 2**16
_CLOSE_DB = 0.25
_TRUSTED_DB = 1.0  # if the limiter is expected to take more, the result is measured again


def loudness_lufs(audio: Audio) -> float:
    """Integrated loudness (ITU-R BS.1770), or minus infinity for digital silence.

    A clip shorter than the meter's window, or below its gate, is still measured.
    """
    return _lufs(_meter(audio.waveform, audio.sample_rate))


def set_loudness(
    audio: Audio, lufs: float, within: slice = slice(None), stems: StemWaves | None = None
) -> None:
    """In place, make `audio` that loud `within` some samples, with its peaks under `CEILING`."""
    wave, rate, step = audio.waveform, audio.sample_rate, _step(audio)
    waves = wave, *(stems or {}).values()
    for attempt in range(4):
        power = _meter(wave[:, within], rate)
        if -math.inf in (lufs, measured := _lufs(power)):
            for own in waves:
                own.zero_()
            return
        if attempt and abs(lufs - measured) < _CLOSE_DB:
            return
        gain, limiter, lost_db = _make_up(audio, within, power, lufs - measured)
        _apply(waves, gain * limiter, step)
        if lost_db < _TRUSTED_DB:
            return


def limit(audio: Audio, ceiling: float = CEILING, stems: StemWaves | None = None) -> Audio:
    """Duck smoothly around each peak over `ceiling`. Audio with none comes back as it is."""
    low, high = audio.waveform.aminmax()
    if max(-low, high) <= ceiling:
        return audio
    limited = _ducked(audio, ceiling / _peaks(audio).clip(min=ceiling), stems)
    limited.waveform.clamp_(-ceiling, ceiling)  # of rounding alone
    return limited


def ducked(audio: Audio, most: Tensor, stems: StemWaves | None = None) -> Audio:
    """`audio` under a smooth gain that at no sample is above `most`, (samples,)."""
    if most.min() >= 1:
        return audio
    return _ducked(audio, 1 - _peaks(Audio(1 - most[None], audio.sample_rate)), stems)


def _ducked(audio: Audio, most: np.ndarray, stems: StemWaves | None) -> Audio:
    out = audio.waveform.clone()
    _apply((out, *(stems or {}).values()), _smooth_under(most, _LIMITER_S), _step(audio))
    return Audio(out, audio.sample_rate)


def _apply(waves: Iterable[Tensor], gains: np.ndarray, step: int) -> None:
    for wave in waves:
        apply_gain(wave, gains, step)


def _meter(wave: Tensor, rate: int) -> np.ndarray:
    """The K-weighted power of each block, summed over the channels."""
    weights = np.array(_WEIGHTS_WITH_LFE if len(wave) in (6, 8) else _CHANNEL_WEIGHTS)[: len(wave)]
    power = weights @ weighted_power(wave[: len(weights)], rate)
    blocks = wave.shape[1] / block_size(rate)
    return power[: round(blocks)] if blocks >= METER_BLOCKS else power * len(power) / blocks


def _lufs(power: np.ndarray) -> float:
    mean = float(power.mean())
    if len(power) > METER_BLOCKS:
        mean = gated_mean(power, _GATE if mean > _FAINT else _FAINT * mean)
    return 10 * math.log10(mean) if mean > 0 else -math.inf


def _make_up(
    audio: Audio, within: slice, power: np.ndarray, rise_db: float
) -> tuple[float, np.ndarray, float]:
    """The gain and the limiter's that raise the metered `power` by `rise_db`, and what it takes.

    Limiting takes loudness away, so a loud target needs more gain, and then a faster limiter.
    Each try is judged by the share of each block's energy that it leaves, and touches no sample.
    """
    peaks, step, gain_db = _peaks(audio), _step(audio), rise_db
    if peaks.max() * 10 ** (gain_db / 20) <= CEILING:
        return 10 ** (gain_db / 20), np.ones(len(peaks) + 1, np.float32), 0.0
    first, end, _ = within.indices(audio.waveform.shape[1])
    steps = slice(first // step, math.ceil(end / step))
    pieces = in_blocks(audio.waveform, step)
    energy = torch.cat([own.square().sum(dim=2).sum(dim=0) for own in pieces]).numpy()[steps]
    energy += 1e-30
    edges = np.arange(len(power)) * block_size(audio.sample_rate) // step
    whole, lufs = np.add.reduceat(energy, edges), _lufs(power)
    for attempt in range(12):
        gain = 10 ** (gain_db / 20)
        most = CEILING / (gain * peaks).clip(min=CEILING)
        limiter = _smooth_under(most, _LIMITER_S / 2 ** max(0, attempt - 2))
        left = np.add.reduceat(energy * np.square(limiter[steps]), edges) / whole
        lost_db = lufs - _lufs(power * left)
        if abs(short_db := rise_db - gain_db + lost_db) < _CLOSE_DB / 2:
            break
        gain_db += 1.5 * short_db
    return gain, limiter, lost_db


def _step(audio: Audio) -> int:
    return max(1, audio.sample_rate // _LIMITER_STEPS_PER_S)


def _peaks(audio: Audio) -> np.ndarray:
    """The greatest magnitude in each of the limiter's steps."""
    pieces = in_blocks(audio.waveform, _step(audio))
    return torch.cat([piece.abs().amax(dim=0).amax(dim=1) for piece in pieces]).numpy()


def _smooth_under(most: np.ndarray, reach_s: float) -> np.ndarray:
    """At the edges of the steps, a smooth gain that in no step is above `most`."""
    reach = int(reach_s * _LIMITER_STEPS_PER_S / 2)
    gains, halo = np.empty(len(most) + 1, np.float32), 4 * reach + 1
    for start in range(0, len(gains), _STEPS_AT_A_TIME):
        first, end = max(0, start - halo), start + _STEPS_AT_A_TIME
        cut = np.pad(1 - most[first : end + halo].astype(np.float64), 1)
        cut = moving_max(np.maximum(cut[:-1], cut[1:]), 2 * reach)
        # Two averages, each half as wide as the hold, can only lower the gain at the peak itself.
        cut = moving_mean(moving_mean(cut, reach), reach)
        gains[start:end] = 1 - cut[start - first : end - first]
    return gains
