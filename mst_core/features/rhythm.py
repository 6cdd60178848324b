"""Attacks and beats, at `FRAME_RATE_HZ`."""

import librosa
import numpy as np
import torch
from torch import Tensor

from .spectrum import FRAME_RATE_HZ, HOP, RATE_HZ, mel_db


def onset_strength(wave: Tensor) -> Tensor:
    """(samples,) -> (frames,): the mean rise of the mel spectrum into each frame, in dB."""
    level_db = mel_db(wave)
    return level_db.diff(prepend=level_db[:, :1]).clamp(min=0).mean(dim=0)


def track_beats(strength: Tensor) -> Tensor:
    """The frames on which the beats of an `onset_strength` fall (Ellis, 2007)."""
    _, frames = librosa.beat.beat_track(
        onset_envelope=strength.numpy(), sr=RATE_HZ, hop_length=HOP, trim=False
    )
    return torch.from_numpy(np.asarray(frames, dtype=np.int64))


def tempo_bpm(beats: Tensor) -> float:
    """From four or more beats. Averaging the ordinary gaps gives finer steps than a frame."""
    gaps = beats.diff().float()
    ordinary = gaps[(gaps - gaps.median()).abs() <= 0.2 * gaps.median()]
    return 60 * FRAME_RATE_HZ / float(ordinary.mean())


def beats_per_bar(wave: Tensor, beats: Tensor) -> int:
    """3 or 4, from twelve or more beats: the period at which they best resemble each other."""
    spectra = mel_db(wave)
    spectra = torch.stack([span.mean(dim=1) for span in spectra.tensor_split(beats, dim=1)[1:-1]])
    # Changes from beat to beat show the bar's pattern; the spectra themselves drift with the song.
    changes = torch.nn.functional.normalize(spectra.diff(dim=0), dim=1)

    def likeness(lag: int) -> float:
        return float((changes[lag:] * changes[:-lag]).sum(dim=1).mean())

    return 3 if likeness(3) + likeness(6) > likeness(4) + likeness(8) + 0.1 else 4
