"""Writing a study's ratings and statistics. No token is ever among them."""

import json
import re
import shutil
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from ..data.table import write_table
from ..errors import MSTError, bare_name, require_range
from ..files import atomic_set, require_outputs, resolved
from .analysis import Row, analyse
from .store import DATABASE, MEDIA, Rating, Study

VERSION = 1
_SUMMARY = "results.json"
_TABLES = ("ratings", "means", "tests", "sessions", "agreement", "preferences")
_COPY = re.compile("[0-9a-f]{24}")  # how a study names its copies of pictures


@dataclass(frozen=True)
class Export:
    """`tables` holds the rows of ratings, means, tests, sessions and agreement."""

    folder: Path
    tables: dict[str, list[Row]]

    def __str__(self) -> str:
        raters = {row["rater"] for row in self.tables["ratings"]}
        parts = [_aligned(self.tables[name]) for name in ("means", "tests", "agreement")]
        total = f"{len(self.tables['ratings'])} ratings from {len(raters)} participant(s)"
        return "\n\n".join([*filter(None, parts), f"Wrote {total} to {self.folder}."])


def export_study(
    folder: str | Path,
    output: str | Path | None = None,
    *,
    against: str | None = None,
    without: Collection[int] = (),
) -> Export:
    """Write the tables to `output`, by default `results` in the study's folder.

    `against` is the one system to test against the others, in place of all pairs. `without` are
    the numbers of participants to leave out.
    """
    study = Study(folder)
    output = study.folder / "results" if output is None else Path(output)
    known, questions = len(study.participants()), study.questionnaire.questions
    for number in without:
        require_range("A participant's number", number, 1, known)
    ratings = [rating for rating in study.ratings() if rating.rater not in without]
    if not ratings:
        raise MSTError(f"{bare_name(folder)} has no ratings to export yet; see mst study links.")
    systems = {session: names for session, (names, _) in study.sessions().items()}
    tables = analyse(ratings, questions, systems, against)
    described = {
        "version": VERSION,
        "questionnaire": asdict(study.questionnaire),
        "against": against,
        "without": sorted(without),
    }
    text = json.dumps(described | tables, indent=1, allow_nan=False)
    tables["ratings"] = _raw(study, ratings)
    sheets = {
        name: ([*rows[0]], [[_cell(value) for value in row.values()] for row in rows])
        for name, rows in tables.items()
        if rows
    }
    pictures: set[str] = set()
    if study.questionnaire.is_pairwise:
        study.require_media()
        choices, pictures = _preferences(study, ratings)
        sheets["preferences"] = ["axis", "text", "preferred", "other", "rater"], choices
    _save(study, output, text, sheets, pictures)
    return Export(output, tables)


def _save(
    study: Study,
    output: Path,
    summary: str,
    sheets: Mapping[str, tuple[list[str], list[list[object]]]],
    pictures: Collection[str],
) -> None:
    """Replace any earlier export in `output` as a whole, so that none of its tables stays."""
    earlier = _earlier_export(output)
    paths = {name: output / f"{name}.csv" for name in sheets}
    unnamed = [output / _SUMMARY, *paths.values()]
    require_outputs([], [study.path], unnamed=unnamed, is_ours=lambda _: bool(earlier))
    copies = {output / MEDIA / name for name in pictures}
    with atomic_set(output / _SUMMARY, stale=earlier - set(map(resolved, copies))) as staged:
        for name, (header, rows) in sheets.items():
            write_table(staged(paths[name]), header, rows)
        for copy in copies:
            if not copy.exists():  # a name is never used for other content
                shutil.copyfile(study.file(copy.name), staged(copy))
        staged(output / _SUMMARY).write_text(summary, encoding="utf-8")


def _earlier_export(output: Path) -> set[Path]:
    """The files that an export may have left in `output`, or none if it holds no export."""
    output = resolved(output / _SUMMARY).parent
    try:
        if not {"questionnaire", "means"} <= json.loads((output / _SUMMARY).read_bytes()).keys():
            return set()
    except (AttributeError, OSError, ValueError):
        return set()
    files = {output / _SUMMARY, *(output / f"{name}.csv" for name in _TABLES)}
    if (output / DATABASE).exists():  # then the media are a study's own
        return files
    return files | {p for p in (output / MEDIA).glob("*.png") if _COPY.fullmatch(p.stem)}


def _raw(study: Study, ratings: Sequence[Rating]) -> list[Row]:
    scales = {
        question.name: {name: getattr(question, name) for name in ("kind", "low", "high", "step")}
        for question in study.questionnaire.questions
    }
    rows = []
    for rating in ratings:
        known = {name: value for name, value in rating._asdict().items() if value is not None}
        names = [
            "rater",
            "trial",
            "session",
            "item",
            "text",
            "system",
            "other",
            "question",
            "value",
        ]
        row = {name: known[name] for name in names if name in known} | scales[rating.question]
        row |= {"answered_at": rating.answered_at, "seconds": known.get("seconds", "")}
        rows.append(
            row | {name: known[name] for name in ("origin", "other_origin") if name in known}
        )
    return rows


def _preferences(study: Study, ratings: Sequence[Rating]) -> tuple[list[list[object]], set[str]]:
    """A row for each choice that was no tie, and the names of the pictures in them."""
    rows: list[list[object]] = []
    names: set[str] = set()
    for rating in ratings:
        if rating.value != 0.5:
            pair = [study.file(name).name for name in (rating.file, rating.other_file) if name]
            names.update(pair)
            paths = [f"{MEDIA}/{name}" for name in (pair if rating.value else pair[::-1])]
            rows.append([rating.question, rating.text, *paths, rating.rater])
    return rows, names


def _cell(value: object) -> object:
    return "undefined" if value is None else value


def _aligned(rows: list[Row]) -> str:
    """For a terminal. A note is given once, below the table, and its rows carry its number."""
    if not rows:
        return ""
    notes = [note for note in dict.fromkeys(row["note"] for row in rows) if note]
    marks = {note: f"[{number}]" for number, note in enumerate(notes, start=1)}
    names = [name for name in rows[0] if name not in ("low", "high", "tests", "note")]
    lines = [[*names, ""]] + [
        [*(_short(row[name]) for name in names), marks.get(row["note"], "")] for row in rows
    ]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    table = ["  ".join(map(str.ljust, line, widths)).rstrip() for line in lines]
    return "\n".join([*table, *(f"{mark} {note}" for note, mark in marks.items())])


def _short(value: object) -> str:
    return f"{value:.3g}" if isinstance(value, float) else str(_cell(value))
