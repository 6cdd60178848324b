"""Teaching the tracker beats, bars, chords and key."""

import math
from collections.abc import Callable, Iterator, Sequence
from random import Random

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ...features.hearing.frames import DRUM_CUES, SPECTRAL_CUES
from ...features.hearing.tracker import PLACES, STRIDE, TEMPOS_BPM, Tracked, Tracker
from ...features.hearing.vocabulary import METRE_NAMES, SILENT
from ...features.layers import half_precision
from ...features.spectrum import FRAME_RATE_HZ
from ...leadsheet import METRES
from ..loop import Losses, Run, train
from .corpus import Clip, imagined_clip
from .song import UNKNOWN, Song
from .train_transcriber import mark

_FRAMES = 800
_HEARD, _IMAGINED = 3, 3  # clips in a step


def train_tracker(
    model: Tracker,
    clips: Sequence[Clip],
    songs: Callable[[Random, float], Song],
    run: Run,
    learning_rate: float = 3e-3,
) -> None:
    """Train `model` for `run`, from the weights that it has."""

    def losses(step: int) -> Iterator[Losses]:
        rng = Random(step)
        while True:
            batch = rng.choices(clips, k=_HEARD) + [
                imagined_clip(songs, rng) for _ in range(_IMAGINED)
            ]
            examples = [_example(clip, rng) for clip in batch]
            rhythm, harmony, *truth = (
                torch.stack(x).to(run.device) for x in zip(*examples, strict=True)
            )
            with half_precision(run.device):
                heard = model(rhythm, harmony)
            yield _losses(Tracked(*(field.float() for field in heard)), Tracked(*truth))

    train(model, losses, run, learning_rate)


def _example(clip: Clip, rng: Random) -> tuple[Tensor, ...]:
    """An excerpt at another speed, with some cues louder, softer or missing; then its labels."""
    speed, frames = math.exp(rng.uniform(-0.14, 0.14)), clip["rhythm"].shape[-1]
    first = rng.choice((0, rng.uniform(0, frames - 2 - speed * _FRAMES)))
    exact = first + speed * torch.arange(_FRAMES)
    before = exact.long()
    rhythm = torch.lerp(
        clip["rhythm"][:, before].float(), clip["rhythm"][:, before + 1].float(), exact.frac()
    )
    rhythm = rhythm * (0.25 * torch.randn(len(rhythm), 1)).exp() + 0.05 * torch.randn_like(rhythm)
    for rows in (DRUM_CUES, SPECTRAL_CUES):
        rhythm[rows] *= rng.random() > 0.1
    harmony = clip["harmony"][..., exact.round().long()].float()
    harmony *= (0.25 * torch.randn(len(harmony), 1, 1)).exp()
    return rhythm, harmony, *_labels(clip, first / FRAME_RATE_HZ, speed)


def _labels(clip: Clip, start_s: float, speed: float) -> Tracked:
    """Classes in place of logits, but for the tempo, which is a place among `TEMPOS_BPM`."""
    beats, steps = np.zeros((2, _FRAMES), np.float32), _FRAMES // STRIDE
    phases, (metre, key) = np.zeros((4, 2 * steps), np.float32), clip["facts"].tolist()
    places, chords, tempos = np.full(steps, UNKNOWN), np.full(steps, SILENT), np.full(steps, -1.0)
    if metre != UNKNOWN:
        name, (times_s, numbers, known) = METRE_NAMES[metre], clip["beats"].numpy().T
        times_s, (first_s, last_s) = (
            (times_s - start_s) / speed,
            (clip["span_s"].numpy() - start_s) / speed,
        )
        for time_s, number in zip(times_s, numbers, strict=True):
            for row in beats[: 1 + (number == 1)] if first_s - 0.1 < time_s < last_s else ():
                mark(row, time_s)
        at_s = (np.arange(2 * steps) + 0.25) * (STRIDE / 2 / FRAME_RATE_HZ)
        count = np.interp(at_s, times_s, np.arange(len(times_s)))
        plays, turns = (
            (at_s > first_s - 0.1) & (at_s < last_s),
            math.tau * np.stack([count, count / METRES[name]]),
        )
        phases[:] = np.concatenate([np.cos(turns), np.sin(turns)]) * plays
        beat, plays = count[1::2].astype(int).clip(max=len(times_s) - 2), plays[1::2]
        places[plays] = (PLACES.index((name, 1)) + numbers[beat] - 1)[plays]
        chords[plays] = known[beat][plays]
        tempos[plays] = np.interp(60 / np.diff(times_s)[beat], TEMPOS_BPM, range(len(TEMPOS_BPM)))[
            plays
        ]
    return Tracked(
        *map(torch.as_tensor, (beats, places, tempos.astype(np.float32), chords, key, phases))
    )


def _losses(heard: Tracked, truth: Tracked) -> Losses:
    def chosen(logits: Tensor, classes: Tensor) -> Tensor:
        return functional.cross_entropy(logits, classes, reduction="none").mean()

    errors = functional.binary_cross_entropy_with_logits(heard.beats, truth.beats, reduction="none")
    tempos = torch.arange(len(TEMPOS_BPM), device=errors.device)[:, None]
    bells = (-(tempos - truth.tempos[:, None]).square()).softmax(dim=1) * (
        truth.tempos[:, None] >= 0
    )
    return {
        "beats": 6 * errors[:, 0].mean(),
        "downbeats": 8 * errors[:, 1].mean(),
        "places": 0.4 * chosen(heard.places, truth.places),
        "tempo": 0.15 * chosen(heard.tempos, bells),
        "chords": 0.5 * chosen(heard.chords, truth.chords),
        "key": 0.15 * chosen(heard.keys.mean(dim=-1), truth.keys),
        "phases": functional.mse_loss(heard.phases, truth.phases),
    }
