"""Adding tags to sidecars, and taking back exactly those.

A hidden journal in each folder lists what was added. It is written before the sidecar is.
"""

import json
import logging
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import msgspec

from fewtag._common.errors import FewtagError, first_line
from fewtag._common.files import replacing
from fewtag.formats.sidecars.base import Finder, load
from fewtag.formats.sidecars.reader import KINDS
from fewtag.formats.text import read_text
from fewtag.labels.names import label_key
from fewtag.labels.results import Result

log = logging.getLogger(__name__)
JOURNAL = ".fewtag-added.jsonl"
JOURNAL_VERSION = 1


@dataclass(frozen=True)
class _Addition:
    """One line of a journal. The names are of files in its folder."""

    version: int
    kind: Literal["txt", "xmp"]
    sidecar: str
    image: str
    tags: list[str]
    created: bool


@dataclass
class Changes:
    """What was done, or in a dry run what would be. `skipped` sidecars were left alone."""

    files: int = 0
    tags: int = 0
    skipped: int = 0
    dry_run: bool = field(default=False, kw_only=True)

    def note(self, verb: str, tags: Sequence[str], path: Path) -> None:
        self.files, self.tags = self.files + 1, self.tags + len(tags)
        if self.dry_run:
            log.info("Would %s %s: %s", verb, path, "; ".join(tags))

    def skip(self, error: Exception) -> None:
        self.skipped += 1
        log.warning("Left alone: %s", error)


def add_tags(
    kind: Literal["txt", "xmp"], labels: Sequence[str], results: Iterable[Result], dry_run: bool
) -> Changes:
    """Tags already there stay, and an image without new tags is not touched."""
    for label in labels:
        if marks := [mark for mark in KINDS[kind].forbidden if mark in label]:
            raise FewtagError(
                f"In {kind} sidecars, {marks[0]!r} would split the label {label!r}. Rename it."
            )
    finder, changes = Finder(KINDS[kind]), Changes(dry_run=dry_run)
    for result in (one for one in results if one.labels):
        try:
            if not result.image.is_file():
                raise FewtagError(f"there is no picture {result.image}.")
            path = finder.existing(result.image) or finder.new(result.image)
            sidecar = load(KINDS[kind], path, result.image)
            present = set(map(label_key, sidecar.tags()))
            if not (new := [tag for tag in result.labels if label_key(tag) not in present]):
                continue
            if not os.access(path if path.exists() else path.parent, os.W_OK):
                raise FewtagError(f"{path} is read-only.")
            sidecar.add(new)
            if not dry_run:
                line = _Addition(
                    JOURNAL_VERSION, kind, path.name, result.image.name, new, not path.exists()
                )
                with path.with_name(JOURNAL).open("a", encoding="ascii") as journal:
                    journal.write(json.dumps(vars(line)) + "\n")
                with replacing(path) as scratch:
                    scratch.write_bytes(sidecar.to_bytes())
            changes.note("add to", new, path)
        except (FewtagError, PermissionError, ValueError) as error:
            changes.skip(error)
    return changes


def undo(root: Path, dry_run: bool) -> Changes:
    """Remove what `add_tags` added below `root`, and its files if they hold nothing else."""
    if not root.is_dir():
        raise FewtagError(f"{root} is not a folder. Give the folder of the pictures.")
    changes = Changes(dry_run=dry_run)
    for journal in sorted(root.rglob(JOURNAL)):
        by_sidecar: dict[str, list[_Addition]] = {}
        for line in _read_journal(journal):
            by_sidecar.setdefault(line.sidecar, []).append(line)
        left = []
        for lines in by_sidecar.values():
            try:
                _take_back(journal.parent, lines, changes)
            except (FewtagError, PermissionError) as error:
                changes.skip(error)
                left += lines
        if dry_run:
            continue
        if not left:
            journal.unlink()
            continue
        with replacing(journal) as scratch:
            scratch.write_text("".join(json.dumps(vars(line)) + "\n" for line in left))
    return changes


def _take_back(folder: Path, lines: list[_Addition], changes: Changes) -> None:
    kind, path = KINDS[lines[0].kind], folder / Path(lines[0].sidecar).name
    if path.suffix.lower() != kind.suffix or not path.exists():
        return
    sidecar = load(kind, path, folder / Path(lines[0].image).name)
    before = sidecar.tags()
    sidecar.remove([tag for line in lines for tag in line.tags])
    if not (removed := [tag for tag in before if tag not in sidecar.tags()]):
        return
    if not changes.dry_run:
        if any(line.created for line in lines) and sidecar.says_nothing():
            path.unlink()
        else:
            with replacing(path) as scratch:
                scratch.write_bytes(sidecar.to_bytes())
    changes.note("remove from", removed, path)


def _read_journal(path: Path) -> list[_Addition]:
    try:
        records = [json.loads(line) for line in read_text(path).splitlines() if line.strip()]
        if any(record["version"] > JOURNAL_VERSION for record in records):
            raise FewtagError(f"{path} was written by a later release. Upgrade fewtag.")
        return msgspec.convert(records, list[_Addition])
    except (KeyError, RecursionError, TypeError, ValueError, msgspec.ValidationError) as error:
        raise FewtagError(f"{path} is damaged ({first_line(error)}). Correct it.") from error
