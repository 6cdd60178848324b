"""From a picture's features to one of `SCENES`, a valence, an energy and a prompt. Nothing is trained.

CLIP compares a picture with each scene's examples. ViT knows only ImageNet's classes, whose names
are matched to the same examples by meaning.
"""

from bisect import bisect
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

import torch
from torch import Tensor

from ..weights import load_weights
from .clip import CLIP_MODEL, load_clip
from .scenes import SCENES
from .vision import cached_output

# SigLIP's embeddings of `TEXTS`, which take a minute or two to make, and ViT's table of classes.
SHIPPED, KIND, VERSION = Path(__file__).with_name("weights") / "scenes.safetensors", "scenes", 1
EXAMPLES = tuple(example for scene in SCENES for example in scene.examples)
# For valence and for energy, pairs of opposites: first the low end, and then the high.
_OPPOSITES = (
    *("a gloomy, sad, dark picture", "a joyful, happy, bright picture"),
    *("a bleak, frightening scene", "a cheerful, lovely scene"),
    *("a calm, still, peaceful picture", "a wild, intense, energetic picture"),
    *("a quiet, gentle scene", "a violent, loud, fast scene"),
)
TEXTS = (*(f"a picture of {example}" for example in EXAMPLES), *_OPPOSITES)
_SCALE, _MOOD_SCALE = 60.0, 30.0  # log odds for each unit of cosine
# ViT knows no artwork and no people, so it has half a vote and can rule no scene out.
_VIT_VOTE, _VIT_FLOOR = 0.5, 0.05
# For valence and energy, the shares of the scene, of colour and light, and of CLIP's opposites.
_SHARES = torch.tensor([[0.3, 0.55], [0.5, 0.25], [0.2, 0.2]])
# Rows run from gloomy to joyful, columns from still to wild.
_MOODS = (
    ("gloomy", "dark, brooding", "dark, menacing"),
    ("melancholic", "sombre", "tense"),
    ("calm", "warm", "driving"),
    ("bright, peaceful", "bright, cheerful", "bright, energetic"),
)
_VALENCE_EDGES, _ENERGY_EDGES = (0.3, 0.4, 0.6), (0.35, 0.58)


def by_scene(chances: Tensor) -> Tensor:
    """(rows, examples) -> (rows, scenes)."""
    parts = chances.split([len(scene.examples) for scene in SCENES], dim=1)
    return torch.stack([part.sum(dim=1) for part in parts], dim=1)


def scenes_by_clip(embeddings: Tensor, model: str = CLIP_MODEL) -> Tensor:
    """(pictures, width) -> a chance for each scene."""
    return by_scene((_SCALE * embeddings @ text_embeddings(model)[: len(EXAMPLES)].T).softmax(1))


def scenes_by_vit(classes: Tensor) -> Tensor:
    """A chance for each of ImageNet's classes -> a chance for each scene."""
    return classes @ _shipped()["classes"]


def vote(chances: Mapping[str, Tensor]) -> Tensor:
    """Each encoder's (pictures, scenes) -> their joint opinion."""
    if len(chances) == 1:
        return next(iter(chances.values()))
    joint = chances["clip"] * (chances["vit"] + _VIT_FLOOR) ** _VIT_VOTE
    return joint / joint.sum(dim=1, keepdim=True)


def mood_by_clip(embeddings: Tensor, model: str = CLIP_MODEL) -> Tensor:
    """(pictures, width) -> valence and energy, (pictures, 2) in 0..1."""
    low, high = text_embeddings(model)[len(EXAMPLES) :].unflatten(0, (2, -1, 2)).mean(1).unbind(1)
    return (_MOOD_SCALE * embeddings @ (high - low).T).sigmoid()


def feelings(scenes: Tensor, light: Tensor, mood: Tensor | None) -> Tensor:
    """Valence and energy, (pictures, 2), from each picture's scene's index and those two views."""
    usual = torch.tensor([(scene.valence, scene.energy) for scene in SCENES])[scenes]
    views = torch.stack([usual, light] if mood is None else [usual, light, mood], dim=1)
    shares = _SHARES[: views.shape[1]]
    return (views * shares).sum(dim=1) / shares.sum(dim=0)


def prompt_for(scenes: Sequence[int], valence: float, energy: float) -> str:
    """The mood, and the music of each scene in that light."""
    row, column = bisect(_VALENCE_EDGES, valence), bisect(_ENERGY_EDGES, energy)
    music = (SCENES[index].music if row >= 2 else SCENES[index].gloomy_music for index in scenes)
    return f"{_MOODS[row][column]} {' meets '.join(dict.fromkeys(music))}"


def text_embeddings(model: str = CLIP_MODEL) -> Tensor:
    """(texts, width) of `TEXTS`."""
    if model == CLIP_MODEL:
        return _shipped()["texts"]
    return cached_output(model, TEXTS, lambda: load_clip(model).embed_texts(TEXTS))


@cache
def _shipped() -> dict[str, Tensor]:
    with torch.inference_mode(False):
        return {n: x.float() for n, x in load_weights(SHIPPED, kind=KIND, version=VERSION).items()}
