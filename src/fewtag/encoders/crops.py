"""Cutting views out of an image file."""

from collections.abc import Mapping
from typing import BinaryIO

from PIL import ExifTags, Image

from fewtag._common.errors import ImageError
from fewtag.encoders.preprocessing import Pixels, Preprocessing
from fewtag.encoders.views import WHOLE, View
from fewtag.images.content import open_image_file
from fewtag.images.decode import decode, opened
from fewtag.images.pictures import Source

# `decode` keeps twice this, which fills 224 pixels from a sixth of the picture's side.
_CLOSER_SIDE = 672
_FULL_SIDE = 1 << 15
_QUARTER_TURNS = (5, 6, 7, 8)


def crops_of(file: BinaryIO, views: Mapping[View, Preprocessing]) -> dict[View, Pixels]:
    """(3, side, side) for each view. Its pixels never depend on which other views are asked."""
    decoded: dict[int, Image.Image] = {}
    crops = {}
    for view, preprocessing in views.items():
        if (side := _side_to_decode(view, preprocessing)) not in decoded:
            file.seek(0)
            decoded[side] = decode(file, side)
        crops[view] = preprocessing.resize(decoded[side], view.frame)
    return crops


def upright_size(source: Source) -> tuple[int, int]:
    """The width and height, or zeros for a file that cannot be read."""
    try:
        with open_image_file(source) as (file, _), opened(file) as image:
            turned = image.getexif().get(ExifTags.Base.Orientation) in _QUARTER_TURNS
            return (image.height, image.width) if turned else image.size
    except ImageError:
        return 0, 0


def _side_to_decode(view: View, preprocessing: Preprocessing) -> int:
    if view == WHOLE:
        return preprocessing.outer_side
    x0, y0, x1, y1 = view.frame
    enough = 2 * _CLOSER_SIDE * min(x1 - x0, y1 - y0) >= preprocessing.outer_side
    return _CLOSER_SIDE if enough else _FULL_SIDE
