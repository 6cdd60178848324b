"""Opening the user's files, and writing ours whole or not at all."""

import hashlib
import os
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from platformdirs import user_cache_path

from .errors import MSTError

DEMO_CLIP = Path(__file__).with_name("demo") / "mst_demo.ogg"


def cache_folder(usual: str | Path | None = None) -> Path:
    """For what can be made again: `MST_CACHE` if that is set, else `usual`, else the user's cache."""
    chosen = os.environ.get("MST_CACHE") or usual
    return Path(chosen or user_cache_path("music-style-transfer", appauthor=False)).expanduser()


def open_input(path: Path) -> BinaryIO:
    """Open a file that the user named, or say what is wrong with it."""
    try:
        if not path.exists():
            raise MSTError(f"{path} does not exist.")
        if not path.is_file():
            raise MSTError(f"{path} is not a file.")
        if path.stat().st_size == 0:
            raise MSTError(f"{path} is empty.")
        return path.open("rb")
    except OSError as error:
        raise MSTError(f"{path} cannot be opened: {error.strerror}.") from error


def identity(path: Path) -> object:
    """Equal for two paths to one file, whatever links or letter case lie between them."""
    try:
        status = path.stat()
    except OSError:
        return os.path.normcase(os.path.realpath(path))
    return status.st_dev, status.st_ino


def require_output(path: Path, inputs: Iterable[Path]) -> None:
    """Refuse a place that cannot be written, or that holds one of `inputs`. Writes nothing."""
    if identity(path) in map(identity, inputs):
        raise MSTError(f"{path} is also an input, and inputs are never overwritten.")
    if os.path.isdir(path):
        raise MSTError(f"{path} is a folder, not a file name.")
    folder = next(parent for parent in path.absolute().parents if os.path.exists(parent))
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise MSTError(f"{path} cannot be written, because {folder} is not a writable folder.")


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a scratch path beside `path`, which replaces it if the block ends without error."""
    scratch = path.with_name(f".{_mark(path)}{secrets.token_hex(6)}.part")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield scratch
            os.replace(scratch, path)
        finally:
            scratch.unlink(missing_ok=True)
    except OSError as error:
        raise MSTError(f"{path} could not be written: {error.strerror}.") from error


def sweep(path: Path) -> None:
    """Remove what a killed process left of a write to `path`."""
    for scratch in path.parent.glob(f".{_mark(path)}*.part"):
        with suppress(OSError):
            scratch.unlink()


def _mark(path: Path) -> str:
    return hashlib.sha256(os.fsencode(path.name)).hexdigest()[:12]
