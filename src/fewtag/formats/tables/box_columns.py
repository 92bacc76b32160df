"""The boxes of a table: in columns of numbers, or in the plain table's `boxes` column."""

import re
from dataclasses import dataclass

from fewtag._common.errors import FewtagError
from fewtag.formats.boxes import (
    Size,
    around,
    centred,
    is_in_fractions,
    listed_boxes,
    size_of,
    with_either,
    with_fractions,
    with_pixels,
)
from fewtag.formats.tables.cells import Cell, number_of
from fewtag.formats.tables.headings import says_labels, squeezed
from fewtag.formats.tables.lists import LabelLists, literal
from fewtag.formats.tables.marks import mark_of
from fewtag.formats.tables.sheet import Sheet
from fewtag.labels.results import Box
from fewtag.labels.table import Row

_LAYOUT_OF_HEADINGS = {
    "x0 y0 x1 y1": "corners",
    "x1 y1 x2 y2": "corners",
    "xmin ymin xmax ymax": "corners",
    "minx miny maxx maxy": "corners",
    "left top right bottom": "corners",
    "xtl ytl xbr ybr": "corners",
    "cx cy w h": "centre and size",
    "xc yc w h": "centre and size",
    "xcenter ycenter w h": "centre and size",
    "centerx centery w h": "centre and size",
    "xcentre ycentre w h": "centre and size",
    "x y w h": "corner and size",
    "left top w h": "corner and size",
    "xmin ymin w h": "corner and size",
    "x0 y0 w h": "corner and size",
    "x1 y1 w h": "corner and size",
    "x y": "point",
    "cx cy": "point",
}
_STARTS_AS_NUMBER = re.compile(r"[-+.]?\d")
_BOX_PREFIX = re.compile(r"^b?box\.?")


@dataclass(frozen=True)
class BoxColumns:
    """The columns of a box's coordinates, and those of the picture's size if there are any."""

    layout: str
    coordinates: list[int]
    size: list[int]

    @classmethod
    def find(cls, sheet: Sheet) -> "BoxColumns | None":
        """Return the columns of a table that has a box in each row, or None."""
        columns_of_word = _number_columns(sheet)
        for headings, layout in _LAYOUT_OF_HEADINGS.items():
            words = headings.split()
            if not all(word in columns_of_word for word in words):
                continue
            coordinates = [columns_of_word[word].pop(0) for word in words]
            only_marks = all(all(map(mark_of, sheet.values(column))) for column in coordinates)
            if only_marks and not any(map(says_labels, sheet.headings)):
                # They are labels that happen to be called left and right.
                return None
            widths = columns_of_word.get("imagew") or columns_of_word.get("w")
            heights = columns_of_word.get("imageh") or columns_of_word.get("h")
            size = [widths[0], heights[0]] if widths and heights else []
            return cls(layout, coordinates, size)
        return None

    def with_boxes(self, sheet: Sheet, rows: list[Row], label_lists: LabelLists) -> list[Row]:
        """Return each row with its box, once for each of its labels."""
        self._check_thousands(sheet)
        boxes = [self._box(sheet, index) for index in range(len(rows))]
        in_fractions = all(is_in_fractions(box) for box in boxes if box)
        boxed_rows = []
        for index, box in enumerate(boxes):
            labelled_boxes = [(label, box) for label in label_lists[index]] if box else []
            if in_fractions:
                boxed_rows.append(with_fractions(rows[index], labelled_boxes))
            else:
                size = self._size(sheet.rows[index].cells)
                boxed_rows.append(with_pixels(rows[index], labelled_boxes, size))
        return boxed_rows

    def _check_thousands(self, sheet: Sheet) -> None:
        """Among whole numbers, 1,500 and 1.500 are likelier to be fifteen hundred."""
        decimals = []
        for column in self.coordinates + self.size:
            for cell in sheet.values(column):
                if re.search(r"\d[.,]\d", str(cell)):
                    decimals.append(str(cell))
        if decimals and all(re.fullmatch(r"[1-9][.,]\d{3}", cell) for cell in decimals):
            raise FewtagError(
                f"{sheet.name} has {decimals[0]!r} among whole pixels, which may be a thousands "
                "separator. Save the numbers without one."
            )

    def _size(self, cells: list[Cell]) -> Size | None:
        if not self.size:
            return None
        width_column, height_column = self.size
        return size_of(number_of(cells[width_column]), number_of(cells[height_column]))

    def _box(self, sheet: Sheet, index: int) -> Box | None:
        cells = sheet.rows[index].cells
        if all(mark_of(cells[column]) in ("blank", "unknown") for column in self.coordinates):
            return None
        numbers = []
        for column in self.coordinates:
            number = number_of(cells[column])
            if number is None:
                raise FewtagError(
                    f"{sheet.origin(index)} has {cells[column]!r} under "
                    f"{sheet.headings[column]!r}. Write a number, or leave the whole box empty."
                )
            numbers.append(number)
        if self.layout == "corner and size":
            x, y, width, height = numbers
            return around([x, y, x + width, y + height])
        if self.layout == "centre and size":
            return around(centred(*numbers))
        return around(numbers)


def with_listed_boxes(row: Row, cell: Cell) -> Row:
    """Return the row with the boxes of a cell such as {"cat": [[0.1, 0.2, 0.5, 0.9]]}."""
    if not cell:
        return row
    labelled_boxes = []
    try:
        for label, places in literal(str(cell)).items():
            if places:
                labelled_boxes += [(str(label), box) for box in listed_boxes(places)]
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise FewtagError(
            f'{row.origin} has boxes that are not like {{"cat": [[x0, y0, x1, y1]]}}. Correct them.'
        ) from error
    return with_either(row, labelled_boxes)


def _number_columns(sheet: Sheet) -> dict[str, list[int]]:
    """Return the columns that hold numbers, by their heading as `_LAYOUT_OF_HEADINGS` spells it."""
    columns_of_word: dict[str, list[int]] = {}
    for column, heading in enumerate(sheet.headings):
        if not any(_STARTS_AS_NUMBER.match(str(cell)) for cell in sheet.values(column)):
            continue
        word = squeezed(heading).replace("width", "w").replace("height", "h")
        if _BOX_PREFIX.match(word):
            # Where there are both, `bbox_width` is the box's and `width` the picture's.
            columns_of_word.setdefault(_BOX_PREFIX.sub("", word), []).insert(0, column)
        else:
            columns_of_word.setdefault(re.sub(r"^img", "image", word), []).append(column)
    return columns_of_word
