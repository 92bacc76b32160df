"""Decoding one image file into upright RGB, as a viewer shows it."""

import functools
import io
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO

import numpy as np
from PIL import Image, ImageCms, ImageFile, ImageOps, UnidentifiedImageError

from fewtag._common.errors import ImageError, first_line
from fewtag.images.find import HEIC_SIGNATURE, SIGNATURE_BYTES

MAX_PIXELS = 250_000_000
# A closed list: some of Pillow's other plug-ins hand the file to outside programs.
_FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "AVIF")
_MOST_PIXELS_IN_PARALLEL = 30_000_000
_PILLOW_SETTINGS = threading.Lock()


def decode(file: BinaryIO, side: int) -> Image.Image:
    """Decode the first frame. A large picture comes back reduced, to no less than 2 * `side`."""
    with opened(file) as image:
        image.draft(None, (2 * side, 2 * side))
        if "exif" in image.info:
            image.getexif()  # Parsed here, where its warnings are silenced.
        # Under the lock, huge pictures take their memory one at a time. TIFF needs the limit.
        if image.format == "TIFF" or image.width * image.height > _MOST_PIXELS_IN_PARALLEL:
            return _upright(image, side)
    with _explained():
        return _upright(image, side)


@contextmanager
def opened(file: BinaryIO) -> Iterator[ImageFile.ImageFile]:
    """The picture with its header read. Only one thread at a time is inside."""
    is_heic = HEIC_SIGNATURE.match(file.read(SIGNATURE_BYTES))
    file.seek(0)
    formats = (*_FORMATS, "HEIF") if is_heic and _register_heic() else _FORMATS
    with _explained(lacks_heic=bool(is_heic) and "HEIF" not in formats), _own_pixel_limit():
        yield Image.open(file, formats=formats)


@contextmanager
def _explained(lacks_heic: bool = False) -> Iterator[None]:
    try:
        yield
    except (Image.DecompressionBombError, Image.DecompressionBombWarning) as error:
        limit = MAX_PIXELS // 1_000_000
        raise ImageError(f"the picture is over the limit of {limit} megapixels") from error
    except UnidentifiedImageError as error:
        if lacks_heic:
            raise ImageError("HEIC needs an extra: pip install pillow-heif") from error
        raise ImageError("the content is not a picture in a format that fewtag reads") from error
    except Exception as error:  # Pillow's decoders raise many types on damaged files.
        raise ImageError(f"the picture is damaged: {first_line(error)}") from error


def _upright(image: Image.Image, side: int) -> Image.Image:
    ImageOps.exif_transpose(image, in_place=True)
    return to_rgb(image, side)


@functools.cache
def _register_heic() -> bool:
    try:
        import pillow_heif
    except ImportError:
        return False
    pillow_heif.register_heif_opener()
    return True


@contextmanager
def _own_pixel_limit() -> Iterator[None]:
    """Pillow's limit is global and below a phone's 200 megapixels: lift it for one file."""
    with _PILLOW_SETTINGS, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        warnings.simplefilter("error", Image.DecompressionBombWarning)
        before, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, MAX_PIXELS
        try:
            yield
        finally:
            Image.MAX_IMAGE_PIXELS = before


def to_rgb(image: Image.Image, side: int) -> Image.Image:
    """In sRGB on white, and reduced to no less than 2 * `side`."""
    profile = image.info.get("icc_profile")
    if image.mode.startswith(("I", "F")):
        image = _to_eight_bits(image)
    if image.has_transparency_data:
        white = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(white, image.convert("RGBA"))
    if image.mode not in ("L", "RGB", "CMYK"):
        image = image.convert("RGB")
    image = image.reduce((max(image.width // (2 * side), 1), max(image.height // (2 * side), 1)))
    if profile:
        with suppress(ImageCms.PyCMSError):  # Viewers ignore a broken profile too.
            target = ImageCms.createProfile("sRGB")
            return (
                ImageCms.profileToProfile(image, io.BytesIO(profile), target, outputMode="RGB")
                or image
            )
    return image.convert("RGB")


def _to_eight_bits(image: Image.Image) -> Image.Image:
    values = np.nan_to_num(np.array(image, dtype=np.float32), copy=False, posinf=0, neginf=0)
    black = min(float(values.min()), 0.0)
    white = max(float(values.max()), 1.0 if image.mode == "F" else 65535.0)
    values -= black
    values *= 255 / (white - black)
    return Image.fromarray(values.round().astype(np.uint8))
