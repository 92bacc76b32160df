"""Decoding one image file into upright RGB, as a viewer shows it."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import BinaryIO, NamedTuple, TypeVar

from PIL import Image, UnidentifiedImageError

from fewtag._common.errors import ImageError, first_line
from fewtag.images import bands, raw
from fewtag.images.colour import needs_grey_ground, to_rgb
from fewtag.images.headers import opened, orientation, upright
from fewtag.images.kinds import is_tiff
from fewtag.images.repair import check_jpeg_is_whole, mended

T = TypeVar("T")
_MOST_PIXELS_IN_PARALLEL = 30_000_000
# Huge pictures take their memory one at a time.
_HUGE_PICTURE_LOCK = threading.Lock()


class DecodedPicture(NamedTuple):
    """`image` may be reduced. `full_size` is the upright width and height before that."""

    image: Image.Image
    full_size: tuple[int, int]
    has_grey_ground: bool


class _Header(NamedTuple):
    """`size` is as stored. `load` gives 8 bits, not yet upright. `orientation` is EXIF's."""

    size: tuple[int, int]
    load: Callable[[], Image.Image]
    orientation: Callable[[], int]

    def upright_size(self) -> tuple[int, int]:
        """Return the width and height. Orientations 5 to 8 swap them."""
        width, height = self.size
        return (height, width) if self.orientation() >= 5 else (width, height)


def decode(file: BinaryIO, side: int, keep_shape: bool = False) -> Image.Image:
    """Return the first frame. Each way of a large picture is reduced, to no less than 2 * `side`.

    That may change its proportions, unless `keep_shape`.
    """
    return decode_picture(file, side, keep_shape).image


def decode_picture(file: BinaryIO, side: int, keep_shape: bool = False) -> DecodedPicture:
    """Return what `decode` does, with what was learned on the way."""

    def read(file: BinaryIO) -> DecodedPicture:
        header = _read_header(file, side)
        width, height = header.size
        is_huge = width * height > _MOST_PIXELS_IN_PARALLEL
        with _HUGE_PICTURE_LOCK if is_huge else nullcontext():
            image = upright(header.load(), header.orientation())
            shown = to_rgb(image, side, keep_shape)
            return DecodedPicture(shown, header.upright_size(), needs_grey_ground(image))

    return _read_or_mend(read, file)


def upright_size(file: BinaryIO) -> tuple[int, int]:
    """Return the width and height. The header is enough, except for a PNG or a raw file."""
    return _read_or_mend(lambda file: _read_header(file).upright_size(), file)


def count_frames(file: BinaryIO) -> int:
    """Return the number of pages or frames. Previews and reduced copies do not count."""
    try:
        if raw.is_raw(file):
            return 1
        if is_tiff(file):
            return bands.count_tiff_pages(file)
        return int(getattr(opened(file), "n_frames", 1))
    except Exception:  # Damage after the first frame does not cost the picture.
        return 1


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


def _read_or_mend(read: Callable[[BinaryIO], T], file: BinaryIO) -> T:
    with explained():
        try:
            return read(file)
        except (OSError, SyntaxError, ValueError):
            copy = mended(file)
            if copy is None:
                raise
            return read(copy)


def _read_header(file: BinaryIO, side: int | None = None) -> _Header:
    """With `side`, a JPEG is set to decode at a reduced size."""
    least_size = (2 * side, 2 * side) if side else None
    if raw.is_raw(file):
        preview, preview_orientation = raw.preview(file)
        size = preview.size
        preview.draft(None, least_size)
        return _Header(size, lambda: preview, lambda: preview_orientation)
    try:
        image = opened(file)
    except (OSError, ValueError):
        if not is_tiff(file):
            raise
        image = None
    if image is None or bands.is_scientific_tiff(image):
        page, page_orientation = bands.tiff_header(file)
        size = (page.imagewidth, page.imagelength)
        return _Header(size, lambda: bands.tiff_picture(page, image), lambda: page_orientation)

    def load() -> Image.Image:
        if image.format == "JPEG":
            check_jpeg_is_whole(image, file)
        return bands.deep_picture(image)

    size = image.size
    image.draft(None, least_size)
    return _Header(size, load, lambda: orientation(image))
