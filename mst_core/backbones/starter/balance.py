"""How loud each track is, how the tune stays in front, and how the mix follows the source.

All of it works on powers in blocks, (2, blocks): the plain mean square, and the K-weighted one.
"""

import math
from collections.abc import Iterable, Sequence

import numpy as np
from torch import Tensor

from ...audio.levels import (
    BLOCKS_PER_S,
    block_size,
    gated_mean,
    moving_max,
    moving_mean,
    plain_power,
    weighted_power,
)
from ...leadsheet import Note, Track

PART_DB = {"melody": 0.0, "chords": -1.5, "bass": -3.5, "drums": -1.0}
DOUBLE_DB = -4.5
# A light backbeat's power at the levels of `KIT`. Drums that play less are not turned up further,
# or a lone shaker would be as loud as a band.
_LEAST_DRUMS = 0.08
RIDE_BLOCKS = 50  # the tune's fader depends on nothing further away
_STRETCH_REACH = 10  # the tune must lead over this many blocks either side
_GLIDE_REACH = 10
_MOST_RIDE_DB = 10.0
_MARGIN_DB = 0.3
_SAMPLES, _SAMPLE_S = 5, 2.4  # a track's level is measured on this many stretches of it
_PHRASE_REACH = 10  # the source's level is followed across any shorter dip than twice this
_MOST_LIFT = 3.0


def powers(wave: Tensor, rate: int) -> np.ndarray:
    """(2, blocks), as the mean of the channels. The first channel's spectrum stands for both."""
    plain = plain_power(wave, block_size(rate))
    brightness = weighted_power(wave[:1], rate)[0] / (plain[0] + 1e-30)
    return plain.mean(axis=0) * np.stack([np.ones_like(brightness), brightness])


def sample_of(notes: Sequence[Note]) -> list[Note]:
    """A few stretches from all through `notes`, one after the other."""
    first_s, sample, taken_s = notes[0].start_s, [], -math.inf
    if notes[-1].start_s - first_s < (_SAMPLES - 1) * _SAMPLE_S:
        spans = [(first_s, first_s + _SAMPLES * _SAMPLE_S)]
    else:
        spans, starts_s = [], np.array([note.start_s for note in notes])
        for middle_s in np.quantile(
            starts_s, (np.arange(_SAMPLES) + 0.5) / _SAMPLES, method="lower"
        ):
            start_s = starts_s[np.searchsorted(starts_s, middle_s - _SAMPLE_S / 2)]
            if start_s >= taken_s:
                spans.append((start_s, taken_s := start_s + _SAMPLE_S))
    at_s = 0.0
    for start_s, end_s in spans:
        sample += [
            note._replace(
                start_s=max(note.start_s, start_s) - start_s + at_s,
                end_s=min(note.end_s, end_s) - start_s + at_s,
            )
            for note in notes
            if start_s <= note.start_s < end_s or note.start_s < start_s < note.end_s - 0.3
        ]
        at_s += end_s - start_s
    return sorted(sample)


def loudness(power: np.ndarray) -> np.ndarray:
    """(2,): each kind of power while something plays."""
    return np.array([gated_mean(row) for row in power])


def track_gains(tracks: Sequence[Track], levels: Sequence[np.ndarray]) -> list[float]:
    """The gain that puts each track at its part's level, given its `loudness`.

    The tune gets a plain power of 1. A backing track is under that by both measures.
    """
    brightness = [
        level[1] / level[0]
        for track, level in zip(tracks, levels, strict=True)
        if track.part == "melody" and not track.is_double and level.all()
    ]
    tune = np.array([1.0, min(brightness, default=1.0)])
    gains = []
    for track, level in zip(tracks, levels, strict=True):
        power = level[0] if track.part == "melody" and not track.is_double else (level / tune).max()
        power = max(power, _LEAST_DRUMS) if track.part == "drums" else power
        target_db = PART_DB[track.part] + DOUBLE_DB * track.is_double
        gains.append(10 ** (target_db / 20) / math.sqrt(power) if power > 1e-14 else 0.0)
    return gains


def sounding(notes: Iterable[Note], blocks: int) -> np.ndarray:
    """(blocks,): whether any of `notes` is held in each."""
    held = np.zeros(blocks, bool)
    for note in notes:
        held[int(note.start_s * BLOCKS_PER_S) : math.ceil(note.end_s * BLOCKS_PER_S)] = True
    return held


def ride(tune: np.ndarray, others: np.ndarray, plays: np.ndarray) -> np.ndarray:
    """(blocks,): a slow gain of 1 or more that keeps `tune` as loud as each of `others`.

    `others` is (parts, 2, blocks). The tune is judged on every stretch of two seconds: on the
    blocks where it `plays`, or on all of them if those are most.
    """

    def around(values: np.ndarray) -> np.ndarray:
        return np.apply_along_axis(moving_mean, -1, values, _STRETCH_REACH)

    def shortfall(counted: np.ndarray) -> np.ndarray:
        return (around(others * counted) / (around(tune * counted) + 1e-20)).max(axis=(0, 1))

    share = around(plays.astype(float))
    needed = np.maximum(shortfall(plays) * (share > 0.25), shortfall(np.ones(1)) * (share > 0.7))
    needed_db = (10 * np.log10(needed + 1e-20) + _MARGIN_DB).clip(0, _MOST_RIDE_DB)
    # Held for as long as it is then smoothed, the gain is nowhere less than is needed.
    held_db = moving_max(needed_db, _STRETCH_REACH + _GLIDE_REACH)
    return 10 ** (moving_mean(held_db, _GLIDE_REACH) / 20)


def dynamics(ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    """(blocks,): the gain that makes one plain power swell and fade with another, by phrases."""
    ours, theirs = _phrases(ours), _phrases(theirs)
    typical = math.sqrt(np.square(theirs).sum() / (np.square(ours).sum() + 1e-24))
    ratio = theirs / (ours + 1e-3 * ours.max() + 1e-12) / (typical + 1e-12)
    # A pause in ours must not be turned up into a roar of reverb.
    return moving_mean(ratio.clip(max=_MOST_LIFT), 2)


def _phrases(power: np.ndarray) -> np.ndarray:
    """The amplitude with its short dips filled in (a closing), which leaves steps where they are."""
    padded = np.pad(moving_mean(power, 2), _PHRASE_REACH, "edge")
    closed = -moving_max(-moving_max(padded, _PHRASE_REACH), _PHRASE_REACH)
    return moving_mean(np.sqrt(closed[_PHRASE_REACH:-_PHRASE_REACH]), 2)
