"""The hidden file in each folder that says which part of each sidecar is fewtag's.

A sidecar and its line change as one. The new bytes go to a scratch file, the line that names it
is appended, and the scratch file is renamed. A line counts only if its scratch file is gone.
"""

import json
import logging
import os
import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

import msgspec

from fewtag._common.errors import FewtagError
from fewtag._common.files import move_into_place, real
from fewtag._common.locks import folder_lock
from fewtag.formats.sidecars.base import Traces

log = logging.getLogger(__name__)
JOURNAL = ".fewtag-added.jsonl"
VERSION = 2
_SCRATCH = ".fewtag-{}.partial"
# Version 1 appended to a line that a full disk had cut short.
_LINE_START = re.compile(rb'\n|(?=\{"version")')
Kind = Literal["txt", "xmp"]


@dataclass(frozen=True, kw_only=True)
class Addition:
    """One line: all that fewtag has in one sidecar. docs/sidecars.md explains the fields."""

    version: int = VERSION
    kind: Kind
    sidecar: str
    image: str
    tags: list[str]
    created: bool
    guessed: list[str] = field(default_factory=list)
    answers: list[str] = field(default_factory=list)
    rejected: list[str] = field(default_factory=list)
    traces: Traces | None = None
    sha256: str = ""
    before: str = ""
    scratch: str = ""


class Journal:
    """One folder's journal. Use it only inside `locked`."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / JOURNAL
        self._forget()

    @contextmanager
    def locked(self) -> Iterator[dict[str, Addition]]:
        """Keep other runs out, and yield each sidecar's latest line by its name."""
        with folder_lock(self.path.parent):
            self._catch_up()
            yield self._latest

    def commit(self, line: Addition, old: bytes | None, new: bytes | None) -> None:
        """Change the sidecar from `old` to `new`, where None is no file, and note `line`."""
        path = self.path.with_name(line.sidecar)
        line = replace(line, scratch=uuid.uuid4().hex)
        scratch = self._scratch(line)
        self._catch_up()
        with self.path.open("ab", buffering=0) as journal:
            size = journal.tell()
            try:
                if new is not None and new != old:
                    scratch.write_bytes(new)
                elif new is None and old is not None:
                    path.unlink()
                text = memoryview(b"\n" * (size > 0 and self._last[-1:] != b"\n") + _encoded(line))
                while text:
                    text = text[journal.write(text) :]
                os.fsync(journal.fileno())
                if new is not None and new != old:
                    if (path.read_bytes() if path.exists() else None) != old:
                        raise FewtagError(f"{path} was saved by another program just now.")
                    move_into_place(scratch, path)
            except BaseException as error:
                if scratch.exists() or isinstance(error, OSError):
                    journal.truncate(size)  # First, since without the scratch file it would count.
                    scratch.unlink(missing_ok=True)
                    if not size:
                        self.path.unlink()
                if isinstance(error, OSError):
                    error.filename = str(path)
                raise
        if self._lines > 3 * len(self._latest):
            self._catch_up()
            self.keep_only(list(self._latest.values()))

    def keep_only(self, lines: list[Addition]) -> None:
        """Write the journal anew, and clear away what killed runs left."""
        if lines:
            scratch = self.path.with_name(_SCRATCH.format(uuid.uuid4().hex))
            scratch.write_bytes(b"".join(map(_encoded, lines)))
            move_into_place(scratch, self.path)
        else:
            self.path.unlink(missing_ok=True)
        for stray in self.path.parent.glob(_SCRATCH.format("*")):
            stray.unlink()
        self._forget()

    def _forget(self) -> None:
        self._latest: dict[str, Addition] = {}
        self._lines, self._size, self._last = 0, 0, b""

    def _catch_up(self) -> None:
        """Read what was appended since. Lines are unique, so a rewritten journal shows."""
        if not os.path.lexists(self.path):
            self._forget()
            return
        if self.path.is_symlink() or not self.path.is_file():
            raise FewtagError(f"{self.path} is not a plain file. Move it away.")
        with self.path.open("rb") as file:
            file.seek(self._size - len(self._last))
            if file.read(len(self._last)) != self._last:
                self._forget()
                file.seek(0)
            data = file.read()
        for text in filter(bytes.strip, _LINE_START.split(data)):
            self._take(text)
        self._size, self._last = self._size + len(data), (self._last + data)[-100:]

    def _take(self, text: bytes) -> None:
        try:
            fields = json.loads(text)
            if fields["version"] > VERSION:
                raise FewtagError(f"{self.path} was written by a later release. Upgrade fewtag.")
            line = msgspec.convert(fields, Addition)
            if self.path.with_name(line.sidecar).suffix.lower() != f".{line.kind}":
                raise ValueError("it names no sidecar")
            is_void = bool(line.scratch) and os.path.lexists(self._scratch(line))
        except (KeyError, RecursionError, TypeError, ValueError):
            log.warning("Skipped a line of %s that is cut short or damaged.", self.path)
            return
        self._lines += 1
        if line.version == 1:
            line = _upgraded(line, self._latest.get(line.sidecar))
        if not is_void:
            self._latest[line.sidecar] = line

    def _scratch(self, line: Addition) -> Path:
        return real(self.path.with_name(line.sidecar)).with_name(_SCRATCH.format(line.scratch))


def _upgraded(line: Addition, earlier: Addition | None) -> Addition:
    """In version 1 the lines of a sidecar add up, and guesses are not told from answers."""
    tags = list(dict.fromkeys([*(earlier.tags if earlier else []), *line.tags]))
    created = line.created or bool(earlier and earlier.created)
    return replace(line, version=VERSION, tags=tags, guessed=tags, created=created)


def _encoded(line: Addition) -> bytes:
    return json.dumps(vars(line)).encode() + b"\n"
