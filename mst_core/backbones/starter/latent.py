"""The starter's latent, (batch, rows, beats), and the chart that it holds.

What all styles share is stored at a large amplitude and what a style decides at a small one, so
that noise drowns the style long before the tune. That is what FlowEdit's window needs.
"""

import math
from collections.abc import Mapping
from typing import NamedTuple

import torch
from torch import Tensor

from .book import BASS_STROKES, CHORD_STROKES, DRUM_KEYS, SLOTS, VOICINGS
from .palette import IDIOM_TRAITS, IDIOMS, TRAITS

PARTS = ("lead", "chords", "bass")  # the traits that are instruments
BACKING = ("chords", "bass", "drums")
# The song's idiom, and for each part either that one or another.
IDIOM_OPTIONS = {"idiom": IDIOMS} | {name: ("same", *own) for name, own in IDIOM_TRAITS.items()}
TRAIT_SIZES = [len(options) for options in TRAITS.values()]
IDIOM_SIZES = [len(options) for options in IDIOM_OPTIONS.values()]
FLAGS = ("ring", "ties", "inner_voices", "own_bass")  # as the book names them
MANNERS = ("chords swing", "bass swings", "drums swing", *FLAGS, *VOICINGS)
POSITIONS, VARIATIONS = 4, 4


class Chart(NamedTuple):
    """What the band plays from. Each field is (..., beats), and most values are in 0..1."""

    tune: Tensor  # (12,): a note of the melody begins on this pitch class
    harmony: Tensor  # (12,): the chord has this pitch class
    emphasis: Tensor  # (12,): how much the backing makes of each pitch class
    kept: Tensor  # (1,): how much of the source's own bass line and inner voices is played
    arranged: Tensor  # (1,): 0 where the backing is the source's own, and 1 where it is the rest
    chords: Tensor  # (slots, strokes): a weight on each stroke
    bass: Tensor  # (slots, strokes)
    drums: Tensor  # (slots, drums): a half for a hit, and minus a half for none
    levels: Tensor  # (slots, [chords, bass, each drum])
    manners: Tensor  # for each of MANNERS, a half or minus a half
    position: Tensor  # ([chords, bass], positions): a weight on each register
    variation: Tensor  # a weight on each way of filling in what a pattern leaves open
    mix: Tensor  # ([gain in dB, silent], the melody and each of BACKING), as the user set them
    idioms: Tensor  # for each of IDIOM_OPTIONS, a weight on each option
    traits: Tensor  # and for each of TRAITS


SHAPES = Chart._make(
    [
        *((12,), (12,), (12,), (1,), (1,)),
        *((SLOTS, len(strokes)) for strokes in (CHORD_STROKES, BASS_STROKES, DRUM_KEYS)),
        *((SLOTS, 2 + len(DRUM_KEYS)), (len(MANNERS),), (2, POSITIONS), (VARIATIONS,), (2, 4)),
        *((sum(IDIOM_SIZES),), (sum(TRAIT_SIZES),)),
    ]
)
SHEET_AMPLITUDE, STROKE_AMPLITUDE, CHOICE_AMPLITUDE = 150.0, 0.5, 0.96
_SIZES = [math.prod(shape) for shape in SHAPES]
EMPHASIS_ROWS = slice(sum(_SIZES[:2]), sum(_SIZES[:3]))
KEPT_ROW = EMPHASIS_ROWS.stop


def amplitudes(beats: int) -> list[float]:
    """Of each field. A choice for the whole song is as clear in a long one as in a short one."""
    whole = CHOICE_AMPLITUDE / math.sqrt(beats)
    return [*[SHEET_AMPLITUDE] * 2, 1.0, 1.0, 1.0, *[STROKE_AMPLITUDE] * 7, 1.0, whole, whole]


def pack(chart: Chart) -> Tensor:
    """An unbatched chart as a latent."""
    fields = zip(chart, amplitudes(chart.tune.shape[-1]), strict=True)
    return torch.cat([field.flatten(0, -2) * amplitude for field, amplitude in fields])[None]


def unpack(latent: Tensor) -> Chart:
    """The inverse of `pack`."""
    fields = zip(latent[0].split(_SIZES), SHAPES, amplitudes(latent.shape[-1]), strict=True)
    return Chart._make((rows / scale).unflatten(0, shape) for rows, shape, scale in fields)


def blank_chart(beats: int) -> Chart:
    return Chart._make(torch.zeros(*shape, beats) for shape in SHAPES)


def overall_traits(latent: Tensor) -> Tensor:
    """(batch, options): the traits' mean over all beats."""
    return latent[:, -sum(TRAIT_SIZES) :].mean(dim=-1) / amplitudes(latent.shape[-1])[-1]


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


def by_idiom(idioms: Tensor) -> dict[str, Tensor]:
    """The same for `IDIOM_OPTIONS`."""
    return dict(zip(IDIOM_OPTIONS, idioms.split(IDIOM_SIZES, dim=-1), strict=True))
