"""The answers file: a header, then one change a line. Lines are added, and never altered."""

import json
import logging
import os
import re
import shutil
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec

from fewtag._common.errors import FewtagError
from fewtag._common.files import real, replacing
from fewtag.formats.answers import migrations
from fewtag.formats.answers.edits import Change, PixelsEdit, with_keys
from fewtag.formats.answers.store import AnswerStore

log = logging.getLogger(__name__)
VERSION = 3
_HEADER_MARK = re.compile(rb'"fewtag"\s*:\s*"answers"')
_LONGEST_HEADER = 100_000


def is_answers(path: Path) -> bool:
    """Return whether a file begins as an answers file does."""
    with path.open("rb") as file:
        return bool(_HEADER_MARK.search(file.readline(_LONGEST_HEADER)))


@dataclass
class AnswerLog:
    """`version` is that of the file, or 0 while there is none. `size` is its length in bytes."""

    path: Path
    changes: list[Change] = field(default_factory=list)
    version: int = 0
    size: int = 0

    @classmethod
    def read(cls, path: Path) -> "AnswerLog":
        """Return the log in a file of any version. Reading never writes."""
        path = real(path)
        data = path.read_bytes()
        records = {}
        for line_number, line in enumerate(data.split(b"\n"), 1):
            if line.strip():
                records[line_number] = _parse(line)

        header = records.pop(1, None)
        version = header.get("version") if isinstance(header, dict) else None
        if not isinstance(version, int):
            raise _damaged(path, 1)
        if version > VERSION:
            raise FewtagError(f"{path} was written by a later release. Upgrade fewtag.")

        if version <= 1:
            changes = migrations.from_version_1(path, header, list(records.values()))
        else:
            changes = _read_changes(path, records, is_complete=data.endswith(b"\n"))
        if version <= 2:
            changes = migrations.from_version_2(path, changes)
        return cls(path, _with_known_pixels(changes), max(version, 1), len(data))

    def store(self) -> AnswerStore:
        """Return the state after all changes."""
        edits = (edit for change in self.changes for edit in change.edits)
        return AnswerStore(self.path).after(edits)

    def append(self, change: Change) -> None:
        """Write a change through to the disk, or not at all. The first one makes the file."""
        size_now = self.path.stat().st_size if self.version or self.path.exists() else 0
        if size_now != self.size:
            raise FewtagError(
                f"Something else has changed {self.path}, so nothing was saved. "
                "Start the review again."
            )
        if self.version == VERSION:
            self._append_line(_line(change))
        else:
            self._write_anew([*self.changes, change])
        self.changes.append(change)
        if any(isinstance(edit, PixelsEdit) for edit in change.edits):
            self.changes = _with_known_pixels(self.changes)

    def _write_anew(self, changes: list[Change]) -> None:
        """Write the file in the current version. A copy of an earlier version is kept."""
        backup = self.path.with_name(f"{self.path.name}.version-{self.version}")
        if self.version and not os.path.lexists(backup):
            shutil.copyfile(self.path, backup)
        header = {"fewtag": "answers", "version": VERSION}
        data = b"".join(map(_line, [header, *changes]))
        with replacing(self.path) as scratch:
            scratch.write_bytes(data)
        self.version = VERSION
        self.size = len(data)

    def _append_line(self, line: bytes) -> None:
        with self.path.open("rb+", buffering=0) as file:
            # A crash or an editor may have left the last line without its end.
            file.seek(-1, os.SEEK_END)
            unwritten = line if file.read(1) == b"\n" else b"\n" + line
            try:
                while unwritten:
                    count = file.write(unwritten)
                    unwritten = unwritten[count:]
                os.fsync(file.fileno())
            except OSError:
                file.truncate(self.size)
                raise
            self.size = file.tell()


def _read_changes(path: Path, records: dict[int, Any], is_complete: bool) -> list[Change]:
    """Return the changes in `records`, which are by line number, and None where unreadable.

    A crash leaves part of a line that was never confirmed, and the next change takes its number.
    So an unreadable line is passed over only where no number is missing.
    """
    changes: list[Change] = []
    unreadable_line = None
    for line_number, record in records.items():
        if record is None:
            unreadable_line = line_number
            continue
        try:
            change = msgspec.convert(record, Change)
        except msgspec.ValidationError as error:
            raise _damaged(path, line_number) from error
        earlier_number = change.undoes or change.redoes or 0
        if change.number != len(changes) + 1 or earlier_number >= change.number:
            raise _damaged(path, unreadable_line or line_number)
        changes.append(change)
        unreadable_line = None

    if unreadable_line and is_complete:
        raise _damaged(path, unreadable_line)
    if unreadable_line:
        log.warning(
            "Line %d of %s breaks off, as after a crash. It is left out.", unreadable_line, path
        )
    return changes


def _with_known_pixels(changes: list[Change]) -> list[Change]:
    """Return the changes as if each picture that has turned up had always gone by its pixels."""
    pixels_of = {}
    for change in changes:
        for edit in change.edits:
            if isinstance(edit, PixelsEdit) and edit.pixels:
                pixels_of[edit.of] = edit.pixels
    if not pixels_of:
        return changes
    return [with_keys(change, lambda key: pixels_of.get(key, key)) for change in changes]


def _parse(line: bytes) -> Any:
    try:
        return json.loads(line)
    except (ValueError, RecursionError):
        return None


def _line(record: object) -> bytes:
    text = json.dumps(msgspec.to_builtins(record), ensure_ascii=False)
    # A file name that is not UTF-8 is written with escapes, which JSON reads back.
    return f"{text}\n".encode(errors="backslashreplace")


def _damaged(path: Path, line_number: int) -> FewtagError:
    return FewtagError(
        f"Line {line_number} of {path} is damaged or out of order. Restore the file from a "
        "backup, or go on from a copy of the lines before it."
    )
