"""What a saved file says about itself in its comment tag: its settings, its place and its seal."""

import hashlib
import json
import mmap
import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..audio import ogg
from ..audio.read import read_comment
from ..errors import MSTError
from ..files import hash_file
from ..paths import folded

_KIND, _VERSION = "music-style-transfer", 1
_LONGEST = 300  # characters of one value; a WAV's tag holds little
_LEFT_OUT = ("output", "report", "midi", "stems", "device")
_DIGITS = 20
_SEAL = b'"seal": "'


def record(job: str, settings: Mapping[str, Any], place: str = "") -> str:
    """JSON. Files are given by name alone, as their folders may say who made them.

    `job` is the run's fingerprint. A file that the user did not name carries its `place`; the main
    output has none, and has room for `seal` instead.
    """

    def shown(value: Any) -> Any:
        if isinstance(value, tuple):
            return "|".join(map(shown, value))[:_LONGEST]
        value = value.name if isinstance(value, Path) else value
        return value[:_LONGEST] if isinstance(value, str) else value

    return json.dumps(
        {"made_by": _KIND, "version": _VERSION, "job": job}
        | ({"place": place} if place else {"seal": "0" * _DIGITS})
        | {
            name: shown(value)
            for name, value in settings.items()
            if value not in (None, "", ()) and name not in _LEFT_OUT
        },
        ensure_ascii=True,
    )


def read_record(path: str | Path) -> dict[str, Any] | None:
    """The settings that made an audio file; None if it was made some other way."""
    with suppress(ValueError):
        found = json.loads(read_comment(path))
        if isinstance(found, dict) and found.get("made_by") == _KIND:
            return found
    return None


def recorded_job(path: Path) -> str | None:
    """The fingerprint of the run that made a file; None for any other file, or for no file."""
    with suppress(MSTError):
        return (read_record(path) or {}).get("job")
    return None


def place_mark(path: Path, owner: str) -> str:
    """Says that a file was written under this name for `owner`, so a renamed copy is the user's."""
    return hashlib.sha256(os.fsencode(folded(f"{owner}/{path.name}"))).hexdigest()[:_DIGITS]


def has_place(path: Path, mark: str) -> bool:
    """Whether a file of any format carries `mark`, even if it has been cut too short to open."""
    return _find(path, mark.encode()) >= 0


def has_seal(path: Path) -> bool:
    return _find(path, _SEAL) >= 0


def seal(main: Path, others: Iterable[Path]) -> None:
    """Put a checksum into the tag of `main`, of all that follows it there and of the `others`."""
    at = _find(main, _SEAL + b"0" * _DIGITS) + len(_SEAL)
    if at < len(_SEAL):
        raise ValueError(f"{main.name} has no room for a seal.")
    with main.open("r+b") as file:
        file.seek(at)
        file.write(_checksum(main, at, others))
        if file.seek(0) == 0 and file.read(4) == ogg.MAGIC:
            ogg.mend_checksum(file, at)


def is_sealed(main: Path, others: Iterable[Path]) -> bool:
    """Whether `main` and the `others` are just the files that were sealed, and unchanged."""
    at = _find(main, _SEAL) + len(_SEAL)
    with suppress(MSTError):
        return at >= len(_SEAL) and _find(main, _checksum(main, at, others)) == at
    return False


def _checksum(main: Path, at: int, others: Iterable[Path]) -> bytes:
    hashes = [hash_file(main, at + _DIGITS), *sorted(map(hash_file, others))]
    return hashlib.sha256(" ".join(hashes).encode()).hexdigest()[:_DIGITS].encode()


def _find(path: Path, text: bytes) -> int:
    try:
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as view:
            return view.find(text)
    except (OSError, ValueError):  # an empty file cannot be mapped
        return -1
