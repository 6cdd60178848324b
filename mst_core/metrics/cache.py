"""What was measured of a clip, kept on disk under its content and the model that measured it."""

import hashlib
import os
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path

import safetensors.torch
from torch import Tensor

from ..errors import MSTError
from ..files import atomic, cache_folder, hash_file
from ..types import Audio
from ..weights import download_file

Entry = dict[str, Tensor]
_VERSION = 1  # raise it when anything that is cached changes its values
_SEAL_BYTES = hashlib.sha256().digest_size


def cached(key: tuple[str, ...], compute: Callable[[], Entry]) -> Entry:
    """What `compute` returns, which `key` must determine.

    An entry is a checksum and then safetensors. It appears whole or not at all, so processes may
    share the folder; one that is damaged, or cannot be written, is computed again.
    """
    name = hashlib.sha256(ascii((_VERSION, key)).encode()).hexdigest()
    path = cache_folder() / "scores" / name[:2] / name[2:]
    with suppress(OSError):
        stored = path.read_bytes()
        if hashlib.sha256(payload := stored[_SEAL_BYTES:]).digest() == stored[:_SEAL_BYTES]:
            return safetensors.torch.load(payload)
    entry = compute()
    payload = safetensors.torch.save({name: value.contiguous() for name, value in entry.items()})
    with suppress(MSTError), atomic(path) as scratch:
        scratch.write_bytes(hashlib.sha256(payload).digest() + payload)
    return entry


def cached_tensor(key: tuple[str, ...], compute: Callable[[], Tensor]) -> Tensor:
    return cached(key, lambda: {"value": compute()})["value"]


def audio_digest(audio: Audio) -> str:
    digest = hashlib.sha256(f"{audio.sample_rate} {len(audio.waveform)}".encode())
    for channel in audio.waveform:
        digest.update(channel.detach().contiguous().numpy().data)
    return digest.hexdigest()


def model_digest(model: str | Path) -> str:
    """Of a model's folder, or the revision of one on the Hugging Face hub. Nothing is loaded."""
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
