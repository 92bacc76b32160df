"""Changing one sidecar, and counting what a run has changed."""

import errno
import logging
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from fewtag._common.errors import FewtagError
from fewtag.formats.sidecars import moves
from fewtag.formats.sidecars.base import without
from fewtag.formats.sidecars.layers import LayeredSidecar
from fewtag.formats.sidecars.record import Layer

log = logging.getLogger(__name__)
_ERRORS_OF_ONE_FILE = (errno.EACCES, errno.EPERM, errno.ENAMETOOLONG, errno.ENOENT, errno.ELOOP)


@dataclass
class Changes:
    """What was done, or in a dry run what would be.

    `files` gained `tags`, and `removed_from` files lost `removed` tags. `skipped` sidecars were
    left alone, `withheld` guesses were not written, and `unproven` ones were not taken back.
    """

    dry_run: bool
    is_undo: bool = False
    files: int = 0
    tags: int = 0
    removed_from: int = 0
    removed: int = 0
    withheld: int = 0
    unproven: int = 0
    skipped: int = 0

    def __str__(self) -> str:
        parts = []
        if not self.is_undo:
            parts.append(f"added {self.tags:,} tags to {self.files:,} sidecars")
        if self.is_undo or self.removed:
            parts.append(f"removed {self.removed:,} tags from {self.removed_from:,} sidecars")
        if self.skipped:
            parts.append(f"left {self.skipped:,} alone")
        text = ", and ".join(parts)
        text = f"Dry run. Would have {text}." if self.dry_run else f"{text.capitalize()}."
        if self.withheld:
            text += f" {self.withheld:,} guesses stay out, since somebody deleted them before."
        if self.unproven:
            text += f" {self.unproven:,} guesses stay in, since somebody may have typed them too."
        return text

    def apply(self, sidecar: LayeredSidecar, layer: Layer) -> None:
        """Make `layer` fewtag's part of the sidecar, unless this is a dry run, and count it."""
        file = sidecar.file
        record, data = sidecar.with_layer(layer)
        _check_writable(file.path)
        if not self.dry_run:
            if self.is_undo and data is None:
                file.path.unlink()  # This needs no room on the disk, and the journal goes next.
            else:
                file.journal.commit(record, file.data, data)
            # A sidecar that is not here may have been moved, and then it needs that copy.
            if sidecar.record and file.data is not None:
                moves.forget(sidecar.record)
        self._count(file.path, sidecar.layer.tags, layer.tags)

    @contextmanager
    def skipping(self) -> Iterator[None]:
        """Go on after trouble with one sidecar. Trouble with the disk stops the run."""
        try:
            yield
        except (FewtagError, OSError, ValueError) as error:
            if isinstance(error, OSError) and error.errno not in _ERRORS_OF_ONE_FILE:
                raise
            self.skipped += 1
            log.warning("Left alone: %s", error)

    def _count(self, path: Path, old_tags: list[str], new_tags: list[str]) -> None:
        added = without(new_tags, old_tags)
        removed = without(old_tags, new_tags)
        if added:
            self.files += 1
            self.tags += len(added)
        if removed:
            self.removed_from += 1
            self.removed += len(removed)
        for action, tags in (("add to", added), ("remove from", removed)):
            if tags and self.dry_run:
                log.info("Would %s %s: %s", action, path, "; ".join(tags))


def _check_writable(path: Path) -> None:
    if path.exists():
        # The mode is a person's wish, even where the account could write anyway.
        is_writable = bool(path.stat().st_mode & stat.S_IWUSR) and os.access(path, os.W_OK)
    else:
        is_writable = os.access(path.parent, os.W_OK)
    if not is_writable:
        raise FewtagError(f"{path} is read-only.")
