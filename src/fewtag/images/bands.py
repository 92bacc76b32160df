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
_WHITE_IS_ZERO = 0
_BLACK_IS_ZERO = 1
_RGB = 2
_ALPHA_SAMPLES = (1, 2)
_MOST_SAMPLES_PER_PIXEL = 4
_OTHER_END = {"B": "L", "L": "B", "N": "B" if sys.byteorder == "little" else "L"}


def is_scientific_tiff(image: Image.Image) -> bool:
    """Return whether `image` is a TIFF with deep, signed or float samples, or extra bands."""
    if not isinstance(image, TiffImagePlugin.TiffImageFile):
        return False
    tags = image.tag_v2
    colours = tags.get(ExifTags.Base.PhotometricInterpretation)
    if colours not in (_WHITE_IS_ZERO, _BLACK_IS_ZERO, _RGB):
        return False
    is_deep = max(tags.get(ExifTags.Base.BitsPerSample, (1,))) > 8
    is_signed_or_float = max(tags.get(ExifTags.Base.SampleFormat, (1,))) > 1
    has_extra_bands = colours != _RGB and tags.get(ExifTags.Base.SamplesPerPixel, 1) > 2
    return is_deep or is_signed_or_float or has_extra_bands


def tiff_header(file: BinaryIO) -> tuple[Any, int]:
    """Return the first page, as `tifffile` has it, and its EXIF orientation."""
    import tifffile

    file.seek(0)
    try:
        page = tifffile.TiffFile(file, name="picture").pages.first
    except (tifffile.TiffFileError, IndexError) as error:
        raise UnidentifiedImageError from error
    check_pixels(max(page.imagewidth * page.imagelength, page.size // _MOST_SAMPLES_PER_PIXEL))
    orientation = page.tags.valueof(ExifTags.Base.Orientation)
    return page, int(orientation) if orientation in range(1, 9) else 1


def count_tiff_pages(file: BinaryIO) -> int:
    """Return the number of pages, without thumbnails, masks and the levels of a pyramid."""
    import tifffile

    file.seek(0)
    count = 0
    for page in tifffile.TiffFile(file, name="picture").pages:
        header = page.aspage()
        if not header.is_reduced and not header.is_mask:
            count += 1
    return max(count, 1)


def tiff_picture(page: Any, fallback: ImageFile.ImageFile | None) -> Image.Image:
    """Return the page in 8 bits. Of many bands, the first three are red, green and blue.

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
    has_alpha = bool(page.extrasamples) and page.extrasamples[-1] in _ALPHA_SAMPLES
    image = _of_bands(values, has_alpha, no_data, page.photometric == _WHITE_IS_ZERO)
    image.info["icc_profile"] = page.iccprofile
    return image


def deep_picture(image: ImageFile.ImageFile, no_data: float | None = None) -> Image.Image:
    """Return `image`, in 8 bits by `to_eight_bits` if it has more. It must not be loaded yet."""
    is_deep_grey = image.mode.startswith(("I", "F"))
    values = np.asarray(image) if is_deep_grey else _sixteen_bit_colours(image)
    if values is None:
        return image
    shown = _of_bands(np.atleast_3d(values), image.mode == "RGBA", no_data)
    shown.info["icc_profile"] = image.info.get("icc_profile")
    return shown


def _sixteen_bit_colours(image: ImageFile.ImageFile) -> NDArray[Any] | None:
    """Return (height, width, bands), or None for a picture of another kind."""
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
    high_bytes = np.asarray(image).astype(np.uint16)
    swapped_layout = layout[:-1] + _OTHER_END[layout[-1]]
    swapped_arguments = (swapped_layout, *rest) if rest else swapped_layout
    reopened = opened(file)
    reopened.tile = [tile._replace(args=swapped_arguments) for tile in reopened.tile]
    low_bytes = np.asarray(reopened)
    return high_bytes << 8 | low_bytes


def _of_bands(
    values: NDArray[Any], has_alpha: bool, no_data: float | None, inverted: bool = False
) -> Image.Image:
    """Return the picture of `values` (height, width, bands), which has any alpha last."""
    colour_bands = values[..., :-1] if has_alpha else values
    colours = colour_bands[..., :3] if colour_bands.shape[2] >= 3 else values[..., 0]
    shown = colours if colours.dtype == np.uint8 else to_eight_bits(colours, no_data)
    image = Image.fromarray(~shown if inverted else shown)
    if has_alpha:
        opaque = 1 if values.dtype.kind == "f" else np.iinfo(values.dtype).max
        alpha = np.nan_to_num(values[..., -1] * np.float32(255 / opaque)).clip(0, 255).round()
        image.putalpha(Image.fromarray(alpha.astype(np.uint8)))
    return image
