"""A study's folder: its database and its media."""

import secrets
import sqlite3
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from ..errors import MSTError, bare_name, require_range, require_version
from .design import Design
from .questionnaire import parse_questionnaire

VERSION = 1
DATABASE, MEDIA = "study.sqlite", "media"
MAX_PARTICIPANTS = 1000
_APPLICATION = int.from_bytes(b"MSTs", "big")
SCHEMA = f"""
PRAGMA application_id = {_APPLICATION};
PRAGMA user_version = {VERSION};
CREATE TABLE study (
    questions TEXT NOT NULL, seed TEXT NOT NULL, planned INTEGER NOT NULL, trials INTEGER NOT NULL
);
CREATE TABLE items (
    id INTEGER PRIMARY KEY, session TEXT NOT NULL, name TEXT NOT NULL, text TEXT NOT NULL,
    image TEXT, source TEXT
);
CREATE TABLE results (
    id INTEGER PRIMARY KEY, item INTEGER NOT NULL REFERENCES items, system TEXT NOT NULL,
    file TEXT NOT NULL, origin TEXT NOT NULL
);
CREATE TABLE participants (number INTEGER PRIMARY KEY, token TEXT NOT NULL UNIQUE);
CREATE TABLE trials (
    participant INTEGER NOT NULL REFERENCES participants, number INTEGER NOT NULL,
    first INTEGER NOT NULL REFERENCES results, second INTEGER REFERENCES results,
    answered_at TEXT, seconds REAL,
    PRIMARY KEY (participant, number)
);
CREATE TABLE ratings (
    participant INTEGER NOT NULL, trial INTEGER NOT NULL, question TEXT NOT NULL,
    value REAL NOT NULL,
    PRIMARY KEY (participant, trial, question),
    FOREIGN KEY (participant, trial) REFERENCES trials
);
"""
_SHOWN = """
JOIN results AS first ON first.id = trials.first
LEFT JOIN results AS second ON second.id = trials.second
JOIN items ON items.id = first.item
"""


class Participant(NamedTuple):
    number: int
    token: str
    done: int
    total: int

    def link(self, url: str) -> str:
        """A browser never sends what follows `#`, so the token reaches no log and no Referer."""
        return f"{url.rstrip('/')}/#{self.token}"


class Stimuli(NamedTuple):
    """What a trial puts before a participant. It knows nothing of systems."""

    session: str
    text: str
    files: dict[str, Path]  # of image, source, first and second, those that it has


class Rating(NamedTuple):
    rater: int
    trial: int
    session: str
    item: str
    text: str
    system: str
    other: str | None  # in a choice, the system that came second
    question: str
    value: float
    answered_at: str
    seconds: float | None
    file: str
    other_file: str | None
    origin: str  # the result's path when the study was made
    other_origin: str | None


