"""Loudness, dynamics and peaks."""

import math

import numpy as np
import pyloudnorm
import torch
from scipy.ndimage import minimum_filter1d, uniform_filter1d
from torch import Tensor
from torch.nn import functional

from ..types import Audio, StemWaves
from .cores import side_by_side

CEILING = 0.95  # leaves room for a lossy encoder's overshoot
_METER_RMS = 0.1
_METER_BLOCK_S = 0.4
_METER_CHANNELS = {6: [0, 1, 2, 4, 5], 8: [0, 1, 2, 4, 5]}  # BS.1770 leaves out the LFE
_METER_BLOCKS_PER_S = 10
_GATE_LUFS, _RELATIVE_GATE_LU = -70, -10
_PART_S = 30  # worked on at a time, as the meter and the filters each copy what they are given
_LIMITER_S = 0.012
_DYNAMICS_BLOCK_S, _DYNAMICS_BLOCKS = 0.02, 25


def loudness_lufs(audio: Audio) -> float:
    """Integrated loudness (ITU-R BS.1770), or minus infinity for digital silence.

    A clip shorter than the meter's block is repeated, and one below its gate is still measured.
    """
    channels, samples = audio.waveform.shape
    wave = audio.waveform[_METER_CHANNELS.get(channels, slice(5))]
    rms = float(wave.norm()) / math.sqrt(wave.numel())
    if rms == 0:
        return -math.inf
    gain = 1.0 if rms > 0.003 else _METER_RMS / rms
    repeats = math.ceil((_METER_BLOCK_S * audio.sample_rate + 1) / samples)
    wave = wave if (repeats, gain) == (1, 1) else wave.repeat(1, repeats) * gain
    blocks = _block_lufs(wave, audio.sample_rate)
    blocks = blocks[blocks >= _GATE_LUFS]
    if not len(blocks):
        return -math.inf
    return _mean_db(blocks[blocks > _mean_db(blocks) + _RELATIVE_GATE_LU]) - 20 * math.log10(gain)


def _block_lufs(wave: Tensor, rate: int) -> np.ndarray:
    """The loudness of each of the meter's blocks, before gating."""
    meter, blocks = pyloudnorm.Meter(rate), []
    for start_s in range(0, math.ceil(wave.shape[1] / rate), _PART_S):
        first_s = max(0, start_s - 1)  # a second lets the meter's filters settle
        meter.integrated_loudness(
            wave[:, first_s * rate : (start_s + _PART_S + 1) * rate].numpy().T
        )
        own = meter.blockwise_loudness[(start_s - first_s) * _METER_BLOCKS_PER_S :]
        blocks += own[: _PART_S * _METER_BLOCKS_PER_S]
    return np.array(blocks)


def _mean_db(levels_db: np.ndarray) -> float:
    return 10 * math.log10(np.mean(10 ** (levels_db / 10)))


def match_loudness(
    audio: Audio, like: Audio, within: slice = slice(None), stems: StemWaves | None = None
) -> Audio:
    """`audio` as loud as `like` is `within` some samples, with its peaks held under `CEILING`."""

    def measure(whole: Audio) -> float:
        return loudness_lufs(Audio(whole.waveform[:, within], whole.sample_rate))

    target_lufs, lufs = side_by_side(measure, (like, audio))
    if -math.inf in (target_lufs, lufs):
        for stem in (stems or {}).values():
            stem.zero_()
        return Audio(torch.zeros_like(audio.waveform), audio.sample_rate)
    gain_db = target_lufs - lufs
    # Limiting takes loudness away, so a loud target needs a few rounds, and a faster limiter.
    for attempt in range(12):
        gain, reach_s = 10 ** (gain_db / 20), _LIMITER_S / 2 ** max(0, attempt - 2)
        louder = Audio(audio.waveform * gain, audio.sample_rate)
        out = limit(louder, reach_s)
        if out is louder or abs(short_db := target_lufs - measure(out)) < 0.4:
            break
        gain_db += 1.5 * short_db
    if stems:
        limit(louder, reach_s, stems={name: stem.mul_(gain) for name, stem in stems.items()})
    return out


