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
from torch.utils._pytree import tree_map

from .errors import MSTError
from .files import atomic, cache_folder, hash_file
from .types import Audio

_VERSION = 3  # raise it when anything that `cached` keeps changes its values
_PACKAGE = Path(__file__).parent
_SOURCES = (".py", ".safetensors", ".json", ".toml", ".csv")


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


def cached[Value](key: tuple[object, ...], compute: Callable[[], Value]) -> Value:
    """The tensors that `compute` returns, kept in the user's cache. `key` must determine them."""
    # They are cloned, as a view would be stored whole.
    stored = DiskCache(cache_folder() / "features")
    return stored.get(digest(_VERSION, key), lambda: tree_map(torch.clone, compute()))


def digest(*parts: object) -> str:
    """A key for plain data."""
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]


def audio_digest(audio: Audio) -> str:
    """A key for a recording's samples. Every restyle takes one, so the hash is a fast one."""
    hashed = xxhash.xxh3_128(f"{audio.sample_rate} {len(audio.waveform)}".encode())
    for channel in audio.waveform:
        hashed.update(channel.detach().contiguous().numpy().data)
    return hashed.hexdigest()


def content_digest(path: Path, counts: Callable[[str], bool] = lambda name: True) -> str:
    """A key for a file's bytes, or for the names and bytes of each file in a folder that `counts`."""
    if not path.is_dir():
        return hash_file(path)
    names = sorted(file.relative_to(path).as_posix() for file in path.rglob("*"))
    files = ((name, path / name) for name in filter(counts, names) if "/." not in f"/{name}")
    return digest([(name, hash_file(f)) for name, f in files if f.is_file() and f.stat().st_size])


def package_digest(counts: Callable[[str], bool] = lambda name: True) -> str:
    """A key for this package's code, tables and weights, or for those whose path `counts`."""
    return content_digest(_PACKAGE, lambda name: name.endswith(_SOURCES) and counts(name))
