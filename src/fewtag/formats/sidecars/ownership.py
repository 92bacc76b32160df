"""Finding the record that belongs to a sidecar, and how far it can be trusted.

Names prove nothing, since people rename, move and replace files. docs/contributing/ownership.md
gives the reasons for each step.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from fewtag._common.errors import FewtagError
from fewtag.formats.sidecars import moves
from fewtag.formats.sidecars.base import among, read_sidecar
from fewtag.formats.sidecars.finder import Finder, is_raw
from fewtag.formats.sidecars.journal import Journal
from fewtag.formats.sidecars.record import (
    DAMAGE,
    Kind,
    Record,
    parse_record,
    picture_digest,
    picture_state,
    sidecar_digest,
)
from fewtag.formats.sidecars.xmp import RECORD, SHARED_LEVELS, XmpSidecar


class Claim(NamedTuple):
    """A record for a sidecar. Unless it is certain, it gives no right to remove a tag."""

    record: Record
    is_certain: bool


class SidecarFile:
    """One sidecar as it lies on disk, if it does. `shot` has the pictures that share it."""

    def __init__(self, kind: Kind, path: Path, shot: Sequence[Path], journal: Journal) -> None:
        self.kind = kind
        self.path = path
        self.shot = shot
        self.image = shot[0]
        self.journal = journal
        self.data = read_sidecar(path)

    @cached_property
    def picture(self) -> str:
        """Return the digest of the picture's pixels, without reading it where that is known."""
        for record in self.journal.records_named(self.path.name):
            if record.picture and record.picture_state == self.picture_state:
                return record.picture
        return picture_digest(self.image)

    @cached_property
    def picture_state(self) -> str:
        """Return the state of the picture's file."""
        return picture_state(self.image)

    @cached_property
    def claim(self) -> Claim | None:
        """Return the best claim of fewtag's on this sidecar, or None if it is all a person's."""
        if self.data is None:
            return self._claim_by_name()
        return (
            self._claim_as_written()
            or self._claim_carried()
            or self._claim_by_name()
            or self._claim_imported()
            or self._claim_renamed()
        )

    def _claim_as_written(self) -> Claim | None:
        """Claim a file that has the bytes and the time that fewtag left, wherever it lies now."""
        sha256 = sidecar_digest(self.data)
        status = self.path.stat()

        def is_as_written(record: Record) -> bool:
            # With a record in it, an XMP file's bytes are proof enough.
            has_same_time = record.is_carried or record.sidecar_time == status.st_mtime_ns
            return record.sha256 == sha256 and has_same_time

        # The very same file is fewtag's even if its picture was retouched.
        for record in self.journal.records_named(self.path.name):
            if is_as_written(record) and record.sidecar_inode == status.st_ino:
                return Claim(record, is_certain=True)
        for record in [*self._records_of_picture(), *moves.recall(sha256, status.st_mtime_ns)]:
            if is_as_written(record) and self._is_same_picture(record):
                return Claim(record, is_certain=True)
        return None

    def _claim_carried(self) -> Claim | None:
        """Claim an XMP file by the record in it, which photo tools keep when they edit it."""
        if self.kind != "xmp" or RECORD.namespace.encode() not in (self.data or b""):
            return None
        text = XmpSidecar(self.data, self.path).record_text
        with suppress(*DAMAGE):
            record = parse_record(bytes.fromhex(text), self.path)
            record = replace(record, is_carried=True)
            if self._is_same_picture(record):
                return Claim(record, is_certain=True)
            if Path(record.image).stem == self.image.stem:
                # A raw file's digest is that of its JPEG, and changes when that is thrown away.
                return Claim(record, is_certain=is_raw(self.image))
        # A person has copied it from another picture, and so has chosen its tags.
        return None

    def _claim_by_name(self) -> Claim | None:
        """Claim a changed file by the journal's record for this name and this picture."""
        for record in self.journal.records_named(self.path.name):
            if not self._is_same_picture(record):
                continue
            has_stayed = record.picture_state == self.picture_state
            is_copied_folder = record.folder_inode != self.journal.folder.stat().st_ino
            # An XMP file that has lost its record was made anew, perhaps by hand.
            return Claim(record, (has_stayed or is_copied_folder) and not record.is_carried)
        return None

    def _claim_imported(self) -> Claim | None:
        """Claim `P1.NEF.xmp` by the record of `P1.xmp`, whose keywords darktable imports."""
        if self.kind != "xmp" or self.path.stem.casefold() == self.image.stem.casefold():
            return None
        source = SidecarFile(self.kind, self.image.with_suffix(".xmp"), self.shot, self.journal)
        if source.data is None or source.claim is None or not source.claim.is_certain:
            return None
        record = source.claim.record
        # Of the traces, only this one is about the keywords and not about that file's lists.
        shared_levels = (record.traces or {}).get(SHARED_LEVELS, [])
        traces = {SHARED_LEVELS: shared_levels}
        record = replace(record, created=False, traces=traces, is_carried=False, sha256="")
        if b"darktable" in (self.data or b""):
            return Claim(record, is_certain=True)
        # Another tool may never have seen the guesses, so one that it lacks was not deleted.
        present = XmpSidecar(self.data, self.path).tags()
        layer = replace(record.layer, tags=among(record.layer.tags, present), unproven=[])
        return Claim(replace(record, layer=layer), is_certain=False)

    def _claim_renamed(self) -> Claim | None:
        """Claim a file that may be the picture's sidecar of an earlier name, edited since."""
        for record in self._records_of_picture():
            old_image = self.journal.folder / record.image
            old_sidecar = self.journal.folder / record.sidecar
            if picture_digest(old_image) == self.picture:
                continue  # This picture is a copy of that one.
            if old_sidecar.exists() and old_sidecar.stat().st_mtime_ns == record.sidecar_time:
                continue  # That sidecar was left behind.
            return Claim(record, is_certain=False)
        return None

    def _records_of_picture(self) -> list[Record]:
        if self.journal.is_empty():
            return []  # This spares reading the picture.
        records = self.journal.records_of(self.picture)
        return [record for record in records if record.kind == self.kind]

    def _is_same_picture(self, record: Record) -> bool:
        if not self.image.exists():
            return record.image == self.image.name
        return record.picture_state == self.picture_state or record.picture == self.picture


def sidecar_files(
    kind: Kind, image: Path, finder: Finder, journal: Journal, is_needed: bool = False
) -> list[SidecarFile]:
    """Return a picture's sidecar, and then any other of its shot on which fewtag has a claim.

    The first may not exist yet. If it could be another picture's, that is an error where the file
    exists or `is_needed`, and otherwise the picture has no sidecar.
    """
    try:
        place = finder.place(image)
    except FewtagError:
        if is_needed or finder.existing(image):
            raise
        return []
    shot = finder.shot(image)
    files = [SidecarFile(kind, place, shot, journal)]
    for path in finder.of_shot(image):
        if path != place:
            other = SidecarFile(kind, path, shot, journal)
            if other.claim:
                files.append(other)
    return files
