"""Reduced copies of a review's pictures. No file's own bytes are ever sent to the page."""

import io

from fewtag._common.errors import ImageError
from fewtag.formats.answers.edits import Corners
from fewtag.images.content import open_image_file
from fewtag.images.decode import decode
from fewtag.review.session import Session

_NARROWEST_PART = 0.1
_JPEG_QUALITY = 82


def preview(session: Session, picture: str, side: int, part: Corners) -> bytes:
    """Return a JPEG of a part of the picture, with at most `side` pixels each way."""
    left, top, right, bottom = part
    share = min(right - left, bottom - top)
    if share < _NARROWEST_PART:
        raise ImageError("that part is too narrow")
    gallery = session.gallery
    is_in_place = False
    try:
        with open_image_file(gallery.paths[picture]) as (file, file_digest):
            is_in_place = gallery.is_same_picture(gallery.rows[picture], file_digest)
            if not is_in_place:
                raise ImageError("another picture has taken its place")
            image = decode(file, round(side / 2 / share), keep_shape=True)
    finally:
        if not is_in_place and picture in gallery.paths:
            session.request_scan()

    box = (left * image.width, top * image.height, right * image.width, bottom * image.height)
    width = (right - left) * image.width
    height = (bottom - top) * image.height
    # A part is enlarged no further than to the size of the whole.
    scale = min(side / max(width, height), 1 / share)
    image = image.resize((max(round(scale * width), 1), max(round(scale * height), 1)), box=box)
    image.info.clear()
    jpeg = io.BytesIO()
    image.save(jpeg, "JPEG", quality=_JPEG_QUALITY)
    return jpeg.getvalue()
