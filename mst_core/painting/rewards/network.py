"""A reward model (MusePainter, B.3): two frozen encoders, a fusion layer and a two-layer head."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from ...features import vision
from ...features.clip import CLIP_MODEL
from ...features.text import TEXT_MODEL

_WIDTH = 64


class Layout(NamedTuple):
    axis: str
    encoder: str
    side: int  # pictures are looked at as squares of this many pixels
    picture_width: int
    text_width: int


class View(NamedTuple):
    """How pictures are looked at, as `vision.see` takes it."""

    encoder: str
    side: int = 224
    clip: str = CLIP_MODEL  # the model that the encoder "clip" stands for


class Record(NamedTuple):
    """How a model did on pairs that were held out of its training."""

    accuracy: float
    pairs: int


def encoder_models(encoder: str, clip: str = CLIP_MODEL) -> tuple[str, str]:
    """The names of the picture's model and the text's."""
    return (clip, clip) if encoder == "clip" else (vision.VIT_MODEL, TEXT_MODEL)


class _Standard(nn.Module):
    mean: Tensor
    spread: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("spread", torch.ones(width))

    def fit(self, rows: Tensor, floor: float) -> None:
        """`floor` keeps what hardly varies in `rows` from swamping the rest on another input."""
        self.mean, self.spread = rows.mean(0), rows.std(0, correction=0).clamp(min=floor)

    def forward(self, rows: Tensor) -> Tensor:
        return (rows - self.mean) / self.spread


class RewardModel(nn.Module):
    """f(text, picture). Only differences under one text are learned, so only those mean anything.

    A trained model's unit is the spread of its training pictures' scores under one text.
    """

    def __init__(
        self, layout: Layout, record: Record | None = None, clip: str = CLIP_MODEL
    ) -> None:
        super().__init__()
        self.layout, self.record, self.name = layout, record, layout.axis
        self.view = View(layout.encoder, layout.side, clip)
        self.picture_scale, self.text_scale = map(_Standard, layout[-2:])
        self.likeness_scale, self.score_scale = _Standard(1), _Standard(1)
        self.picture = nn.Sequential(nn.Dropout(0.3), nn.Linear(layout.picture_width, _WIDTH))
        self.text = nn.Sequential(nn.Dropout(0.3), nn.Linear(layout.text_width, _WIDTH))
        self.head = nn.Sequential(
            nn.Linear(2 * _WIDTH + 1, _WIDTH), nn.GELU(), nn.Linear(_WIDTH, 1)
        )

    def forward(self, texts: Tensor, features: Tensor, meanings: Tensor) -> Tensor:
        """(rows,), from `read_texts` and the two results of `see`."""
        picture = self.picture(self.picture_scale(features))
        text = self.text(self.text_scale(texts))
        # What the encoders already know of how well the two match carries over to subjects that
        # no pair showed. It is one number, so it is made as loud as a whole projection.
        likeness = self.likeness_scale((texts * meanings).sum(1, True)) * _WIDTH**0.5
        fused = torch.cat([picture, picture * text, likeness], dim=1)
        return self.score_scale(self.head(fused))[:, 0]

    def score(self, texts: Sequence[str], pictures: Iterable[Tensor]) -> Tensor:
        """Each text with its (3, height, width) picture in 0..1. Gradients reach the pixels."""
        features, meanings = vision.see(pictures, *self.view)
        read = vision.read_texts(texts, self.view.encoder, self.view.clip).to(features.device)
        return self(read, features, meanings)
