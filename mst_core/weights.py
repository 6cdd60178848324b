"""Finding and loading model files. They are safetensors, so loading one never runs code."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from .errors import MSTError
from .files import atomic


def save_weights(tensors: Mapping[str, Tensor], path: Path, *, kind: str, version: int) -> None:
    """Write `tensors`, marked with their `kind` and the `version` of that kind's format."""
    stored = {name: tensor.cpu().contiguous() for name, tensor in tensors.items()}
    with atomic(path) as scratch:
        scratch.write_bytes(save(stored, metadata={"kind": kind, "version": str(version)}))


def load_weights(path: Path, *, kind: str, version: int) -> dict[str, Tensor]:
    """Read what `save_weights` wrote, refusing another kind or version of file."""
    try:
        with safe_open(path, framework="pt") as file:
            found = file.metadata() or {}
            if (found.get("kind"), found.get("version")) != (kind, str(version)):
                raise MSTError(f"{path} does not hold {kind} weights of version {version}.")
            return {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except (OSError, SafetensorError) as error:
        raise MSTError(f"{path} is missing or is not a safetensors file.") from error


def find_device(name: str | None = None) -> torch.device:
    """The named device, checked to work; with no name, the first GPU or else the CPU."""
    if name is None:
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        torch.ones(1, device=name).item()
    except (RuntimeError, AssertionError, ImportError) as error:
        raise MSTError(f"The device {name!r} is not available here; try cpu or cuda.") from error
    return torch.device(name)


def pretrained(loader: Any, model: str) -> Any:
    """A `transformers` class loaded from the Hugging Face hub, which caches the download."""
    try:
        return loader.from_pretrained(model, use_safetensors=True)
    except OSError as error:
        raise MSTError(
            f"The model {model} could not be downloaded from huggingface.co; "
            "check the connection, which is needed only the first time."
        ) from error


def projected(features: Any) -> Tensor:
    """Unit-length embeddings from `get_*_features`, which transformers 4 returns bare and 5 boxed."""
    return torch.nn.functional.normalize(getattr(features, "pooler_output", features), dim=-1)
