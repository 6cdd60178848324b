"""The output folder, and the files that an evaluation leaves in it."""

import io
import json
import os
import warnings
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import matplotlib

from ..audio.read import read_audio
from ..errors import MSTError, bare_name
from ..files import atomic, require_output, resolved
from ..metrics.pair import compare
from ..metrics.takes import Take
from ..report.page import write_report
from . import page
from .bench import Bench
from .experiments import EXPERIMENTS
from .findings import Example, Findings, Plot, Table
from .records import FORMAT, VERSION, experiment_data, plain, restyle_rows, write_rows, write_study
from .settings import EvaluateSettings

RESULTS, REPORT, STUDY = "results.json", "report.html", "study.csv"
RESTYLES, FAILURES = "restyles.csv", "failures.csv"
_FEW_SONGS = 10
_NOT_THE_PAPERS = (
    "The data, the weights and the details of the metrics are not the papers', so these figures "
    "cannot be compared with their tables."
)
_MARK = ".mst-evaluate"
_PATTERNS = ("tables/{}-*.csv", "plots/{}-*.png", "players/{}-*.html")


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
    with atomic(output / _MARK) as scratch:
        scratch.touch()


def results_of(bench: Bench, found: Mapping[str, tuple[str, Findings]]) -> dict[str, Any]:
    """What results.json holds. `found` has each experiment's title and findings by its name."""
    return {
        "format": FORMAT,
        "version": VERSION,
        "dataset": bench.dataset.resolve().name,
        "settings": plain(bench.settings),
        "model": bench.restyles.name,
        "experiments": {name: experiment_data(*both) for name, both in found.items()},
        "failures": [{"item": item, "reason": why} for item, why in bench.work.failures.values()],
    }


def write_all(
    output: Path,
    bench: Bench,
    found: Mapping[str, tuple[str, Findings]],
    results: Mapping[str, Any],
) -> None:
    """The figures come first, so that they are safe whatever befalls the drawing."""
    _write(output / RESULTS, json.dumps(results, indent=1, allow_nan=False).encode() + b"\n")
    for pattern in (pattern.format(name) for pattern in _PATTERNS for name in EXPERIMENTS):
        for earlier in output.glob(pattern):
            earlier.unlink()
    for name, (_, findings) in found.items():
        for table in (part for part in findings.parts if isinstance(part, Table)):
            write_rows(output / _table_file(name, table), table.rows)
    for file, rows in ((RESTYLES, restyle_rows(bench, output)), (FAILURES, results["failures"])):
        if rows:
            write_rows(output / file, rows)
        else:
            (output / file).unlink(missing_ok=True)
    # A study wants the same systems for every item, so it takes one experiment's: the fullest.
    if study := max((findings.study for _, findings in found.values()), key=len):
        write_study(output / STUDY, study)
    body = [html for name, both in found.items() for html in _section(output, name, *both)]
    if failures := results["failures"]:
        body.insert(0, page.table(Table("", f"{len(failures)} failed", failures), FAILURES))
    titles = {name: title for name, (title, _) in found.items()}
    text = page.page(f"Evaluation of {results['dataset']}", _facts(bench), titles, body)
    _write(output / REPORT, text.encode(errors="replace"))  # a name need not be valid Unicode


def _facts(bench: Bench) -> list[str]:
    pairs = {run.pair for _, run in bench.log.values() if run.pair.source.split == "test"}
    if not pairs:
        return [_NOT_THE_PAPERS]
    edit, songs = bench.settings.edit, {pair.song for pair in pairs}
    changes = filter(None, [f"strength {edit.strength:g}", bench.default.described])
    return [
        f"{len(bench.pairs)} test pair(s) from {len(songs)} song(s), chosen by seed {edit.seed}, on "
        f"{bench.restyles.name} at {', '.join(changes)}. {_NOT_THE_PAPERS}",
        "With so few songs, the intervals are much too narrow." * (len(songs) < _FEW_SONGS),
    ]


def _section(output: Path, name: str, title: str, findings: Findings) -> Iterator[str]:
    yield page.heading(name, title)
    yield from map(page.paragraph, findings.summary)
    for what, why in findings.not_run.items():
        yield page.paragraph(f"Not run: {what}. {why}", "warning")
    players = 0
    for part in findings.parts:
        try:
            if isinstance(part, Table):
                yield page.table(part, _table_file(name, part))
            elif isinstance(part, Plot):
                _write(output / f"plots/{name}-{part.name}.png", png := _drawn(part))
                yield page.plot(part.title, png)
            elif part.is_compared:
                players += 1
                _write_player(output / (file := f"players/{name}-{players}.html"), part)
                yield page.example(part, file)
            else:
                yield page.example(part)
        except MSTError as error:
            yield page.paragraph(f"Not shown: {part.title}. {error}", "warning")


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


def _write(path: Path, content: bytes) -> None:
    with atomic(path) as scratch:
        scratch.write_bytes(content)
