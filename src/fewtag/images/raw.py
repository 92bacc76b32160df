"""Camera raw files, seen through the preview that the camera put inside."""

import io
from contextlib import suppress
from pathlib import PurePath
from typing import BinaryIO

from PIL import ExifTags, Image

from fewtag._common.errors import ImageError
from fewtag.images.bands import tiff_header
from fewtag.images.headers import check_pixels, opened, orientation
from fewtag.images.kinds import (
    RAW_SIGNATURE,
    RAW_SUFFIXES,
    SIGNATURE,
    TIFF_SIGNATURE,
    read_signature,
)

_MOSAIC = 32803
_ORIENTATIONS = (1, 2, 4, 3, 5, 8, 6, 7)
"""EXIF's number for each of LibRaw's flips."""
_QUARTER_TURN = 4


def is_raw(file: BinaryIO) -> bool:
    """Return whether `file` is a raw file. Most are TIFFs, of which Pillow sees a thumbnail."""
    start = read_signature(file)
    if RAW_SIGNATURE.match(start):
        return True
    is_tiff = TIFF_SIGNATURE.match(start)
    if not is_tiff and SIGNATURE.match(start):
        return False
    if PurePath(str(getattr(file, "name", ""))).suffix.lower() in RAW_SUFFIXES:
        return True
    if is_tiff:
        with suppress(Exception):  # Whatever is wrong with it, decoding will say.
            page, _ = tiff_header(file)
            is_thumbnail = page.is_reduced and page.subifds and ExifTags.Base.Make in page.tags
            return bool(is_thumbnail or page.is_dng or page.photometric == _MOSAIC)
    return False


def preview(file: BinaryIO) -> tuple[Image.Image, int]:
    """Return the preview and its EXIF orientation. Without one, develop it at half size."""
    try:
        import rawpy
    except ImportError as error:
        raise ImageError("camera raw files need an extra: pip install rawpy") from error
    file.seek(0)
    try:
        with rawpy.imread(file) as raw:
            sizes = raw.sizes
            try:
                thumbnail = raw.extract_thumb()
            except (rawpy.LibRawNoThumbnailError, rawpy.LibRawUnsupportedThumbnailError):
                check_pixels(sizes.raw_width * sizes.raw_height)
                return Image.fromarray(raw.postprocess(half_size=True, use_camera_wb=True)), 1
    except rawpy.LibRawError as error:
        raise ImageError("the raw file is damaged, or its camera is unknown to rawpy") from error
    data = thumbnail.data
    image = opened(io.BytesIO(data)) if isinstance(data, bytes) else Image.fromarray(data.squeeze())
    is_turned_already = (image.width > image.height) != (sizes.width > sizes.height)
    if is_turned_already and sizes.flip & _QUARTER_TURN:
        return image, 1
    if sizes.flip:
        return image, _ORIENTATIONS[sizes.flip % len(_ORIENTATIONS)]
    return image, orientation(image)
