"""Checking what the user named, and gathering its items."""

import os
from collections.abc import Sequence
from pathlib import Path

from ..errors import MSTError, bare_name
from ..files import require_output
from .dataset import INDEX
from .folder import read_folder
from .item import MAX_ITEMS, PICTURES, SOUNDS, WORK_FOLDER, Drop, Item, walk
from .listing import MELBENCH_TABLE, read_listing
from .settings import BuildSettings

_SPREADSHEETS = (".xlsx", ".xls", ".ods", ".numbers")


def gather(sources: Sequence[Path], folder: Path, settings: BuildSettings) -> list[Item | Drop]:
    """The items of every source, for a dataset in `folder`. Nothing is decoded or written."""
    for named in filter(None, (settings.clips, settings.pictures)):
        if not os.path.isdir(named):
            raise MSTError(f"{bare_name(named)} is not a folder; check its name.")
    _require_ours(folder, [*sources, settings.clips, settings.pictures, settings.demucs])
    found: list[Item | Drop] = []
    for source in sources:
        if source.suffix.lower() in _SPREADSHEETS:  # Numbers may save a folder
            raise MSTError(f"{bare_name(source)} is a spreadsheet; save it as CSV first.")
        if not os.path.isdir(source):
            if source.suffix.lower() in SOUNDS | PICTURES:
                raise MSTError(f"{bare_name(source)} is one file; name its folder, or a table.")
            tables = [source]
        elif not (tables := [path for path in walk(source) if MELBENCH_TABLE.fullmatch(path.name)]):
            if settings.clips and len(sources) == 1:
                raise MSTError(
                    f"--clips is for tables, but {bare_name(source)} is a folder of songs; "
                    "leave it out."
                )
            found += read_folder(source, settings.pictures)
        for table in tables:
            found += read_listing(table, settings.clips, settings.pictures)
    items = [item for item in found if isinstance(item, Item)]
    if len(items) > MAX_ITEMS:
        raise MSTError(
            f"There are {len(items):,} items, over the limit of {MAX_ITEMS:,}; give fewer."
        )
    _require_ours(folder, [path for item in items for path in (item.audio, item.image, item.cover)])
    return found


def _require_ours(folder: Path, inputs: Sequence[Path | None]) -> None:
    """Refuse a folder that holds an input, or anything that an earlier build did not make."""
    inside = Path(os.path.realpath(folder))
    for path in filter(None, inputs):
        if Path(os.path.realpath(path)).is_relative_to(inside):
            raise MSTError(
                f"{bare_name(folder)} holds the input {bare_name(path)}; "
                "choose a new folder for the dataset."
            )
    require_output(folder / INDEX, ())
    if inside.is_dir() and not (inside / WORK_FOLDER).is_dir() and any(inside.glob("[!.]*")):
        raise MSTError(
            f"{bare_name(folder)} is not empty, and was not made by this command; "
            "choose a new folder."
        )
