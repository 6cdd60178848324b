"""Names for work, made from everything that decides its outcome."""

import hashlib
from collections.abc import Collection
from pathlib import Path

from ..files import open_input

_PACKAGE = Path(__file__).parents[1]
# Whatever is not named here counts, so that a new part of the package is never overlooked.
_NO_BEARING = (
    "__init__.py", "__main__.py", "check.py", "cli", "data", "demo", "evaluate", "jobs",
    "options.py", "painting", "report", "study", "training",
)  # fmt: skip
_SOURCES = (".py", ".csv", ".json")


def digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:24]


def content(path: Path) -> str:
    """Of a file, or of all the files in a folder, wherever it lies and whenever it was written."""
    if path.is_dir():
        names = sorted(file.relative_to(path).as_posix() for file in path.rglob("*"))
        files = [name for name in names if "/." not in f"/{name}" and _has_bytes(path / name)]
        return digest([(name, content(path / name)) for name in files])
    hashed = hashlib.sha256()
    with open_input(path) as file:
        while block := file.read(2**20):
            hashed.update(block)
    return hashed.hexdigest()[:24]


def package_content(without: Collection[str] = ()) -> str:
    """Of the code and the shipped weights that make a restyle and score it."""
    names = sorted(
        file.relative_to(_PACKAGE).as_posix()
        for pattern in ("*.py", "*.safetensors", "*.json")
        for file in _PACKAGE.rglob(pattern)
        if _has_bytes(file)
    )
    counted = [n for n in names if n.split("/")[0] not in _NO_BEARING and n not in without]
    return digest([(name, content(_PACKAGE / name)) for name in counted])


def painting_content() -> str:
    """Of the code and the tables that write a brief, paint it and score the picture."""
    files = [
        *(file for file in (_PACKAGE / "painting").rglob("*") if file.suffix in _SOURCES),
        *(_PACKAGE / "evaluate" / name for name in ("drafts.py", "picture_scores.py", "studio.py")),
    ]
    return digest(package_content(), [content(file) for file in sorted(files) if _has_bytes(file)])


def _has_bytes(path: Path) -> bool:
    return path.is_file() and path.stat().st_size > 0
