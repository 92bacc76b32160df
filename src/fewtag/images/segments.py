"""Taking JPEG and PNG files apart, without decoding them."""

import re
from collections.abc import Iterator
from typing import NamedTuple

JPEG_START = b"\xff\xd8\xff"
JPEG_END = b"\xff\xd9"
PNG_START = b"\x89PNG\r\n\x1a\n"
PNG_PIXEL_CHUNKS = (b"IHDR", b"PLTE", b"tRNS", b"IDAT")
START_OF_SCAN = 0xDA
END_OF_IMAGE = 0xD9
# After 0xFF, a zero is data, another 0xFF is padding, and 0xD0 to 0xD7 only restart a scan.
_MARKER = re.compile(rb"\xff[^\x00\xff\xd0-\xd7]")


class JpegSegment(NamedTuple):
    """One segment of a JPEG. Only a scan has `coded` data after its `body`."""

    start: int
    marker: int
    body: bytes
    coded: bytes


class PngChunk(NamedTuple):
    """One chunk of a PNG. `stored` includes its length, kind and checksum."""

    kind: bytes
    body: bytes
    stored: bytes


def jpeg_segments(data: bytes) -> Iterator[JpegSegment]:
    """Yield the segments of the first picture in `data`, up to its end marker if it has one."""
    marker = _MARKER.search(data, 2)
    while marker:
        start = marker.start()
        kind = data[start + 1]
        if kind == END_OF_IMAGE:
            yield JpegSegment(start, kind, b"", b"")
            return
        # The length counts its own two bytes, but not the marker's.
        stop = start + 2 + int.from_bytes(data[start + 2 : start + 4])
        marker = _MARKER.search(data, stop)
        coded = b""
        if kind == START_OF_SCAN:
            coded = data[stop : marker.start() if marker else len(data)]
        yield JpegSegment(start, kind, data[start + 4 : stop], coded)


def png_chunks(data: bytes) -> Iterator[PngChunk]:
    """Yield the chunks in `data`. The last may be cut short."""
    start = len(PNG_START)
    while start < len(data):
        length = int.from_bytes(data[start : start + 4])
        stored = data[start : start + 12 + length]
        yield PngChunk(stored[4:8], stored[8 : 8 + length], stored)
        start += len(stored)
