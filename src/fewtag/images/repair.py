"""Telling a file with all its pixels from one that was cut short, whatever Pillow makes of it."""

import hashlib
import io
import zlib
from typing import BinaryIO

import numpy as np
from PIL import Image

from fewtag._common.arrays import Floats
from fewtag._common.errors import ImageError
from fewtag.images.headers import opened
from fewtag.images.segments import (
    END_OF_IMAGE,
    JPEG_END,
    JPEG_START,
    PNG_PIXEL_CHUNKS,
    PNG_START,
    START_OF_SCAN,
    jpeg_segments,
    png_chunks,
)

# Bits that are no marker, around each restart marker that a cut scan could be waiting for.
_NOISE = hashlib.sha512().digest().replace(b"\xff", b"")
_FILLING = _NOISE + b"".join(bytes([0xFF, 0xD0 + restart]) + _NOISE for restart in range(8))
# An unfinished download or copy may have its full size, and end in zeros.
_PADDING = bytes(64)
_SEQUENTIAL_FRAMES = (0xC0, 0xC1, 0xC9)
_PROGRESSIVE_FRAMES = (0xC2, 0xCA)
# What a decoder paints where it got no data.
_FILL_COLOURS = (128, (128, 128, 128))


def mended(file: BinaryIO) -> BinaryIO | None:
    """Return a copy to try once more, for a file that Pillow refused but that may be whole."""
    file.seek(0)
    start = file.read(len(PNG_START))
    if start.startswith(JPEG_START):
        return _with_end_marker(start + file.read())
    if start == PNG_START:
        return _without_metadata(start + file.read())
    return None


def check_jpeg_is_whole(image: Image.Image, file: BinaryIO) -> None:
    """Refuse a JPEG that Pillow decodes although it was cut short.

    Such a file was filled up with zeros, or a recovery tool gave it an end marker.
    """
    ends_in_fill = image.getpixel((image.width - 1, image.height - 1)) in _FILL_COLOURS
    file.seek(-len(_PADDING), io.SEEK_END)
    is_padded = file.read() == _PADDING
    if not (ends_in_fill or is_padded or image.info.get("progressive")):
        return
    file.seek(0)
    data = file.read()
    *_, last_segment = jpeg_segments(data)
    if last_segment.marker != END_OF_IMAGE:
        is_cut = _with_end_marker(data) is None
    else:
        missing_bits = _missing_bits(data)
        # An encoder may leave out the finest bits on purpose, but not whole bands of brightness.
        is_cut = bool(np.isinf(missing_bits[:1]).any())
        if not is_cut and (ends_in_fill or missing_bits.any()):
            is_cut = _waits_for_data(data[: last_segment.start])
    if is_cut:
        raise ImageError("the picture is damaged: the file is truncated")


def _with_end_marker(data: bytes) -> BinaryIO | None:
    """With a marker, any cut JPEG decodes. It is whole if it has every scan, and all of each."""
    if data.endswith(_PADDING):
        data = data.rstrip(b"\0")
    data = data.removesuffix(b"\xff")
    if _missing_bits(data).any() or _waits_for_data(data):
        return None
    return io.BytesIO(data + JPEG_END)


def _missing_bits(data: bytes) -> Floats:
    """Return (components, 64): the low bits of each coefficient that no scan of a JPEG has.

    It is infinite where no scan has the coefficient at all. ITU-T T.81, B.2, has the layout.
    """
    missing = np.zeros((0, 64))
    components = b""
    is_progressive = False
    for segment in jpeg_segments(data):
        body = segment.body
        if segment.marker in _SEQUENTIAL_FRAMES + _PROGRESSIVE_FRAMES:
            is_progressive = segment.marker in _PROGRESSIVE_FRAMES
            components = body[6::3]
            missing = np.full((len(components), 64), np.inf)
        elif segment.marker == START_OF_SCAN and segment.coded and len(body) > 3:
            first, last, precision = body[-3:] if is_progressive else (0, 63, 0)
            scanned = np.isin(list(components), list(body[1:-3:2]))
            missing[scanned, first : last + 1] = precision % 16
    return missing


def _waits_for_data(data: bytes) -> bool:
    """Return whether noise after `data`, a JPEG without its end marker, changes a pixel."""
    try:
        return _pixels(data + JPEG_END) != _pixels(data + _FILLING + JPEG_END)
    except OSError:
        return True


def _pixels(jpeg: bytes) -> bytes:
    """Return a digest of the pixels, which takes less memory than they do."""
    return hashlib.sha256(opened(io.BytesIO(jpeg)).tobytes()).digest()


def _without_metadata(data: bytes) -> BinaryIO:
    """Return a PNG without the chunks that a viewer would skip if they were broken or oversized."""
    kept = [PNG_START]
    for chunk in png_chunks(data):
        is_sound = zlib.crc32(chunk.kind + chunk.body) == int.from_bytes(chunk.stored[-4:])
        if chunk.kind in PNG_PIXEL_CHUNKS or (chunk.kind in (b"eXIf", b"IEND") and is_sound):
            kept.append(chunk.stored)
    return io.BytesIO(b"".join(kept))
