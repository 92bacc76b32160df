"""Copies of the records in the user's state folder, by which a moved sidecar is known again.

`mv photos/* moved/` leaves the hidden journal behind, but keeps each file's bytes and time.
This is only a help: where it fails, a moved text sidecar counts as a person's.
"""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress

from fewtag._common.errors import FewtagError
from fewtag._common.files import state_folder
from fewtag.formats.sidecars.record import DAMAGE, Record, parse_record

_FILE_NAME = "sidecars.sqlite"
_SETUP = """
    PRAGMA synchronous = OFF;
    CREATE TABLE IF NOT EXISTS records (
        sha256 TEXT, time INTEGER, picture TEXT, record BLOB, PRIMARY KEY (sha256, time, picture)
    );
"""
_TROUBLE = (OSError, OverflowError, sqlite3.Error)


def remember(record: Record) -> None:
    """Keep a copy of the record, if it has a file and says anything."""
    if not record.sha256 or (record.layer.is_empty() and not record.guessed):
        return
    row = (record.sha256, record.sidecar_time, record.picture, record.to_json())
    with suppress(*_TROUBLE), _database() as database:
        database.execute("REPLACE INTO records VALUES (?, ?, ?, ?)", row)


def forget(record: Record) -> None:
    """Drop the copy of a record whose file has been replaced or removed."""
    key = (record.sha256, record.sidecar_time, record.picture)
    with suppress(*_TROUBLE), _database() as database:
        database.execute("DELETE FROM records WHERE sha256 = ? AND time = ? AND picture = ?", key)


def recall(sha256: str, time: int) -> list[Record]:
    """Return the records of the sidecars that fewtag left with these bytes at this time."""
    path = state_folder() / _FILE_NAME
    with suppress(FewtagError, *_TROUBLE, *DAMAGE):
        if path.exists():
            with _database() as database:
                query = "SELECT record FROM records WHERE sha256 = ? AND time = ?"
                rows = database.execute(query, (sha256, time))
                return [parse_record(text, path) for (text,) in rows]
    return []


@contextmanager
def _database() -> Iterator[sqlite3.Connection]:
    state_folder().mkdir(parents=True, exist_ok=True)
    path = state_folder() / _FILE_NAME
    with closing(sqlite3.connect(path, timeout=1, isolation_level=None)) as database:
        database.executescript(_SETUP)
        yield database
