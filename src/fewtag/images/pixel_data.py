"""The bytes of an image file that hold its pixels, as against those that hold its metadata."""

import io
from collections.abc import Iterator
from typing import Any, BinaryIO

from fewtag.images.iso_boxes import coded_items, read_boxes
from fewtag.images.kinds import TIFF_SIGNATURE, read_signature
from fewtag.images.segments import (
    END_OF_IMAGE,
    JPEG_START,
    PNG_PIXEL_CHUNKS,
    PNG_START,
    jpeg_segments,
    png_chunks,
)

# The application segments APP0 to APP15, and comments.
_JPEG_METADATA = (*range(0xE0, 0xF0), 0xFE)
_WEBP_PIXEL_CHUNKS = (b"VP8 ", b"VP8L", b"ALPH", b"ANMF")
_GIF_EXTENSION = b"!"
_GIF_FRAME = b","
_GIF_TRANSPARENCY = b"\xf9"


def pixel_data(file: BinaryIO) -> Iterator[bytes]:
    """Yield the coded pixels in pieces, or nothing for a format that is not taken apart.

    Raises `ValueError` for a file whose structure is damaged.
    """
    start = read_signature(file)
    if start.startswith(JPEG_START):
        yield from _of_jpeg(file.read())
    elif start.startswith(PNG_START):
        yield from _of_png(file.read())
    elif start.startswith(b"RIFF"):
        yield from _of_webp(file.read())
    elif start.startswith(b"GIF8"):
        yield from _of_gif(file)
    elif start[4:8] in (b"ftyp", b"jP  "):
        yield from _of_iso_boxes(file.read())
    elif TIFF_SIGNATURE.match(start):
        yield from _of_tiff(file)


def _of_jpeg(data: bytes) -> Iterator[bytes]:
    has_scan = False
    for segment in jpeg_segments(data):
        if segment.marker not in (*_JPEG_METADATA, END_OF_IMAGE):
            yield segment.body
            yield segment.coded
        if segment.coded:
            has_scan = True
    if not has_scan:
        raise ValueError("the JPEG has no scan")


def _of_png(data: bytes) -> Iterator[bytes]:
    has_pixels = False
    for chunk in png_chunks(data):
        # An animation keeps its later frames in fdAT.
        if chunk.kind in (*PNG_PIXEL_CHUNKS, b"fdAT"):
            yield chunk.body
        if chunk.kind == b"IDAT":
            has_pixels = True
    if not has_pixels:
        raise ValueError("the PNG has no pixels")


def _of_webp(data: bytes) -> Iterator[bytes]:
    start = 12
    while start < len(data):
        length = int.from_bytes(data[start + 4 : start + 8], "little")
        if data[start : start + 4] in _WEBP_PIXEL_CHUNKS:
            yield data[start + 8 : start + 8 + length]
        # Chunks are padded to an even length.
        start += 8 + length + length % 2


def _of_gif(file: BinaryIO) -> Iterator[bytes]:
    file.seek(len(b"GIF89a"))
    screen = file.read(7)
    yield screen + _gif_palette(file, screen[4:5])
    while True:
        introducer = file.read(1)
        if introducer == _GIF_FRAME:
            frame = file.read(9)
            yield frame + _gif_palette(file, frame[8:])
            yield file.read(1) + _gif_blocks(file)
        elif introducer == _GIF_EXTENSION:
            kind = file.read(1)
            extension = _gif_blocks(file)
            if kind == _GIF_TRANSPARENCY:
                yield extension
        elif introducer == b";":
            return
        else:
            raise ValueError("the GIF has no end")


def _gif_palette(file: BinaryIO, flag_byte: bytes) -> bytes:
    """Read the palette, if the flags announce one. Their last three bits give its size."""
    flags = int.from_bytes(flag_byte)
    if not flags & 0x80:
        return b""
    colour_count = 2 << (flags & 7)
    return file.read(3 * colour_count)


def _gif_blocks(file: BinaryIO) -> bytes:
    """Read blocks, each of which starts with its length, up to an empty one."""
    blocks = []
    while length := int.from_bytes(file.read(1)):
        blocks.append(file.read(length))
    return b"".join(blocks)


def _of_iso_boxes(data: bytes) -> Iterator[bytes]:
    boxes = read_boxes(data)
    meta = dict(boxes).get(b"meta")
    if meta:
        yield from coded_items(data, meta)
        return
    # CR3 has its pictures in mdat, and JPEG 2000 in jp2c.
    for kind, body in boxes:
        if kind in (b"mdat", b"jp2c"):
            yield body


def _of_tiff(file: BinaryIO) -> Iterator[bytes]:
    """Most raw files are TIFFs too. Previews are left out, since editors make them anew."""
    import tifffile

    unread_bytes = file.seek(0, io.SEEK_END)
    file.seek(0)
    try:
        for page in _tiff_pages(tifffile.TiffFile(file, name="picture")):
            if page.is_reduced:
                continue
            if not any(page.databytecounts):
                raise ValueError("the page does not say where its pixels are")
            yield f"{page.imagewidth} x {page.imagelength}".encode()
            if page.colormap is not None:
                yield page.colormap.astype("<u2").tobytes()
            for start, length in zip(page.dataoffsets, page.databytecounts, strict=True):
                unread_bytes -= length
                if unread_bytes < 0:
                    raise ValueError("the strips do not fit the file")
                file.seek(start)
                yield file.read(length)
    except OSError:
        raise
    except Exception as error:  # tifffile raises many types on damaged files.
        raise ValueError("the TIFF is damaged") from error


def _tiff_pages(tiff: Any) -> Iterator[Any]:
    for page in tiff.pages:
        yield page
        yield from page.pages or ()
