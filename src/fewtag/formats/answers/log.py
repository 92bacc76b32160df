"""The answers file: a header, then one change a line. Lines are added, and never altered."""

import json
import logging
import os
import re
import shutil
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec

from fewtag._common.errors import FewtagError, first_line
from fewtag._common.files import real, replacing
from fewtag.formats.answers.edits import Change
from fewtag.formats.answers.store import AnswerStore
from fewtag.formats.answers.version1 import edits_of_version_1

log = logging.getLogger(__name__)
VERSION = 2
_MARK = re.compile(rb'"fewtag"\s*:\s*"answers"')
_LONGEST_SEARCHED = 100_000


def is_answers(path: Path) -> bool:
    with path.open("rb") as file:
        return bool(_MARK.search(file.readline(_LONGEST_SEARCHED)))


@dataclass
class AnswerLog:
    """`version` is that of the file, or 0 while there is none. `size` is its length in bytes."""

    path: Path
    changes: list[Change] = field(default_factory=list)
    version: int = 0
    size: int = 0

    @classmethod
    def read(cls, path: Path) -> "AnswerLog":
        """An earlier version is read as one change. Reading never writes."""
        path = real(path)
        data = path.read_bytes()
        records = {
            at: _parsed(line) for at, line in enumerate(data.split(b"\n"), 1) if line.strip()
        }
        header = records.pop(1, None)
        if not isinstance(header, dict) or not isinstance(version := header.get("version"), int):
            raise _damaged(path, 1)
        if version > VERSION:
            raise FewtagError(f"{path} was written by a later release. Upgrade fewtag.")
        if version == VERSION:
            return cls(path, _changes(path, records, data.endswith(b"\n")), version, len(data))
        try:
            edits = tuple(edits_of_version_1(path, [header, *records.values()]))
        except msgspec.ValidationError as error:
            raise FewtagError(f"{path} is damaged ({first_line(error)}). Correct it.") from error
        return cls(path, [Change(1, edits)], 1, len(data))

    def store(self) -> AnswerStore:
        return AnswerStore(self.path).after(edit for one in self.changes for edit in one.edits)

    def append(self, change: Change) -> None:
        """Through to the disk, or not at all. The first change makes the file.

        A file of an earlier version is upgraded, and a copy of it is kept.
        """
        if (self.path.stat().st_size if self.version or self.path.exists() else 0) != self.size:
            raise FewtagError(
                f"Something else has changed {self.path}, so nothing was saved. "
                "Start the review again."
            )
        if self.version == VERSION:
            self._add(_line(change))
        else:
            earlier = self.path.with_name(f"{self.path.name}.version-{self.version}")
            if self.version and not os.path.lexists(earlier):
                shutil.copyfile(self.path, earlier)
            header = {"fewtag": "answers", "version": VERSION}
            data = b"".join(map(_line, [header, *self.changes, change]))
            with replacing(self.path) as scratch:
                scratch.write_bytes(data)
            self.version, self.size = VERSION, len(data)
        self.changes.append(change)

    def _add(self, line: bytes) -> None:
        with self.path.open("rb+", buffering=0) as file:
            file.seek(-1, os.SEEK_END)
            rest = line if file.read(1) == b"\n" else b"\n" + line
            try:
                while rest:
                    rest = rest[file.write(rest) :]
                os.fsync(file.fileno())
            except OSError:
                file.truncate(self.size)
                raise
            self.size = file.tell()


def _changes(path: Path, records: dict[int, Any], ended: bool) -> list[Change]:
    """A crash leaves part of a line that was never confirmed, and the next takes its number.

    So a line that cannot be read is passed over only where no number is missing.
    """
    changes, unread = list[Change](), 0
    for line, record in records.items():
        if record is None:
            unread = line
            continue
        try:
            changes.append(msgspec.convert(record, Change))
        except msgspec.ValidationError as error:
            raise _damaged(path, line) from error
        last = changes[-1]
        if last.number != len(changes) or (last.undoes or last.redoes or 0) >= last.number:
            raise _damaged(path, unread or line)
        unread = 0
    if unread and ended:
        raise _damaged(path, unread)
    if unread:
        log.warning("Line %d of %s breaks off, as after a crash. It is left out.", unread, path)
    return changes


def _parsed(line: bytes) -> Any:
    with suppress(ValueError, RecursionError):
        return json.loads(line)


def _line(record: object) -> bytes:
    # A file name that is not UTF-8 is written with escapes, which JSON reads back.
    text = json.dumps(msgspec.to_builtins(record), ensure_ascii=False)
    return f"{text}\n".encode(errors="backslashreplace")


def _damaged(path: Path, line: int) -> FewtagError:
    return FewtagError(
        f"Line {line} of {path} is damaged or out of order. Restore the file from a backup, "
        "or go on from a copy of the lines before it."
    )
