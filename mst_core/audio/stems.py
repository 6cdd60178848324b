"""Taking a singer's own recording out of a song, and putting it back over a new band."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..errors import MSTError
from ..leadsheet import PARTS
from ..types import Audio, StemWaves
from .conform import fit_length, mono, resample
from .levels import block_size, gated_mean, plain_power
from .limits import require_audio
from .loudness import ducked, limit
from .separate import Stems

STEMS = (*PARTS, "source", "vocals")  # every name that a stem of a result can have
_SLACK_S = 0.25  # separators and lossy formats pad a little
_AT_A_TIME = 2**18
_SUNG = 10 ** (-23 / 10)  # of the power of the voice or the band, whichever is louder
_BREATH_S, _SHORTEST_SUNG_S = 1.5, 0.15
_BEFORE_S = 0.3  # lets the melody's last note end and die away


class Remix(NamedTuple):
    """`audio` is exactly `vocals` plus `backing`."""

    audio: Audio
    vocals: Audio
    backing: Audio


def without_vocals(song: Audio, vocals: Audio) -> Stems:
    """The stems of `song`, given its `vocals` as they are in the mix."""
    vocals = _like(vocals, song, "song")
    backing, voice = song.waveform - vocals.waveform, vocals.waveform.flatten()
    # What is left of a stem that is late, or at another level, would be a second singer.
    if abs(backing.flatten() @ voice) > 0.3 * (voice @ voice):
        raise MSTError(
            "The vocals do not cancel out of the song; "
            "give its own lossless stem, at the same level and time."
        )
    return Stems(vocals, Audio(backing, song.sample_rate))


def sung_spans(vocals: Audio, backing: Audio) -> list[tuple[float, float]]:
    """The start and end of each sung passage, in seconds. A breath does not end one."""
    _require_one_song(vocals, backing, "backing")
    size = block_size(vocals.sample_rate)
    voice = plain_power(vocals.waveform, size).mean(axis=0)
    band = plain_power(backing.waveform, block_size(backing.sample_rate)).mean(axis=0)
    # What a separator leaves of the band in the stem, and the voice's own reverb, lie far lower.
    is_sung = voice > _SUNG * max(gated_mean(voice), gated_mean(band))
    edges = np.flatnonzero(np.diff(is_sung, prepend=False, append=False))
    spans: list[tuple[float, float]] = []
    for start_s, end_s in (edges.reshape(-1, 2) * size / vocals.sample_rate).tolist():
        if spans and start_s - spans[-1][1] < _BREATH_S:
            start_s = spans.pop()[0]
        spans.append((start_s, end_s))
    return [(max(0.0, a - _BEFORE_S), b) for a, b in spans if b - a > _SHORTEST_SUNG_S]


def remix(vocals: Audio, backing: Audio) -> Remix:
    """The voice is never turned down: where the two would clip, the backing gives way."""
    return _remix(vocals, backing, {})


def remix_stems(
    vocals: Audio, backing: Audio, stems: Mapping[str, Audio]
) -> tuple[Audio, dict[str, Audio]]:
    """`remix`, held to full scale, and its stems: those of `backing`, if any, and `vocals`."""
    waves = {name: stem.waveform.clone() for name, stem in stems.items()}
    mixed = _remix(vocals, backing, waves)
    if waves:
        waves["vocals"] = mixed.vocals.waveform.clone()
    audio = limit(mixed.audio, ceiling=1.0, stems=waves)
    return audio, {name: Audio(wave, audio.sample_rate) for name, wave in waves.items()}


def _remix(vocals: Audio, backing: Audio, stems: StemWaves) -> Remix:
    vocals = _like(vocals, backing, "backing")
    voice, band = vocals.waveform, backing.waveform
    most = map(_most_gain, voice.split(_AT_A_TIME, dim=1), band.split(_AT_A_TIME, dim=1))
    backing = ducked(backing, torch.cat(list(most)), stems)
    return Remix(Audio(voice + backing.waveform, backing.sample_rate), vocals, backing)


def _most_gain(voice: Tensor, band: Tensor) -> Tensor:
    """(samples,): the gain on `band`, up to 1, with which the two do not clip."""
    room = (1 - voice * band.sign()).clamp(min=0) / band.abs()
    # Where the source itself touched full scale, rounding must not count as clipping.
    gain = torch.where((voice + band).abs() > 1 + 1e-6, room, 1.0)
    return gain.nan_to_num(1.0).amin(dim=0).clamp(max=1)


def _require_one_song(vocals: Audio, other: Audio, name: str) -> None:
    require_audio(vocals, "The vocal stem")
    if abs(vocals.duration_s - other.duration_s) > _SLACK_S:
        raise MSTError(
            f"The vocals last {vocals.duration_s:.1f} s, but the {name} {other.duration_s:.1f} s; "
            "give stems of one song."
        )


def _like(vocals: Audio, other: Audio, name: str) -> Audio:
    _require_one_song(vocals, other, name)
    channels, samples = other.waveform.shape
    if len(vocals.waveform) == channels:
        wave = resample(vocals.waveform, vocals.sample_rate, other.sample_rate)
    else:
        wave = mono(vocals, other.sample_rate).expand(channels, -1)
    return Audio(fit_length(wave, samples), other.sample_rate)
