"""A sidecar as two layers: what people and their tools wrote, and fewtag's tags on top."""

import base64
import hashlib
import zlib
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from fewtag._common.errors import FewtagError
from fewtag.formats.sidecars.base import MAX_SIDECAR_BYTES, Sidecar, read_sidecar
from fewtag.formats.sidecars.embedded import embedded_keywords
from fewtag.formats.sidecars.journal import Addition, Kind
from fewtag.formats.sidecars.packet import keyword_key
from fewtag.formats.sidecars.txt import TextSidecar
from fewtag.formats.sidecars.xmp import XmpSidecar

KINDS: dict[str, type[Sidecar]] = {"txt": TextSidecar, "xmp": XmpSidecar}


class Layers:
    """One sidecar as it is now, taken apart with its journal line. `images` share it.

    `theirs` is the file without fewtag's tags, or None if that leaves no file. `ours` are those
    tags, `answers` the ones among them that a person gave, and `rejected` those a person deleted.
    """

    def __init__(
        self,
        kind: Kind,
        path: Path,
        images: Sequence[Path],
        line: Addition | None,
        warn: bool = False,
    ) -> None:
        self._kind, self._path, self._images = kind, path, images
        self._guessed = line.guessed if line else []
        self.embedded = cache(lambda: self._embedded(warn))
        self.current = self.theirs = read_sidecar(path)
        self.ours: list[str] = []
        self.rejected = (
            line.rejected if line and (self.current is not None or not line.tags) else []
        )
        self.is_edited = False
        if line and line.tags and self.current is not None:
            self._peel(line, self.current)
        self.answers = [tag for tag in self.ours if line and tag in line.answers]

    def their_sidecar(self) -> Sidecar:
        return self._parsed(self.theirs)

    def with_tags(
        self, tags: list[str], answers: list[str], rejected: list[str]
    ) -> tuple[Addition, bytes | None]:
        """The line and the file with `tags` as fewtag's layer. `theirs` must lack them."""
        data, traces, before = self.theirs, None, ""
        if tags:
            traces = (sidecar := self.their_sidecar()).add(tags)
            packer = zlib.compressobj(zdict=(data := sidecar.to_bytes()))
            before = base64.b64encode(packer.compress(self.theirs or b"") + packer.flush()).decode()
        guesses = [tag for tag in tags if tag not in answers]
        line = Addition(
            kind=self._kind,
            sidecar=self._path.name,
            image=self._images[0].name,
            tags=tags,
            created=self.theirs is None,
            guessed=list(dict.fromkeys([*self._guessed, *guesses])),
            answers=answers,
            rejected=rejected,
            traces=traces,
            sha256=hashlib.sha256(data or b"").hexdigest(),
            before=before,
        )
        return line, data

    def _peel(self, line: Addition, current: bytes) -> None:
        if hashlib.sha256(current).hexdigest() == line.sha256:
            self.theirs, self.ours = (
                None if line.created else self._before(line, current),
                line.tags,
            )
            return
        self.is_edited, sidecar = True, self._parsed(current)
        whole = sidecar.to_bytes()
        self.ours = sidecar.remove(line.tags, line.traces)
        if sidecar.to_bytes() != whole:
            self.theirs = None if line.created and sidecar.says_nothing() else sidecar.to_bytes()
        # Version 1 may have noted tags that it never wrote.
        if line.traces is not None:
            self.rejected = [*self.rejected, *(tag for tag in line.tags if tag not in self.ours)]

    def _before(self, line: Addition, current: bytes) -> bytes:
        unpacker = zlib.decompressobj(zdict=current)
        try:
            data = unpacker.decompress(base64.b64decode(line.before), MAX_SIDECAR_BYTES + 1)
        except (ValueError, zlib.error):
            data = b""
        if not unpacker.eof:
            raise FewtagError(f"the journal's line for {self._path} is damaged.")
        return data

    def _parsed(self, data: bytes | None) -> Sidecar:
        return KINDS[self._kind](data, self._path, self.embedded)

    def _embedded(self, warn: bool) -> list[str]:
        """Without fewtag's guesses, which a person may have copied into the picture since."""
        keys = [keyword_key(tag) for tag in self._guessed]
        guessed = {*keys, *(key[-1:] for key in keys)}
        found = (tag for image in self._images for tag in embedded_keywords(image, warn))
        return [tag for tag in dict.fromkeys(found) if keyword_key(tag) not in guessed]
