"""Pictures that are in memory, made to pass for files."""

import io
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from fewtag._common.errors import FewtagError, first_line
from fewtag._common.files import PathLike
from fewtag.images.decode import to_rgb

ImageLike = PathLike | Image.Image | NDArray[Any]
# Twice this is kept, which is more than any encoder looks at.
_SIDE = 512


@dataclass(frozen=True, eq=False)
class Picture:
    """`data` is a lossless file. `name` stands where a file's path would."""

    name: Path
    data: bytes


Source = Path | Picture


def name_of(source: Source) -> Path:
    return source.name if isinstance(source, Picture) else source


def is_one_image(value: object) -> bool:
    """An array of four dimensions is a stack of images."""
    single_array = isinstance(value, np.ndarray) and value.ndim in (2, 3)
    return single_array or isinstance(value, str | os.PathLike | Image.Image)


def as_source(image: ImageLike, position: int) -> Source:
    if isinstance(image, str | os.PathLike):
        return Path(image)
    name, file = Path(f"<image {position}>"), io.BytesIO()
    try:
        upright = ImageOps.exif_transpose(image) if isinstance(image, Image.Image) else _of(image)
        to_rgb(upright, _SIDE).save(file, "BMP")
    except (OSError, TypeError, ValueError) as error:
        raise FewtagError(f"{name} is no picture: {first_line(error)}.") from error
    return Picture(name, file.getvalue())


def _of(array: object) -> Image.Image:
    if not isinstance(array, np.ndarray):
        raise TypeError(f"give a path, a PIL image or a NumPy array, not {type(array).__name__}")
    if array.ndim != 2 and array.shape[2:] not in ((1,), (3,), (4,)):
        raise ValueError(f"its shape is {array.shape}, not (height, width) with up to 4 channels")
    if array.dtype.kind == "f" and array.min() >= 0 and array.max() <= 1:
        array = (array * 255).round().astype(np.uint8)
    if array.dtype != np.uint8:
        raise ValueError("its values must be uint8, or floats from 0 to 1")
    return Image.fromarray(array[..., 0] if array.shape[2:] == (1,) else array)
