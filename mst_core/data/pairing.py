"""Finding each result's source, in two folders of recordings."""

from collections import defaultdict
from pathlib import Path

from ..errors import MSTError, bare_name
from ..paths import folded
from .item import SOUNDS, walk

_SEPARATORS = "._- "


def recordings(folder: Path) -> list[Path]:
    """The audio files in `folder` and its subfolders. It is an error if there are none."""
    if not folder.is_dir():
        fault = "is not a folder" if folder.exists() else "does not exist"
        raise MSTError(f"{bare_name(folder)} {fault}; name a folder of recordings.")
    if not (found := [path for path in walk(folder) if path.suffix.lower() in SOUNDS]):
        raise MSTError(f"{bare_name(folder)} holds no recordings; name a folder of them.")
    return found


def pair_by_name(sources: Path, results: Path) -> tuple[list[tuple[Path, Path]], list[Path]]:
    """Each result with its source, and then the sources that have no result.

    `song.wav` is the source of `song.flac`, and of `song.jazz.flac`, `song-2.flac` and the like
    unless they have one of their own. Letter case does not count.
    """
    if sources.is_file() or results.is_file():
        raise MSTError(
            f"{bare_name(sources)} and {bare_name(results)} must be two files or two folders."
        )
    originals, restyled = _without(sources, results), _without(results, sources)
    named = defaultdict(list)
    for path in originals:
        named[_name(path, sources)].append(path)
    pairs = []
    for result in restyled:
        name = _name(result, results)
        starts = (name[:end] for end in range(len(name) - 1, 0, -1) if name[end] in _SEPARATORS)
        found = next((named[start] for start in (name, *starts) if start in named), [])
        found = [path for path in found if path.name == result.name] or found
        if not found:
            raise MSTError(
                f"{bare_name(result)} has no source in {bare_name(sources)}; "
                "give the two the same name."
            )
        if len(found) > 1:
            raise MSTError(
                f"{bare_name(result)} could come from {found[0].name} or {found[1].name}; "
                "rename one."
            )
        pairs.append((found[0], result))
    used = {source for source, _ in pairs}
    return pairs, [path for path in originals if path not in used]


def _without(folder: Path, other: Path) -> list[Path]:
    """The recordings of `folder`, less those of `other` if that lies inside it."""
    found, outer, inner = recordings(folder), folder.resolve(), other.resolve()
    if outer not in inner.parents:
        return found
    return [path for path in found if not path.is_relative_to(folder / inner.relative_to(outer))]


def _name(path: Path, folder: Path) -> str:
    name = path.relative_to(folder).with_suffix("").as_posix()
    return folded(name)
