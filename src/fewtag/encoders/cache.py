"""A bounded store of features on disk, shared between runs and processes."""

import hashlib
import os
import sqlite3
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from platformdirs import user_cache_path

from fewtag._common.errors import FewtagError

DEFAULT_GIGABYTES = 10.0
_MOST_OVERHEAD = 16_384
# Times of use have their own table: updating a row rewrites all of it, value included.
_SCHEMA = """
PRAGMA auto_vacuum = FULL;
PRAGMA synchronous = NORMAL;
CREATE TABLE IF NOT EXISTS entries (key BLOB PRIMARY KEY, value BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS uses (key BLOB PRIMARY KEY, run INTEGER NOT NULL) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS by_run ON uses (run, key);
"""


def cache_key(*parts: object) -> bytes:
    return hashlib.sha256(repr(parts).encode()).digest()


class Cache:
    """Values by key. One instance is one run.

    When it is full, a run evicts what earlier runs used, oldest run first and at random within
    a run, and never what it used itself. Plain least-recently-used eviction would give a folder
    larger than the bound no hits at all.
    """

    def __init__(self, folder: Path | None = None, max_bytes: int | None = None) -> None:
        folder = folder or Path(os.environ.get("FEWTAG_CACHE") or user_cache_path("fewtag", False))
        self.path = folder.expanduser() / "features-1.sqlite"
        self.max_bytes = _configured_bytes() if max_bytes is None else max_bytes
        self._run = time.time_ns()

    def get(self, keys: Sequence[bytes]) -> dict[bytes, bytes]:
        """The values of those keys that are present."""
        found: dict[bytes, bytes] = {}
        if not keys:
            return found
        with self._transaction() as database:
            for key in keys:
                found.update(database.execute("SELECT * FROM entries WHERE key = ?", (key,)))
            database.executemany(
                "UPDATE uses SET run = ?1 WHERE key = ?2 AND run < ?1",
                [(self._run, key) for key in found],
            )
        return found

    def put(self, values: Mapping[bytes, bytes]) -> None:
        """Store the values that there is room for."""
        if not values:
            return
        with self._transaction() as database:
            most = sum(len(value) + _MOST_OVERHEAD for value in values.values())
            all_fit = _bytes_in_use(database, spare_pages=4) + most <= self.max_bytes
            for key, value in values.items():
                if all_fit or self._make_room(database, len(value)):
                    database.execute("REPLACE INTO entries VALUES (?, ?)", (key, value))
                    database.execute("REPLACE INTO uses VALUES (?, ?)", (key, self._run))

    def usage(self) -> tuple[int, int]:
        """The number of entries, and the bytes on disk."""
        if not self.path.exists():
            return 0, 0
        with self._transaction() as database:
            (count,) = database.execute("SELECT count(*) FROM uses").fetchone()
        return count, self.path.stat().st_size

    def clear(self) -> None:
        for suffix in ("-journal", ""):
            self.path.with_name(self.path.name + suffix).unlink(missing_ok=True)

    def _make_room(self, database: sqlite3.Connection, size: int) -> bool:
        if size > self.max_bytes:
            return False
        while _bytes_in_use(database, spare_pages=4) + size > self.max_bytes:
            oldest = database.execute(
                "SELECT key FROM uses WHERE run < ? ORDER BY run, key LIMIT 1", (self._run,)
            ).fetchone()
            if oldest is None:
                return False
            database.execute("DELETE FROM entries WHERE key = ?", oldest)
            database.execute("DELETE FROM uses WHERE key = ?", oldest)
        return True

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with closing(sqlite3.connect(self.path, timeout=120)) as database, database:
                database.executescript(_SCHEMA + "BEGIN IMMEDIATE;")
                yield database
        except (sqlite3.Error, OSError) as error:
            raise FewtagError(
                f"Cannot use the cache at {self.path} ({error}). "
                "Run `fewtag cache --clear`, or set FEWTAG_CACHE to a writable folder."
            ) from error


def _bytes_in_use(database: sqlite3.Connection, spare_pages: int) -> int:
    pages, free, size = (
        database.execute(f"PRAGMA {name}").fetchone()[0]
        for name in ("page_count", "freelist_count", "page_size")
    )
    return (pages - free + spare_pages) * size


def _configured_bytes() -> int:
    text = os.environ.get("FEWTAG_CACHE_GB") or str(DEFAULT_GIGABYTES)
    try:
        return max(int(float(text) * 1e9), 0)
    except (ValueError, OverflowError) as error:
        raise FewtagError(
            f"FEWTAG_CACHE_GB is {text!r}. Set it to a number such as 2.5."
        ) from error
