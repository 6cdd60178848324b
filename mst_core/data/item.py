"""What a source offers a dataset, before anything is decoded."""

import logging
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from ..errors import MSTError, bare_name
from ..features.genres import GENRES

WORK_FOLDER = ".mst-build"  # marks a folder as one that we built
MAX_ITEMS, _MAX_FILES = 100_000, 1_000_000
VIDEOS = {
    ".mp4", ".m4v", ".mkv", ".webm", ".mov", ".avi", ".mpg", ".mpeg", ".wmv", ".3gp", ".mts",
    ".m2ts", ".ogv", ".flv",
}  # fmt: skip
SOUNDS = VIDEOS | {
    ".wav", ".flac", ".mp3", ".ogg", ".oga", ".opus", ".m4a", ".aac", ".aif", ".aiff", ".aifc",
    ".wma", ".caf", ".ape", ".wv", ".mka", ".au",
}  # fmt: skip
PICTURES = {
    ".png", ".jpg", ".jpeg", ".jfif", ".webp", ".tif", ".tiff", ".bmp", ".gif", ".avif", ".heic",
    ".heif",
}  # fmt: skip
_OTHER_NAMES = {
    "electronic": ("electronica", "edm"),
    "folk": ("folk acoustic",),
    "metal": ("heavy metal",),
    "ambient": ("new age",),
    "cinematic": ("soundtrack", "soundtracks", "film score"),
    "hip hop": ("rap", "hip hop rap"),
    "R&B": ("rnb", "r and b", "rhythm and blues", "r&b soul"),
    "world": ("world traditional",),
}


@dataclass(frozen=True)
class Item:
    """`name` is how reports refer to it, and `by` who wrote its caption and stated its genre.

    Its picture is `image`; else a frame or the cover art in `audio`; else its folder's `cover`.
    Items with one `group` stay on one side of the split.
    """

    name: str
    audio: Path
    image: Path | None = None
    cover: Path | None = None
    caption: str = ""
    genre: str = ""
    by: str = "user"
    start_s: float = 0.0
    end_s: float | None = None
    group: str = ""


class Drop(NamedTuple):
    """Something left out. `reason` is one of a few fixed phrases, and `detail` a sentence."""

    name: str
    reason: str
    detail: str


class TooManyFiles(MSTError):
    """A folder is too large. This stops the build, where other faults only cost one item."""


def known_genre(name: str) -> str:
    """The one of `GENRES` that "Hip-Hop", "02 rnb" or "Jazz music" names, or else ""."""

    def letters(text: str) -> str:
        return re.sub(r"[\W_]+", "", text.casefold()).lstrip("0123456789").removesuffix("music")

    wanted = letters(name)
    return next((g for g in GENRES if wanted in map(letters, (g, *_OTHER_NAMES.get(g, ())))), "")


def walk(folder: Path) -> Iterator[Path]:
    """The files under `folder`, in a fixed order, but for hidden ones and built datasets."""
    seen, count = set(), 0
    for parent, folders, files in os.walk(folder, onerror=_warn, followlinks=True):
        if os.path.realpath(parent) in seen or WORK_FOLDER in folders:
            folders.clear()
            continue
        seen.add(os.path.realpath(parent))
        folders[:] = sorted(name for name in folders if not name.startswith((".", "__MACOSX")))
        count += len(files)
        if count > _MAX_FILES:
            raise TooManyFiles(
                f"{bare_name(folder)} holds over {_MAX_FILES:,} files; name a smaller folder."
            )
        yield from (Path(parent, name) for name in sorted(files) if not name.startswith("."))


def _warn(error: OSError) -> None:
    logging.getLogger(__name__).warning("%s is left out: %s.", error.filename, error.strerror)
