"""Putting fewtag's tags into sidecars in place of its earlier ones, and taking them back."""

import errno
import logging
import os
import stat
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

from fewtag._common.errors import FewtagError
from fewtag._common.files import real
from fewtag.formats.sidecars.base import Finder
from fewtag.formats.sidecars.journal import JOURNAL, Addition, Journal, Kind
from fewtag.formats.sidecars.layers import KINDS, Layers
from fewtag.images.find import walk_images
from fewtag.images.packed import is_packed
from fewtag.labels.names import label_key
from fewtag.labels.results import Result

log = logging.getLogger(__name__)


@dataclass
class Changes:
    """What was done, or in a dry run what would be.

    `files` gained `tags`. `skipped` sidecars were left alone, and `withheld` guesses not written.
    """

    dry_run: bool
    is_undo: bool = False
    files: int = 0
    tags: int = 0
    removed_from: int = 0
    removed: int = 0
    withheld: int = 0
    skipped: int = 0

    def __str__(self) -> str:
        added = f"added {self.tags:,} tags to {self.files:,} sidecars"
        removed = f"removed {self.removed:,} tags from {self.removed_from:,} sidecars"
        parts = [removed] if self.is_undo else [added, *[removed] * bool(self.removed)]
        text = ", and ".join([*parts, *[f"left {self.skipped:,} alone"] * bool(self.skipped)])
        text = f"Dry run. Would have {text}." if self.dry_run else f"{text.capitalize()}."
        if self.withheld:
            text += f" {self.withheld:,} guesses stay out, since somebody deleted them before."
        return text

    def note(self, path: Path, old: Sequence[str], new: Sequence[str]) -> None:
        added, removed = [one for one in new if one not in old], [x for x in old if x not in new]
        self.files, self.tags = self.files + bool(added), self.tags + len(added)
        self.removed_from += bool(removed)
        self.removed += len(removed)
        for verb, tags in (("add to", added), ("remove from", removed)):
            if tags and self.dry_run:
                log.info("Would %s %s: %s", verb, path, "; ".join(tags))

    @contextmanager
    def skipping(self) -> Iterator[None]:
        """One sidecar's trouble does not stop the run. The disk's does."""
        try:
            yield
        except (FewtagError, OSError, ValueError) as error:
            of_one_file = (errno.EACCES, errno.EPERM, errno.ENAMETOOLONG, errno.ENOENT, errno.ELOOP)
            if isinstance(error, OSError) and error.errno not in of_one_file:
                raise
            self.skipped += 1
            log.warning("Left alone: %s", error)


def _check_labels(kind: Kind, labels: Sequence[str]) -> None:
    for label in labels:
        if marks := [mark for mark in KINDS[kind].forbidden if mark in label]:
            raise FewtagError(
                f"In {kind} sidecars, {marks[0]!r} would split the label {label!r}. Rename it."
            )
        if not label.strip("| "):
            raise FewtagError(f"In sidecars, the label {label!r} would be empty. Rename it.")


def add_tags(
    kind: Kind, labels: Sequence[str], results: Iterable[Result], dry_run: bool
) -> Changes:
    """People's tags stay. A sidecar with nothing to change is not touched."""
    _check_labels(kind, labels)
    finder, journal, changes = Finder(KINDS[kind]), lru_cache(8)(Journal), Changes(dry_run)
    shared: dict[Path, Result] = {}
    for result in (one for one in results if not one.error):
        if is_packed(image := result.image):
            raise FewtagError(f"{image} is no file that a sidecar could lie beside. Write a table.")
        if not result.labels and not (image.parent / JOURNAL).exists():
            continue
        with changes.skipping():
            if not image.is_file():
                raise FewtagError(f"there is no picture {image}.")
            if not result.labels and not finder.existing(image):
                continue
            path, shot = finder.place(image), finder.shot(image)
            if len(shot) > 1:
                if (first := shared.get(path)) and set(result.labels) <= set(first.labels):
                    continue
                result = shared[path] = _joined(first, result) if first else result
            with journal(path.parent).locked() as lines:
                layers = Layers(kind, path, shot, old := lines.get(path.name))
                tags, answers, rejected = _next_layer(layers, labels, result)
                changes.withheld += len(set(rejected).intersection(result.labels))
                line, data = layers.with_tags(tags, answers, rejected)
                is_same = (tags, answers) == (layers.ours, layers.answers)
                is_same &= rejected == (old.rejected if old else [])
                if is_same and (layers.is_edited or data == layers.current):
                    continue
                _check_writable(path)
                if not dry_run:
                    journal(path.parent).commit(line, layers.current, data)
                changes.note(path, layers.ours, tags)
    return changes


