"""A bounded store of features on disk, shared between runs and processes."""

import hashlib
import logging
import os
import re
import sqlite3
import time
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path

from fewtag._common.errors import FewtagError
from fewtag._common.streams import batched

log = logging.getLogger(__name__)
DEFAULT_GIGABYTES = 10.0
_PATIENCE = 120
# Any other error of SQLite's means that the file is damaged.
_FAULTS_OF_THE_PLACE = re.compile(
    "SQLITE_(BUSY|CANTOPEN|FULL|IOERR|LOCKED|NOLFS|PERM|PROTOCOL|READONLY)"
)
_ERRORS = (sqlite3.Error, OSError, UnicodeDecodeError)
_unusable: set[Path] = set()
_MOST_OVERHEAD = 16_384
_CHECKSUM_BYTES = 4
_KEYS_AT_ONCE, _MOST_UNNOTED = 512, 8_192
_FIND = """
SELECT key, rowid, CASE WHEN length(value) < 1e6 THEN value END FROM entries
WHERE key IN (NULL{}) AND typeof(value) = 'blob'
"""
# Nothing waits for the disk, since whatever a power cut damages is made again.
# Times of use have their own table: updating a row rewrites all of it, value included.
_SCHEMA = """
PRAGMA synchronous = OFF;
PRAGMA auto_vacuum = FULL;
CREATE TABLE IF NOT EXISTS entries (key BLOB PRIMARY KEY, value BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS uses (key BLOB PRIMARY KEY, run INTEGER NOT NULL) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS by_run ON uses (run, key);
"""


def cache_key(*parts: object) -> bytes:
    return hashlib.sha256(repr(parts).encode()).digest()


class Cache:
    """Values by key, each with a checksum. One instance is one run.

    When it is full, a run evicts what earlier runs used, oldest run first and at random within
    a run, and never what it used itself. Plain least-recently-used eviction would give a folder
    larger than the bound no hits at all.
    """

    def __init__(self, folder: Path | None = None, max_bytes: int | None = None) -> None:
        self._given = (folder, max_bytes)
        folder = folder or Path(os.environ.get("FEWTAG_CACHE") or user_cache_path("fewtag", False))
        self.path = folder.expanduser() / "features-1.sqlite"
        self.max_bytes = _configured_bytes() if max_bytes is None else max_bytes
        self._run = time.time_ns()
        self._unnoted: list[bytes] = []

    def __reduce__(self) -> tuple[Any, ...]:
        """Unpickled on another machine, it is that machine's cache."""
        return Cache, self._given

    def get(self, keys: Sequence[bytes], note_later: bool = False) -> dict[bytes, bytes]:
        """The values of those keys that are present and undamaged.

        Noting their use costs more than reading them. A caller with many small requests says
        `note_later`, and ends with `note_uses`.
        """
        found: dict[bytes, bytes] = {}
        if not keys or not os.access(self.path, os.R_OK):
            return found
        with self._forgiving(), closing(sqlite3.connect(self.path, timeout=_PATIENCE)) as database:
            database.execute("BEGIN")
            # A process may have made the file, and not yet its tables.
            tables = database.execute("SELECT name FROM sqlite_master").fetchall()
            for some in batched(keys if ("entries",) in tables else (), _KEYS_AT_ONCE):
                for key, row, small in database.execute(_FIND.format(",?" * len(some)), some):
                    value, stated = _unsealed(database, row, small)
                    if stated == _checksum(key, value):
                        found[key] = value
        self._unnoted += found
        if not note_later or len(self._unnoted) >= _MOST_UNNOTED:
            self.note_uses()
        return found

    def note_uses(self) -> None:
        if self._unnoted:
            with suppress(*_ERRORS), self._transaction():
                pass
            self._unnoted = []

    def put(self, values: Mapping[bytes, bytes]) -> None:
        """Store the values that there is room for."""
        if not values or not self.max_bytes:
            return
        with self._forgiving(), self._transaction() as database:
            most = sum(len(value) + _MOST_OVERHEAD for value in values.values())
            all_fit = _bytes_in_use(database, spare_pages=4) + most <= self.max_bytes
            for key, value in values.items():
                if all_fit or self._make_room(database, len(value)):
                    sealed = value + _checksum(key, value)
                    database.execute("REPLACE INTO entries VALUES (?, ?)", (key, sealed))
                    database.execute("REPLACE INTO uses VALUES (?, ?)", (key, self._run))

    def once(self, key: bytes, make: Callable[[], bytes], lock: str) -> bytes:
        """The value of `key`. If missing, one process makes it, and others wait at `lock`."""
        if value := self.get([key]).get(key):
            return value
        from filelock import FileLock

        with ExitStack() as locked:
            with suppress(OSError):  # Where nothing can be stored, there is nothing to wait for.
                self.path.parent.mkdir(parents=True, exist_ok=True)
                locked.enter_context(FileLock(self.path.with_name(f"{lock}.lock")))
            if not (value := self.get([key]).get(key)):
                self.put({key: (value := make())})
        return value

    def usage(self) -> tuple[int, int]:
        """The number of entries, and the bytes on disk."""
        if os.access(self.path, os.R_OK):
            with (
                self._forgiving(),
                closing(sqlite3.connect(self.path, timeout=_PATIENCE)) as database,
            ):
                (count,) = database.execute("SELECT count(*) FROM uses").fetchone()
                return count, self.path.stat().st_size
        return 0, 0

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
        """It first notes what this run has used, which keeps that from being evicted."""
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(self.path, timeout=_PATIENCE)) as database, database:
            database.executescript(_SCHEMA + "BEGIN IMMEDIATE;")
            used, self._unnoted = self._unnoted, []
            database.executemany(
                "UPDATE uses SET run = ?1 WHERE key = ?2 AND run < ?1",
                [(self._run, key) for key in sorted(used)],
            )
            yield database

    @contextmanager
    def _forgiving(self) -> Iterator[None]:
        """The cache only saves time, so no fault of its file stops a run."""
        try:
            yield
        except _ERRORS as error:
            name = getattr(error, "sqlite_errorname", "")
            if not (isinstance(error, OSError) or _FAULTS_OF_THE_PLACE.match(name)):
                log.warning("The cache at %s is damaged. Starting it again.", self.path)
                with suppress(OSError):
                    self.clear()
            elif self.path not in _unusable:
                _unusable.add(self.path)
                log.warning(
                    "Cannot write to the cache at %s (%s), so the next run will repeat this "
                    "one's work. Run `fewtag cache --clear`, or set FEWTAG_CACHE to a new place.",
                    self.path,
                    error,
                )


def _unsealed(database: sqlite3.Connection, row: int, small: bytes | None) -> tuple[bytes, bytes]:
    """A value and its checksum. A large one is read in place, since a query would copy it twice."""
    if small is not None:
        return small[:-_CHECKSUM_BYTES], small[-_CHECKSUM_BYTES:]
    with database.blobopen("entries", "value", row, readonly=True) as sealed:
        return sealed.read(len(sealed) - _CHECKSUM_BYTES), sealed.read()


def _checksum(key: bytes, value: bytes) -> bytes:
    return zlib.crc32(value, zlib.crc32(key)).to_bytes(_CHECKSUM_BYTES)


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
