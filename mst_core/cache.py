"""The disk cache for results that are slow to work out, and the digests that name them."""

import hashlib
import io
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import torch
import xxhash

from .errors import MSTError
from .files import atomic
from .types import Audio


class DiskCache:
    """Tensors and plain data in a folder, one file for each key, as `torch.save` writes them.

    An entry appears whole or not at all, so processes may share the folder. One that is damaged
    counts as missing.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def path(self, key: str) -> Path:
        return self._folder / f"{key}.pt"

    def load(self, key: str) -> Any:
        """What was saved under `key`, or None."""
        with suppress(Exception):  # a damaged file can raise anything
            stored = self.path(key).read_bytes()
            if ZipFile(io.BytesIO(stored)).testzip() is None:  # torch ignores the checksums
                return torch.load(io.BytesIO(stored), map_location="cpu", weights_only=True)
        return None

    def save(self, key: str, value: Any) -> None:
        with atomic(self.path(key)) as scratch, scratch.open("wb") as file:
            torch.save(value, file)

    def get[Value](self, key: str, compute: Callable[[], Value]) -> Value:
        """What `compute` returns, which `key` must determine. The folder need not be writable."""
        if (value := self.load(key)) is None:
            value = compute()
            with suppress(MSTError):
                self.save(key, value)
        return value


def digest(*parts: object) -> str:
    """A key for plain data."""
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]


def audio_digest(audio: Audio) -> str:
    """A key for a recording's samples. Every restyle takes one, so the hash is a fast one."""
    hashed = xxhash.xxh3_128(f"{audio.sample_rate} {len(audio.waveform)}".encode())
    for channel in audio.waveform:
        hashed.update(channel.detach().contiguous().numpy().data)
    return hashed.hexdigest()
