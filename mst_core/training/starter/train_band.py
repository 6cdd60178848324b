"""Teaching the band to denoise arrangements.

The flow's velocity is (x - mean) / sigma, where mean is the expected clean latent. Squared error
on levels and cross-entropy on yes-or-no cells both have that mean as their optimum, so this is
flow matching with a loss that suits sparse rolls.
"""

from collections.abc import Iterator
from functools import partial
from random import Random

import torch
from torch import Tensor
from torch.nn import functional

from ...backbones.starter.band import MANNERS, Band
from ...backbones.starter.latent import AMPLITUDES, Sheet, by_trait, trait_vector
from ...backbones.starter.palette import TRAITS
from ...features.rolls import delayed
from ..loop import Losses, Run, accelerated, train
from ..stream import Example, replayed
from .arrange import arrange
from .corpus import SCALE

FRAMES = 256


def _example(all_notes: Tensor, all_pulses: Tensor, rng: Random) -> Example:
    def excerpt() -> tuple[Tensor, Tensor]:
        piece, start = rng.randrange(len(all_notes)), rng.randint(0, all_notes.shape[-1] - FRAMES)
        notes, pulse = (
            x[piece, ..., start : start + FRAMES] / SCALE for x in (all_notes, all_pulses)
        )
        return delayed(notes.transpose(1, 2), rng.randint(-5, 5)).transpose(1, 2), pulse

    notes, pulse = excerpt()
    # Recordings are denser than the composer's pieces, and their beat is often misheard.
    if rng.random() < 0.3:
        extra = excerpt()[0] * torch.tensor([0.8, 1.0, 0.0])[:, None, None]
        notes = torch.where(notes[:1] > 0, notes, extra)
    if rng.random() < 0.15:
        pulse = excerpt()[1]
    if rng.random() < 0.1:  # a drum break, or a rest
        start = rng.randrange(FRAMES)
        gap = slice(start, start + rng.randrange(FRAMES))
        notes[..., gap] = 0
        pulse[0, gap] *= rng.random() < 0.5
    style = {trait: rng.choice(TRAITS[trait]) for trait in MANNERS}
    played, drums = arrange(notes, pulse, style)

    # While sampling, a trait can still be undecided. The true option is then the one that wins
    # a draw with those odds.
    rival = {trait: rng.choice(TRAITS[trait]) for trait in MANNERS}
    truths, rivals = by_trait(trait_vector(style)), by_trait(trait_vector(rival))
    doubts = [1 - rng.random() ** 0.5 if rng.random() < 0.08 else 0.0 for _ in MANNERS]
    manners = [truths[t].lerp(rivals[t], doubt) for t, doubt in zip(MANNERS, doubts, strict=True)]
    fields = (notes, pulse, played, drums, torch.cat(manners))
    return tuple((field * SCALE).round().clamp(max=127).to(torch.int8) for field in fields)


def train_band(notes: Tensor, pulse: Tensor, run: Run) -> Band:
    """A band trained for `run` on arrangements of the pieces from `transcribed_pieces`."""
    model = Band()

    def loss(sigma: Tensor, *stored: Tensor) -> Losses:
        *fields, manners = (field / SCALE for field in stored)
        noisy = [
            torch.lerp(x, torch.randn_like(x) / amplitude, sigma.view(-1, *[1] * (x.ndim - 1)))
            for x, amplitude in zip(fields, AMPLITUDES, strict=False)
        ]
        logits, levels, drums = model(Sheet._make([*noisy, manners]), manners, sigma)
        played = fields[2]
        errors = functional.binary_cross_entropy_with_logits(
            logits, played[:, :6], reduction="none"
        )
        return {
            "held": 30 * errors[:, :3].mean(),
            "struck": 90 * errors[:, 3:].mean(),
            "levels": 100 * functional.mse_loss(levels, played[:, 6:]),
            "drums": 100 * functional.mse_loss(drums, fields[3]),
        }

    def losses(step: int) -> Iterator[Losses]:
        fast_loss = accelerated(loss, run.device)
        batch, fresh = (40, 8) if run.device.type == "cuda" else (4, 2)
        make = partial(_example, notes, pulse)
        for stored in replayed(make, step=step, batch=batch, fresh=fresh, device=run.device):
            # Little is left to learn at low noise, where each cell speaks for itself.
            sigma = 0.97 - 0.87 * torch.rand(batch, device=run.device) ** 1.2
            yield fast_loss(sigma, *stored)

    train(model, losses, run, learning_rate=3e-3)
    return model
