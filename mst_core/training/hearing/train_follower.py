"""Teaching the follower which of the transcriber's notes are the melody."""

from collections.abc import Iterator, Sequence
from random import Random

import torch
from torch.nn import functional

from ...features.hearing.follower import Follower
from ..loop import Losses, Run, train
from .corpus import Clip

_NOTES, _CLIPS = 224, 4  # of a clip; in a step


def train_follower(model: Follower, clips: Sequence[Clip], run: Run) -> None:
    """Train `model` for `run`, from the weights that it has."""
    known = [clip for clip in clips if len(clip.get("is_melody", ())) > 1]

    def loss(clip: Clip, rng: Random) -> torch.Tensor:
        first = rng.randint(0, max(0, len(clip["places"]) - _NOTES))
        features, places, truth = (
            clip[name][first : first + _NOTES].to(run.device, copy=True)
            for name in ("features", "places", "is_melody")
        )
        # Real recordings leave the transcriber less sure, and one player's timbre less even.
        features[:, :3] += 0.12 * rng.gauss(0, 1) + 0.1 * torch.randn_like(features[:, :1])
        features += 0.05 * torch.randn_like(features)
        places[:, :2] *= rng.uniform(0.8, 1.25)
        places[:, 4:] *= rng.uniform(0.75, 1.3)
        errors = functional.binary_cross_entropy_with_logits(
            model(features, places), truth, reduction="sum"
        )
        return errors / (_NOTES * _CLIPS)

    def losses(step: int) -> Iterator[Losses]:
        rng = Random(step)
        while True:
            yield {
                "melody": torch.stack(
                    [loss(clip, rng) for clip in rng.choices(known, k=_CLIPS)]
                ).sum()
            }

    if known:
        train(model, losses, run, learning_rate=2e-3)
