"""The results of slow steps, kept so that a build carries on where it stopped."""

import json
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from hashlib import sha256
from pathlib import Path
from typing import Any

from ..errors import MSTError, bare_name

_VERSION = 1  # part of every key, so that results of an older method are worked out again


class Journal:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def recall(self, key: list[Any], work: Callable[[], Any]) -> Any:
        """What `work` gave, as JSON, the first time for this `key`. Keys are stored as hashes."""
        hashed = sha256(json.dumps([_VERSION, key]).encode()).digest()
        row = self._database.execute("SELECT value FROM steps WHERE key = ?", [hashed]).fetchone()
        if row is None:
            row = [json.dumps(work())]
            self._database.execute("INSERT INTO steps VALUES (?, ?)", [hashed, *row])
        return json.loads(row[0])


@contextmanager
def open_journal(path: Path) -> Iterator[Journal]:
    """Open the journal, and lock other builds out of its folder for as long as it is open."""
    try:
        with closing(sqlite3.connect(path, timeout=0, isolation_level=None)) as database:
            database.executescript(
                "PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL;"
                "PRAGMA synchronous = NORMAL; BEGIN EXCLUSIVE;"
                "CREATE TABLE IF NOT EXISTS steps (key BLOB PRIMARY KEY, value TEXT); COMMIT;"
            )
            yield Journal(database)
    except sqlite3.Error as error:
        if "locked" in str(error):
            raise MSTError(
                f"Another build is using {bare_name(path.parents[1])}; wait for it."
            ) from error
        raise MSTError(
            f"{bare_name(path)} cannot be used ({error}); free some space or delete it."
        ) from error
