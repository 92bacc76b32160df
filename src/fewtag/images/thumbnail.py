"""A small copy of a picture, to show."""

import io
from pathlib import Path

from fewtag.images.content import open_source
from fewtag.images.decode import decode
from fewtag.images.packed import unpack


def thumbnail(path: Path, side: int) -> bytes:
    """Return a JPEG of at most `side` pixels each way, without the picture's metadata."""
    source = unpack([path]).get(path, path)
    with open_source(source) as file:
        image = decode(file, side // 2, keep_shape=True)
    image.thumbnail((side, side))
    image.info.clear()
    jpeg = io.BytesIO()
    image.save(jpeg, "JPEG", quality=82)
    return jpeg.getvalue()
