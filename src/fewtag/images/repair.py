"""Mending files that Pillow refuses although every pixel is there."""

import hashlib
import io
import zlib
from typing import BinaryIO

from fewtag.images.headers import opened

_JPEG_START, _JPEG_END = b"\xff\xd8\xff", b"\xff\xd9"
_PNG_START = b"\x89PNG\r\n\x1a\n"
_PNG_NEEDS = (b"IHDR", b"PLTE", b"tRNS", b"IDAT")
# Bits that are no marker, around each restart marker that a cut scan could be waiting for.
_NOISE = hashlib.sha512().digest().replace(b"\xff", b"")
_FILLING = _NOISE + b"".join(bytes([0xFF, 0xD0 + restart]) + _NOISE for restart in range(8))


def mended(file: BinaryIO) -> BinaryIO | None:
    """A copy to try once more, or None."""
    file.seek(0)
    start = file.read(len(_PNG_START))
    if start.startswith(_JPEG_START):
        return _with_end_marker(start + file.read())
    return _without_metadata(start + file.read()) if start == _PNG_START else None


def _with_end_marker(data: bytes) -> BinaryIO | None:
    """With a marker, any cut JPEG decodes. It is whole if noise before it changes no pixel."""
    data = data.removesuffix(b"\xff")

    def pixels(ending: bytes) -> bytes:
        return hashlib.sha256(opened(io.BytesIO(data + ending)).tobytes()).digest()

    try:
        is_whole = pixels(_JPEG_END) == pixels(_FILLING + _JPEG_END)
    except OSError:
        return None
    return io.BytesIO(data + _JPEG_END) if is_whole else None


def _without_metadata(data: bytes) -> BinaryIO:
    """A PNG without the chunks that a viewer would skip if they were broken or oversized."""
    kept, at = [_PNG_START], len(_PNG_START)
    while at < len(data):
        chunk = data[at : at + 12 + int.from_bytes(data[at : at + 4])]
        is_sound = zlib.crc32(chunk[4:-4]) == int.from_bytes(chunk[-4:])
        if chunk[4:8] in _PNG_NEEDS or (chunk[4:8] in (b"eXIf", b"IEND") and is_sound):
            kept.append(chunk)
        at += len(chunk)
    return io.BytesIO(b"".join(kept))
