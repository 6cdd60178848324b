"""The report as one HTML file, with no script and no need of a network."""

import io
from base64 import b64encode
from collections.abc import Iterable, Iterator, Mapping, Sequence
from html import escape
from pathlib import Path
from string import Template

from ..audio.read import read_audio
from ..features.picture import open_picture
from ..report.page import static_text
from ..report.pieces import opus
from ..types import Audio, Score
from .bootstrap import Estimate
from .findings import Cell, Example, Table
from .plots import SHOWN_S

_BITS_PER_S = 96_000
_OPEN_ROWS, _MOST_ROWS = 16, 200
_TERMS = {
    "tune kept": "1 is the source's melody, note for note. No method is guided by it.",
    "style gained": "The rise, from source to result, in CLAP's cosine with the target's caption.",
    "melody kept": "1 is the same pitch classes at the same times. Melody guidance fits this measure.",
    "rhythm kept": "1 is the same attacks at the same times.",
    "copy likeness": "Above 0.8, the result is nearly the source again.",
    "evaluations": "How many times a restyle ran the model.",
    "intervals": "95%, from resampling whole songs.",
}


def page(title: str, facts: Sequence[str], titles: Mapping[str, str], body: Iterable[str]) -> str:
    """`titles` are the sections' by their names, and `body` is HTML."""
    links = "".join(f'<a href="#{name}">{escape(text)}</a>' for name, text in titles.items())
    terms = "".join(f"<dt>{term}</dt><dd>{escape(text)}</dd>" for term, text in _TERMS.items())
    parts = [*map(paragraph, facts), f"<nav>{links}</nav><dl>{terms}</dl>", *body]
    return Template(static_text("evaluation.html")).substitute(
        title=escape(title), body="\n".join(parts)
    )


def heading(name: str, title: str) -> str:
    return f'<h2 id="{name}">{escape(title)}</h2>'


def paragraph(text: str, kind: str = "") -> str:
    return f'<p class="{kind}">{escape(text)}</p>' if text else ""


def plot(title: str, png: bytes) -> str:
    return f'<h3>{escape(title)}</h3><img class="plot" alt="{escape(title)}" src="{_url("image/png", png)}">'


def table(shown: Table, file: str) -> str:
    """A long one is folded away, and a very long one is cut: `file` has all of it."""
    rows = shown.rows[:_MOST_ROWS]
    columns = {name: [row.get(name, "") for row in rows] for name in shown.columns}
    notes = [shown.note, *_score_notes(columns)]
    if len(shown.rows) > len(rows):
        notes.append(f"These are the first {len(rows)} of {len(shown.rows):,} rows.")
    columns = {name: cells for name, cells in columns.items() if not all(map(_is_undefined, cells))}
    sides = {
        n: ' class="text"' * all(isinstance(c, str) for c in cells) for n, cells in columns.items()
    }
    head = "".join(f"<th{sides[name]}>{escape(name.replace('_', ' '))}</th>" for name in columns)
    lines = "".join(
        "<tr>"
        + "".join(f"<td{sides[name]}>{_cell(row.get(name, ''))}</td>" for name in columns)
        + "</tr>"
        for row in rows
    )
    body = f'<div class="table"><table><tr>{head}</tr>{lines}</table></div>'
    body += "".join(paragraph(note, "note") for note in notes)
    title = f'{escape(shown.title)} <small><a href="{escape(file)}">CSV</a></small>'
    is_long = len(rows) > _OPEN_ROWS
    return (
        f"<details><summary>{title}</summary>{body}</details>"
        if is_long
        else f"<h3>{title}</h3>{body}"
    )


def example(shown: Example, player: str = "") -> str:
    """`player` is the address of its page with the A/B player."""
    pictures = "".join(f'<img alt="" src="{_thumbnail(path)}">' for path in shown.pictures)
    clips = "".join(
        f"<figure><figcaption>{escape(label)}</figcaption>"
        f'<audio controls preload="metadata" aria-label="{escape(label)}" src="{_sound(path)}"></audio></figure>'
        for label, path in shown.clips.items()
    )
    link = f' <small><a href="{escape(player)}">A/B player</a></small>' * bool(player)
    return (
        f'<h3>{escape(shown.title)}{link}</h3><div class="example">{pictures}'
        f'<div>{paragraph(shown.text)}<div class="clips">{clips}</div></div></div>'
    )


def _cell(cell: Cell) -> str:
    if isinstance(cell, Estimate):
        below = "" if cell.low is None else f"<small>{cell.low:.3f} to {cell.high:.3f}</small>"
        return _cell(cell.mean) + below
    if isinstance(cell, Score):
        below = "" if cell.shuffled is None else f"<small>shuffled {cell.shuffled:.3f}</small>"
        return f'<span title="{escape(cell.note)}">{_cell(cell.value)}</span>{below}'
    if isinstance(cell, float):
        return f"{cell:.0f}" if cell.is_integer() else f"{cell:.3f}"
    return "undefined" if cell is None else escape(str(cell))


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
    return _url("image/jpeg", file.getvalue())


def _sound(path: Path) -> str:
    audio = read_audio(path)
    start = Audio(audio.waveform[:, : SHOWN_S * audio.sample_rate], audio.sample_rate)
    return _url("audio/ogg", opus(start, _BITS_PER_S))


def _url(kind: str, content: bytes) -> str:
    return f"data:{kind};base64,{b64encode(content).decode()}"
