"""Teaching the transcriber, on performances whose notes are known."""

from collections.abc import Callable, Iterator, Sequence
from random import Random

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from ...features.hearing.transcriber import (
    PROGRAMS,
    ROWS,
    STRIDE,
    TIMBRES,
    Heard,
    Transcriber,
    spectra,
)
from ...features.rolls import LOW_PITCH
from ...features.spectrum import FRAME_RATE_HZ, HOP, RATE_HZ
from ..loop import Losses, Run, accelerated, fit
from .grooves import CYMBALS, KICKS, SNARES
from .render import Rendering, Soundfont, record, render
from .song import UNKNOWN, Part, Song

FRAMES = 224
_CLIPS = 3  # in a step


def mark(row: np.ndarray, time_s: float, height: float = 1.0) -> None:
    """Label a moment: `height` at its nearest frame, and less at the next."""
    exact = time_s * FRAME_RATE_HZ
    for frame in range(max(0, int(exact) - 1), min(len(row), int(exact) + 3)):
        row[frame] = max(row[frame], height * min(1.0, 1.5 - abs(frame - exact)))


def labels(rendering: Rendering, frames: int) -> Heard:
    """What the transcriber should say. In place of timbres, the program that plays each cell."""
    song = rendering.song
    rolls, drums = np.zeros((6, ROWS, frames), np.float32), np.zeros((3, frames), np.float32)
    players = np.full((ROWS, frames), UNKNOWN)
    for note in sorted(song.notes, key=lambda note: -note.part):
        if note.part == Part.DRUMS:
            for row, keys in zip(drums, (KICKS, SNARES, CYMBALS), strict=True):
                if note.pitch in keys:
                    mark(row, note.start_s)
            continue
        start, end = (max(0, round(s * FRAME_RATE_HZ)) for s in (note.start_s, note.end_s))
        span = slice(start, end + 1)
        sounding, onset, lead, bass, entry, wavers = rolls[:, note.pitch - LOW_PITCH]
        sounding[span], players[note.pitch - LOW_PITCH, span] = 1.0, song.programs[note.part]
        bass[span] += note.part == Part.BASS
        mark(onset, note.start_s)
        if note.part == Part.LEAD:
            lead[span], wavers[span] = 1.0, Part.LEAD in rendering.wavering
            mark(entry, note.start_s)
    playing = {note.part for note in song.notes}
    programs = [song.programs[part] if part in playing else UNKNOWN for part in range(3)]
    fields = rolls.clip(max=1), drums, np.array(programs), players[:, ::STRIDE]
    return Heard(*(torch.from_numpy(field)[None] for field in fields))


def train_transcriber(
    model: Transcriber, songs: Callable[[Random, float], Song], fonts: Sequence[Soundfont], run: Run
) -> None:
    """Train `model` for `run`, from the weights that it has."""
    naming = nn.Sequential(nn.Linear(TIMBRES, 64), nn.GELU(), nn.Linear(64, PROGRAMS))
    hear = accelerated(model, run.device)

    def gradients(step: int, _: object) -> Iterator[Losses]:
        while True:
            for seed in range(step * _CLIPS, (step := step + 1) * _CLIPS):
                rng = Random(seed)
                torch.manual_seed(seed)
                made = render(songs(rng, (FRAMES - 1) / FRAME_RATE_HZ), rng.choice(fonts), rng)
                dry = torch.from_numpy(made.wave[None, : (FRAMES - 1) * HOP]).to(run.device)
                # Reading the spectrum off pitch teaches it to bear with a wrong tuning.
                bands = spectra(record(dry, RATE_HZ), tuning=rng.gauss(0, 0.08))
                truth = Heard(*(field.to(run.device) for field in labels(made, FRAMES)))
                terms = _losses(hear(bands), truth, naming, made.song.has_known_tune)
                (torch.stack(list(terms.values())).sum() / _CLIPS).backward()
            yield terms

    fit(nn.ModuleList([model, naming]), gradients, run, learning_rate=1e-3)


def melody_logits(rolls: Tensor) -> Tensor:
    """(batch, 2, ROWS, frames): that the melody sounds there, and that one of its notes begins."""
    log_p = functional.logsigmoid(rolls[:, [0, 4]]) + functional.logsigmoid(rolls[:, 2:3])
    return log_p - (-log_p.clamp(max=-1e-5).expm1()).log()


def _losses(heard: Heard, truth: Heard, naming: nn.Module, has_known_tune: bool) -> Losses:
    bce = functional.binary_cross_entropy_with_logits
    logits = heard.rolls.float()
    errors = bce(logits, truth.rolls, reduction="none").unbind(1)
    sounding, onset, lead, _, entry, _ = truth.rolls.unbind(1)
    melody, entries = melody_logits(logits).unbind(1)
    known = truth.timbres != UNKNOWN
    named = naming(heard.timbres[known].float())
    programs = heard.programs.float().transpose(1, 2)
    return {
        "sounding": 7 * errors[0].mean(),
        "onset": 15 * (errors[1] * (1 + onset)).mean(),
        "melody": has_known_tune * 40 * bce(melody, lead),
        "entry": has_known_tune * 120 * bce(entries, entry, 1 + entry),
        "part": 0.2
        * ((has_known_tune * errors[2] + errors[3]) * sounding).sum()
        / (sounding.sum() + 200),
        "wavers": 0.05 * (errors[5] * lead).sum() / (lead.sum() + 50),
        "drums": 0.7 * bce(heard.drums.float(), truth.drums),
        "programs": 0.015
        * functional.cross_entropy(programs, truth.programs, reduction="none").mean(),
        "timbres": 0.04
        * functional.cross_entropy(named, truth.timbres[known], reduction="sum")
        / (known.sum() + 50),
    }
