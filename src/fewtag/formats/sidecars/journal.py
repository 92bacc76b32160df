"""The hidden file in each folder that holds the record of each sidecar, one on a line.

A sidecar and its record change as one. The new bytes go to a scratch file, the line that names it
is appended, and the scratch file is renamed. A line counts only if its scratch file is gone.
"""

import logging
import os
import re
import uuid
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import msgspec

from fewtag._common.errors import FewtagError
from fewtag._common.files import move_into_place, real
from fewtag._common.locks import folder_lock
from fewtag.formats.sidecars import moves
from fewtag.formats.sidecars.base import read_sidecar
from fewtag.formats.sidecars.migration import OldLine, migrated
from fewtag.formats.sidecars.record import DAMAGE, VERSION, Record, parse_fields, picture_digest

log = logging.getLogger(__name__)
JOURNAL = ".fewtag-added.jsonl"
# No dot in front, or a sidecar on Samba would stay hidden after its rename.
_SCRATCH = "fewtag-sidecar-{}.partial"
# A line that a full disk cut short may run into the next.
_LINE_START = re.compile(rb'\n|(?=\{"version")')
_TAIL_BYTES = 100
_MOST_LINES_PER_RECORD = 3


class Journal:
    """One folder's journal. Use it only inside `locked`.

    It keeps the latest record for each pair of a sidecar's name and a picture's content, since
    after a rename, one name stands for another picture.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.path = folder / JOURNAL
        self._reset()

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other runs out of the folder, and read what they have written."""
        with folder_lock(self.folder):
            self._catch_up()
            yield

    def is_empty(self) -> bool:
        """Return whether it has no record."""
        return not self._records

    def records(self) -> list[Record]:
        """Return all records, the oldest first."""
        return list(self._records.values())

    def records_named(self, sidecar_name: str) -> list[Record]:
        """Return the records that were written for a sidecar of this name, the newest first."""
        keys = reversed(self._keys_by_name.get(sidecar_name, []))
        return [self._records[key] for key in dict.fromkeys(keys)]

    def records_of(self, picture: str) -> list[Record]:
        """Return the records of the pictures with this digest, the newest first."""
        keys = reversed(self._keys_by_picture.get(picture, []))
        return [self._records[key] for key in dict.fromkeys(keys)]

    def note(self, record: Record) -> None:
        """Add the record of a sidecar that stays as it is."""
        with self._appending(record) as scratch:
            self._append(record, scratch)
        self._finish(record)

    def commit(self, record: Record, old: bytes | None, new: bytes | None) -> None:
        """Change the sidecar from `old` to `new`, where None is no file, and add its record."""
        path = self.folder / record.sidecar
        with self._appending(record) as scratch:
            if new is None:
                path.unlink(missing_ok=True)
                self._append(record, scratch)
            else:
                scratch.write_bytes(new)
                record = record.with_state_of(scratch)
                self._append(record, scratch)
                if read_sidecar(path) != old:
                    raise FewtagError(f"{path} was saved by another program just now.")
                move_into_place(scratch, path)
        self._finish(record)

    def rewrite(self, records: list[Record]) -> None:
        """Write the journal anew with these records, and clear away what killed runs left."""
        lines = []
        for record in records:
            picture = record.picture or picture_digest(self.folder / record.image)
            lines.append(replace(record, picture=picture).to_json() + b"\n")
        if lines:
            scratch = self.folder / _SCRATCH.format(uuid.uuid4().hex)
            scratch.write_bytes(b"".join(lines))
            move_into_place(scratch, self.path)
        else:
            self.path.unlink(missing_ok=True)
        for pattern in (_SCRATCH.format("*"), ".fewtag-*.partial"):
            for stray in self.folder.glob(pattern):
                if stray.is_file():
                    stray.unlink()
        self._reset()
        self._catch_up()

    @contextmanager
    def _appending(self, record: Record) -> Iterator[Path]:
        """Yield a scratch path for the record's sidecar. If the block fails, its line goes."""
        if self._has_old_lines:
            self.rewrite(self.records())
        path = self.folder / record.sidecar
        scratch = real(path).with_name(_SCRATCH.format(uuid.uuid4().hex))
        try:
            yield scratch
        except BaseException as error:
            if scratch.exists() or isinstance(error, OSError):
                self._drop_new_line()  # First, since without the scratch file it would count.
                scratch.unlink(missing_ok=True)
            if isinstance(error, OSError):
                error.filename = str(path)
            raise

    def _append(self, record: Record, scratch: Path) -> None:
        line = replace(record, scratch=scratch.name).to_json() + b"\n"
        if self._size and not self._tail.endswith(b"\n"):
            line = b"\n" + line
        with self.path.open("ab") as file:
            file.write(line)
            file.flush()
            os.fsync(file.fileno())

    def _drop_new_line(self) -> None:
        # The journal is closed by now. Windows could not remove it otherwise.
        if not self._size:
            self.path.unlink(missing_ok=True)
        elif self.path.stat().st_size > self._size:
            os.truncate(self.path, self._size)

    def _finish(self, record: Record) -> None:
        moves.remember(record)
        self._catch_up()
        if self._line_count > _MOST_LINES_PER_RECORD * len(self._records):
            self.rewrite(self.records())

    def _reset(self) -> None:
        self._records: dict[tuple[str, str], Record] = {}
        self._keys_by_name: dict[str, list[tuple[str, str]]] = defaultdict(list)
        self._keys_by_picture: dict[str, list[tuple[str, str]]] = defaultdict(list)
        self._has_old_lines = False
        self._line_count = 0
        self._size = 0
        self._tail = b""

    def _catch_up(self) -> None:
        """Read what was appended since the last time."""
        if not os.path.lexists(self.path):
            self._reset()
            return
        if self.path.is_symlink() or not self.path.is_file():
            raise FewtagError(f"{self.path} is not a plain file. Move it away.")
        with self.path.open("rb") as file:
            # Each line ends in a unique name, so a journal that was written anew shows here.
            file.seek(self._size - len(self._tail))
            if file.read(len(self._tail)) != self._tail:
                self._reset()
                file.seek(0)
            data = file.read()

        old_lines = []
        for text in _LINE_START.split(data):
            line = self._parsed(text) if text.strip() else None
            if isinstance(line, OldLine):
                old_lines.append(line)
            elif line and not self._was_interrupted(line):
                self._add(line)
        if old_lines:
            self._has_old_lines = True
            for record in migrated(self.path, old_lines):
                self._add(record)
        self._size += len(data)
        self._tail = (self._tail + data)[-_TAIL_BYTES:]

    def _parsed(self, text: bytes) -> Record | OldLine | None:
        try:
            fields = parse_fields(text, self.path)
            line: Record | OldLine
            if fields["version"] == VERSION:
                line = msgspec.convert(fields, Record)
            else:
                line = msgspec.convert(fields, OldLine)
            # `with_name` refuses a path, so a journal cannot reach into other folders.
            if self.path.with_name(line.sidecar).suffix.lower() != f".{line.kind}":
                raise ValueError("it names no sidecar")
            if "\0" in line.sidecar + line.image:
                raise ValueError("it names no file")
        except DAMAGE:
            log.warning("Skipped a line of %s that is cut short or damaged.", self.path)
            return None
        return line

    def _was_interrupted(self, record: Record) -> bool:
        scratch = real(self.folder / record.sidecar).parent / record.scratch
        return bool(record.scratch) and os.path.lexists(scratch)

    def _add(self, record: Record) -> None:
        key = (record.sidecar, record.picture)
        self._records.pop(key, None)  # So that it goes to the end.
        self._records[key] = record
        self._keys_by_name[record.sidecar].append(key)
        self._keys_by_picture[record.picture].append(key)
        self._line_count += 1
