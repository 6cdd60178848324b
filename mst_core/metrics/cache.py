"""What was measured of a clip, kept on disk under its content and the model that measured it."""

import hashlib
import os
from collections.abc import Callable
from functools import cache
from pathlib import Path

from torch import Tensor

from ..cache import DiskCache, digest
from ..features.clip import clip_folder
from ..files import cache_folder, hash_file
from ..weights import download_file

Entry = dict[str, Tensor]
_VERSION = 2  # raise it when anything that is cached changes its values


def cached(key: tuple[str, ...], compute: Callable[[], Entry]) -> Entry:
    """What `compute` returns, which `key` must determine."""
    return DiskCache(cache_folder() / "scores").get(
        digest(_VERSION, key),
        lambda: {name: x.clone() for name, x in compute().items()},  # a view would be stored whole
    )


def cached_tensor(key: tuple[str, ...], compute: Callable[[], Tensor]) -> Tensor:
    return cached(key, lambda: {"value": compute()})["value"]


def model_digest(model: str | Path) -> str:
    """A digest of a model's folder, or its revision on the Hugging Face hub. Nothing is loaded."""
    if not os.path.isdir(model):
        return _revision(str(model))
    files = sorted(
        path
        for path in Path(model).iterdir()
        if path.suffix in (".json", ".safetensors", ".txt") and path.stat().st_size
    )
    return hashlib.sha256("".join(map(hash_file, files)).encode()).hexdigest()


@cache
def _revision(repo: str) -> str:
    return download_file(repo, "config.json").parent.name  # the hub files it under its commit


def clip_digest(model: str | Path) -> str:
    """`model_digest` for a CLIP, which in OpenCLIP's format has no config.json."""
    folder = clip_folder(model)
    return model_digest(folder) if os.path.isdir(model) else folder.name
