"""Opening the user's files, deciding where ours may go, and writing them whole or not at all."""

import errno
import hashlib
import os
import re
import secrets
import shutil
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from platformdirs import user_cache_path

from .errors import MSTError, bare_name, listed
from .interrupts import uninterrupted
from .paths import folded

DEMO_CLIP = Path(__file__).with_name("demo") / "mst_demo.ogg"
_SCRATCH = re.compile(r"\.([0-9a-f]{12})([0-9a-f]{12})?\.part")
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def cache_folder(usual: str | Path | None = None) -> Path:
    """The folder for caches: `MST_CACHE` if that is set, else `usual`, else the user's own."""
    chosen = os.environ.get("MST_CACHE") or usual
    return Path(chosen or user_cache_path("music-style-transfer", appauthor=False)).expanduser()


def open_input(path: Path) -> BinaryIO:
    """Open a file that the user named, or say what is wrong with it."""
    name = bare_name(path)
    try:
        if not path.exists():
            where = f" in the folder {bare_name(path.parent)}" if path.parent.name else ""
            raise MSTError(f"{name} does not exist{where}; check its name and its folder.")
        if not path.is_file():
            raise MSTError(f"{name} is not a file; name a file, not a folder or a device.")
        if path.stat().st_size == 0:
            raise MSTError(f"{name} is empty; save or copy it again.")
        return path.open("rb")
    except OSError as error:
        raise MSTError(
            f"{name} cannot be opened ({error.strerror}); check its name and its permissions."
        ) from error


def hash_file(path: Path, start: int = 0) -> str:
    """The SHA-256 of a file's bytes from `start` on, in hexadecimal."""
    with open_input(path) as file:
        file.seek(start)
        return hashlib.file_digest(file, "sha256").hexdigest()  # type: ignore[call-overload]


def resolved(path: Path) -> Path:
    """Where a write to `path` lands, once its folders have been made. A final link is not followed."""
    if path.name in ("", ".."):
        return Path(os.path.realpath(path))
    return Path(os.path.realpath(path.parent), path.name)


def identity(path: Path) -> Hashable:
    """Equal for two paths to one file, whatever links, dots or missing folders lie between them.

    Names that are not there yet are compared as macOS and Windows would, without letter case.
    """
    real = Path(os.path.realpath(path))
    for place in (real, *real.parents):
        with suppress(OSError):
            status = place.stat()
            number = status.st_ino or folded(str(place))  # some network drives number nothing
            return status.st_dev, number, folded(str(real.relative_to(place)))
    return folded(str(real))


def require_outputs(
    named: Iterable[Path],
    inputs: Iterable[Path] = (),
    *,
    unnamed: Iterable[Path] = (),
    is_ours: Callable[[Path], bool] = lambda path: False,
) -> None:
    """Decide whether a command may write its files, before slow work. This writes nothing.

    No file may replace one of `inputs`, or another of these. Those that the user `named` may
    replace any other file. The `unnamed` ones, such as further takes or the files of an output
    folder, may replace only a file that `is_ours` recognises as made by an earlier run.
    """
    unnamed, kept, places = list(unnamed), set(map(identity, inputs)), {}
    for path in (*named, *unnamed):
        place, name = identity(path), bare_name(path)
        if place in kept:
            raise MSTError(
                f"{name} is also an input, which is never overwritten; name another output."
            )
        if place in places:
            raise MSTError(f"{name} would be written twice; give each output a name of its own.")
        places[place] = path
        _require_writable(resolved(path))
    for folder in {folder for path in places.values() for folder in resolved(path).parents}:
        if not os.path.isdir(folder) and identity(folder) in places:
            raise MSTError(f"{bare_name(folder)} is named as a file and as a folder; rename one.")
    for path in map(resolved, unnamed):
        if os.path.islink(path) or (os.path.exists(path) and not is_ours(path)):
            raise MSTError(
                f"{bare_name(path)} would be replaced, and is not from an earlier run; "
                "move it, or name another output."
            )


def require_output(path: Path, inputs: Iterable[Path] = ()) -> None:
    """`require_outputs` for one file that the user named."""
    require_outputs([path], inputs)


