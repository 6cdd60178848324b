"""Making a study from a table of results."""

import os
import secrets
import shutil
import sqlite3
from collections.abc import Callable, Sequence
from contextlib import closing
from functools import cache, partial
from pathlib import Path

from ..errors import MSTError, bare_name, require_range
from ..files import atomic, require_output, resolved
from ..types import OnStep
from .design import Design
from .items import StudyItem, read_items
from .questionnaire import MAX_TRIALS, parse_questionnaire, read_questions
from .store import DATABASE, MAX_PARTICIPANTS, MEDIA, SCHEMA, Study, enrol

Copier = Callable[[Sequence[Path]], list[str]]  # files -> the names of their copies


def create_study(
    table: str | Path,
    folder: str | Path,
    questions: str | Path = "listening",
    *,
    participants: int = 15,
    trials: int | None = None,
    overlap: int = 3,
    seed: int | None = None,
    keep_loudness: bool = False,
    on_step: OnStep | None = None,
) -> Study:
    """Make a study in a new or empty `folder`, which then needs neither the table nor its files.

    A participant gets up to `trials` in each session. The table's items are sampled so that each
    goes to `overlap` participants or more.
    """
    folder, text = Path(folder), read_questions(questions)
    questionnaire = parse_questionnaire(text, bare_name(questions))
    trials = questionnaire.trials if trials is None else trials
    require_range("participants", participants, 1, MAX_PARTICIPANTS)
    require_range("trials", trials, 1, MAX_TRIALS)
    require_range("overlap", overlap, 1, MAX_PARTICIPANTS)
    require_output(folder / DATABASE, ())
    if (real := resolved(folder)).is_dir() and os.listdir(real):
        raise MSTError(
            f"{bare_name(folder)} is not empty, and a study is never overwritten; name a new one."
        )
    seed = secrets.randbits(64) if seed is None else seed
    design = Design(seed, participants, trials, questionnaire.is_pairwise)
    chosen: list[StudyItem] = []
    for items in read_items(Path(table), questionnaire).values():
        named = {item.name: item for item in items}
        chosen += [named[name] for name in design.choose([*named], len(items[0].results), overlap)]

    from .media import copy_pictures, copy_sounds

    copiers: dict[str, Copier] = {
        "audio": partial(copy_sounds, folder=folder / MEDIA, keep_loudness=keep_loudness),
        "picture": partial(copy_pictures, folder=folder / MEDIA),
    }
    try:
        with atomic(folder / DATABASE) as scratch:
            scratch.touch(0o600)  # it holds the tokens
            with closing(sqlite3.connect(scratch)) as database:
                database.executescript(SCHEMA)
                settings = (text, str(seed), participants, trials)
                database.execute("INSERT INTO study VALUES (?, ?, ?, ?)", settings)
                _store(database, chosen, copiers, questionnaire.result, on_step)
                enrol(database, design, range(1, participants + 1))
                database.commit()
    except BaseException:
        shutil.rmtree(folder / MEDIA, ignore_errors=True)
        raise
    return Study(folder)


def _store(
    database: sqlite3.Connection,
    items: list[StudyItem],
    copiers: dict[str, Copier],
    result: str,
    on_step: OnStep | None,
) -> None:
    @cache
    def shared(kind: str, path: str | None) -> str | None:
        return copiers[kind]([Path(path)])[0] if path else None

    for number, item in enumerate(items, start=1):
        image = shared("picture", item.prompts.get("image"))
        source = shared("audio", item.prompts.get("source"))
        row = (number, item.session, item.name, item.prompts.get("text", ""), image, source)
        database.execute("INSERT INTO items VALUES (?, ?, ?, ?, ?, ?)", row)
        copies = copiers[result]([*item.results.values()])
        for (system, path), copy in zip(item.results.items(), copies, strict=True):
            origin = os.fsencode(os.path.abspath(path)).decode(errors="replace")
            database.execute(
                "INSERT INTO results VALUES (NULL, ?, ?, ?, ?)", (number, system, copy, origin)
            )
        if on_step is not None:
            on_step(number, len(items))
