"""Items from a table: the user's own, MusicCaps, or MeLBench."""

import json
import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from functools import cached_property
from pathlib import Path, PureWindowsPath

from ..errors import MSTError, bare_name
from ..paths import find_path, folded
from ..storyboard import parse_time
from .item import PICTURES, SOUNDS, VIDEOS, Drop, Item, TooManyFiles, known_genre, walk
from .table import Row, read_rows, read_text

MELBENCH_TABLE = re.compile(r"modified_(.+)_csv_file\.csv", re.IGNORECASE)
_VIDEO_COLUMNS = {"ytid": "MusicCaps", "youtube_video_id": "MeLBench"}
_ID_LENGTH = 11
_TIMES = ("_s", "_sec", "_seconds", "_time", "_time_s", "_timestamp", "time")
_ALIASES = {
    "audio": (
        "audio_path", "audio_file", "file", "file_name", "filename", "path", "location", "song",
        "music", "clip", "video",
    ),
    "image": ("image_path", "image_file", "img_path", "picture", "photo", "cover"),
    "caption": ("captions", "annotation", "text", "description", "prompt"),
    "start": tuple(f"start{ending}" for ending in _TIMES),
    "end": tuple(f"end{ending}" for ending in _TIMES),
}  # fmt: skip
_UNUSED = ("audioset_positive_labels", "aspect_list", "author_id", "is_balanced_subset", "is_audioset_eval")  # fmt: skip


class FileIndex:
    """The files under some folders, which are listed only once a name has to be looked up."""

    def __init__(self, folders: list[Path], suffixes: Collection[str]) -> None:
        self.folders, self._suffixes = folders, suffixes

    def find(self, typed: str, *within: Path) -> Path | None:
        """The file that a table names, in any letter case and with or without its suffix.

        A path from another machine is matched by its end, but never to another album's track.
        """
        for folder in (*within, *self.folders):
            if os.path.isfile(path := find_path(typed, folder)):
                return path
        *parents, name = [folded(part) for part in PureWindowsPath(typed).parts] or [""]
        found = {
            file
            for file, held in self._by_name.get(name, ())
            if all(a == b for a, b in zip(reversed(parents), reversed(held), strict=False))
        }
        if len(found) > 1:
            one, other, *_ = (Path(*file.parts[-2:]) for file in sorted(found))
            raise MSTError(f"{typed} could be {one} or {other}; give its whole path.")
        return next(iter(found), None)

    def of_video(self, video: str) -> list[Path]:
        """The files with a YouTube id anywhere in their name, as downloaders differ in that."""
        return self._by_id.get(video, [])

    @cached_property
    def _files(self) -> list[tuple[Path, Path]]:
        return [
            (file, folder)
            for folder in self.folders
            for file in walk(folder)
            if file.suffix.lower() in self._suffixes
        ]

    @cached_property
    def _by_name(self) -> dict[str, list[tuple[Path, list[str]]]]:
        index = defaultdict(list)
        for file, folder in self._files:
            held = [folded(part) for part in file.parent.relative_to(folder).parts]
            for name in (file.name, file.stem):
                index[folded(name)].append((Path(os.path.abspath(file)), held))
        return index

    @cached_property
    def _by_id(self) -> dict[str, list[Path]]:
        index = defaultdict(list)
        for file, _ in self._files:
            for at in range(max(1, len(file.stem) - _ID_LENGTH + 1)):
                index[file.stem[at : at + _ID_LENGTH]].append(file)
        return index


