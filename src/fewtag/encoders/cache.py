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
# How long to wait for another process: to end a transaction, and to convert an encoder.
_SECONDS_FOR_TRANSACTION = 30.0
_SECONDS_FOR_MAKING = 120.0
# Any other error of SQLite's means that the file is damaged.
_FAULTS_OF_THE_PLACE = re.compile(
    "SQLITE_(BUSY|CANTOPEN|FULL|IOERR|LOCKED|NOLFS|PERM|PROTOCOL|READONLY)"
)
_ERRORS = (sqlite3.Error, OSError, UnicodeDecodeError)
_MOST_OVERHEAD = 16_384
_SPARE_PAGES = 4
_CHECKSUM_BYTES = 4
_KEYS_AT_ONCE = 512
_MOST_UNNOTED = 8_192
_FIND = """
SELECT key, rowid, CASE WHEN length(value) < 1e6 THEN value END FROM entries
WHERE key IN ({}) AND typeof(value) = 'blob'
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
# Both belong to the process, which may open one cache many times.
_warned_paths: set[Path] = set()
_stuck_paths: set[Path] = set()
"""Files that stayed locked for a whole wait. They are still tried, but not waited for."""


def cache_key(*parts: object) -> bytes:
    """Return the key for `parts`, whose `repr` must say all about them."""
    return hashlib.sha256(repr(parts).encode()).digest()


class Cache:
    """Values by key, each with a checksum. One instance is one run.

    When it is full, a run evicts what earlier runs used, oldest run first and at random within
    a run, and never what it used itself. Plain least-recently-used eviction would give a folder
    larger than the bound no hits at all.
    """

    def __init__(self, folder: Path | None = None, max_bytes: int | None = None) -> None:
        self._arguments = (folder, max_bytes)
        folder = folder or Path(os.environ.get("FEWTAG_CACHE") or user_cache_path("fewtag", False))
        self.path = folder.expanduser() / "features-1.sqlite"
        self.max_bytes = _configured_bytes() if max_bytes is None else max_bytes
        self._run = time.time_ns()
        self._unnoted: list[bytes] = []

    def __reduce__(self) -> tuple[Any, ...]:
        """Unpickled on another machine, it is that machine's cache."""
        return Cache, self._arguments

    def get(self, keys: Sequence[bytes], note_later: bool = False) -> dict[bytes, bytes]:
        """Return the values of those keys that are present and undamaged.

        Noting their use costs more than reading them. A caller with many small requests says
        `note_later`, and ends with `note_uses`.
        """
        values: dict[bytes, bytes] = {}
        if not keys or not os.access(self.path, os.R_OK):
            return values
        with self._forgiving(), self._connect() as database:
            database.execute("BEGIN")
            # A process may have made the file, and not yet its tables.
            if ("entries",) in database.execute("SELECT name FROM sqlite_master").fetchall():
                for batch in batched(keys, _KEYS_AT_ONCE):
                    values.update(_sound_entries(database, batch))
        self._unnoted.extend(values)
        if not note_later or len(self._unnoted) >= _MOST_UNNOTED:
            self.note_uses()
        return values

    def note_uses(self) -> None:
        """Record what this run has read, which keeps it from being evicted."""
        if self._unnoted:
            with suppress(*_ERRORS), self._transaction():
                pass
            self._unnoted = []

    def put(self, values: Mapping[bytes, bytes]) -> None:
        """Store the values that there is room for."""
        if not values or not self.max_bytes:
            return
        with self._forgiving(), self._transaction() as database:
            most_bytes = sum(len(value) + _MOST_OVERHEAD for value in values.values())
            all_fit = _bytes_in_use(database) + most_bytes <= self.max_bytes
            for key, value in values.items():
                if all_fit or self._make_room(database, len(value)):
                    entry = value + _checksum(key, value)
                    database.execute("REPLACE INTO entries VALUES (?, ?)", (key, entry))
                    database.execute("REPLACE INTO uses VALUES (?, ?)", (key, self._run))

    def once(self, key: bytes, make: Callable[[], bytes], lock: str) -> bytes:
        """Return the value of `key`. If missing, one process makes it while others wait."""
        value = self.get([key]).get(key)
        if value:
            return value
        with self._file_lock(lock):
            value = self.get([key]).get(key)
            if not value:
                value = make()
                self.put({key: value})
        return value

    def usage(self) -> tuple[int, int]:
        """Return the number of entries, and the bytes on disk."""
        if os.access(self.path, os.R_OK):
            with self._forgiving(), self._connect() as database:
                (count,) = database.execute("SELECT count(*) FROM uses").fetchone()
                return count, self.path.stat().st_size
        return 0, 0

    def clear(self) -> None:
        """Delete every entry."""
        for suffix in ("-journal", ""):
            self.path.with_name(self.path.name + suffix).unlink(missing_ok=True)

    def _make_room(self, database: sqlite3.Connection, size: int) -> bool:
        """Evict entries until `size` more bytes fit, and return whether they do."""
        if size > self.max_bytes:
            return False
        while _bytes_in_use(database) + size > self.max_bytes:
            oldest = database.execute(
                "SELECT key FROM uses WHERE run < ? ORDER BY run, key LIMIT 1", (self._run,)
            ).fetchone()
            if oldest is None:
                return False
            database.execute("DELETE FROM entries WHERE key = ?", oldest)
            database.execute("DELETE FROM uses WHERE key = ?", oldest)
        return True

    @contextmanager
    def _connect(self) -> Iterator[sqlite3.Connection]:
        seconds = 0 if self.path in _stuck_paths else _SECONDS_FOR_TRANSACTION
        try:
            with closing(sqlite3.connect(self.path, timeout=seconds)) as database:
                yield database
        except sqlite3.OperationalError as error:
            if _error_name(error).startswith("SQLITE_BUSY"):
                _stuck_paths.add(self.path)
                self._warn_once(error)
            raise

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        """Yield the database for writing, having noted in it what this run has used."""
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with self._connect() as database, database:
            database.executescript(_SCHEMA + "BEGIN IMMEDIATE;")
            used_keys = self._unnoted
            self._unnoted = []
            database.executemany(
                "UPDATE uses SET run = ?1 WHERE key = ?2 AND run < ?1",
                [(self._run, key) for key in sorted(used_keys)],
            )
            yield database
            has_written = database.total_changes > 0
        if has_written:
            _stuck_paths.discard(self.path)

    @contextmanager
    def _file_lock(self, name: str) -> Iterator[None]:
        """Hold the lock called `name`, or go on without it: that only repeats some work."""
        from filelock import FileLock, Timeout

        path = self.path.with_name(f"{name}.lock")
        with ExitStack() as stack:
            try:
                path.parent.mkdir(parents=True, exist_ok=True)
                seconds = 0 if _stuck_paths & {path.parent, self.path} else _SECONDS_FOR_MAKING
                stack.enter_context(FileLock(path, timeout=seconds))
            except Timeout:
                _stuck_paths.add(path.parent)
            except OSError:
                pass  # Where nothing can be stored, there is nothing to wait for.
            yield

    @contextmanager
    def _forgiving(self) -> Iterator[None]:
        """The cache only saves time, so no fault of its file stops a run."""
        try:
            yield
        except _ERRORS as error:
            if isinstance(error, OSError) or _FAULTS_OF_THE_PLACE.match(_error_name(error)):
                self._warn_once(error)
                return
            log.warning("The cache at %s is damaged. Starting it again.", self.path)
            with suppress(OSError):
                self.clear()

    def _warn_once(self, error: Exception) -> None:
        if self.path in _warned_paths:
            return
        _warned_paths.add(self.path)
        is_locked = self.path in _stuck_paths
        log.warning(
            "Cannot use the cache at %s (%s), so the next run will repeat this one's work. "
            "%s, or set FEWTAG_CACHE to a new place.",
            self.path,
            error,
            "End the program that holds it" if is_locked else "Run `fewtag cache --clear`",
        )


