"""Teaching the transcriber, on composed music whose notes are known."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from random import Random

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ...backbones.starter.transcriber import Transcriber, spectra
from ...features.rolls import LOW_PITCH, PITCHES
from ...features.spectrum import FRAME_RATE_HZ, HOP, RATE_HZ
from ..loop import Losses, Run, accelerated, train
from ..stream import Example, replayed
from .compose import CYMBALS, KICKS, SNARES, Part, Song, compose
from .render import Soundfont, record, render

FRAMES = 320
_NO_PART = -100  # what cross_entropy ignores


def labels(song: Song, frames: int) -> tuple[Tensor, Tensor, Tensor]:
    """What `Heard` should say about `song`: its rolls, drums and programs."""
    rolls, drums = np.zeros((4, PITCHES, frames), np.float32), np.zeros((3, frames), np.float32)

    def mark(row: np.ndarray, start_s: float) -> None:
        exact = start_s * FRAME_RATE_HZ
        for frame in range(max(0, int(exact) - 1), min(frames, int(exact) + 3)):
            row[frame] = max(row[frame], min(1.0, 1.5 - abs(frame - exact)))

    for note in song.notes:
        if note.part == Part.DRUMS:
            for row, keys in zip(drums, (KICKS, SNARES, CYMBALS), strict=True):
                if note.pitch in keys:
                    mark(row, note.start_s)
            continue
        span = slice(round(note.start_s * FRAME_RATE_HZ), round(note.end_s * FRAME_RATE_HZ) + 1)
        sounding, onset, lead, bass = rolls[:, note.pitch - LOW_PITCH]
        sounding[span] = 1.0
        lead[span] += note.part == Part.LEAD
        bass[span] += note.part == Part.BASS
        mark(onset, note.start_s)
    playing = {note.part for note in song.notes}
    programs = [song.programs[part] if part in playing else _NO_PART for part in list(Part)[:3]]
    return torch.from_numpy(rolls).clamp(max=1), torch.from_numpy(drums), torch.tensor(programs)


def _example(fonts: Sequence[Soundfont], rng: Random) -> Example:
    song = compose(rng, (FRAMES - 1) / FRAME_RATE_HZ)
    rolls, drums, programs = labels(song, FRAMES)
    dry = torch.from_numpy(render(song, rng.choice(fonts), rng))
    return dry[: (FRAMES - 1) * HOP].half(), rolls.half(), drums, programs


def train_transcriber(soundfonts: Sequence[Path], run: Run) -> Transcriber:
    """A transcriber trained for `run`."""
    model = Transcriber()
    hear = accelerated(model, run.device)
    bce = functional.binary_cross_entropy_with_logits

    def losses(step: int) -> Iterator[Losses]:
        make = partial(_example, [Soundfont(path, RATE_HZ) for path in soundfonts])
        batch, fresh = (24, 4) if run.device.type == "cuda" else (2, 1)
        for dry, rolls, drums, programs in replayed(
            make, step=step, batch=batch, fresh=fresh, device=run.device
        ):
            # Reading the spectrum off pitch teaches it to bear with a wrong tuning.
            bands = spectra(record(dry.float(), RATE_HZ), tuning=0.1 * torch.randn(1).item())
            heard, rolls = hear(bands), rolls.float()
            errors = bce(heard.rolls.float(), rolls, reduction="none")
            sounding = rolls[:, :1]
            guesses = heard.programs.float().transpose(1, 2)
            yield {
                "sounding": 10 * errors[:, 0].mean(),
                "onset": 30 * (errors[:, 1] * (1 + rolls[:, 1])).mean(),
                "part": 0.3 * (errors[:, 2:] * sounding).sum() / (sounding.sum() + 1),
                "drums": bce(heard.drums.float(), drums),
                "programs": 0.015
                * functional.cross_entropy(guesses, programs, reduction="none").mean(),
            }

    train(model, losses, run, learning_rate=3e-3)
    return model
