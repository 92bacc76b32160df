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
LabelledBoxes = Sequence[tuple[str, Box]]
SIDEWAYS_ORIENTATIONS = (5, 6, 7, 8)
"""The EXIF orientations that swap width and height."""
# A box that was dragged a little over the edge is still one of fractions.
_LARGEST_FRACTION = 1.5
_DIGITS = 6


def around(numbers: Iterable[Any]) -> Box:
    """Return the smallest box that holds the points x, y, x, y and so on."""
    coordinates = [float(number) for number in numbers]
    if len(coordinates) % 2:
        raise ValueError("a point has two numbers")
    xs = coordinates[0::2]
    ys = coordinates[1::2]
    return min(xs), min(ys), max(xs), max(ys)


def centred(x: float, y: float, width: float, height: float) -> Box:
    """Return the box with this centre and size."""
    return x - width / 2, y - height / 2, x + width / 2, y + height / 2


def turned(box: Box, degrees: float, pivot: tuple[float, float]) -> Box:
    """Return the smallest box that holds `box` after a clockwise turn about `pivot`."""
    if not degrees:
        return around(box)
    x0, y0, x1, y1 = box
    pivot_x, pivot_y = pivot
    cos = math.cos(math.radians(degrees))
    sin = math.sin(math.radians(degrees))
    coordinates = []
    for x, y in ((x0, y0), (x1, y0), (x1, y1), (x0, y1)):
        coordinates.append(pivot_x + (x - pivot_x) * cos - (y - pivot_y) * sin)
        coordinates.append(pivot_y + (x - pivot_x) * sin + (y - pivot_y) * cos)
    return around(coordinates)


def listed_boxes(value: Any) -> list[Box]:
    """Return the boxes of a box, a point or a list of them. Raise ValueError or TypeError else."""
    is_list = len(value) > 0 and hasattr(value[0], "__len__")
    places = list(value) if is_list else [value]
    for place in places:
        if isinstance(place, str) or len(place) not in (2, 4):
            raise ValueError("a box has four numbers, and a point two")
    return [around(place) for place in places]


def is_in_fractions(box: Box) -> bool:
    """Return whether a box of unstated unit is in fractions. Pixels would not be so few."""
    return max(box) < _LARGEST_FRACTION


def size_of(width: Any, height: Any) -> Size | None:
    """Return a stated size, or None. Tools write 0, or nothing, for a picture they did not open."""
    size = (float(width or 0), float(height or 0))
    return size if min(size) > 0 else None


def with_fractions(row: Row, boxes: LabelledBoxes, size: Size = (1, 1)) -> Row:
    """Return the row with more boxes, which are in a frame of `size`."""
    if not boxes:
        return row
    added = tuple((label, _as_fractions(box, size)) for label, box in boxes)
    return replace(row, boxes=row.boxes + added)


def with_pixels(row: Row, boxes: LabelledBoxes, size: Size | None) -> Row:
    """Return the row with more boxes, in pixels. Without a size, they wait for `measured`."""
    if size:
        return with_fractions(replace(row, size=size), boxes, size)
    if boxes:
        return replace(row, pixel_boxes=(*row.pixel_boxes, *boxes))
    return row


def with_either(row: Row, boxes: LabelledBoxes) -> Row:
    """Return the row with more boxes, each of which may be in fractions or in pixels."""
    for label, box in boxes:
        if is_in_fractions(box):
            row = with_fractions(row, [(label, box)])
        else:
            row = with_pixels(row, [(label, box)], None)
    return row


def measured(table: LabelTable, pictures: Mapping[Path, Picture] | None = None) -> LabelTable:
    """Return the table with its boxes finished and checked, once each row has its picture."""
    in_memory = pictures or {}
    rows = [_measured(row, in_memory.get(row.image, row.image)) for row in table.rows]
    unmeasured = [row for row in rows if row.pixel_boxes]
    if unmeasured:
        log.warning(
            "Left out the boxes of %d images, such as %s: they are in pixels, and the picture "
            "cannot be opened for its size.",
            len(unmeasured),
            unmeasured[0].image,
        )
    for row in rows:
        for label, box in row.boxes:
            if not all(0 <= number <= 1 for number in box):
                raise FewtagError(
                    f"{row.origin}: a box of {label!r} lies outside {row.reference}. Was the "
                    "picture made smaller since? Correct or delete the box."
                )
    return replace(table, rows=rows).tidied()


def upright_size_of(source: Source) -> Size | None:
    """Return a picture's width and height as a viewer shows it, or None if it cannot be opened."""
    with suppress(ImageError), open_image_file(source) as (file, _):
        return upright_size(file)
    return None


def _measured(row: Row, source: Source) -> Row:
    needs_size = row.pixel_boxes or (row.boxes and row.size)
    size = upright_size_of(source) if needs_size else None
    if size is None:
        return row
    # A tool that ignores EXIF states the size as stored, and its boxes lie on their side too.
    if row.size and _one_is_sideways(row.size, size):
        exif_orientation = _orientation_of(source)
        if exif_orientation in SIDEWAYS_ORIENTATIONS:
            boxes = tuple((label, _upright(box, exif_orientation)) for label, box in row.boxes)
            row = replace(row, boxes=boxes)
    return with_pixels(replace(row, pixel_boxes=()), row.pixel_boxes, size)


def _one_is_sideways(size: Size, other_size: Size) -> bool:
    """Return whether one size is wide and the other tall."""
    return (size[0] - size[1]) * (other_size[0] - other_size[1]) < 0


def _orientation_of(source: Source) -> int:
    with suppress(ImageError), open_image_file(source) as (file, _), explained():
        return orientation(opened(file))
    return 1


def _upright(box: Box, exif_orientation: int) -> Box:
    """Return a box of the stored picture on the upright one, for a sideways orientation."""
    y0, x0, y1, x1 = box
    xs = [x0, x1]
    ys = [y0, y1]
    if exif_orientation in (6, 7):
        xs = [1 - x for x in xs]
    if exif_orientation in (7, 8):
        ys = [1 - y for y in ys]
    return _as_fractions((min(xs), min(ys), max(xs), max(ys)), (1, 1))


def _as_fractions(box: Box, size: Size) -> Box:
    """Cut off what juts out. A box that misses the picture stays so, for `measured` to refuse."""
    width, height = size
    x0 = round(box[0] / width, _DIGITS)
    y0 = round(box[1] / height, _DIGITS)
    x1 = round(box[2] / width, _DIGITS)
    y1 = round(box[3] / height, _DIGITS)
    if x0 <= 1 and y0 <= 1 and x1 >= 0 and y1 >= 0:
        return max(x0, 0.0), max(y0, 0.0), min(x1, 1.0), min(y1, 1.0)
    return x0, y0, x1, y1
