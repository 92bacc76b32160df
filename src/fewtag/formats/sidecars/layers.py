"""A sidecar as two layers: what people and their tools wrote, and fewtag's tags on top."""

import base64
import zlib
from dataclasses import replace
from functools import cached_property

from fewtag._common.errors import FewtagError
from fewtag.formats.sidecars.base import (
    MAX_SIDECAR_BYTES,
    Sidecar,
    Traces,
    among,
    distinct,
    without,
)
from fewtag.formats.sidecars.embedded import embedded_keywords
from fewtag.formats.sidecars.ownership import SidecarFile
from fewtag.formats.sidecars.packet import not_covered
from fewtag.formats.sidecars.record import KINDS, Layer, Record, sidecar_digest
from fewtag.formats.sidecars.xmp import XmpSidecar


class LayeredSidecar:
    """One sidecar, taken apart with its record.

    `theirs` is the file without fewtag's tags, or None if that leaves no file. `layer` is fewtag's
    part as it stands after a person's edits. `warn` and `encoding` are for reading keywords.
    """

    def __init__(self, file: SidecarFile, warn: bool = False, encoding: str | None = None) -> None:
        self.file = file
        self._warn = warn
        self._encoding = encoding
        self.record = file.claim.record if file.claim else None
        self.theirs = file.data
        self.layer = Layer()
        if file.claim is None:
            return
        record = file.claim.record
        if file.data is None:
            # Deleting the whole file is starting over, and no correction.
            if not record.sha256:
                self.layer = Layer(deleted=record.layer.deleted)
        elif not file.claim.is_certain:
            self._give_up_tags(record)
        elif record.sha256 == sidecar_digest(file.data):
            self.layer = record.layer
            if record.layer.tags or record.is_carried:
                self.theirs = None if record.created else self._unpack(record.before, file.data)
        else:
            self._lift_from_edited(record)

    def their_sidecar(self) -> Sidecar:
        """Return the people's layer, parsed anew."""
        return self._parse(self.theirs)

    @cached_property
    def embedded(self) -> list[str]:
        """Return the keywords inside the pictures, but for copies of fewtag's guesses."""
        guessed = self.record.guessed if self.record else []
        return not_covered(self.all_embedded(), guessed)

    def all_embedded(self) -> list[str]:
        """Return every keyword inside the pictures."""
        keywords = []
        for image in self.file.shot:
            keywords += embedded_keywords(image, self._warn, self._encoding)
        return distinct(keywords)

    def with_layer(self, layer: Layer) -> tuple[Record, bytes | None]:
        """Return the record and the file with `layer` on top. `theirs` must lack its tags."""
        if layer.is_empty():
            return self._describe(self._new_record(layer, {}), self.theirs), self.theirs
        sidecar = self.their_sidecar()
        traces = sidecar.add(layer.tags) if layer.tags else {}
        record = self._new_record(layer, traces)
        if isinstance(sidecar, XmpSidecar):
            sidecar.record_text = record.to_carry()
            record = replace(record, is_carried=True)
        data = sidecar.to_bytes() if layer.tags or record.is_carried else self.theirs
        return self._describe(record, data), data

    def refreshed(self, record: Record) -> Record:
        """Return `record` for the file as it is now, which may have been edited or moved."""
        record = replace(record, image=self.file.image.name, picture=self.file.picture)
        record = replace(record, created=self.theirs is None)
        record = self._describe(record, self.file.data)
        return record if self.file.data is None else record.with_state_of(self.file.path)

    def _lift_from_edited(self, record: Record) -> None:
        sidecar = self._parse(self.file.data)
        whole = sidecar.to_bytes()
        tags = sidecar.remove(record.layer.tags, record.traces)
        if isinstance(sidecar, XmpSidecar):
            sidecar.record_text = ""
        if sidecar.to_bytes() != whole:
            is_all_ours = record.created and sidecar.says_nothing()
            self.theirs = None if is_all_ours else sidecar.to_bytes()
        gone = sidecar.lacking(record.layer.unproven)
        # Without traces, it is not sure that the tags were ever written.
        if record.traces is not None:
            gone += without(record.layer.tags, tags)
        self.layer = Layer(
            tags=tags,
            answers=among(record.layer.answers, tags),
            deleted=distinct(record.layer.deleted + gone),
            unproven=without(record.layer.unproven, gone),
        )

    def _give_up_tags(self, record: Record) -> None:
        """Leave every tag to the person, and remember which ones began as guesses."""
        old = record.layer
        gone = self.their_sidecar().lacking(old.tags + old.unproven)
        guesses = without(old.tags, old.answers) + old.unproven
        self.layer = Layer(deleted=distinct(old.deleted + gone), unproven=without(guesses, gone))

    def _new_record(self, layer: Layer, traces: Traces) -> Record:
        guessed_before = self.record.guessed if self.record else []
        return Record(
            kind=self.file.kind,
            image=self.file.image.name,
            picture=self.file.picture,
            layer=layer,
            guessed=distinct(guessed_before + without(layer.tags, layer.answers)),
            created=self.theirs is None,
            traces=traces,
        )

    def _describe(self, record: Record, data: bytes | None) -> Record:
        """Return `record` with the signs by which a file of `data` is known again."""
        # The two files are nearly the same, so one is a few bytes when packed against the other.
        packer = zlib.compressobj(zdict=data or b"")
        packed = packer.compress(self.theirs or b"") + packer.flush()
        return replace(
            record,
            sidecar=self.file.path.name,
            sha256=sidecar_digest(data),
            before=base64.b64encode(packed).decode(),
            folder_inode=self.file.journal.folder.stat().st_ino,
            picture_state=self.file.picture_state,
        )

    def _unpack(self, before: str, current: bytes) -> bytes:
        unpacker = zlib.decompressobj(zdict=current)
        try:
            data = unpacker.decompress(base64.b64decode(before), MAX_SIDECAR_BYTES + 1)
        except (ValueError, zlib.error):
            data = b""
        if not unpacker.eof:
            raise FewtagError(f"the journal's line for {self.file.path} is damaged.")
        return data

    def _parse(self, data: bytes | None) -> Sidecar:
        return KINDS[self.file.kind](data, self.file.path, lambda: self.embedded, self._encoding)
