"""An IMSM-style score: whether a picture and a piece of music call up the same captions.

CLIP gives a picture a chance for each of `CAPTIONS`, and CLAP does so for music. The score is the
chance that both pick the same one. MeLFusion's IMSM (Chowdhury et al., 2024) takes its captions
from the batch and adds a second softmax, so its values depend on the number of pairs.
"""

import os
from collections.abc import Hashable, Sequence
from functools import cached_property, partial
from pathlib import Path

import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional

from ..cache import cached
from ..features import clap
from ..features.clip import clip_digest, load_clip
from ..features.picture import open_picture
from ..features.vision import Picture, picture_digest
from ..types import Score
from ..weights import model_digest
from .captions import CAPTIONS, CAPTIONS_VERSION
from .clap_scores import clap_texts, paired_scores

NO_CLIP = "no CLIP model was given; see the option clip"


def imsm_scores(
    pictures: Tensor, music: Tensor, groups: Sequence[Hashable], model: str = ""
) -> list[Score]:
    """Score each pair from two tables of chances, (pairs, captions). A group shares one picture."""
    alone = f"a baseline needs two pictures; even chances give {1 / pictures.shape[1]:.3f}"
    return paired_scores("imsm", model, pictures, music, groups, "the other pairs' pictures", alone)


def music_chances(embeddings: Tensor) -> Tensor:
    """CLAP's (clips, 512) -> (clips, captions)."""
    scale = cached(("scale", model_digest(clap.CLAP_MODEL)), clap.logit_scale)
    return (scale * embeddings @ clap_texts(CAPTIONS).T).softmax(dim=1)


class ClipEmbedder:
    """A CLIP model, named as `load_clip` takes it, whose embeddings are cached on disk."""

    def __init__(self, model: str | Path) -> None:
        self._model, self._digest = str(model), clip_digest(model)
        folder = f"{Path(model).resolve().name} ({self._digest[:12]})"
        self.model = folder if os.path.isdir(model) else self._model
        self.name = f"{self.model} and {clap.CLAP_MODEL}, caption bank {CAPTIONS_VERSION}"

    @cached_property
    def _captions(self) -> Tensor:
        return cached(("texts", self._digest, *CAPTIONS), self._scaled_captions)

    def chances(self, pictures: Sequence[Picture]) -> Tensor:
        """A probability for each of `CAPTIONS`. Several pictures are averaged."""
        mean = functional.normalize(
            torch.stack(list(map(self.embed_picture, pictures))).mean(dim=0), dim=0
        )
        return (self._captions @ mean).softmax(dim=0)

    def embed_picture(self, picture: Picture) -> Tensor:
        """A picture's embedding, (width,) of unit length."""
        key = ("picture", self._digest, picture_digest(picture))
        return cached(key, partial(self._embed, picture))

    def embed_text(self, text: str) -> Tensor:
        """A text's embedding, (width,) of unit length, from as many tokens as the model takes."""
        return cached(("text", self._digest, text), lambda: self._embed_texts([text])[0])

    def _embed(self, picture: Picture) -> Tensor:
        rgb = picture.convert("RGB") if isinstance(picture, Image.Image) else open_picture(picture)
        return load_clip(self._model).embed_pictures([rgb])[0]

    def _embed_texts(self, texts: Sequence[str]) -> Tensor:
        return load_clip(self._model).embed_texts(texts)

    def _scaled_captions(self) -> Tensor:
        return load_clip(self._model).scale * self._embed_texts(CAPTIONS)
