"""Pictures as ViT and CLIP see them: pooled features, and a chance for each of `SCENES`."""

from collections.abc import Callable, Iterable, Sequence
from functools import cache, partial
from typing import Any, NamedTuple

import torch
from PIL import Image
from torch import Tensor

from ..weights import pretrained
from .clip import CLIP_MODEL, load_clip, on_device, pixels, square
from .scenes import SCENES
from .text import embed_sentences

VIT_MODEL = "google/vit-base-patch16-224"
_SIDE = 224
_class_meanings: dict[int, Tensor] = {}


class Encoder(NamedTuple):
    model: str  # the features of two different models mean nothing to each other
    embed: Callable[[Image.Image], Tensor]  # an RGB picture -> (width,)


def picture_encoders(clip: Encoder | None = None) -> dict[str, Encoder]:
    """By name. `clip` takes the place of our own CLIP."""
    return {
        "clip": clip or Encoder(CLIP_MODEL, partial(_by_clip, CLIP_MODEL)),
        "vit": Encoder(VIT_MODEL, _by_vit),
    }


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


@torch.no_grad()
def _by_vit(picture: Image.Image) -> Tensor:
    levels = pixels(picture.resize((_SIDE, _SIDE), Image.Resampling.BILINEAR))
    return _vit().vit((2 * levels - 1).permute(2, 0, 1)[None]).last_hidden_state[0, 0].clone()


def _by_clip(model: str, picture: Image.Image) -> Tensor:
    return load_clip(model).embed_pictures([picture])[0]


def see(
    pictures: Iterable[Tensor], encoder: str, side: int = _SIDE, clip: str = CLIP_MODEL
) -> tuple[Tensor, Tensor]:
    """Features and meanings of (3, height, width) pictures in 0..1, with gradients to the pixels.

    The features are the pooled token and the first block's mean patch, which still holds the
    colour and light that the last block has learned to ignore. A meaning lies among the vectors
    of `read_texts`. The work is done on the pictures' device. `clip` names the CLIP model.
    """
    if encoder == "clip":
        return load_clip(clip).see(pictures, side)
    squares = torch.cat([square(picture, side, crop=False) for picture in pictures])
    model = on_device(_vit(), squares.device)
    seen = model.vit(
        2 * squares - 1, output_hidden_states=True, interpolate_pos_encoding=side != _SIDE
    )
    pooled = seen.last_hidden_state[:, 0]
    chances, classes = model.classifier(pooled).softmax(1).topk(10)
    meanings = (chances.div(chances.sum(1, True))[..., None] * _named(classes)).sum(1)
    return torch.cat([pooled, seen.hidden_states[1][:, 1:].mean(1)], dim=1), meanings


def read_texts(texts: Sequence[str], encoder: str, clip: str = CLIP_MODEL) -> Tensor:
    """(texts, width), of unit length: by CLIP's own text model, or beside ViT by MiniLM."""
    return load_clip(clip).embed_texts(texts) if encoder == "clip" else embed_sentences(texts)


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
    return (load_clip().scale * likeness).softmax(0)
