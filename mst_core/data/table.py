"""Tables as people and spreadsheets save them."""

import csv
import io
import logging
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from difflib import get_close_matches
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from charset_normalizer import from_bytes

from ..errors import MSTError, bare_name
from ..files import atomic, open_input

_MAX_BYTES = 20_000_000
_SEPARATORS = ",;\t|"
_MAX_TITLE_ROWS = 200
_OFFICE_FILES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # how .xlsx, .ods, .numbers and .xls begin
_FORMULA = r"'*\s*[-=+@]"  # a cell that starts so is written behind one more apostrophe


class Row(NamedTuple):
    cells: dict[str, str]  # those that are filled, by the name of their column
    extra: tuple[str, ...]  # those beyond the last column

    @property
    def fault(self) -> str:
        """What is wrong with it, if anything, as a sentence without its subject."""
        told = "has more cells than the header; put quotes around text that holds the separator."
        return told if self.extra else ""


def read_table(
    path: Path,
    required: Collection[str | tuple[str, ...]],
    optional: Collection[str],
    aliases: Mapping[str, Sequence[str]] | None = None,
) -> dict[int, dict[str, str]]:
    """The cells of `read_rows`, for a table that is of no use if any row has a fault."""
    rows = read_rows(path, required, optional, aliases)
    for line, row in rows.items():
        if row.fault:
            raise MSTError(f"Line {line} of {bare_name(path)} {row.fault}")
    return {line: row.cells for line, row in rows.items()}


def read_rows(
    path: Path,
    required: Collection[str | tuple[str, ...]],
    optional: Collection[str],
    aliases: Mapping[str, Sequence[str]] | None = None,
) -> dict[int, Row]:
    """Each row under its line number. Paths in its cells are read by `paths.find_path`.

    The header names every `required` column (of a tuple, any one). It is the row, and the
    separator, that name the most known columns. A column that it lacks may go by the first of its
    `aliases` that is there. Empty rows, comments and repeats of the header are passed over.
    """
    text = read_text(path)
    needed = [(names,) if isinstance(names, str) else names for names in required]
    known = [*chain(*needed), *optional]
    candidates = [
        (-len(set(header) & set(known)), line, order, typed, header)
        for order, separator in enumerate(_SEPARATORS)
        for line, cells in islice(_rows(text, separator, path), _MAX_TITLE_ROWS)
        for typed in [[_column(cell) for cell in cells]]
        for header in [_renamed(typed, aliases or {})]
        if all(set(names) & set(header) for names in needed)
    ]
    if not candidates:
        names = " and ".join(names[0] for names in needed)
        raise MSTError(
            f"{bare_name(path)} is not a CSV table with a header row that names {names}; add one."
        )
    _, start, order, typed, header = min(candidates)
    _require_clear(header, known, path)
    rows = (row for row in _rows(text, _SEPARATORS[order], path) if row[0] > start)
    return _records(rows, typed, header, path)


def read_text(path: Path) -> str:
    """A text file, in whichever encoding a spreadsheet or an editor saved it."""
    with open_input(path) as file:
        content = file.read(_MAX_BYTES + 1)
    if content.startswith(_OFFICE_FILES):
        raise MSTError(
            f"{bare_name(path)} is a spreadsheet or a document, not text; save it as CSV first."
        )
    if len(content) > _MAX_BYTES:
        raise MSTError(
            f"{bare_name(path)} is larger than the limit of {_MAX_BYTES // 10**6} MB; "
            "split it first."
        )
    text = from_bytes(content, threshold=1.0, cp_isolation=["utf_8", "utf_16", "cp1252"]).best()
    return str(text or "")


def write_table(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """A CSV file in which a spreadsheet shows text as text, and never runs it as a formula."""

    def shown(cell: object) -> object:
        return f"'{cell}" if isinstance(cell, str) and re.match(_FORMULA, cell) else cell

    with (
        atomic(path) as scratch,
        scratch.open("w", encoding="utf-8-sig", errors="backslashreplace", newline="") as file,
    ):
        writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
        writer.writerows(map(shown, row) for row in chain([header], rows))


def _renamed(header: list[str], aliases: Mapping[str, Sequence[str]]) -> list[str]:
    meant = {
        next((other for other in (name, *others) if other in header), name): name
        for name, others in aliases.items()
    }
    return [meant.get(name, name) for name in header]


def _column(cell: str) -> str:
    """ "Image Weight", "image-weight" and "--image-weight" all name image_weight."""
    return re.sub(r"[\s_-]+", "_", cell.lower()).strip("_#\ufeff")


def _rows(text: str, separator: str, path: Path) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True)
    line = 1
    try:
        for cells in reader:
            yield line, [cell.replace("\0", "").strip() for cell in cells]
            line = reader.line_num + 1
    except csv.Error as error:
        raise MSTError(
            f"{bare_name(path)} is not a CSV table, as line {line} cannot be read; "
            "save it as CSV again."
        ) from error


def _require_clear(header: list[str], known: list[str], path: Path) -> None:
    """A column of remarks is fine, but a misspelt one must not leave its option at the default."""
    for name in filter(None, header):
        if name in known:
            if header.count(name) > 1:
                raise MSTError(f"{bare_name(path)} has two columns named {name}; remove one.")
        elif meant := get_close_matches(name, set(known) - set(header), 1, 0.75):
            raise MSTError(
                f"{bare_name(path)} has a column {name!r}; is it meant to be {meant[0]}?"
            )
        else:
            logging.getLogger(__name__).warning("The column %r of %s is not used.", name, path)


def _records(
    rows: Iterator[tuple[int, list[str]]], typed: list[str], header: list[str], path: Path
) -> dict[int, Row]:
    records = {}
    for line, cells in rows:
        filled = [cell for cell in cells if cell]
        is_comment = (len(filled) == 1 and filled[0].startswith(("#", "```"))) or (
            cells[:1] and cells[0].startswith("# ")
        )
        if not filled or is_comment or [_column(cell) for cell in cells] == typed:
            continue
        # An unclosed quote swallows the rows below it, and leaves their line ends in its cell.
        if any(re.search(r"\n.*[,;\t|].*\.\w{3,4}\b", cell) for cell in cells):
            raise MSTError(
                f"The cell that starts on line {line} of {bare_name(path)} has no closing quote; "
                "add one."
            )
        named = {
            name: re.sub(f"^'(?={_FORMULA})", "", cell)
            for name, cell in zip(header, cells, strict=False)
            if name and cell
        }
        records[line] = Row(named, tuple(filter(None, cells[len(header) :])))
    if not records:
        raise MSTError(f"{bare_name(path)} has a header but no rows; add some.")
    return records
