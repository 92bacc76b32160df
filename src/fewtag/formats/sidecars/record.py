"""The record of what is fewtag's in one sidecar, and the signs by which it finds its files."""

import hashlib
import json
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

import msgspec

from fewtag._common.errors import FewtagError, ImageError
from fewtag.formats.sidecars.base import Sidecar, Traces
from fewtag.formats.sidecars.txt import TextSidecar
from fewtag.formats.sidecars.xmp import XmpSidecar
from fewtag.images.content import pixel_digest

VERSION = 3
Kind = Literal["txt", "xmp"]
KINDS: dict[Kind, type[Sidecar]] = {"txt": TextSidecar, "xmp": XmpSidecar}
DAMAGE = (KeyError, RecursionError, TypeError, ValueError)
"""What parsing a damaged record raises."""


@dataclass(frozen=True, kw_only=True)
class Layer:
    """fewtag's part of one sidecar.

    tags: those that fewtag added, and may remove again.
    answers: those among `tags` that a person gave. The others are guesses.
    deleted: tags of fewtag's that a person has deleted, which is a firm no.
    unproven: tags that fewtag once guessed, but a person may have typed since. They are never
        removed, and never learned from.
    """

    tags: list[str] = field(default_factory=list)
    answers: list[str] = field(default_factory=list)
    deleted: list[str] = field(default_factory=list)
    unproven: list[str] = field(default_factory=list)

    def is_empty(self) -> bool:
        """Return whether there is nothing to remember."""
        return not (self.tags or self.deleted or self.unproven)


@dataclass(frozen=True, kw_only=True)
class Record:
    """A layer, with all that is needed to find it again and to lift it."""

    version: int = VERSION
    kind: Kind
    image: str
    """The picture's file name."""
    picture: str = ""
    """The digest of the picture's pixels."""
    layer: Layer
    guessed: list[str] = field(default_factory=list)
    """Every tag ever guessed, so that a copy of it inside the photo is no example."""
    created: bool = False
    """Whether there would be no file without the layer."""
    traces: Traces | None = None

    # The rest describes the files on this disk, and is left out of the copy in an XMP file.
    sidecar: str = ""
    is_carried: bool = False
    """Whether the sidecar was given a copy of the record."""
    sha256: str = ""
    """Of the sidecar as fewtag left it. It is empty where fewtag left no file."""
    before: str = ""
    """The file without the layer: base64 of zlib, with the sidecar as the preset dictionary."""
    sidecar_time: int = 0
    sidecar_inode: int = 0
    folder_inode: int = 0
    picture_state: str = ""
    scratch: str = ""
    """Names the file that held the new sidecar. See `journal`."""

    def to_json(self) -> bytes:
        """Return the record as one line of JSON, without its end."""
        return json.dumps(msgspec.to_builtins(self)).encode()

    def to_carry(self) -> str:
        """Return the copy for an XMP file. It is in hex, or a search would find deleted tags."""
        fields = msgspec.to_builtins(self)
        names = ("version", "kind", "image", "picture", "layer", "guessed", "created", "traces")
        carried = {name: fields[name] for name in names}
        return json.dumps(carried, separators=(",", ":")).encode().hex()

    def with_state_of(self, file: Path) -> "Record":
        """Return the record for a sidecar that is now the file `file`."""
        status = file.stat()
        return replace(self, sidecar_time=status.st_mtime_ns, sidecar_inode=status.st_ino)


def parse_fields(text: bytes, source: Path) -> dict[str, Any]:
    """Return the fields of a record in JSON, of this version or an earlier one."""
    fields = json.loads(text)
    if fields["version"] > VERSION:
        raise FewtagError(f"{source} was written by a later release. Upgrade fewtag.")
    return fields


def parse_record(text: bytes, source: Path) -> Record:
    """Return the record in `text`, which is from the file `source`. Raises one of `DAMAGE`."""
    return msgspec.convert(parse_fields(text, source), Record)


def sidecar_digest(data: bytes | None) -> str:
    """Return the SHA-256 of a sidecar, or an empty text where there is no file."""
    return "" if data is None else hashlib.sha256(data).hexdigest()


def picture_digest(image: Path) -> str:
    """Return the digest of a picture's pixels, or an empty text if it cannot be opened."""
    try:
        return pixel_digest(image)
    except ImageError:
        return ""


def picture_state(image: Path) -> str:
    """Return a text that changes when a picture is edited, replaced, renamed or moved.

    Windows does not show a rename or a move.
    """
    if not image.exists():
        return "missing"
    status = image.stat()
    return f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
