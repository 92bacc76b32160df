"""The boxes of a table: in columns of numbers, or in the plain table's `boxes` column."""

import re
from dataclasses import dataclass

from fewtag._common.errors import FewtagError
from fewtag.formats.boxes import (
    Size,
    are_fractions,
    around,
    listed_boxes,
    size_of,
    with_either,
    with_fractions,
    with_pixels,
)
from fewtag.formats.tables.grid import Cell, Grid, number_of
from fewtag.formats.tables.headings import says_labels, squeezed
from fewtag.formats.tables.marks import mark_of
from fewtag.formats.tables.structure import literal
from fewtag.labels.results import Box
from fewtag.labels.table import Row

_LAYOUTS = {
    "corners": "x0 y0 x1 y1, x1 y1 x2 y2, xmin ymin xmax ymax, minx miny maxx maxy, "
    "left top right bottom, xtl ytl xbr ybr",
    "centre": "cx cy w h, xc yc w h, xcenter ycenter w h, centerx centery w h, xcentre ycentre w h",
    "corner": "x y w h, left top w h, xmin ymin w h, x0 y0 w h, x1 y1 w h",
    "point": "x y, cx cy",
}


@dataclass(frozen=True)
class Corners:
    """`place` holds the columns of the box, and `size` those of the picture's, if there are any."""

    layout: str
    place: list[int]
    size: list[int]

    @classmethod
    def find(cls, grid: Grid) -> "Corners | None":
        columns: dict[str, list[int]] = {}
        for at, heading in enumerate(grid.headings):
            if any(re.match(r"[-+.]?\d", str(one)) for one in grid.values[at]):
                word = squeezed(heading).replace("width", "w").replace("height", "h")
                # Where there is both, `bbox_width` is the box's and `width` the picture's.
                if (bare := re.sub(r"^b?box\.?", "", word)) != word:
                    columns.setdefault(bare, []).insert(0, at)
                else:
                    columns.setdefault(re.sub(r"^(image|img)", "image", word), []).append(at)
        for layout, spellings in _LAYOUTS.items():
            for words in map(str.split, spellings.split(",")):
                if not all(word in columns for word in words):
                    continue
                place = [columns[word].pop(0) for word in words]
                only_marks = all(mark_of(one) for at in place for one in grid.values[at])
                if only_marks and not any(map(says_labels, grid.headings)):
                    return None  # They are labels that happen to be called left and right.
                size = [(columns.get(f"image{one}") or columns.get(one) or [])[:1] for one in "wh"]
                return cls(layout, place, [*size[0], *size[1]] if all(size) else [])
        return None

    def added(self, grid: Grid, rows: list[Row], labels: list[list[str]]) -> list[Row]:
        """Each row with its box, for each of its `labels`."""
        self._check_thousands(grid)
        boxes = [self._box(grid, number, cells) for number, cells in grid.records]
        in_fractions = are_fractions(filter(None, boxes))
        boxed = []
        for row, box, names, (_, cells) in zip(rows, boxes, labels, grid.records, strict=True):
            named = [(name, box) for name in names if box]
            size = self._size(cells)
            boxed.append(
                with_fractions(row, named) if in_fractions else with_pixels(row, named, size)
            )
        return boxed

    def _check_thousands(self, grid: Grid) -> None:
        """Among whole numbers, 1,500 and 1.500 are likelier to be fifteen hundred."""
        cells = [str(one) for at in self.place + self.size for one in grid.values[at]]
        broken = [one for one in cells if re.search(r"\d[.,]\d", one)]
        if broken and all(re.fullmatch(r"[1-9][.,]\d{3}", one) for one in broken):
            raise FewtagError(
                f"{grid.name} has {broken[0]!r} among whole pixels, which may be a thousands "
                "separator. Save the numbers without one."
            )

    def _size(self, cells: list[Cell]) -> Size | None:
        return size_of(*(number_of(cells[at]) for at in self.size)) if self.size else None

    def _box(self, grid: Grid, line: int, cells: list[Cell]) -> Box | None:
        if all(mark_of(cells[at]) in ("blank", "unknown") for at in self.place):
            return None
        numbers = [number_of(cells[at]) for at in self.place]
        if None in numbers:
            at = self.place[numbers.index(None)]
            raise FewtagError(
                f"{grid.origin(line)} has {cells[at]!r} under {grid.headings[at]!r}. "
                "Write a number, or leave the whole box empty."
            )
        x, y, *rest = (number or 0.0 for number in numbers)
        if self.layout == "corner":
            rest = [x + rest[0], y + rest[1]]
        elif self.layout == "centre":
            x, y, *rest = x - rest[0] / 2, y - rest[1] / 2, x + rest[0] / 2, y + rest[1] / 2
        return around((x, y, *rest))


def with_listed_boxes(row: Row, cell: Cell) -> Row:
    """`cell` is an object such as {"cat": [[0.1, 0.2, 0.5, 0.9]]}, or empty."""
    if not cell:
        return row
    try:
        places = literal(str(cell)).items()
        named = [(str(name), box) for name, value in places if value for box in listed_boxes(value)]
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise FewtagError(
            f'{row.origin} has boxes that are not like {{"cat": [[x0, y0, x1, y1]]}}. Correct them.'
        ) from error
    return with_either(row, named)
