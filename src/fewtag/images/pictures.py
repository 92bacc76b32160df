"""Pictures that are in memory, made to pass for files."""

import io
import os
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from fewtag._common.errors import FewtagError, first_line
from fewtag._common.files import PathLike
from fewtag.images.colour import to_rgb
from fewtag.images.headers import orientation, upright

# Twice this is kept, which is more than any encoder looks at, even in tiles.
_SIDE = 1024
_BYTES = bytes | bytearray | memoryview


@dataclass(frozen=True, eq=False)
class Picture:
    """`data` is the content of an image file. `name` stands where a file's path would."""

    name: Path
    data: bytes


Source = Path | Picture
ImageLike = PathLike | Image.Image | NDArray[Any] | bytes | IO[bytes] | Picture


def name_of(source: Source) -> Path:
    """Return the path of a file, or what stands for it."""
    return source.name if isinstance(source, Picture) else source


def is_one_image(value: object) -> bool:
    """Return whether `value` is one image. An array of four dimensions is a stack of them."""
    if isinstance(value, np.ndarray):
        return value.ndim in (2, 3)
    if isinstance(value, str | os.PathLike | Image.Image | _BYTES | Picture):
        return True
    return is_file_object(value)


def as_source(image: ImageLike, position: int) -> Source:
    """Return a path as it is, and anything else as a `Picture` named after its `position`."""
    if isinstance(image, str | os.PathLike):
        return Path(image)
    if isinstance(image, Picture):
        return image
    name = Path(f"<image {position}>")
    try:
        return Picture(name, _content(image))
    except (OSError, TypeError, ValueError) as error:
        raise FewtagError(f"{name} is no picture: {first_line(error)}.") from error


def is_file_object(value: object) -> bool:
    """Return whether `value` can be read like an open file."""
    return callable(getattr(value, "read", None))


def _content(image: Any) -> bytes:
    if isinstance(image, _BYTES):
        return bytes(image)
    if is_file_object(image):
        # From its start, as Pillow does: a file may be gone through more than once.
        if hasattr(image, "seekable") and image.seekable():
            image.seek(0)
        data = image.read()
        if not isinstance(data, bytes):
            raise TypeError("its read() gives no bytes. Open it with 'rb'")
        return data
    if isinstance(image, Image.Image):
        image.load()  # A TIFF turns itself upright here.
        shown = upright(image, orientation(image))
    else:
        shown = _from_array(image)
    file = io.BytesIO()
    to_rgb(shown, _SIDE, keep_shape=True).save(file, "BMP")
    return file.getvalue()


def _from_array(array: object) -> Image.Image:
    if not isinstance(array, np.ndarray):
        kinds = "a path, bytes, a binary file, a PIL image or a NumPy array"
        raise TypeError(f"give {kinds}, not {type(array).__name__}")
    if array.ndim != 2 and array.shape[2:] not in ((1,), (3,), (4,)):
        raise ValueError(f"its shape is {array.shape}, not (height, width) with up to 4 channels")
    if array.dtype.kind == "f" and array.min() >= 0 and array.max() <= 1:
        array = (array * 255).round().astype(np.uint8)
    if array.dtype != np.uint8:
        raise ValueError("its values must be uint8, or floats from 0 to 1")
    return Image.fromarray(array[..., 0] if array.shape[2:] == (1,) else array)