class Study:
    """An existing study. Any number of threads and processes may use one at once."""

    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder)
        self.path, self.media = self.folder / DATABASE, self.folder.absolute() / MEDIA
        if not self.path.is_file():
            raise MSTError(
                f"{bare_name(folder)} is not a study's folder; make one with mst study create."
            )
        with self._transaction() as database:
            if database.execute("PRAGMA application_id").fetchone() != (_APPLICATION,):
                raise MSTError(
                    f"{bare_name(self.path)} is not the database of a study; name a study's folder."
                )
            (version,) = database.execute("PRAGMA user_version").fetchone()
            require_version(self.path, "study", version, VERSION)
            questions, seed, planned, trials = database.execute("SELECT * FROM study").fetchone()
        self.questionnaire = parse_questionnaire(questions, DATABASE)
        self._design = Design(int(seed), planned, trials, self.questionnaire.is_pairwise)

    def add_participants(self, count: int) -> list[Participant]:
        """New participants, each with a token and with all of their trials fixed."""
        with self._transaction("IMMEDIATE") as database:
            (known,) = database.execute("SELECT count(*) FROM participants").fetchone()
            require_range("The number of new participants", count, 1, MAX_PARTICIPANTS - known)
            enrol(database, self._design, range(known + 1, known + count + 1))
        return self.participants()[known : known + count]

    def participants(self) -> list[Participant]:
        return self._participants("")

    def participant(self, token: str) -> Participant | None:
        return next(iter(self._participants("WHERE token = ?", token)), None)

    def shown(self, participant: int, trial: int) -> Stimuli:
        ((session, text, *names),) = self._rows(
            f"""SELECT session, text, image, source, first.file, second.file FROM trials {_SHOWN}
            WHERE participant = ? AND number = ?""",
            *(participant, trial),
        )
        roles = zip(("image", "source", "first", "second"), names, strict=True)
        return Stimuli(session, text, {role: self.file(name) for role, name in roles if name})

    def record(
        self, participant: int, trial: int, answers: Mapping[str, float], seconds: float | None
    ) -> bool:
        """Whether these are now the trial's answers, on disk. Its first answers stand for good."""
        key, now = (participant, trial), datetime.now(UTC).isoformat(timespec="seconds")
        with self._transaction("IMMEDIATE") as database:
            if database.execute(
                """UPDATE trials SET answered_at = ?, seconds = ?
                WHERE participant = ? AND number = ? AND answered_at IS NULL""",
                (now, seconds, *key),
            ).rowcount:
                rows = [(*key, name, float(value)) for name, value in answers.items()]
                database.executemany("INSERT INTO ratings VALUES (?, ?, ?, ?)", rows)
            stored = "SELECT question, value FROM ratings WHERE participant = ? AND trial = ?"
            return dict(database.execute(stored, key)) == answers

    def ratings(self) -> list[Rating]:
        rows = self._rows(
            f"""SELECT ratings.participant, trial, session, name, text, first.system, second.system,
                question, value, answered_at, seconds, first.file, second.file, first.origin,
                second.origin
            FROM ratings
            JOIN trials ON (trials.participant, number) = (ratings.participant, trial) {_SHOWN}
            ORDER BY ratings.participant, trial, ratings.rowid"""
        )
        return [Rating(*row) for row in rows]

    def sessions(self) -> dict[str, tuple[list[str], int]]:
        """Each session's systems, in the table's order, and its number of items."""
        found: dict[str, tuple[list[str], int]] = {}
        for session, system, items in self._rows(
            """SELECT session, system, count(*) FROM results JOIN items ON items.id = item
            GROUP BY session, system ORDER BY min(results.id)"""
        ):
            found.setdefault(session, ([], items))[0].append(system)
        return found

    def file(self, name: str) -> Path:
        """A file of the media folder, whatever a database from elsewhere may name."""
        return self.media / Path(name).name

    def require_media(self) -> None:
        """Refuse now what would otherwise stop a participant half-way."""
        for (name,) in self._rows(
            "SELECT file FROM results UNION SELECT image FROM items UNION SELECT source FROM items"
        ):
            if name and not self.file(name).is_file():
                raise MSTError(
                    f"{bare_name(self.file(name))} is missing; copy the study's whole folder."
                )

    def _participants(self, where: str, *values: object) -> list[Participant]:
        rows = self._rows(
            f"""SELECT participant, token, count(answered_at), count(*)
            FROM participants JOIN trials ON participant = participants.number {where}
            GROUP BY participant ORDER BY participant""",
            *values,
        )
        return [Participant(*row) for row in rows]

    def _rows(self, query: str, *values: object) -> list[tuple]:
        with self._transaction() as database:
            return database.execute(query, values).fetchall()

    @contextmanager
    def _transaction(self, kind: str = "DEFERRED") -> Iterator[sqlite3.Connection]:
        # No write-ahead log: with one, a copy of the database file can lack the latest ratings.
        address = f"{self.path.absolute().as_uri()}?mode=rw"
        try:
            with closing(
                sqlite3.connect(address, timeout=30, isolation_level=None, uri=True)
            ) as database:
                database.execute("PRAGMA synchronous = EXTRA")  # a commit outlasts a power cut
                database.execute(f"BEGIN {kind}")
                yield database
                database.execute("COMMIT")
        except sqlite3.DatabaseError as error:
            raise MSTError(
                f"{bare_name(self.path)} cannot be used: {error}; check the disk, or restore a copy."
            ) from error


def enrol(database: sqlite3.Connection, design: Design, numbers: range) -> None:
    """Write these participants and their trials, inside the caller's transaction."""
    sessions: dict[str, dict[int, list[int]]] = defaultdict(lambda: defaultdict(list))
    for session, item, result in database.execute(
        "SELECT session, item, results.id FROM results JOIN items ON items.id = item ORDER BY 3"
    ):
        sessions[session][item].append(result)
    for number in numbers:
        database.execute("INSERT INTO participants VALUES (?, ?)", (number, secrets.token_hex(16)))
        trials = enumerate(design.trials_of(number, [*sessions.values()]), start=1)
        database.executemany(
            "INSERT INTO trials (participant, number, first, second) VALUES (?, ?, ?, ?)",
            [(number, trial, *results, None)[:4] for trial, (_, results) in trials],
        )
