"""What the user gives: pairwise preferences, and pictures with their texts."""

import logging
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from ...data.table import read_table, read_text
from ...errors import MSTError, bare_name
from ...features.picture import is_picture
from ...files import hash_file
from ...painting.rewards.axes import AXES
from ...paths import find_path

_TEXT_ALIASES = {"text": ("prompt", "caption")}
_SUFFIXES = (".png", ".jpg", ".jpeg", ".webp", ".bmp", ".tif", ".tiff", ".heic", ".heif")


@dataclass(frozen=True)
class Picture:
    """Equal to any other with the same content, so that a copy cannot cross into a held-out part."""

    digest: str
    path: Path = field(compare=False)


class Preference(NamedTuple):
    text: str
    preferred: Picture
    other: Picture


class Captioned(NamedTuple):
    text: str
    picture: Picture


def read_preferences(table: Path) -> dict[str, list[Preference]]:
    """Read preferences by axis, from the columns axis, text, preferred and other."""
    rows = read_table(table, ("axis", "text", "preferred", "other"), ("rater",), _TEXT_ALIASES)
    found: dict[str, list[Preference]] = {axis: [] for axis in AXES}
    pictures, same = _Pictures(table), 0
    for line, row in rows.items():
        if (axis := row.get("axis", "").lower()) not in AXES:
            raise MSTError(
                f"The axis on line {line} of {bare_name(table)} must be one of {', '.join(AXES)}, "
                f"but it is {row.get('axis', '')!r}."
            )
        preferred, other = (pictures.of(row, name, line) for name in ("preferred", "other"))
        if preferred == other:
            same += 1
        else:
            found[axis].append(Preference(_text(row.get("text", "")), preferred, other))
    if same == len(rows):
        raise MSTError(
            f"Every row of {bare_name(table)} compares a picture with itself; "
            "name two pictures in each."
        )
    if same:
        logging.getLogger(__name__).warning(
            "Left out of %s: %d rows that compare a picture with itself.", table, same
        )
    return {axis: pairs for axis, pairs in found.items() if pairs}


def read_captioned(source: Path) -> list[Captioned]:
    """Read pictures and texts from a table, from preferences, or from a folder with .txt files."""
    found = list(dict.fromkeys(_in_folder(source) if os.path.isdir(source) else _in_table(source)))
    if len({one.picture for one in found}) < 2:
        raise MSTError(
            f"{bare_name(source)} has fewer than two pictures; add more, as one is held out."
        )
    return found


def _in_table(table: Path) -> Iterator[Captioned]:
    aliases = _TEXT_ALIASES | {"image": ("preferred", "picture", "file_name")}
    pictures = _Pictures(table)
    for line, row in read_table(
        table, ("image", "text"), ("axis", "other", "rater"), aliases
    ).items():
        yield Captioned(_text(row.get("text", "")), pictures.of(row, "image", line))


def _in_folder(folder: Path) -> Iterator[Captioned]:
    for path in sorted(folder.glob("[!.]*")):
        if path.suffix.lower() in _SUFFIXES:
            if not (caption := path.with_suffix(".txt")).exists():
                raise MSTError(
                    f"{bare_name(path)} has no text; write what it shows in {caption.name}."
                )
            yield Captioned(" ".join(read_text(caption).split()), _picture(path))


class _Pictures:
    """The files that a table names, each read once."""

    def __init__(self, table: Path) -> None:
        self._table = table
        self._known: dict[str, Picture] = {}

    def of(self, row: Mapping[str, str], column: str, line: int) -> Picture:
        if not (name := row.get(column, "")):
            raise MSTError(
                f"Line {line} of {bare_name(self._table)} names no picture under {column}; add one."
            )
        if name not in self._known:
            try:
                self._known[name] = _picture(find_path(name, self._table.parent))
            except MSTError as error:
                raise MSTError(f"Line {line} of {bare_name(self._table)}: {error}") from error
        return self._known[name]


def _picture(path: Path) -> Picture:
    if not is_picture(path):
        raise MSTError(f"{bare_name(path)} is not a picture that can be read; try PNG or JPEG.")
    return Picture(hash_file(path), path)


def _text(cell: str) -> str:
    return " ".join(cell.split())
