"""Tempo, key and metre: what a restyle must keep, measured without any model."""

from dataclasses import replace
from typing import NamedTuple

import torch
from torch import Tensor

from ..audio.conform import mono
from ..types import Audio
from .agreement import UNKNOWN, Answer
from .grid import note_strength
from .key import read_key
from .places import places
from .rhythm import onset_strength, read_metre, track_beats
from .spectrum import RATE_HZ
from .tempo import read_tempo

_PLACE_S, _MOST_PLACES = 30, 8
_CLEAR_DB = 45  # what lies further under the loudest band is mostly hiss and reverberation
_BUSY_RISE_DB = 1.25  # of the mean onset strength


class Facts(NamedTuple):
    """A field is None where there are too few beats to tell, or its readings disagree."""

    tempo_bpm: float | None
    key: str
    beats_per_bar: int | None
    is_busy: bool


class Measured(NamedTuple):
    """`Facts`, with the doubtful ones too."""

    tempo_bpm: Answer[float]
    key: Answer[str]
    beats_per_bar: Answer[int]
    is_busy: bool
    mode_agreement: float


def measure_facts(wave: Tensor) -> Facts:
    """Of a mono wave at `RATE_HZ` that is not silent."""
    tempo, key, metre, is_busy, _ = measure(Audio(wave[None], RATE_HZ))
    return Facts(tempo.trusted, key.value, metre.trusted, is_busy)


def measure(audio: Audio) -> Measured:
    """From up to four minutes, spread through the piece."""
    waves = [mono(place, RATE_HZ) for place in places(audio, _PLACE_S, _MOST_PLACES)]
    strengths = [onset_strength(wave) for wave in waves]
    attacks = [onset_strength(wave, _CLEAR_DB) for wave in waves]
    tempo = read_tempo(attacks, audio.duration_s, [note_strength(wave) for wave in waves])
    beats = [track_beats(strength, tempo.value) for strength in strengths]
    tempo = replace(tempo, value=round(tempo.value, 1)) if max(map(len, beats)) >= 4 else UNKNOWN
    metre = UNKNOWN
    if bars := [pair for pair in zip(waves, beats, strict=True) if len(pair[1]) >= 12]:
        metre = read_metre(bars)
        # Bars are counted in beats, so they are no surer than the tempo.
        metre = replace(metre, agreement=min(metre.agreement, tempo.agreement))
    key, mode_agreement = read_key(waves)
    is_busy = bool(torch.cat(strengths).mean() > _BUSY_RISE_DB)
    return Measured(tempo, key, metre, is_busy, mode_agreement)
