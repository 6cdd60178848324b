"""A dataset as it is stored: a folder of clips and pictures, listed in one versioned JSON file."""

import json
import os
from collections.abc import Iterable
from dataclasses import asdict, dataclass, fields
from pathlib import Path, PureWindowsPath
from typing import Any

from ..errors import MSTError, bare_name, require_version
from ..files import open_input, write_file

INDEX = "dataset.json"
SPLITS = ("train", "validation", "test")
_FORMAT, _VERSION = "mst-dataset", 1


@dataclass(frozen=True)
class Triplet:
    """A clip, its picture and its words. `split` is one of `SPLITS`.

    `text` is what a model is conditioned on, and `caption` what it was rewritten from.
    `caption_by` and `genre_by` name who labelled it: "user", a public dataset, or "model: NAME".
    Clips cut from one file share their `song`, and `source` is that file's name.
    """

    id: str
    audio: Path
    image: Path
    text: str
    genre: str
    split: str
    caption: str = ""
    caption_by: str = ""
    genre_by: str = ""
    song: str = ""
    source: str = ""


def read_dataset(folder: str | Path) -> list[Triplet]:
    """Every triplet in the stored order, with paths that start at `folder`."""
    index = Path(folder) / INDEX
    if not os.path.isfile(index):
        raise MSTError(
            f"{bare_name(folder)} holds no {INDEX}; make a dataset with mst dataset build."
        )
    with open_input(index) as file:
        try:
            stored = json.load(file)
            if stored["format"] != _FORMAT:
                raise ValueError(stored["format"])
            require_version(index, "dataset", stored["version"], _VERSION)
            triplets = [_triplet(record, index) for record in stored["triplets"]]
        except (ValueError, KeyError, TypeError, RecursionError) as error:
            raise MSTError(
                f"{bare_name(index)} is damaged or not a dataset; delete it and build again."
            ) from error
    _require_valid(triplets, index)
    return triplets


def write_dataset(folder: str | Path, triplets: Iterable[Triplet]) -> None:
    """Write the list. The clips and pictures belong inside `folder`, so that it can be moved."""
    index, triplets = Path(folder) / INDEX, list(triplets)
    _require_valid(triplets, index)
    records = [asdict(triplet) for triplet in triplets]
    for record in records:
        for name in ("audio", "image"):
            if not Path(os.path.abspath(record[name])).is_relative_to(os.path.abspath(folder)):
                raise MSTError(
                    f"{bare_name(record[name])} is outside the dataset {bare_name(folder)}; "
                    "copy it there."
                )
            record[name] = Path(os.path.relpath(record[name], folder)).as_posix()
    stored = {"format": _FORMAT, "version": _VERSION, "triplets": records}
    write_file(index, json.dumps(stored, indent=1).encode() + b"\n")


def _triplet(record: dict[str, Any], index: Path) -> Triplet:
    values = {field.name: record[field.name] for field in fields(Triplet) if field.name in record}
    if not all(isinstance(value, str) for value in values.values()):
        raise TypeError(record)
    for name in ("audio", "image"):
        path = PureWindowsPath(values[name])  # which knows both separators, and drives
        if path.anchor or ".." in path.parts:
            raise MSTError(
                f"{bare_name(index)} names {values[name]}, which is outside the dataset's folder; "
                "copy it there."
            )
        values[name] = index.parent.joinpath(*path.parts)
    return Triplet(**values)


def _require_valid(triplets: list[Triplet], index: Path) -> None:
    seen = set()
    for triplet in triplets:
        if triplet.split not in SPLITS:
            raise MSTError(
                f"The split of {triplet.id!r} in {bare_name(index)} must be one of "
                f"{', '.join(SPLITS)}, "
                f"but it is {triplet.split!r}."
            )
        if triplet.id in seen:
            raise MSTError(
                f"Two triplets in {bare_name(index)} have the id {triplet.id!r}; rename one."
            )
        seen.add(triplet.id)
