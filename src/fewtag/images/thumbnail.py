"""A small copy of a picture, to show."""

import io
from pathlib import Path

from fewtag._common.errors import ImageError
from fewtag.images.decode import decode
from fewtag.images.find import stand_in
from fewtag.images.packed import unpack


def thumbnail(path: Path, side: int) -> bytes:
    """A JPEG of at most `side` pixels each way, without the picture's metadata."""
    packed = unpack([path]).get(path)
    try:
        if not packed and not path.is_file():
            raise ImageError("it is not a file")
        with io.BytesIO(packed.data) if packed else stand_in(path).open("rb") as file:
            image = decode(file, side // 2, keep_shape=True)
    except OSError as error:
        raise ImageError(str(error)) from error
    image.thumbnail((side, side))
    image.info.clear()
    image.save(data := io.BytesIO(), "JPEG", quality=82)
    return data.getvalue()
