"""Errors that users see.

A message is one sentence that says what is wrong and then what to do next. ComfyUI's pop-up shows
only three lines, so it names a file by `bare_name` and stays within about 160 characters.
"""

import os
from collections.abc import Collection, Iterable
from importlib.util import find_spec
from pathlib import PurePath

_LONGEST_NAME = 60


class MSTError(Exception):
    """A problem the user can fix. ComfyUI shows the message; `mst` prints it and exits 1."""


def bare_name(path: str | os.PathLike[str]) -> str:
    """A file's or folder's name for a message: on one line, and shortened in the middle if long."""
    name = " ".join((PurePath(path).name or os.fspath(path)).splitlines())
    half = _LONGEST_NAME // 2
    return name if len(name) <= _LONGEST_NAME else f"{name[: half - 3]}...{name[-half:]}"


def listed(items: Iterable[str], word: str = "and") -> str:
    """Such as "harp, flute and cello"."""
    *others, last = list(items) or [""]
    return f"{', '.join(others)} {word} {last}" if others else last


def require_range(name: str, value: float, low: float, high: float) -> None:
    """Refuse a value outside `low`..`high`, NaN included. `name` is the user's name for it."""
    if not low <= value <= high:
        raise MSTError(f"{name} must be between {low} and {high}, but it is {value}.")


def require_choice(name: str, value: str, choices: Collection[str]) -> None:
    """Refuse a value that is not one of `choices`."""
    if value not in choices:
        raise MSTError(f"{name} must be one of {', '.join(choices)}, but it is {value!r}.")


def require_version(path: PurePath, noun: str, version: int, newest: int) -> None:
    """Refuse a file, which is a `noun`, in a later format than the `newest` that is known."""
    if version > newest:
        raise MSTError(
            f"{bare_name(path)} is a {noun} of version {version}, but this release reads up to "
            f"version {newest}; upgrade music-style-transfer."
        )


def require_extra(needs: str, extra: str, *packages: str) -> None:
    """Refuse unless `packages`, of the project's `extra`, are there. `needs` opens the sentence."""
    if missing := " and ".join(name for name in packages if not find_spec(name)):
        raise MSTError(f'{needs} {missing}; pip install ".[{extra}]" in the project folder.')