def require_suffix(path: Path, suffixes: Collection[str]) -> str:
    """The suffix of an output in lower case, which must be one of `suffixes`."""
    if path.suffix.lower() not in suffixes:
        raise MSTError(f"{bare_name(path)} must end in {listed(suffixes, 'or')}.")
    return path.suffix.lower()


def _require_writable(path: Path) -> None:
    name = bare_name(path)
    if os.path.isdir(path):
        raise MSTError(f"{name} is a folder, not a file name; add the file's name to it.")
    if os.path.exists(path) and not (os.path.isfile(path) and os.access(path, os.W_OK)):
        raise MSTError(f"{name} is read-only, or not an ordinary file; name another output.")
    folder = next((parent for parent in path.parents if os.path.lexists(parent)), path.parent)
    if not os.path.isdir(folder) or not os.access(folder, os.W_OK):
        raise MSTError(
            f"{name} cannot be written, as {bare_name(folder)} is not a writable folder; "
            "choose another."
        )
    with _writing(path):
        for part in path.relative_to(folder).parts:
            with suppress(FileNotFoundError):
                os.lstat(folder / part)  # fails on a name that this disk cannot hold


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a scratch path beside `path`, which replaces it if the block ends without error."""
    _require_writable(resolved(path))
    scratch = _scratch(path.parent, path)
    with _writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield scratch
            os.replace(scratch, path)
        finally:
            _remove(scratch)


def write_file(path: Path, content: bytes) -> None:
    with atomic(path) as scratch:
        scratch.write_bytes(content)


@contextmanager
def atomic_set(last: Path, stale: Iterable[Path] = ()) -> Iterator[Callable[[Path], Path]]:
    """`atomic` for files that belong together. Yields a function from a path to its scratch path.

    Once all are written, the `stale` files are removed and the new ones take their places, `last`
    at the end. Ctrl+C leaves either the old set or the new one. A scratch path has the file's name.
    """
    folders: dict[Path, Path] = {}
    staged: dict[Path, Path] = {}

    def stage(path: Path) -> Path:
        folder = folders.setdefault(path.parent, _scratch(path.parent, last))
        folder.mkdir(parents=True, exist_ok=True)
        return staged.setdefault(path, folder / path.name)

    with _writing(last):
        try:
            yield stage
            with uninterrupted():
                for path in set(map(resolved, stale)) - set(map(resolved, staged)):
                    with _writing(path):
                        path.unlink(missing_ok=True)
                for path in sorted(staged, key=lambda path: path == last):
                    with _writing(path):
                        os.replace(staged[path], path)
        finally:
            _remove(*folders.values())


def sweep(folder: Path, of: Path | None = None) -> None:
    """Remove what killed processes left in `folder` of any write, or of those `of` one file."""
    with suppress(OSError):
        for name in os.listdir(folder):
            if (found := _SCRATCH.fullmatch(name)) and (of is None or found[1] == _mark(of)):
                _remove(folder / name)


def is_full_disk(error: BaseException | None) -> bool:
    """Whether a lack of room lies behind `error`, which torch for one reports as a RuntimeError."""
    while error is not None and getattr(error, "errno", None) not in _NO_ROOM:
        error = error.__context__
    return error is not None


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except MSTError:
        raise
    except Exception as error:
        start = f"{bare_name(path)} could not be written"
        if is_full_disk(error):
            raise MSTError(f"{start}, as the disk is full; free some space.") from error
        if isinstance(error, OSError):
            raise MSTError(
                f"{start} ({error.strerror}); close it in other programs, or name another output."
            ) from error
        raise


def _scratch(folder: Path, owner: Path) -> Path:
    return folder / f".{_mark(owner)}{secrets.token_hex(6)}.part"


def _mark(path: Path) -> str:
    return hashlib.sha256(os.fsencode(path.name)).hexdigest()[:12]


def _remove(*scratches: Path) -> None:
    with uninterrupted():
        for scratch in scratches:
            shutil.rmtree(scratch, ignore_errors=True)
            with suppress(OSError):
                scratch.unlink()
