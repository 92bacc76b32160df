"""Decoding one image file into upright RGB, as a viewer shows it."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import BinaryIO, NamedTuple, TypeVar

from PIL import Image, UnidentifiedImageError

from fewtag._common.errors import ImageError, first_line
from fewtag.images import bands, raw
from fewtag.images.colour import to_rgb
from fewtag.images.headers import opened, orientation, upright
from fewtag.images.kinds import SIGNATURE_BYTES, TIFF_SIGNATURE
from fewtag.images.repair import mended

T = TypeVar("T")
_MOST_PIXELS_IN_PARALLEL = 30_000_000
# Huge pictures take their memory one at a time.
_HUGE = threading.Lock()


class _Header(NamedTuple):
    """`size` is as stored. `load` gives 8 bits, unturned, and `turn` the EXIF orientation."""

    size: tuple[int, int]
    load: Callable[[], Image.Image]
    turn: Callable[[], int]


def decode(file: BinaryIO, side: int, keep_shape: bool = False) -> Image.Image:
    """The first frame. Each way of a large picture is reduced, to no less than 2 * `side`.

    That may change its proportions, unless `keep_shape`.
    """

    def read(file: BinaryIO) -> Image.Image:
        (width, height), load, turn = _header(file, side)
        with _HUGE if width * height > _MOST_PIXELS_IN_PARALLEL else nullcontext():
            return to_rgb(upright(load(), turn()), side, keep_shape)

    return _patiently(read, file)


def upright_size(file: BinaryIO) -> tuple[int, int]:
    """Width and height in pixels. The header is enough, except for a PNG or a raw file."""

    def read(file: BinaryIO) -> tuple[int, int]:
        (width, height), _, turn = _header(file)
        return (height, width) if turn() >= 5 else (width, height)

    return _patiently(read, file)


@contextmanager
def explained() -> Iterator[None]:
    """Turn whatever a decoder raises into the reason for one file."""
    try:
        yield
    except ImageError:
        raise
    except Image.DecompressionBombError as error:
        raise ImageError("the picture is over Pillow's limit of pixels for its format") from error
    except MemoryError as error:
        raise ImageError("there is not enough memory to decode the picture") from error
    except UnidentifiedImageError as error:
        raise ImageError("the content is not a picture in a format that fewtag reads") from error
    except Exception as error:  # The decoders raise many types on damaged files.
        raise ImageError(f"the picture is damaged: {first_line(error)}") from error


def _patiently(read: Callable[[BinaryIO], T], file: BinaryIO) -> T:
    with explained():
        try:
            return read(file)
        except (OSError, SyntaxError, ValueError):
            if not (copy := mended(file)):
                raise
            return read(copy)


def _header(file: BinaryIO, side: int | None = None) -> _Header:
    """With `side`, a JPEG is set to decode at a reduced size."""
    least = (2 * side, 2 * side) if side else None
    if raw.is_raw(file):
        shown, turn = raw.preview(file)
        shown.draft(None, least)
        return _Header(shown.size, lambda: shown, lambda: turn)
    file.seek(0)
    is_tiff = TIFF_SIGNATURE.match(file.read(SIGNATURE_BYTES))
    try:
        image = opened(file)
    except (OSError, ValueError):
        if not is_tiff:
            raise
        image = None
    if image is None or bands.is_scientific_tiff(image):
        page, turn = bands.tiff_header(file)
        size = page.imagewidth, page.imagelength
        return _Header(size, lambda: bands.tiff_picture(page, image), lambda: turn)
    image.draft(None, least)
    return _Header(image.size, lambda: bands.deep_picture(image), lambda: orientation(image))