def read_listing(table: Path, clips: Path | None, pictures: Path | None) -> Iterator[Item | Drop]:
    """Read a table's rows. Files are looked for under `clips` and `pictures`, or else beside the table."""
    rows = _rows(table)
    sounds = FileIndex([clips or table.parent], SOUNDS)
    images = FileIndex([pictures] if pictures else [table.parent, *filter(None, [clips])], PICTURES)
    # MeLBench has a table and a folder of pictures for each genre.
    melbench = MELBENCH_TABLE.fullmatch(table.name)
    homes = [f / melbench[1] / "images" for f in images.folders] if melbench else [table.parent]
    for line, whole in rows.items():
        row = whole.cells
        column = next((column for column in _VIDEO_COLUMNS if column in row), "")
        video, name = _video_id(row.get(column, "")), f"{table} line {line}"
        reason = "bad row"
        try:
            if whole.fault:
                raise MSTError(f"It {whole.fault}")
            start_s, end_s = _seconds(row, "start") or 0.0, _seconds(row, "end")
            if end_s is not None and end_s <= start_s:
                raise MSTError(f"Its end, {end_s:g} s, is not after its start, {start_s:g} s.")
            if not (video or "audio" in row):
                raise MSTError("It names no audio.")
            reason = "missing file"
            image = next(iter(images.of_video(video)), None) if video else None
            if "image" in row and not (image := images.find(row["image"], *homes)):
                raise MSTError(
                    f"{row['image']} is not in {bare_name(images.folders[0])}; see --pictures."
                )
            if "audio" in row:
                audio = sounds.find(row["audio"], table.parent)
            else:
                audio = _download(sounds.of_video(video), video, start_s, needs_frame=not image)
            if audio is None:
                wanted = row.get("audio", f"A file with {video} in its name")
                raise MSTError(f"{wanted} is not in {bare_name(sounds.folders[0])}; see --clips.")
        except TooManyFiles:
            raise
        except MSTError as error:
            yield Drop(name, reason, str(error))
            continue
        stated = row.get("genre", "")
        genre = known_genre(stated or (melbench[1] if melbench else "")) or folded(stated)
        by, group = _VIDEO_COLUMNS.get(column, "user"), folded(row.get("group", "")) or video
        yield Item(
            name, audio, image, None, row.get("caption", ""), genre, by, start_s, end_s, group
        )


def _rows(table: Path) -> dict[int, Row]:
    if table.suffix.lower() in (".json", ".jsonl"):
        rows = _json_lines(table)
    else:
        optional = ("image", "caption", "genre", "start", "end", "group", *_UNUSED)
        rows = read_rows(table, [("audio", *_VIDEO_COLUMNS)], optional, _ALIASES)
    columns = {column for row in rows.values() for column in row.cells}
    for column in sorted(columns):
        for edge in {"start", "end"} - columns:
            if edge in re.split(r"[\W_]+", column):  # passing it over would take the wrong music
                raise MSTError(
                    f"{bare_name(table)} has a column {column!r}; name it {edge}, in seconds."
                )
    return rows


def _json_lines(table: Path) -> dict[int, Row]:
    """One object a line, which is what the code of MeLBench's authors trains on."""
    names = {other: name for name, others in _ALIASES.items() for other in others}
    rows = {}
    for line, text in enumerate(read_text(table).split("\n"), start=1):
        try:
            cells = json.loads(text.strip() or "{}").items()
        except (ValueError, AttributeError, RecursionError) as error:
            raise MSTError(
                f"Line {line} of {bare_name(table)} is not a JSON object; write one a line."
            ) from error
        if row := {
            names.get(k.lower(), k.lower()): str(v) for k, v in cells if v not in (None, "")
        }:
            rows[line] = Row(row, ())
    if not rows:
        raise MSTError(f"{bare_name(table)} has no rows; add some.")
    return rows


def _video_id(text: str) -> str:
    link = re.search(rf"(?:[?&]v=|youtu\.be/)([\w-]{{{_ID_LENGTH}}})", text)
    return link[1] if link else text


def _download(files: list[Path], video: str, start_s: float, *, needs_frame: bool) -> Path | None:
    """Of one video's files, the one cut at `start_s`, and with a picture if one is needed."""

    def fit(file: Path) -> tuple[bool, bool]:
        number = re.search(r"\d+(\.\d+)?", file.stem.partition(video)[2])
        is_named = number is not None and float(number[0]) in (start_s, 1000 * start_s)
        return is_named, (file.suffix.lower() in VIDEOS) == needs_frame

    return max(files, key=fit, default=None)


def _seconds(row: dict[str, str], column: str) -> float | None:
    """90, 90.0, "90,0", "90 s", 1:30 and 0:01:30 are one time."""
    if column not in row:
        return None
    return parse_time(f"Its {column}", row[column])
