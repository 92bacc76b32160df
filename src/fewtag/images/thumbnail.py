"""A small copy of a picture, to show."""

import io
from pathlib import Path

from fewtag._common.errors import ImageError
from fewtag.images.decode import decode
from fewtag.images.find import stand_in


def thumbnail(path: Path, side: int) -> bytes:
    """A JPEG of at most `side` pixels each way, without the picture's metadata."""
    if not path.is_file():
        raise ImageError("it is not a file")
    try:
        with stand_in(path).open("rb") as file:
            image = decode(file, side // 2)
    except OSError as error:
        raise ImageError(str(error)) from error
    image.thumbnail((side, side))
    image.info.clear()
    image.save(data := io.BytesIO(), "JPEG", quality=82)
    return data.getvalue()
