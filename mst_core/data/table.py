"""Tables as people and spreadsheets save them."""

import csv
import io
import logging
import re
from collections.abc import Collection, Iterator
from difflib import get_close_matches
from pathlib import Path

from charset_normalizer import from_bytes

from ..errors import MSTError
from ..files import open_input

_MAX_BYTES = 20_000_000
_SEPARATORS = ",;\t|"


def read_table(
    path: Path, required: Collection[str], optional: Collection[str]
) -> dict[int, dict[str, str]]:
    """Each row's filled cells by column name, under the row's line number.

    The header is the first row that names every `required` column, with whichever separator makes
    it so. Empty rows, comments and repeats of the header are passed over.
    """
    with open_input(path) as file:
        content = file.read(_MAX_BYTES + 1)
    if len(content) > _MAX_BYTES:
        raise MSTError(
            f"{path} is larger than the limit of {_MAX_BYTES // 10**6} MB; split it first."
        )
    text = from_bytes(content, threshold=1.0, cp_isolation=["utf_8", "utf_16", "cp1252"]).best()
    for separator in _SEPARATORS:
        rows = _rows(str(text or ""), separator, path)
        for _, cells in rows:
            header = [_column(cell) for cell in cells]
            if set(required) <= set(header):
                _require_clear(header, [*required, *optional], path)
                return _records(rows, header, path)
    raise MSTError(
        f"{path} is not a CSV table with a header row that names {' and '.join(required)}."
    )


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
        raise MSTError(f"{path} is not a CSV table: line {line} cannot be read.") from error


def _require_clear(header: list[str], known: list[str], path: Path) -> None:
    """A column of remarks is fine, but a misspelt one must not leave its option at the default."""
    for name in filter(None, header):
        if name in known:
            if header.count(name) > 1:
                raise MSTError(f"{path} has two columns named {name}.")
        elif meant := get_close_matches(name, set(known) - set(header), 1, 0.75):
            raise MSTError(f"{path} has a column {name!r}; is it meant to be {meant[0]}?")
        else:
            logging.getLogger(__name__).warning("The column %r of %s is not used.", name, path)


def _records(
    rows: Iterator[tuple[int, list[str]]], header: list[str], path: Path
) -> dict[int, dict[str, str]]:
    records = {}
    for line, cells in rows:
        filled = [cell for cell in cells if cell]
        is_comment = (len(filled) == 1 and filled[0].startswith("#")) or (
            cells[:1] and cells[0].startswith("# ")
        )
        if not filled or is_comment or [_column(cell) for cell in cells] == header:
            continue
        # An unclosed quote swallows the rows below it, and leaves their line ends in its cell.
        if any(re.search(r"\n.*[,;\t|].*\.\w{3,4}\b", cell) for cell in cells):
            raise MSTError(f"The cell that starts on line {line} of {path} has no closing quote.")
        if any(cells[len(header) :]):
            raise MSTError(
                f"Line {line} of {path} has more cells than the header; put quotes around text that holds the separator."
            )
        records[line] = {
            name: cell for name, cell in zip(header, cells, strict=False) if name and cell
        }
    if not records:
        raise MSTError(f"{path} has a header but no rows.")
    return records
