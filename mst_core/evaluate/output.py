"""The output folder, and the JSON, CSV and HTML files that an evaluation leaves in it."""

import io
import json
import os
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, fields, is_dataclass
from pathlib import Path
from typing import Any

import matplotlib

from ..audio.read import read_audio
from ..data.table import write_table
from ..errors import MSTError, bare_name
from ..files import require_output, resolved, write_file
from ..metrics.pair import compare
from ..metrics.takes import Take
from ..report.page import write_page, write_report
from ..types import Score
from . import page
from .context import EvaluationContext
from .estimates import Estimate, Row
from .findings import Example, Findings, Plot, StudyRow, Table
from .settings import EXPERIMENTS, EvaluateSettings

FORMAT, VERSION = "mst-evaluation", 1
RESULTS, REPORT, STUDY = "results.json", "report.html", "study.csv"
RESTYLES, FAILURES = "restyles.csv", "failures.csv"
_FEW_SONGS = 10
_NOT_THE_PAPERS = (
    "The data, the weights and the details of the metrics are not the papers', so these figures "
    "cannot be compared with their tables."
)
_MARK = ".mst-evaluate"
_PATTERNS = ("tables/{}-*.csv", "plots/{}-*.png", "players/{}-*.html")


def plain(value: Any) -> Any:
    """Convert to JSON's types. A path becomes a bare name, as its folders may identify the user."""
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


def restyle_rows(context: EvaluationContext, output: Path) -> list[Row]:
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
        for arm, (pair, record, audio) in context.log.values()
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


def require_folder(output: Path, settings: EvaluateSettings) -> None:
    """Refuse a folder that holds anything but an earlier evaluation. Writes nothing."""
    require_output(output / RESULTS, filter(None, [settings.tuned]))
    names = os.listdir(real) if (real := resolved(output)).is_dir() else []
    if _MARK not in names and any(not name.startswith(".") for name in names):
        raise MSTError(
            f"{bare_name(output)} holds other files; name a new folder, or an earlier evaluation's."
        )
    if settings.weights and output.resolve().is_relative_to(settings.weights.resolve()):
        raise MSTError(f"{bare_name(output)} is inside the weights' folder; name one outside it.")


def claim(output: Path) -> None:
    write_file(output / _MARK, b"")


def results_of(
    context: EvaluationContext, found: Mapping[str, tuple[str, Findings]]
) -> dict[str, Any]:
    """What results.json holds. `found` has each experiment's title and findings by its name."""
    return {
        "format": FORMAT,
        "version": VERSION,
        "dataset": context.dataset.resolve().name,
        "settings": plain(context.settings),
        "model": context.restyles.name,
        "experiments": {name: experiment_data(*both) for name, both in found.items()},
        "failures": [
            {"item": item, "reason": why} for item, why in context.runner.failures.values()
        ],
    }


def write_all(
    output: Path,
    context: EvaluationContext,
    found: Mapping[str, tuple[str, Findings]],
    results: Mapping[str, Any],
) -> None:
    """The figures come first, so that they are safe whatever befalls the drawing."""
    write_file(output / RESULTS, json.dumps(results, indent=1, allow_nan=False).encode() + b"\n")
    for pattern in (pattern.format(name) for pattern in _PATTERNS for name in EXPERIMENTS):
        for earlier in output.glob(pattern):
            earlier.unlink()
    for name, (_, findings) in found.items():
        for table in (part for part in findings.parts if isinstance(part, Table)):
            write_rows(output / _table_file(name, table), table.rows)
    for file, rows in ((RESTYLES, restyle_rows(context, output)), (FAILURES, results["failures"])):
        if rows:
            write_rows(output / file, rows)
        else:
            (output / file).unlink(missing_ok=True)
    # A study wants the same systems for every item, so it takes one experiment's: the fullest.
    if study := max((findings.study for _, findings in found.values()), key=len):
        write_study(output / STUDY, study)
    failures = Table("", f"{len(results['failures'])} failed", results["failures"])
    write_page(
        output / REPORT,
        "evaluation.html",
        title=f"Evaluation of {results['dataset']}",
        facts=_facts(context),
        failures=page.table(failures, FAILURES),
        found=found,
        parts={name: _section(output, name, findings) for name, (_, findings) in found.items()},
    )


def _facts(context: EvaluationContext) -> list[str]:
    pairs = {run.pair for _, run in context.log.values() if run.pair.source.split == "test"}
    if not pairs:
        return [_NOT_THE_PAPERS]
    edit, songs = context.settings.edit, {pair.song for pair in pairs}
    changes = filter(None, [f"strength {edit.strength:g}", context.default.described])
    return [
        f"{len(context.pairs)} test pair(s) from {len(songs)} song(s), chosen by seed {edit.seed}, on "
        f"{context.restyles.name} at {', '.join(changes)}. {_NOT_THE_PAPERS}",
        "With so few songs, the intervals are much too narrow." * (len(songs) < _FEW_SONGS),
    ]


def _section(output: Path, name: str, findings: Findings) -> Iterator[page.View]:
    players = 0
    for part in findings.parts:
        try:
            if isinstance(part, Table):
                yield page.table(part, _table_file(name, part))
            elif isinstance(part, Plot):
                write_file(output / f"plots/{name}-{part.name}.png", png := _drawn(part))
                yield page.plot(part.title, png)
            elif part.is_compared:
                players += 1
                _write_player(output / (file := f"players/{name}-{players}.html"), part)
                yield page.example(part, file)
            else:
                yield page.example(part)
        except MSTError as error:
            yield {"kind": "error", "title": part.title, "error": str(error)}


def _table_file(name: str, table: Table) -> str:
    return f"tables/{name}-{table.name}.csv"


def _drawn(plot: Plot) -> bytes:
    file = io.BytesIO()
    # A label may be a user's, in which $ is only a dollar and some letters may have no glyph.
    with matplotlib.rc_context({"text.parse_math": False}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")
        plot.draw().savefig(file, format="png")
    return file.getvalue()


def _write_player(path: Path, example: Example) -> None:
    source, result = map(read_audio, list(example.clips.values())[:2])
    take = Take(result, compare(source, result, example.text), words=example.text)
    write_report(path, source, [take], title=example.title)
