"""An IMSM-style score: whether a picture and a piece of music call up the same captions.

CLIP gives a picture a chance for each of `CAPTIONS`, and CLAP does so for music. The score is the
chance that both pick the same one. MeLFusion's IMSM (Chowdhury et al., 2024) takes its captions
from the batch and adds a second softmax, so its values depend on the number of pairs.
"""

import hashlib
import os
from collections.abc import Hashable, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import torch
from PIL import Image, ImageOps
from torch import Tensor
from torch.nn import functional

from ..errors import MSTError, bare_name
from ..features import clap, vision
from ..features.picture import open_picture
from ..files import hash_file
from ..types import Score
from ..weights import pretrained, pretrained_part, pretrained_tokenizer, projected
from .cache import cached_tensor, model_digest
from .captions import CAPTIONS, CAPTIONS_VERSION
from .gained import clap_texts, mean_of_others
from .wording import AGAINST

Picture = Image.Image | Path | str
NO_CLIP = "no CLIP model was given; see the option clip"


def imsm_scores(
    pictures: Tensor, music: Tensor, groups: Sequence[Hashable], model: str = ""
) -> list[Score]:
    """For each pair of rows of chances, both (pairs, captions). A group shares one picture."""
    own = (pictures * music).sum(dim=1).tolist()
    if len(set(groups)) < 2:
        note = f"a baseline needs two pictures; even chances give {1 / pictures.shape[1]:.3f}"
        return [Score("imsm", value, note, model, 1) for value in own]
    wrong = (mean_of_others(pictures, groups) * music).sum(dim=1).tolist()
    note = f"{AGAINST}the other pairs' pictures"
    return [Score("imsm", a, note, model, 1, b) for a, b in zip(own, wrong, strict=True)]


def music_chances(embeddings: Tensor) -> Tensor:
    """CLAP's (clips, 512) -> (clips, captions)."""
    scale = cached_tensor(("scale", model_digest(clap.CLAP_MODEL)), clap.logit_scale)
    return (scale * embeddings @ clap_texts(CAPTIONS).T).softmax(dim=1)


class Viewer:
    """A CLIP model: a name on the Hugging Face hub, or a folder saved by transformers."""

    def __init__(self, model: str | Path) -> None:
        is_name = isinstance(model, str) and model.count("/") == 1 and not os.path.exists(model)
        if not (is_name or os.path.isfile(os.path.join(model, "config.json"))):
            raise MSTError(
                f"{bare_name(model)} is neither a CLIP model's folder, with a config.json, "
                "nor a name such as owner/model."
            )
        self._model, self._digest = str(model), model_digest(model)
        folder = f"{Path(model).resolve().name} ({self._digest[:12]})"
        self.model = self._model if is_name else folder
        self.name = f"{self.model} and {clap.CLAP_MODEL}, caption bank {CAPTIONS_VERSION}"
        self._captions = cached_tensor(("texts", self._digest, *CAPTIONS), self._scaled_captions)

    def chances(self, pictures: Sequence[Picture]) -> Tensor:
        """(captions,). Several pictures are averaged."""
        mean = functional.normalize(torch.stack(list(map(self.see, pictures))).mean(dim=0), dim=0)
        return (self._captions @ mean).softmax(dim=0)

    def see(self, picture: Picture) -> Tensor:
        """(width,) of unit length."""
        key = ("picture", self._digest, picture_digest(picture))
        return cached_tensor(key, partial(self._embed, picture))

    def read(self, text: str) -> Tensor:
        """(width,) of unit length, from as many tokens as the model takes."""
        return cached_tensor(("text", self._digest, text), lambda: self._embed_texts([text])[0])

    @cached_property
    def _loaded(self) -> tuple[Any, Any]:
        from transformers import AutoConfig, CLIPModel

        if pretrained_part(AutoConfig, self._model, trust_remote_code=False).model_type != "clip":
            raise MSTError(f"{bare_name(self._model)} is not a CLIP model; name one that is.")
        model = pretrained(CLIPModel, self._model).float()
        return pretrained_tokenizer(self._model, model), model

    @torch.no_grad()
    def _embed(self, picture: Picture) -> Tensor:
        from transformers.utils.constants import OPENAI_CLIP_MEAN, OPENAI_CLIP_STD

        model = self._loaded[1]
        size = (model.config.vision_config.image_size,) * 2
        rgb = picture.convert("RGB") if isinstance(picture, Image.Image) else open_picture(picture)
        square = vision.pixels(ImageOps.fit(rgb, size, Image.Resampling.BICUBIC))
        levels = (square - torch.tensor(OPENAI_CLIP_MEAN)) / torch.tensor(OPENAI_CLIP_STD)
        return projected(model.get_image_features(pixel_values=levels.movedim(2, 0)[None]))[0]

    @torch.no_grad()
    def _embed_texts(self, texts: Sequence[str]) -> Tensor:
        tokenizer, model = self._loaded
        most = model.config.text_config.max_position_embeddings
        tokens = tokenizer(
            list(texts), padding=True, truncation=True, max_length=most, return_tensors="pt"
        )
        return projected(model.get_text_features(**tokens))

    @torch.no_grad()
    def _scaled_captions(self) -> Tensor:
        return self._loaded[1].logit_scale.exp() * self._embed_texts(CAPTIONS)


def picture_digest(picture: Picture) -> str:
    if not isinstance(picture, Image.Image):
        return hash_file(Path(picture))
    return hashlib.sha256(f"{picture.size}".encode() + picture.convert("RGB").tobytes()).hexdigest()