def limit(
    audio: Audio,
    reach_s: float = _LIMITER_S,
    ceiling: float = CEILING,
    stems: StemWaves | None = None,
) -> Audio:
    """Duck smoothly around each peak over `ceiling`. Audio with none comes back as it is."""
    low, high = audio.waveform.aminmax()
    if max(-low, high) <= ceiling:
        return audio
    most = np.empty(audio.waveform.shape[1], np.float32)
    for start in range(0, len(most), size := _PART_S * audio.sample_rate):
        peaks = audio.waveform[:, start : start + size].abs().amax(dim=0).numpy()
        most[start : start + size] = ceiling / np.maximum(peaks, ceiling)
    return ducked(audio, most, reach_s, stems)


def ducked(
    audio: Audio, most: np.ndarray, reach_s: float = _LIMITER_S, stems: StemWaves | None = None
) -> Audio:
    """`audio` under a smooth gain that at no sample is above `most`."""
    if most.min() >= 1:
        return audio
    reach = int(reach_s * audio.sample_rate / 2)
    out = audio.waveform.clone()
    # Most seconds hold no peak, and are passed over.
    for start in range(0, len(most), size := audio.sample_rate):
        first = max(0, start - 4 * reach)
        near = most[first : start + size + 4 * reach]
        if near.min() < 1:
            gain = minimum_filter1d(near, 4 * reach + 1)
            # Two averages, each half as wide as the hold, can only lower the gain at the peak itself.
            gain = uniform_filter1d(uniform_filter1d(gain, 2 * reach + 1), 2 * reach + 1)
            for wave in (out, *(stems or {}).values()):
                wave[:, start : start + size] *= torch.from_numpy(gain[start - first :][:size])
    return Audio(out, audio.sample_rate)


def dynamics_gain(audio: Audio, like: Audio) -> Tensor:
    """(samples,): what makes `audio` swell and fade with `like`, over phrases rather than notes."""
    ours = _envelope(audio)
    theirs = _envelope(like)
    theirs = functional.pad(theirs[None], (0, len(ours) - len(theirs)), mode="replicate")[0]
    ratio = theirs / (ours + 1e-3 * ours.max() + 1e-12)
    typical = theirs.norm() / (ours.norm() + 1e-12)
    # A pause in `audio` must not be turned up into a roar of reverb.
    gain = (ratio / (typical + 1e-12)).clamp(max=3.0)
    gain = _stretched(gain, round(_DYNAMICS_BLOCK_S * audio.sample_rate))
    return gain[: audio.waveform.shape[1]]


def _stretched(values: Tensor, times: int) -> Tensor:
    """Linear `interpolate`, without the indices that it keeps: six times the size of the result."""
    neighbours = functional.pad(values[None], (1, 1), mode="replicate")[0].unfold(0, 3, 1)
    weights = functional.interpolate(torch.eye(3)[None], scale_factor=times, mode="linear")[0]
    return (neighbours @ weights[:, times : 2 * times]).flatten()


def _envelope(audio: Audio) -> Tensor:
    """Root mean square every `_DYNAMICS_BLOCK_S`, smoothed over about a second."""
    channels, samples = audio.waveform.shape
    power = torch.zeros(1, samples)
    for channel in audio.waveform:
        power.addcmul_(channel, channel, value=1 / channels)
    blocks = functional.adaptive_avg_pool1d(
        power, math.ceil(samples / audio.sample_rate / _DYNAMICS_BLOCK_S)
    )
    for _ in range(2):
        blocks = functional.avg_pool1d(
            blocks, _DYNAMICS_BLOCKS, 1, _DYNAMICS_BLOCKS // 2, count_include_pad=False
        )
    return blocks[0].sqrt()
