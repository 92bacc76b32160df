"""Finding a table's header among its first rows, or making one for a table that has none."""

from typing import NamedTuple

from fewtag._common.errors import FewtagError
from fewtag.formats.reading import Reading
from fewtag.formats.splits import splits_in
from fewtag.formats.tables.grid import is_file_name, number_of
from fewtag.formats.tables.headings import role_of, squeezed
from fewtag.formats.tables.marks import mark_of

Rows = list[tuple[int, list[str]]]
"""Each row's number in its file, and its cells."""
_HEADER_WITHIN = 50
_NO_HEADER = 6


class Header(NamedTuple):
    """Of two, the lesser is the likelier. Without a header, `line` is that of the first record."""

    doubt: float
    line: int

    @property
    def is_there(self) -> bool:
        return self.doubt < _NO_HEADER


def find_header(rows: list[list[str]], reading: Reading) -> Header | None:
    asked = {squeezed(one) for one in (reading.image, *(reading.labels or "").split(",")) if one}
    files = [at for at, cells in enumerate(rows) if any(map(is_file_name, cells))]
    found = []
    for at, cells in enumerate(rows[:_HEADER_WITHIN]):
        if len(cells) < 2 or at in files or not any(map(str.isalnum, "".join(cells))):
            continue
        roles = {role_of(cell) or role_of(cell, lesser=True) for cell in cells}
        below = next((row for row in rows[at + 1 :] if row), [])
        all_marks = len(below) > 1 and all(mark_of(cell, reading) for cell in below[1:])
        # Below a record, only the usual headings make a header: else it is a record with a typo.
        is_first = not any(len(rows[other]) > 1 for other in files if other < at)
        signs = [
            bool(asked) and asked <= set(map(squeezed, cells)),
            {"image", "labels"} <= set(map(role_of, cells)),
            {"image", "labels"} <= roles,
            is_first and any(map(is_file_name, below)) and sum(map(bool, cells)) > 1,
            is_first and all_marks and not all(map(mark_of, cells[1:])),
            "image" in roles,
        ]
        if any(signs):
            found.append(Header(signs.index(True), at))
    if records := sum(len(rows[at]) > 1 and sum(map(is_file_name, rows[at])) == 1 for at in files):
        found.append(Header(_NO_HEADER + 1 / records, files[0]))
    return min(found, default=None)


def with_header(rows: Rows, name: str) -> Rows:
    """For rows of an image and its labels, perhaps after a split, as Vertex AI takes them."""
    rows = [(number, cells) for number, cells in rows if cells]
    image = next(at for at, cell in enumerate(rows[0][1]) if is_file_name(cell))
    firsts = [cells[0].lower() for _, cells in rows]
    has_split = image == 1 and all(
        one in ("", "unassigned") or (one.isalpha() and splits_in(one)) for one in firsts
    )
    has_split &= any(len(cells) > 2 for _, cells in rows)
    records, named = [(0, ["image", "split", "labels"])], []
    for (number, cells), first in zip(rows, firsts, strict=True):
        labels = [cell for at, cell in enumerate(cells) if cell and at != image and at >= has_split]
        split = first.replace("unassigned", "") if has_split else ""
        records.append((number, ["".join(cells[image : image + 1]), split, ";".join(labels)]))
        named.append(labels)
    values = [cell for labels in named for cell in labels]
    several = [cell for labels in named if len(labels) > 1 for cell in labels]
    if any(mark_of(cell) or number_of(cell) is not None for cell in several) or all(
        mark_of(cell) and number_of(cell) is None for cell in values
    ):
        raise FewtagError(
            f"{name} has no header to say what its answers or numbers mean. Start it with a line "
            "that names the columns, such as image,cat,dog or image,label,x0,y0,x1,y1."
        )
    return records
