"""The starter's latent, (batch, rows, frames), and the sheet of music that it holds.

What all styles share is stored at a large amplitude and what a style decides at a small one, so
that noise drowns the style long before the tune. That is what FlowEdit's window needs.
"""

import math
from collections.abc import Mapping
from typing import NamedTuple

import torch
from torch import Tensor

from ...features.rolls import PITCHES
from .palette import DRUMS, TRAITS

TRAIT_SIZES = [len(options) for options in TRAITS.values()]
TRAIT_FRAMES = 256  # a style is read from this many frames, so no latent is shorter
PARTS = ("lead", "chords", "bass")


class Sheet(NamedTuple):
    """Values in 0..1, each (..., frames). A level is the square root of an amplitude."""

    notes: Tensor  # ([level, onset, role], pitch); role is 1 for the tune, -1 for the bass
    pulse: Tensor  # [accent, strong beat, backbeat, eighth, sixteenth]
    played: Tensor  # ([held by each of PARTS, struck by each of PARTS, level], pitch)
    drums: Tensor  # the level of a hit on each of DRUMS
    traits: Tensor  # for each of TRAITS, a weight on each option


SHAPES = ((3, PITCHES), (5,), (7, PITCHES), (len(DRUMS),), (sum(TRAIT_SIZES),))
AMPLITUDES = (150.0, 150.0, 1.0, 1.0, 0.06)
_PLAYED_END = sum(math.prod(shape) for shape in SHAPES[:3])
LEVEL_ROWS = slice(_PLAYED_END - PITCHES, _PLAYED_END)  # of `played`


def pack(sheet: Sheet) -> Tensor:
    """A batched sheet as a latent."""
    fields = zip(sheet, AMPLITUDES, strict=True)
    return torch.cat([field.flatten(1, -2) * amplitude for field, amplitude in fields], dim=1)


def unpack(latent: Tensor) -> Sheet:
    """The inverse of `pack`."""
    rows = latent.split([math.prod(shape) for shape in SHAPES], dim=1)
    fields = zip(rows, SHAPES, AMPLITUDES, strict=True)
    # Fields at unit amplitude stay views, which spares a long song several copies.
    return Sheet(
        *((x if scale == 1 else x / scale).unflatten(1, shape) for x, shape, scale in fields)
    )


def overall_traits(latent: Tensor) -> Tensor:
    """(batch, options): the mean over `TRAIT_FRAMES` frames, spread evenly through the latent.

    A fixed count gives the noise the same say in the choice of style, whatever the length.
    """
    frames = torch.arange(TRAIT_FRAMES, device=latent.device) * latent.shape[-1] // TRAIT_FRAMES
    return latent[:, -sum(TRAIT_SIZES) :, frames].mean(dim=-1) / AMPLITUDES[-1]


def trait_vector(choices: Mapping[str, str]) -> Tensor:
    """One-hot weights. A trait that is left out takes its first option."""
    return torch.tensor(
        [
            float(option == choices.get(trait, options[0]))
            for trait, options in TRAITS.items()
            for option in options
        ]
    )


def by_trait(traits: Tensor) -> dict[str, Tensor]:
    """Split the last axis of `traits` into each trait's options."""
    return dict(zip(TRAITS, traits.split(TRAIT_SIZES, dim=-1), strict=True))
