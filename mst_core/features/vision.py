"""Pictures as ViT and CLIP see them: pooled features, and a chance for each of `SCENES`.

CLIP is OpenCLIP's LAION model, loaded through transformers: open_clip itself needs torchvision,
and installing that can replace the host's torch.
"""

from collections.abc import Callable, Iterable, Sequence
from copy import deepcopy
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import torch
from PIL import Image, ImageOps
from torch import Tensor
from torch.nn.functional import interpolate

from ..weights import pretrained, pretrained_tokenizer, projected
from .scenes import SCENES
from .text import embed_sentences

VIT_MODEL = "google/vit-base-patch16-224"
CLIP_MODEL = "laion/CLIP-ViT-B-32-laion2B-s34B-b79K"
_SIDE = 224
_class_meanings: dict[int, Tensor] = {}


class Encoder(NamedTuple):
    model: str  # the features of two different models mean nothing to each other
    embed: Callable[[Image.Image], Tensor]  # an RGB picture -> (width,)


def picture_encoders(clip: Encoder | None = None) -> dict[str, Encoder]:
    """By name. `clip` takes the place of our own CLIP."""
    return {"clip": clip or Encoder(CLIP_MODEL, _by_clip), "vit": Encoder(VIT_MODEL, _by_vit)}


class Look:
    """Pictures kept for a cross-adapter, which decides what encoders they pass through."""

    def __init__(self, pictures: Sequence[Image.Image], clip: Encoder | None = None) -> None:
        self.pictures, self.encoders = pictures, picture_encoders(clip)
        self.prompt = self.read_by = ""  # of the reading that was made of them
        self._features: dict[str, Tensor] = {}

    def features(self, encoder: str) -> Tensor:
        """(pictures, width)."""
        if encoder not in self._features:
            embed = self.encoders[encoder].embed
            self._features[encoder] = torch.stack([embed(picture) for picture in self.pictures])
        return self._features[encoder]


@cache
def _vit() -> Any:
    from transformers import ViTForImageClassification

    return pretrained(ViTForImageClassification, VIT_MODEL)


@cache
def _clip() -> tuple[Any, Any]:
    from transformers import CLIPModel

    model = pretrained(CLIPModel, CLIP_MODEL)
    return pretrained_tokenizer(CLIP_MODEL, model), model


def pixels(picture: Image.Image) -> Tensor:
    """An RGB picture as (height, width, 3) in 0..1."""
    return torch.from_numpy(np.array(picture)) / 255


@torch.no_grad()
def _by_vit(picture: Image.Image) -> Tensor:
    square = pixels(picture.resize((_SIDE, _SIDE), Image.Resampling.BILINEAR))
    return _vit().vit((2 * square - 1).permute(2, 0, 1)[None]).last_hidden_state[0, 0].clone()


@torch.no_grad()
def _by_clip(picture: Image.Image) -> Tensor:
    square = pixels(ImageOps.fit(picture, (_SIDE, _SIDE), Image.Resampling.BICUBIC))
    inputs = _for_clip(square.permute(2, 0, 1)[None])
    return projected(_clip()[1].get_image_features(pixel_values=inputs))[0]


def _for_clip(squares: Tensor) -> Tensor:
    from transformers.utils.constants import OPENAI_CLIP_MEAN, OPENAI_CLIP_STD

    mean, spread = squares.new_tensor([OPENAI_CLIP_MEAN, OPENAI_CLIP_STD])[..., None, None]
    return (squares - mean) / spread


def see(pictures: Iterable[Tensor], encoder: str, side: int = _SIDE) -> tuple[Tensor, Tensor]:
    """Features and meanings of (3, height, width) pictures in 0..1, with gradients to the pixels.

    The features are the pooled token and the first block's mean patch, which still holds the
    colour and light that the last block has learned to ignore. A meaning lies among the vectors
    of `read_texts`. The work is done on the pictures' device.
    """
    squares = torch.cat([_square(picture, side, crop=encoder == "clip") for picture in pictures])
    model = _frozen(_clip()[1] if encoder == "clip" else _vit(), squares.device)
    options = {"output_hidden_states": True, "interpolate_pos_encoding": side != _SIDE}
    if encoder == "clip":
        seen = model.vision_model(_for_clip(squares), **options)
        pooled = seen.pooler_output
        meanings = projected(model.visual_projection(pooled))
    else:
        seen = model.vit(2 * squares - 1, **options)
        pooled = seen.last_hidden_state[:, 0]
        chances, classes = model.classifier(pooled).softmax(1).topk(10)
        meanings = (chances.div(chances.sum(1, True))[..., None] * _named(classes)).sum(1)
    return torch.cat([pooled, seen.hidden_states[1][:, 1:].mean(1)], dim=1), meanings


@torch.no_grad()
def read_texts(texts: Sequence[str], encoder: str) -> Tensor:
    """(texts, width), of unit length: by CLIP's own text model, or beside ViT by MiniLM."""
    if encoder != "clip":
        return embed_sentences(texts)
    tokenizer, model = _clip()
    most = model.config.text_config.max_position_embeddings
    tokens = tokenizer(
        list(texts), padding=True, truncation=True, max_length=most, return_tensors="pt"
    )
    return projected(model.get_text_features(**tokens))


def _square(picture: Tensor, side: int, *, crop: bool) -> Tensor:
    if crop:
        short = min(picture.shape[1:])
        top, left = ((length - short) // 2 for length in picture.shape[1:])
        picture = picture[:, top : top + short, left : left + short]
    return interpolate(picture[None].float(), (side, side), mode="bilinear", antialias=True)


@cache
def _frozen(model: Any, device: torch.device) -> Any:
    """The model itself stays on the CPU, where everything else expects it."""
    return (model if device.type == "cpu" else deepcopy(model).to(device)).requires_grad_(False)


def _named(classes: Tensor) -> Tensor:
    """What the name of each of ViT's classes means, along a new last axis."""
    indices, labels = classes.flatten().tolist(), _vit().config.id2label
    if new := sorted(set(indices) - set(_class_meanings)):
        names = [labels[index].split(",")[0] for index in new]
        _class_meanings.update(zip(new, embed_sentences(names), strict=True))
    meanings = torch.stack([_class_meanings[index] for index in indices])
    return meanings.to(classes.device).unflatten(0, classes.shape)


@torch.no_grad()
def scenes_by_vit(features: Tensor) -> Tensor:
    """ViT knows only ImageNet's classes, so their names are matched to the scenes by meaning."""
    model = _vit()
    chances, classes = model.classifier(features).softmax(0).topk(10)
    names = embed_sentences([model.config.id2label[index] for index in classes.tolist()])
    likeness = names @ _scene_meanings().T
    return chances / chances.sum() @ (20 * likeness).softmax(dim=1)


@cache
def _scene_meanings() -> Tensor:
    return embed_sentences([scene.shows for scene in SCENES])


@torch.no_grad()
def scenes_by_clip(features: Tensor) -> Tensor:
    likeness = read_texts([f"a picture of {scene.shows}" for scene in SCENES], "clip") @ features
    return (_clip()[1].logit_scale.exp() * likeness).softmax(0)
