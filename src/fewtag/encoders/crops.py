"""Cutting views out of an image file."""

from collections.abc import Mapping
from typing import BinaryIO

from PIL import Image

from fewtag.encoders.preprocessing import Pixels, Preprocessing
from fewtag.encoders.views import WHOLE, View
from fewtag.images.decode import decode

# `decode` keeps twice this, which fills 224 pixels from a sixth of the picture's side.
_CLOSER_SIDE = 672
_FULL_SIDE = 1 << 15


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


def _side_to_decode(view: View, preprocessing: Preprocessing) -> int:
    if view == WHOLE:
        return preprocessing.outer_side
    x0, y0, x1, y1 = view.frame
    enough = 2 * _CLOSER_SIDE * min(x1 - x0, y1 - y0) >= preprocessing.outer_side
    return _CLOSER_SIDE if enough else _FULL_SIDE
