"""What a picture shows, as a chance for each of `SCENES`, from ViT or CLIP."""

from functools import cache
from typing import Any

import numpy as np
import torch
from PIL import Image, ImageOps
from torch import Tensor

from ..weights import pretrained, projected
from .scenes import SCENES
from .text import embed_sentences

VIT_MODEL = "google/vit-base-patch16-224"
CLIP_MODEL = "laion/CLIP-ViT-B-32-laion2B-s34B-b79K"
_SIDE = 224


@cache
def _vit() -> Any:
    from transformers import ViTForImageClassification

    return pretrained(ViTForImageClassification, VIT_MODEL)


@cache
def _clip() -> tuple[Any, Any]:
    from transformers import AutoTokenizer, CLIPModel

    return pretrained(AutoTokenizer, CLIP_MODEL), pretrained(CLIPModel, CLIP_MODEL)


def pixels(picture: Image.Image) -> Tensor:
    """An RGB picture as (height, width, 3) in 0..1."""
    return torch.from_numpy(np.array(picture)) / 255


@torch.no_grad()
def scenes_by_vit(picture: Image.Image) -> Tensor:
    """ViT knows only ImageNet's classes, so their names are matched to the scenes by meaning."""
    model = _vit()
    square = pixels(picture.resize((_SIDE, _SIDE), Image.Resampling.BILINEAR))
    chances, classes = model((2 * square - 1).permute(2, 0, 1)[None]).logits[0].softmax(0).topk(10)
    names = embed_sentences([model.config.id2label[index] for index in classes.tolist()])
    likeness = names @ embed_sentences([scene.shows for scene in SCENES]).T
    return chances / chances.sum() @ (20 * likeness).softmax(dim=1)


@torch.no_grad()
def scenes_by_clip(picture: Image.Image) -> Tensor:
    from transformers.utils.constants import OPENAI_CLIP_MEAN, OPENAI_CLIP_STD

    tokenizer, model = _clip()
    square = pixels(ImageOps.fit(picture, (_SIDE, _SIDE), Image.Resampling.BICUBIC))
    square = (square - torch.tensor(OPENAI_CLIP_MEAN)) / torch.tensor(OPENAI_CLIP_STD)
    seen = projected(model.get_image_features(pixel_values=square.permute(2, 0, 1)[None]))[0]
    texts = tokenizer(
        [f"a picture of {scene.shows}" for scene in SCENES], padding=True, return_tensors="pt"
    )
    return (model.logit_scale.exp() * projected(model.get_text_features(**texts)) @ seen).softmax(0)
