"""Reading in full the pictures that Pillow refuses, or cuts down to their highest 8 bits."""

import sys
from contextlib import suppress
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageFile, TiffImagePlugin, UnidentifiedImageError

from fewtag._common.errors import ImageError
from fewtag.images.depth import to_eight_bits
from fewtag.images.headers import check_pixels, opened

_GDAL_NO_DATA = 42113
_WHITE_IS_ZERO, _BLACK_IS_ZERO, _RGB = 0, 1, 2
_ASSOCIATED_ALPHA, _ALPHA = 1, 2
_MOST_SAMPLES_PER_PIXEL = 4
_OTHER_END = {"B": "L", "L": "B", "N": "B" if sys.byteorder == "little" else "L"}


def is_scientific_tiff(image: Image.Image) -> bool:
    if not isinstance(image, TiffImagePlugin.TiffImageFile):
        return False
    tags = image.tag_v2
    colours = tags.get(ExifTags.Base.PhotometricInterpretation)
    return colours in (_WHITE_IS_ZERO, _BLACK_IS_ZERO, _RGB) and (
        max(tags.get(ExifTags.Base.BitsPerSample, (1,))) > 8
        or max(tags.get(ExifTags.Base.SampleFormat, (1,))) > 1
        or (colours != _RGB and tags.get(ExifTags.Base.SamplesPerPixel, 1) > 2)
    )


def tiff_header(file: BinaryIO) -> tuple[Any, int]:
    """The first page, as `tifffile` has it, and its EXIF orientation."""
    import tifffile

    file.seek(0)
    try:
        page = tifffile.TiffFile(file, name="picture").pages.first
    except (tifffile.TiffFileError, IndexError) as error:
        raise UnidentifiedImageError from error
    check_pixels(max(page.imagewidth * page.imagelength, page.size // _MOST_SAMPLES_PER_PIXEL))
    turn = page.tags.valueof(ExifTags.Base.Orientation)
    return page, int(turn) if turn in range(1, 9) else 1


def tiff_picture(page: Any, fallback: ImageFile.ImageFile | None) -> Image.Image:
    """Of many bands, the first three are red, green and blue.

    Pillow has codecs that `tifffile` needs an extra for, so its `fallback` is used if it is whole.
    """
    no_data = None
    with suppress(TypeError, ValueError):
        no_data = float(page.tags.valueof(_GDAL_NO_DATA))
    try:
        values = page.asarray(squeeze=False, maxworkers=1)
    except (ImportError, NotImplementedError, ValueError) as error:
        if "imagecodecs" not in str(error):
            raise
        if fallback is None or len(fallback.getbands()) < min(page.samplesperpixel, 3):
            raise ImageError("this TIFF needs an extra: pip install imagecodecs") from error
        return deep_picture(fallback, no_data)
    # (separate bands, depth, height, width, interleaved bands)
    values = np.moveaxis(values[:, 0], 0, -1).reshape(page.imagelength, page.imagewidth, -1)
    has_alpha = page.extrasamples[-1:] in ((_ASSOCIATED_ALPHA,), (_ALPHA,))
    image = _of_bands(values, has_alpha, no_data, page.photometric == _WHITE_IS_ZERO)
    image.info["icc_profile"] = page.iccprofile
    return image


def deep_picture(image: ImageFile.ImageFile, no_data: float | None = None) -> Image.Image:
    """`image`, in 8 bits by `to_eight_bits` if it has more. It must not be loaded yet."""
    if image.mode.startswith(("I", "F")):
        values = np.asarray(image)
    elif (colours := _sixteen_bit_colours(image)) is not None:
        values = colours
    else:
        return image
    shown = _of_bands(np.atleast_3d(values), image.mode == "RGBA", no_data)
    shown.info["icc_profile"] = image.info.get("icc_profile")
    return shown


def _sixteen_bit_colours(image: ImageFile.ImageFile) -> NDArray[Any] | None:
    """(height, width, bands), or None for a picture of another kind."""
    if not image.tile or not image.fp or image.mode not in ("RGB", "RGBA"):
        return None
    codec, _, offset, arguments = image.tile[0]
    layout, *rest = arguments if isinstance(arguments, tuple) else (arguments,)
    if codec == "ppm" and rest == [65535]:
        image.fp.seek(offset)
        data = image.fp.read(6 * image.width * image.height)
        return np.frombuffer(data, ">u2").reshape(image.height, image.width, 3)
    if not isinstance(layout, str) or layout[:-1] not in ("RGB;16", "RGBA;16", "RGBX;16"):
        return None
    # Pillow keeps one byte of each sample. Told the other byte order, it keeps the other.
    file: Any = image.fp
    high = np.asarray(image).astype(np.uint16)
    again, swapped = opened(file), layout[:-1] + _OTHER_END[layout[-1]]
    again.tile = [tile._replace(args=(swapped, *rest) if rest else swapped) for tile in again.tile]
    return high << 8 | np.asarray(again)


def _of_bands(
    values: NDArray[Any], has_alpha: bool, no_data: float | None, inverted: bool = False
) -> Image.Image:
    """`values`: (height, width, bands), with any alpha last."""
    colours = values[..., :3] if values.shape[2] - has_alpha >= 3 else values[..., 0]
    shown = colours if colours.dtype == np.uint8 else to_eight_bits(colours, no_data)
    image = Image.fromarray(~shown if inverted else shown)
    if has_alpha:
        opaque = 1 if values.dtype.kind == "f" else np.iinfo(values.dtype).max
        alpha = np.nan_to_num(values[..., -1] * np.float32(255 / opaque)).clip(0, 255).round()
        image.putalpha(Image.fromarray(alpha.astype(np.uint8)))
    return image
