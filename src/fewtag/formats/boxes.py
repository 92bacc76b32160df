"""Boxes, from the units of a label file to fractions of the upright picture."""

import logging
import math
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from fewtag._common.errors import FewtagError, ImageError
from fewtag.images.content import open_image_file
from fewtag.images.decode import explained, upright_size
from fewtag.images.headers import opened, orientation
from fewtag.images.pictures import Picture, Source
from fewtag.labels.results import Box
from fewtag.labels.table import LabelTable, Row

log = logging.getLogger(__name__)
Size = tuple[float, float]
Named = Sequence[tuple[str, Box]]
# A box that was dragged a little over the edge is still one of fractions.
_LARGEST_FRACTION = 1.5
_DIGITS = 6


def around(numbers: Iterable[Any], degrees: float = 0, pivot: Size = (0, 0)) -> Box:
    """The smallest box that holds the points x, y, x, y..., turned clockwise about `pivot`."""
    flat = [float(number) for number in numbers]
    points = [complex(x, y) for x, y in zip(flat[::2], flat[1::2], strict=True)]
    if degrees:
        turn = complex(math.cos(math.radians(degrees)), math.sin(math.radians(degrees)))
        points = [(point - complex(*pivot)) * turn + complex(*pivot) for point in points]
    across, down = [point.real for point in points], [point.imag for point in points]
    return min(across), min(down), max(across), max(down)


def turned(box: Box, degrees: float, pivot: Size) -> Box:
    x0, y0, x1, y1 = box
    return around((x0, y0, x1, y0, x1, y1, x0, y1), degrees, pivot)


def listed_boxes(value: Any) -> list[Box]:
    """From a box, a point, or a list of either. Anything else is a ValueError or a TypeError."""
    places = list(value) if len(value) and hasattr(value[0], "__len__") else [value]
    if any(isinstance(one, str) or len(one) not in (2, 4) for one in places):
        raise ValueError("a box has four numbers, and a point two")
    return [around(one) for one in places]


def are_fractions(boxes: Iterable[Box]) -> bool:
    """For sources that do not state their unit. Pixels would not all fit in the first one."""
    return all(max(box) < _LARGEST_FRACTION for box in boxes)


def size_of(width: Any, height: Any) -> Size | None:
    """Tools write 0, or nothing, for a picture that they did not open."""
    size = float(width or 0), float(height or 0)
    return size if min(size) > 0 else None


def with_fractions(row: Row, boxes: Named, size: Size = (1, 1)) -> Row:
    """`boxes` are in a frame of `size`. What juts out of the picture is cut off."""
    if not boxes:
        return row
    return replace(row, boxes=(*row.boxes, *((name, _inside(box, size)) for name, box in boxes)))


def with_pixels(row: Row, boxes: Named, size: Size | None) -> Row:
    """Without a stated size, the boxes wait for `measured`."""
    if size:
        return with_fractions(replace(row, size=size), boxes, size)
    return replace(row, pixel_boxes=(*row.pixel_boxes, *boxes)) if boxes else row


def with_either(row: Row, boxes: Named) -> Row:
    """For boxes that each may be in fractions or in pixels."""
    row = with_fractions(row, [one for one in boxes if are_fractions([one[1]])])
    return with_pixels(row, [one for one in boxes if not are_fractions([one[1]])], None)


def measured(table: LabelTable, pictures: Mapping[Path, Picture] | None = None) -> LabelTable:
    """Finish and check the boxes, once each row points at its picture."""
    rows = [_measured(row, (pictures or {}).get(row.image, row.image)) for row in table.rows]
    if waiting := [row for row in rows if row.pixel_boxes]:
        log.warning(
            "Left out the boxes of %d images, such as %s: they are in pixels, and the picture "
            "cannot be opened for its size.",
            len(waiting),
            waiting[0].image,
        )
    for row in rows:
        for name, box in row.boxes:
            if not all(0 <= number <= 1 for number in box):
                raise FewtagError(
                    f"{row.origin}: a box of {name!r} lies outside {row.reference}. Was the "
                    "picture made smaller since? Correct or delete the box."
                )
    return replace(table, rows=rows).tidied()


def upright_size_of(source: Source) -> Size | None:
    """None if the picture cannot be opened."""
    with suppress(ImageError), open_image_file(source) as (file, _):
        return upright_size(file)
    return None


def _measured(row: Row, source: Source) -> Row:
    if not (row.pixel_boxes or (row.boxes and row.size)) or not (size := upright_size_of(source)):
        return row
    # A tool that ignores EXIF states the size as stored, and its boxes lie on their side too.
    if row.size and (row.size[0] - row.size[1]) * (size[0] - size[1]) < 0:
        with suppress(ImageError), open_image_file(source) as (file, _), explained():
            if (turn := orientation(opened(file))) >= 5:
                row = replace(
                    row, boxes=tuple((one, _upright(box, turn)) for one, box in row.boxes)
                )
    return with_pixels(replace(row, pixel_boxes=()), row.pixel_boxes, size)


def _upright(box: Box, turn: int) -> Box:
    """For the four orientations that swap width and height."""
    y0, x0, y1, x1 = box
    across = (1 - x0, 1 - x1) if turn in (6, 7) else (x0, x1)
    down = (1 - y0, 1 - y1) if turn in (7, 8) else (y0, y1)
    return _inside(around((across[0], down[0], across[1], down[1])), (1, 1))


def _inside(box: Box, size: Size) -> Box:
    """A box that misses the picture stays as it is, for `measured` to refuse."""
    x0, y0, x1, y1 = box[0] / size[0], box[1] / size[1], box[2] / size[0], box[3] / size[1]
    if x0 <= 1 and y0 <= 1 and x1 >= 0 and y1 >= 0:
        x0, y0, x1, y1 = max(x0, 0.0), max(y0, 0.0), min(x1, 1.0), min(y1, 1.0)
    return round(x0, _DIGITS), round(y0, _DIGITS), round(x1, _DIGITS), round(y1, _DIGITS)
