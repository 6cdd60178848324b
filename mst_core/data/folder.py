"""Items from a folder of songs, pictures and captions."""

import logging
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from ..errors import MSTError, bare_name
from ..paths import folded
from .item import PICTURES, SOUNDS, Drop, Item, known_genre, walk
from .table import read_text

_COVERS = ("cover", "folder", "front", "album", "albumart", "artwork")
_FOLDER_CAPTIONS = ("caption", "description", "prompt")
_DISC = re.compile(r"(cd|dis[ck])[\s_-]*\d+", re.IGNORECASE)


def read_folder(folder: Path, more_pictures: Path | None = None) -> Iterator[Item | Drop]:
    """Every song with whatever belongs to it, and every picture that belongs to none."""
    files = list(walk(folder))
    songs, pictures, texts, tables = (
        [path for path in files if path.suffix.lower() in suffixes]
        for suffixes in (SOUNDS, PICTURES, {".txt", ".caption"}, {".csv", ".tsv", ".jsonl"})
    )
    if more_pictures:
        others = (path for path in walk(more_pictures) if path.suffix.lower() in PICTURES)
        pictures = list({os.path.abspath(path): path for path in (*others, *pictures)}.values())
    if not songs:
        raise MSTError(
            f"{bare_name(folder)} holds no audio or video files; name a folder of songs."
        )
    if tables:
        logging.getLogger(__name__).warning(
            "The table %s is not read; to use it, name it in place of its folder.", tables[0]
        )
    images, captions = _by_name(songs, pictures), _by_name(songs, texts)
    covers = _by_folder(pictures, _COVERS, or_alone=set(pictures) - set(images.values()))
    shared_captions = _by_folder(texts, _FOLDER_CAPTIONS)
    used = set(images.values())
    for song in songs:
        name = song.relative_to(folder)
        homes = song.parents[: 2 if _DISC.fullmatch(song.parent.name) else 1]
        cover = next(filter(None, map(covers.get, homes)), None)
        text = captions.get(song) or next(filter(None, map(shared_captions.get, homes)), None)
        used |= {cover} if cover else set()
        genres = map(known_genre, reversed((folder.resolve().name, *name.parent.parts)))
        try:
            caption = read_text(text) if text and text.stat().st_size else ""
        except (MSTError, OSError) as error:
            yield Drop(str(song), "broken caption", str(error))
        else:
            yield Item(
                str(song), song, images.get(song), cover, caption, next(filter(None, genres), "")
            )
    for picture in pictures:
        if picture not in used:
            yield Drop(str(picture), "no song", "No song has this picture's name, or several do.")


def _by_name(songs: list[Path], others: list[Path]) -> dict[Path, Path]:
    """Each song's namesake: beside it, in a parallel folder, or anywhere if there is no doubt.

    Every album has a track 01, so a name only pairs two folders that have no rival for it.
    """
    views: tuple[Callable[[tuple[str, ...]], list[tuple[str, ...]]], ...] = (
        lambda parts: [parts],
        lambda parts: [parts, *(parts[:at] + parts[at + 1 :] for at in range(len(parts)))],
        lambda parts: [()],
    )
    pairs: dict[Path, Path] = {}
    for view in views:
        places: dict[object, tuple[list[Path], list[Path]]] = defaultdict(lambda: ([], []))
        for side, paths in enumerate((songs, others)):
            for path in paths:
                stem = _stem(path) if side else folded(path.stem).strip()
                for seen in view(tuple(map(folded, path.parent.parts))):
                    places[stem, seen][side].append(path)
        taken = set()
        for named, found in places.values():
            if len({song.parent for song in named}) == len({path.parent for path in found}) == 1:
                for song in named:
                    pairs.setdefault(song, found[0])
                taken.update(found)
        songs = [song for song in songs if song not in pairs]
        others = [path for path in others if path not in taken]
    return pairs


def _stem(path: Path) -> str:
    """The song's name in Song.jpg, song.mp3.jpg, song_cover.jpg and song_prompt.txt."""
    stem = folded(path.stem).strip()
    before, dot, suffix = stem.rpartition(".")
    return before if dot + suffix in SOUNDS else re.sub(r"[._](cover|caption|prompt)$", "", stem)


def _by_folder(
    paths: list[Path], names: tuple[str, ...], or_alone: Iterable[Path] = ()
) -> dict[Path, Path]:
    """Each folder's file with the first of `names`, or its only file if that is in `or_alone`."""
    within = defaultdict(list)
    for path in paths:
        within[path.parent].append(path)
    found = {path.parent: path for path in or_alone if len(within[path.parent]) == 1}
    for name in reversed(names):
        found |= {path.parent: path for path in paths if folded(path.stem) == name}
    return found
