"""Taking apart the files that are made of ISO boxes: HEIC, AVIF, CR3 and JPEG 2000."""

import io

_METADATA_ITEMS = (b"Exif", b"mime", b"uri ")


def read_boxes(data: bytes) -> list[tuple[bytes, bytes]]:
    """Return the kind and the body of each box that stands directly in `data`."""
    boxes = []
    stream = io.BytesIO(data)
    while stream.tell() < len(data):
        start = stream.tell()
        size = _read_number(stream, 4)
        kind = stream.read(4)
        if size == 1:
            size = _read_number(stream, 8)
        if size == 0:
            size = len(data) - start
        if not stream.tell() <= start + size <= len(data):
            break  # What follows is no box, such as a phone's own trailer.
        boxes.append((kind, stream.read(start + size - stream.tell())))
    return boxes


def coded_items(data: bytes, meta: bytes) -> list[bytes]:
    """Return the coded pictures of the HEIF file `data`, by the index in its `meta` box.

    EXIF and XMP are items too, and lie among them. ISO/IEC 14496-12, 8.11, has the layout.
    """
    index = dict(read_boxes(meta[4:]))
    kinds = _item_kinds(index.get(b"iinf", b""))
    pieces = []
    total = 0
    for item, start, length in sorted(_item_extents(index.get(b"iloc", b""))):
        if kinds.get(item) in _METADATA_ITEMS:
            continue
        total += length
        if not length or total > len(data):
            raise ValueError("the items do not fit the file")
        pieces.append(data[start : start + length])
    return pieces


def _item_kinds(iinf: bytes) -> dict[int, bytes]:
    """Return each item's four-letter kind, by its number."""
    header_bytes = 6 if iinf[:1] == b"\0" else 8
    kinds = {}
    for _, entry in read_boxes(iinf[header_bytes:]):
        stream = io.BytesIO(entry)
        version = _read_version(stream)
        item = _read_number(stream, 2 if version < 3 else 4)
        _read_number(stream, 2)  # Its protection.
        kinds[item] = stream.read(4)
    return kinds


def _item_extents(iloc: bytes) -> list[tuple[int, int, int]]:
    """Return the item's number, the start and the length of each run of the file's bytes."""
    stream = io.BytesIO(iloc)
    version = _read_version(stream)
    offset_bytes, length_bytes = divmod(_read_number(stream, 1), 16)
    base_bytes, index_bytes = divmod(_read_number(stream, 1), 16)
    if not length_bytes:
        raise ValueError("the items have no lengths")
    number_bytes = 2 if version < 2 else 4
    extents = []
    for _ in range(_read_number(stream, number_bytes)):
        item = _read_number(stream, number_bytes)
        # The others lie in the index itself, and only say how tiles make up a picture.
        is_in_file = version == 0 or _read_number(stream, 2) == 0
        _read_number(stream, 2)  # Which file has it.
        base = _read_number(stream, base_bytes)
        for _ in range(_read_number(stream, 2)):
            if version > 0:
                _read_number(stream, index_bytes)
            start = base + _read_number(stream, offset_bytes)
            length = _read_number(stream, length_bytes)
            if is_in_file:
                extents.append((item, start, length))
    return extents


def _read_version(stream: io.BytesIO) -> int:
    """Return the version that opens a box, and skip its three bytes of flags."""
    return _read_number(stream, 4) >> 24


def _read_number(stream: io.BytesIO, size: int) -> int:
    data = stream.read(size)
    if len(data) < size:
        raise ValueError("a box is cut short")
    return int.from_bytes(data)
