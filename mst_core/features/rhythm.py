"""Attacks and beats, at `FRAME_RATE_HZ`."""

from collections.abc import Sequence

import librosa
import numpy as np
import torch
from torch import Tensor

from .agreement import Answer, agree
from .spectrum import FRAME_RATE_HZ, HOP, RATE_HZ, mel_db
from .tempo import tempo_curve

STEADY_FRAMES = 70 * FRAME_RATE_HZ  # a piece no longer than this is taken to have one tempo
_RANGE_DB = 70.0
_METRE_ENOUGH = 0.6


def onset_strength(wave: Tensor, range_db: float = _RANGE_DB) -> Tensor:
    """(samples,) -> (frames,): the mean rise of the mel spectrum into each frame, in dB."""
    level_db = mel_db(wave, range_db)
    return level_db.diff(prepend=level_db[:, :1]).clamp_(min=0).mean(dim=0)


def track_beats(strength: Tensor, bpm: float | None = None) -> Tensor:
    """The frames on which the beats of an `onset_strength` fall (Ellis, 2007).

    Unless `bpm` is given, the beat of a long piece follows its changes of tempo.
    """
    follows = bpm is None and len(strength) > STEADY_FRAMES
    _, frames = librosa.beat.beat_track(
        onset_envelope=strength.numpy(),
        sr=RATE_HZ,
        hop_length=HOP,
        trim=False,
        bpm=tempo_curve(strength).numpy() if follows else bpm,
    )
    return torch.from_numpy(np.asarray(frames, dtype=np.int64))


def tempo_bpm(beats: Tensor) -> float:
    """From four or more beats. Averaging the ordinary gaps gives finer steps than a frame."""
    gaps = beats.diff().float()
    ordinary = gaps[(gaps - gaps.median()).abs() <= 0.2 * gaps.median()]
    return 60 * FRAME_RATE_HZ / float(ordinary.mean())


def read_metre(excerpts: Sequence[tuple[Tensor, Tensor]]) -> Answer[int]:
    """3 or 4 beats a bar. Each (wave, twelve or more beats) is one reading."""
    leads = torch.stack([_triple_lead(wave, beats) for wave, beats in excerpts])
    return agree((3, 4), 8 * torch.stack([leads, torch.full_like(leads, 0.1)], 1), _METRE_ENOUGH)


def _triple_lead(wave: Tensor, beats: Tensor) -> Tensor:
    """How much better the beats repeat in threes than in fours."""
    spectra = mel_db(wave, _RANGE_DB)
    spectra = torch.stack([span.mean(dim=1) for span in spectra.tensor_split(beats, dim=1)[1:-1]])
    # Changes from beat to beat show the bar's pattern; the spectra themselves drift with the song.
    changes = torch.nn.functional.normalize(spectra.diff(dim=0), dim=1)

    def likeness(lag: int) -> Tensor:
        return (changes[lag:] * changes[:-lag]).sum(dim=1).mean()

    return likeness(3) + likeness(6) - likeness(4) - likeness(8)
