"""The report as one HTML file, with no script and no need of a network."""

import io
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from ..audio.read import read_audio
from ..features.picture import open_picture
from ..report.page import data_url
from ..report.pieces import opus
from ..types import Audio, Score
from .estimates import Cell
from .findings import Example, Table
from .plots import SHOWN_S

_BITS_PER_S = 96_000
_OPEN_ROWS, _MOST_ROWS = 16, 200
View = dict[str, Any]  # a part of the page, as the template takes it


def plot(title: str, png: bytes) -> View:
    return {"kind": "plot", "title": title, "url": data_url("image/png", png)}


def table(shown: Table, file: str) -> View:
    """A long table is folded away, and a very long one is cut: `file` has all of it."""
    rows = shown.rows[:_MOST_ROWS]
    columns = {name: [row.get(name, "") for row in rows] for name in shown.columns}
    notes = [shown.note, *_score_notes(columns)]
    if len(shown.rows) > len(rows):
        notes.append(f"These are the first {len(rows)} of {len(shown.rows):,} rows.")
    is_text = {
        name: all(isinstance(cell, str) for cell in cells)
        for name, cells in columns.items()
        if not all(map(_is_undefined, cells))
    }
    view = {"kind": "table", "title": shown.title, "file": file, "rows": rows, "notes": notes}
    return view | {"is_text": is_text, "is_long": len(rows) > _OPEN_ROWS}


def example(shown: Example, player: str = "") -> View:
    """`player` is the address of its page with the A/B player."""
    view = {"kind": "example", "title": shown.title, "text": shown.text, "player": player}
    clips = {label: _sound(path) for label, path in shown.clips.items()}
    return view | {"pictures": [*map(_thumbnail, shown.pictures)], "clips": clips}


def _is_undefined(cell: Cell) -> bool:
    return isinstance(cell, Score) and cell.value is None


def _score_notes(columns: Mapping[str, Sequence[Cell]]) -> Iterator[str]:
    """Each score's model and set size, and why any is undefined."""
    said: dict[str, list[str]] = {}
    for name, cells in columns.items():
        scores = [cell for cell in cells if isinstance(cell, Score)]
        if known := [score for score in scores if score.value is not None]:
            sizes = sorted({score.size or 0 for score in known})
            size = " to ".join(map(str, dict.fromkeys([sizes[0], sizes[-1]])))
            fact = "; ".join(filter(None, [known[0].model, f"n = {size}", _note(known)]))
            said.setdefault(fact, []).append(name)
        if unknown := [score for score in scores if score.value is None]:
            said.setdefault(f"undefined, as {_note(unknown)}", []).append(name)
    for fact, names in said.items():
        yield f"{', '.join(names).replace('_', ' ')}: {fact.rstrip('.')}."


def _note(scores: Sequence[Score]) -> str:
    is_shared = all(score.note == scores[0].note for score in scores)
    return scores[0].note + ("" if is_shared else " (in the first such row; point at the others)")


def _thumbnail(path: Path) -> str:
    picture, file = open_picture(path), io.BytesIO()
    picture.thumbnail((300, 300))
    picture.save(file, "JPEG", quality=85)
    return data_url("image/jpeg", file.getvalue())


def _sound(path: Path) -> str:
    audio = read_audio(path)
    start = Audio(audio.waveform[:, : SHOWN_S * audio.sample_rate], audio.sample_rate)
    return data_url("audio/ogg", opus(start, _BITS_PER_S))