def _error_name(error: Exception) -> str:
    return getattr(error, "sqlite_errorname", "")


def _sound_entries(database: sqlite3.Connection, keys: list[bytes]) -> dict[bytes, bytes]:
    """Return the values of those `keys` whose checksums are right."""
    values = {}
    query = _FIND.format(",".join("?" * len(keys)))
    for key, row, small_entry in database.execute(query, keys):
        if small_entry is None:
            # A large entry is read in place, since a query would copy it twice.
            with database.blobopen("entries", "value", row, readonly=True) as entry:
                value = entry.read(len(entry) - _CHECKSUM_BYTES)
                checksum = entry.read()
        else:
            value = small_entry[:-_CHECKSUM_BYTES]
            checksum = small_entry[-_CHECKSUM_BYTES:]
        if checksum == _checksum(key, value):
            values[key] = value
    return values


def _checksum(key: bytes, value: bytes) -> bytes:
    return zlib.crc32(value, zlib.crc32(key)).to_bytes(_CHECKSUM_BYTES)


def _bytes_in_use(database: sqlite3.Connection) -> int:
    (page_count,) = database.execute("PRAGMA page_count").fetchone()
    (free_count,) = database.execute("PRAGMA freelist_count").fetchone()
    (page_size,) = database.execute("PRAGMA page_size").fetchone()
    return (page_count - free_count + _SPARE_PAGES) * page_size


def _configured_bytes() -> int:
    text = os.environ.get("FEWTAG_CACHE_GB") or str(DEFAULT_GIGABYTES)
    try:
        return max(int(float(text) * 1e9), 0)
    except (ValueError, OverflowError) as error:
        raise FewtagError(
            f"FEWTAG_CACHE_GB is {text!r}. Set it to a number such as 2.5."
        ) from error