def _next_layer(
    layers: Layers, labels: Sequence[str], result: Result
) -> tuple[list[str], list[str], list[str]]:
    """fewtag's tags after `result`, the answers among them, and the rejected ones.

    A guess gives way to any verdict on its label, but a person's answer only to another.
    """
    judged = _keys([*result.scores, *result.answered] or labels)
    answered = _keys(result.answered) or (judged if result.source == "given" else set())
    answers = [tag for tag in layers.answers if label_key(tag) not in answered]
    answers += [tag for tag in result.labels if label_key(tag) in answered]
    rejected = [tag for tag in layers.rejected if label_key(tag) not in _keys(answers)]
    guesses = [*(tag for tag in layers.ours if label_key(tag) not in judged), *result.labels]
    wanted = {label_key(tag): tag for tag in (*guesses, *answers)}
    # Those that stay keep their place and spelling, so that the same result changes nothing.
    tags = [tag for tag in layers.ours if wanted.pop(label_key(tag), None)]
    tags += [tag for key, tag in wanted.items() if key not in _keys(rejected)]
    tags = layers.their_sidecar().lacking(tags) if tags else []
    return tags, [tag for tag in tags if label_key(tag) in _keys(answers)], rejected


def _joined(first: Result, second: Result) -> Result:
    """For a raw file and its JPEG, which have one sidecar."""
    return replace(second, labels=list(dict.fromkeys([*first.labels, *second.labels])))


def undo(root: Path, dry_run: bool) -> Changes:
    """Remove what `add_tags` added below `root`, and its files if they hold nothing else."""
    if not root.is_dir():
        raise FewtagError(f"{root} is not a folder. Give the folder of the pictures.")
    changes = Changes(dry_run, is_undo=True)
    # Tagging follows links to folders, and a journal may have outlived its pictures.
    folders = {one.parent for found in (root.rglob(JOURNAL), walk_images(root)) for one in found}
    for folder in sorted({real(one): one for one in folders}.values()):
        if not os.path.lexists((journal := Journal(folder)).path):
            continue
        with journal.locked() as lines:
            left = dict(lines)
            for line in list(lines.values()):
                with changes.skipping():
                    _take_back(journal, line, changes)
                    del left[line.sidecar]
            if not dry_run:
                journal.keep_only(list(left.values()))
    return changes


def _take_back(journal: Journal, line: Addition, changes: Changes) -> None:
    path = journal.path.with_name(line.sidecar)
    layers = Layers(line.kind, path, [path.parent / Path(line.image).name], line)
    if layers.theirs == layers.current:
        return
    _check_writable(path)
    if not changes.dry_run:
        if layers.theirs is None:
            path.unlink()  # This needs no room on the disk, and the line says nothing without it.
        else:
            journal.commit(layers.with_tags([], [], [])[0], layers.current, layers.theirs)
    changes.note(path, layers.ours, [])


def _check_writable(path: Path) -> None:
    is_locked = path.exists() and not path.stat().st_mode & stat.S_IWUSR
    if is_locked or not os.access(path if path.exists() else path.parent, os.W_OK):
        raise FewtagError(f"{path} is read-only.")


def _keys(tags: Iterable[str]) -> set[str]:
    return set(map(label_key, tags))
