"""Journals of versions 1 and 2, which knew a picture by its name alone."""

import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

from fewtag._common.errors import FewtagError
from fewtag._common.files import real
from fewtag.formats.sidecars.base import Traces, among, distinct, read_sidecar, without
from fewtag.formats.sidecars.record import (
    KINDS,
    Kind,
    Layer,
    Record,
    picture_state,
    sidecar_digest,
)


@dataclass(frozen=True, kw_only=True)
class OldLine:
    """A line of such a journal. Version 1 has only the first six fields."""

    version: int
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


def migrated(journal: Path, old_lines: Iterable[OldLine]) -> list[Record]:
    """Return the records for a journal's old lines. They lack their pictures' digests."""
    folder = journal.parent
    lines = _latest_lines(folder, old_lines)
    last_written = journal.stat().st_ctime_ns

    @cache
    def unexplained_tags(kind: Kind) -> list[str]:
        """Return the tags in the folder's sidecars that their own lines do not list."""
        tags = []
        for path in folder.iterdir():
            if path.suffix.lower() == f".{kind}":
                listed = lines[path.name].tags if path.name in lines else []
                tags += without(_tags_in(kind, path), listed)
        return distinct(tags)

    def may_be_about_another_file(line: OldLine) -> bool:
        image = folder / Path(line.image).name
        # Renaming a file, or putting another in its place, moves its ctime on.
        if not image.exists() or image.stat().st_ctime_ns <= last_written:
            return False
        if line.sha256 and line.sha256 != _digest_of(folder / line.sidecar):
            return True
        if line.sha256 and line.kind == "xmp":
            return False  # Nobody else writes the same XML to the byte.
        return bool(among(line.tags, unexplained_tags(line.kind)))

    records = []
    for line in lines.values():
        record = _as_record(folder, line)
        if line.tags and may_be_about_another_file(line):
            record = _without_claims(record, folder / line.sidecar)
        records.append(record)
    return records


def _latest_lines(folder: Path, old_lines: Iterable[OldLine]) -> dict[str, OldLine]:
    """Return one line for each sidecar, by its name."""
    lines: dict[str, OldLine] = {}
    for line in old_lines:
        scratch = real(folder / line.sidecar).with_name(f".fewtag-{line.scratch}.partial")
        if line.scratch and os.path.lexists(scratch):
            continue  # The run was killed before it changed the sidecar.
        earlier = lines.get(line.sidecar)
        if line.version == 1 and earlier:
            tags = distinct(earlier.tags + line.tags)
            line = replace(line, tags=tags, created=line.created or earlier.created)
        lines[line.sidecar] = line
    return lines


def _as_record(folder: Path, line: OldLine) -> Record:
    # Version 1 does not say which tags a person gave, so each of them may be one. Its lines have
    # no traces, also where they were later copied into a journal of version 2.
    answers = line.tags if line.traces is None else line.answers
    left_no_file = line.created and not line.tags
    image = folder / Path(line.image).name
    return Record(
        kind=line.kind,
        image=image.name,
        layer=Layer(tags=line.tags, answers=answers, deleted=line.rejected),
        guessed=without(line.guessed, answers),
        created=line.created,
        traces=line.traces,
        sidecar=line.sidecar,
        sha256="" if left_no_file else line.sha256,
        before=line.before,
        folder_inode=folder.stat().st_ino,
        picture_state=picture_state(image),
    )


def _without_claims(record: Record, path: Path) -> Record:
    """Return the record with no right to remove anything."""
    guesses = without(record.layer.tags, record.layer.answers)
    unproven = among(guesses, _tags_in(record.kind, path))
    layer = Layer(deleted=record.layer.deleted, unproven=unproven)
    return replace(record, layer=layer, created=False)


def _tags_in(kind: Kind, path: Path) -> list[str]:
    with suppress(FewtagError, OSError):
        return KINDS[kind](read_sidecar(path), path).tags()
    return []


def _digest_of(path: Path) -> str:
    with suppress(FewtagError, OSError):
        return sidecar_digest(read_sidecar(path))
    return ""
