"""Paths as people type them, in any table or on the command line."""

import os
import time
import unicodedata
from collections import defaultdict
from functools import lru_cache
from pathlib import Path

from .errors import MSTError, bare_name

_SETTLED_S = 2  # the coarsest clock of a file system, which is FAT's


def folded(name: str) -> str:
    """Equal for names that differ in letter case, or in how macOS and others spell accents."""
    return unicodedata.normalize("NFC", name).casefold()


def typed_path(typed: str, folder: Path = Path()) -> Path:
    """The path as it is spelt, from `folder`. An output goes exactly there.

    It may start with ~, use Windows's separators, and keep the quotes of "Copy as path".
    """
    if os.path.lexists(folder / typed):
        return folder / typed
    if len(typed) > 2 and typed[0] == typed[-1] and typed[0] in "\"'":
        typed = typed[1:-1]
    return folder / os.path.expanduser(typed.replace("\\", "/"))


def find_path(typed: str, folder: Path = Path()) -> Path:
    """The input that `typed` names. If there is none, it is `typed_path`, for the reader to refuse.

    A name that is not there as spelt is matched as macOS would, whatever its accents and case.
    """
    path = typed_path(typed, folder)
    if os.path.lexists(path):
        return path
    found = Path()
    for part in path.parts:
        names = [part] if os.path.lexists(found / part) else _spellings(found, part)
        if not names:
            return path
        if len(names) > 1:
            one, other, *_ = map(bare_name, names)
            raise MSTError(f"{bare_name(part)} could be {one} or {other}; spell it as one of them.")
        found /= names[0]
    return found


def find_paths(typed: str, folder: Path = Path()) -> tuple[Path, ...]:
    """Several inputs: one a line, or with | between them."""
    names: list[str] = []
    for line in typed.splitlines():
        is_one = os.path.exists(find_path(line, folder))
        names += [line] if is_one else [name.strip() for name in line.split("|")]
    return tuple(find_path(name, folder) for name in names if name)


def _spellings(folder: Path, name: str) -> list[str]:
    try:
        changed_s = folder.stat().st_mtime
        # A long table asks about one folder many times, so a settled folder is listed only once.
        index = _index if abs(time.time() - changed_s) > _SETTLED_S else _index.__wrapped__
        names = index(os.path.abspath(folder), changed_s).get(folded(name), [])
    except OSError:
        return []
    composed = unicodedata.normalize("NFC", name)
    return [one for one in names if unicodedata.normalize("NFC", one) == composed] or names


@lru_cache(maxsize=16)
def _index(folder: str, changed_s: float) -> dict[str, list[str]]:
    index = defaultdict(list)
    for name in sorted(os.listdir(folder)):
        index[folded(name)].append(name)
    return index
