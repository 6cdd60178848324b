"""Findings as JSON and as CSV."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict, fields, is_dataclass
from pathlib import Path
from typing import Any

from ..data.table import write_table
from ..types import Score
from .bench import Bench
from .bootstrap import Estimate
from .findings import Findings, Row, StudyRow, Table

FORMAT, VERSION = "mst-evaluation", 1


def plain(value: Any) -> Any:
    """As JSON holds it. A file goes by its name alone, as its folders may say who made it."""
    if isinstance(value, Estimate):
        return value._asdict()
    if isinstance(value, Score):
        return {name: part for name, part in asdict(value).items() if name != "name"}
    if is_dataclass(value):
        return {f.name: plain(getattr(value, f.name)) for f in fields(value) if f.repr}
    if isinstance(value, Mapping):
        return {name: plain(part) for name, part in value.items()}
    if isinstance(value, list | tuple):
        return [plain(part) for part in value]
    return value.name if isinstance(value, Path) else value


def experiment_data(title: str, findings: Findings) -> dict[str, Any]:
    tables = {part.name: part.rows for part in findings.parts if isinstance(part, Table)}
    said = {"title": title, "summary": findings.summary, "not_run": findings.not_run}
    return plain({**said, **findings.data, "tables": tables})


def write_rows(path: Path, rows: Sequence[Row]) -> None:
    """An estimate takes three columns and a score two. What is undefined is empty."""
    flat = [_flat(row) for row in rows]
    header = list(dict.fromkeys(name for row in flat for name in row))
    write_table(path, header, ([row.get(name) for name in header] for row in flat))


def write_study(path: Path, rows: Sequence[StudyRow]) -> None:
    cells = ([_from(path.parent, c) if isinstance(c, Path) else c for c in row] for row in rows)
    write_table(path, StudyRow._fields, cells)


def restyle_rows(bench: Bench, output: Path) -> list[Row]:
    """Every restyle that the experiments used."""
    return [
        {
            "split": pair.source.split,
            "song": pair.song,
            "source": pair.source.id,
            "source_genre": pair.source.genre,
            "target": pair.target.id,
            "target_genre": pair.target.genre,
            "method": arm.method,
            "strength": arm.edit.strength if arm.edit else None,
            "settings": arm.described,
            "seed": pair.seed,
            "text": arm.text(pair) if arm.edit else "",
            "picture": arm.picture if arm.edit else "",
            "encoder": arm.encoder,
            "adapter": arm.adapter.name if arm.adapter else "",
            "result": _from(output, audio) if audio else "",
            "notes": record.get("words", ""),
            "error": record.get("error", ""),
            **record.get("scores", {}),
        }
        for arm, (pair, record, audio) in bench.log.values()
    ]


def _flat(row: Row) -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, cell in row.items():
        if isinstance(cell, Estimate):
            flat |= {name: cell.mean, f"{name}_low": cell.low, f"{name}_high": cell.high}
        elif isinstance(cell, Score):
            flat[name] = cell.value
            flat |= {} if cell.shuffled is None else {f"{name}_shuffled": cell.shuffled}
        else:
            flat[name] = cell
    return flat


def _from(folder: Path, path: Path) -> str:
    folder, path = folder.resolve(), path.resolve()
    is_near = folder.anchor == path.anchor  # no relative path leads to another drive
    return Path(os.path.relpath(path, folder) if is_near else path).as_posix()
