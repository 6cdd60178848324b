"""A painter: a language model with a LoRA that writes each dimension in one go, at 50 tokens.

Its file is safetensors: for each adapted layer, `NAME.down` and `NAME.up`, whose product is added
to the layer's weight. The metadata holds the format's version and names the base model.
"""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import torch
from torch import Tensor

from ..errors import MSTError, bare_name
from ..features.language import LocalModel, is_hub_name, read_local_model
from ..weights import damaged, load_weights, read_metadata, save_weights
from .request import BALANCED, TAKES, Drafts, Request

PAINTER = "painter.safetensors"
_KIND, _VERSION = "painter", 1
_MOST_CHARACTERS = 600


@dataclass(frozen=True)
class Painter:
    name: str
    model: LocalModel

    def draft(self, request: Request, dimension: str, scene: str) -> Drafts:
        return {BALANCED: self.model.complete(question(request, dimension, scene), 2 * BALANCED)}


def question(request: Request, dimension: str, scene: str) -> str:
    """Stored painters were trained on these very words, so they belong to the format."""
    take = (request.seed + len(request.avoid)) % TAKES
    shown = f"Scene: {scene[:_MOST_CHARACTERS]}" if scene else f"Take {take + 1}"
    return f"Music: {request.music.words[:_MOST_CHARACTERS]}. {shown}. Write the {dimension}:"


def save_painter(factors: Mapping[str, Tensor], path: Path, base: str, teacher: str) -> None:
    """`base` is a hub name, or the last part of a folder's, which says nothing of this machine."""
    save_weights(factors, path, kind=_KIND, version=_VERSION, base=base, teacher=teacher)


def load_painter(path: Path, llm: str | None = None, device: str | None = None) -> Painter:
    """`path` is the file or its training folder. `llm` replaces the base model that it names."""
    path = path / PAINTER if path.is_dir() else path
    found = painter_metadata(path)
    base = found.get("base", "")
    if not llm and not is_hub_name(base):
        raise MSTError(
            f"{bare_name(path)} was trained on a model in a folder, {base!r}; name it as llm."
        )
    return _load(path, os.stat(path).st_mtime_ns, llm or base, base, device)


def painter_metadata(path: Path) -> dict[str, str]:
    return read_metadata(
        path, kind=_KIND, version=_VERSION, noun="painter", maker="mst train painter"
    )


@lru_cache(maxsize=1)
@torch.no_grad()
def _load(path: Path, _changed: int, llm: str, base: str, device: str | None) -> Painter:
    factors = load_weights(path, kind=_KIND, version=_VERSION)
    if not factors or not all(factor.isfinite().all() for factor in factors.values()):
        raise damaged(path, "painter")
    model = read_local_model(llm, device)
    try:
        for layer in {name.rpartition(".")[0] for name in factors}:
            weight = model.network.get_parameter(f"{layer}.weight")
            change = factors[f"{layer}.up"] @ factors[f"{layer}.down"]
            weight += change.to(weight)
    except (AttributeError, KeyError, RuntimeError) as error:
        raise MSTError(
            f"{bare_name(path)} does not fit {model.name}; it was trained on {base}."
        ) from error
    return Painter(f"{path.name} on {model.name}", model)
