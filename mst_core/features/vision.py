"""Pictures as CLIP and ViT see them."""

import os
from collections.abc import Callable, Iterable, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import torch
import xxhash
from PIL import Image
from torch import Tensor

from ..cache import cached
from ..files import hash_file
from ..weights import pretrained
from .clip import CLIP_MODEL, load_clip, on_device, pixels, square
from .text import embed_sentences

VIT_MODEL = "google/vit-base-patch16-224"
_SIDE = 224
_class_meanings: dict[int, Tensor] = {}


class Encoder(NamedTuple):
    model: str  # the features of two different models mean nothing to each other
    embed: Callable[[Image.Image], Tensor]  # an RGB picture -> (width,)


Picture = str | Path | Image.Image
ClipChoice = Encoder | str | Path | None  # a host's own, a model as `load_clip` takes it, or SigLIP


def picture_encoders(clip: ClipChoice = None) -> dict[str, Encoder]:
    """The image encoders by name. Nothing is loaded until a picture is embedded."""
    if not isinstance(clip, Encoder):
        model = os.path.abspath(clip) if clip and os.path.isdir(clip) else str(clip or CLIP_MODEL)
        clip = Encoder(model, partial(_by_clip, model))
    return {"clip": clip, "vit": Encoder(VIT_MODEL, _by_vit)}


class ImageFeatures:
    """Pictures kept for a cross-adapter, which decides what encoders they pass through."""

    def __init__(self, pictures: Sequence[Image.Image], clip: ClipChoice = None) -> None:
        self.pictures, self.encoders = pictures, picture_encoders(clip)
        self.has_own_clip = bool(clip)  # which no other may then replace
        self.prompt = self.read_by = ""  # of the reading that was made of them
        self._features: dict[str, Tensor] = {}

    def features(self, encoder: str | Encoder) -> Tensor:
        """(pictures, width), by one of `encoders` or by another."""
        model, embed = self.encoders[encoder] if isinstance(encoder, str) else encoder
        if model not in self._features:
            self._features[model] = torch.stack([embed(picture) for picture in self.pictures])
        return self._features[model]


def cached_output(model: str, inputs: object, compute: Callable[[], Tensor]) -> Tensor:
    """What `model` makes of `inputs`, kept on disk, so that a second restyle loads no encoder."""
    files = sorted(Path(model).iterdir()) if os.path.isdir(model) else []
    return cached((model, [file.stat().st_mtime_ns for file in files], inputs), compute)


def picture_digest(picture: Picture) -> str:
    """A key for a picture's file, or else for its pixels."""
    if not isinstance(picture, Image.Image):
        return hash_file(Path(picture))
    return f"{picture.size} {xxhash.xxh3_128_hexdigest(picture.convert('RGB').tobytes())}"


@cache
def _vit() -> Any:
    from transformers import ViTForImageClassification

    return pretrained(ViTForImageClassification, VIT_MODEL)


@torch.no_grad()
def _by_vit(picture: Image.Image) -> Tensor:
    def embed() -> Tensor:
        levels = pixels(picture.resize((_SIDE, _SIDE), Image.Resampling.BILINEAR))
        return _vit().vit((2 * levels - 1).permute(2, 0, 1)[None]).last_hidden_state[0, 0]

    return cached_output(VIT_MODEL, picture_digest(picture), embed)


def _by_clip(model: str, picture: Image.Image) -> Tensor:
    return cached_output(
        model, picture_digest(picture), lambda: load_clip(model).embed_pictures([picture])[0]
    )


@torch.no_grad()
def imagenet_chances(features: Tensor) -> Tensor:
    """ViT's features, (pictures, width) -> a chance for each of ImageNet's 1,000 classes."""
    return cached_output(
        VIT_MODEL, features.tolist(), lambda: _vit().classifier(features).softmax(1)
    )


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
