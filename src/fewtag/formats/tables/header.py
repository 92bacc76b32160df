"""Finding a table's header among its first rows, or making one for a table that has none."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from fewtag._common.errors import FewtagError
from fewtag.formats.reading import Reading
from fewtag.formats.splits import splits_in
from fewtag.formats.tables.cells import is_file_name, number_of
from fewtag.formats.tables.headings import role_of, squeezed
from fewtag.formats.tables.marks import mark_of
from fewtag.formats.tables.sheet import SheetRow
from fewtag.formats.text import NoLabelsError

FIRST_ROWS = 100
"""How many rows `find_header` needs to see."""
FORMULA = re.compile(r"'*[=+\-@\t\r]")
"""A spreadsheet runs a cell that starts like this, unless an apostrophe comes first."""
_HEADER_WITHIN = 50
_NO_HEADER = 6
# A spreadsheet's row of sums, or the fence around a table that was pasted from Markdown.
_FOOTER = re.compile(r"(grand )?totals?:?|sum(me|a)?:?|gesamt:?|```", re.IGNORECASE)


class RawRow(NamedTuple):
    """A row's number in its file, and its cells up to the last that is not empty."""

    number: int
    cells: list[str]


class Header(NamedTuple):
    """Where a table starts: at its header or, if it has none, at its first row of data.

    Of two, the one with the lower `doubt` is the likelier.
    """

    doubt: float
    start: int

    @property
    def is_there(self) -> bool:
        """Return whether the table has a header of its own."""
        return self.doubt < _NO_HEADER


def tidied_cells(cells: Iterable[str]) -> list[str]:
    """Return a row's cells without their outer spaces, their guards, and the empty last ones."""
    texts = list(map(str.strip, cells))
    # Most rows have no apostrophe at all, and one look at them is much quicker.
    if "'" in "".join(texts):
        texts = [text.removeprefix("'") if FORMULA.match(text) else text for text in texts]
    while texts and not texts[-1]:
        texts.pop()
    return texts


def find_header(rows: list[list[str]], reading: Reading) -> Header | None:
    """Return the likeliest start of the table among its first rows, or None."""
    candidates = []
    data_rows = []
    has_passed_data = False
    for index, cells in enumerate(rows):
        file_names = [cell for cell in cells if is_file_name(cell)]
        if len(cells) < 2:
            continue
        if file_names:
            has_passed_data = True
            if len(file_names) == 1:
                data_rows.append(index)
        elif index < _HEADER_WITHIN:
            # Below data, only the usual headings make a header: else it is a row with a typo.
            below = [] if has_passed_data else _next_filled(rows, index)
            doubt = _doubt_as_header(cells, below, reading)
            if doubt is not None:
                candidates.append(Header(doubt, index))
    if data_rows:
        first_with_file = min(
            index for index, cells in enumerate(rows) if any(map(is_file_name, cells))
        )
        # Of two delimiters, the one that gives more rows of data is the likelier.
        candidates.append(Header(_NO_HEADER + 1 / len(data_rows), first_with_file))
    return min(candidates, default=None)


def no_header_error(name: object) -> FewtagError:
    """Return the error for a file in which no table was found."""
    return NoLabelsError(
        f"{name} has no header with an 'image' and a 'labels' column. Start it with the line "
        "image,labels and put commas between the columns. If it has a header, add "
        "--read image=COLUMN --read labels=COLUMN."
    )


def headings_and_rows(
    rows: Iterator[RawRow], header: Header, name: str, unit: str, labels_spill: bool = False
) -> tuple[list[str], Iterator[SheetRow]]:
    """Return the headings and the rows below them. `rows` start where `header` says.

    `name` and `unit` say in messages where a row is. With `labels_spill`, the delimiter is also
    what joins labels, so a last column of labels may run on.
    """
    if not header.is_there:
        rows = _with_made_up_header(rows, name)
    headings = next(rows).cells
    return headings, _rows_below(headings, rows, f"{name}, {unit}", labels_spill)


def _with_made_up_header(rows: Iterable[RawRow], name: str) -> Iterator[RawRow]:
    """Yield a header and the rows, for rows of an image and its labels, perhaps after a split."""
    filled_rows = [row for row in rows if row.cells and not _is_footer(row.cells)]
    image_column = [is_file_name(cell) for cell in filled_rows[0].cells].index(True)
    has_split = image_column == 1 and _starts_with_splits(filled_rows)
    taken_columns = {0, image_column} if has_split else {image_column}

    table = [RawRow(0, ["image", "split", "labels"])]
    label_lists = []
    for number, cells in filled_rows:
        image = cells[image_column] if image_column < len(cells) else ""
        split = cells[0].lower().replace("unassigned", "") if has_split else ""
        labels = [cell for column, cell in enumerate(cells) if cell and column not in taken_columns]
        table.append(RawRow(number, [image, split, ";".join(labels)]))
        label_lists.append(labels)
    if _need_headings(label_lists):
        raise FewtagError(
            f"{name} has no header to say what its answers or numbers mean. Start it with a line "
            "that names the columns, such as image,cat,dog or image,label,x0,y0,x1,y1."
        )
    yield from table


def _rows_below(
    headings: list[str], rows: Iterable[RawRow], where: str, labels_spill: bool
) -> Iterator[SheetRow]:
    """Yield rows with a cell for each heading. Empty rows, sums and repeated headers go."""
    width = len(headings)
    header = [squeezed(heading) for heading in headings]
    for number, cells in rows:
        if len(cells) > width:
            if not (labels_spill and role_of(headings[-1]) == "labels"):
                raise FewtagError(
                    f"{where} {number} has more cells than the header. "
                    "Put an image's labels in one cell, joined by ';'."
                )
            cells[width - 1 :] = [";".join(cells[width - 1 :])]
        if not cells or _is_footer(cells):
            continue
        if squeezed(cells[0]) == header[0] and list(map(squeezed, cells)) == header:
            continue
        padding = [""] * (width - len(cells))
        yield SheetRow(number, [*cells, *padding])


def _is_footer(cells: list[str]) -> bool:
    if not _FOOTER.fullmatch(cells[0]):
        return False
    return all(not cell or number_of(cell) is not None for cell in cells[1:])


def _next_filled(rows: list[list[str]], index: int) -> list[str]:
    for cells in rows[index + 1 :]:
        if cells:
            return cells
    return []


def _doubt_as_header(cells: list[str], below: list[str], reading: Reading) -> int | None:
    """Return the rank of the first sign that a row is the header, or None if it shows none."""
    if not any(character.isalnum() for character in "".join(cells)):
        return None
    named_by_user = [reading.image or "", *(reading.labels or "").split(",")]
    wanted = {squeezed(heading) for heading in named_by_user if heading}
    roles = {role_of(cell) for cell in cells}
    any_roles = {role_of(cell) or role_of(cell, lesser=True) for cell in cells}
    filled_cells = [cell for cell in cells if cell]
    has_marks_below = len(below) > 1 and all(mark_of(cell, reading) for cell in below[1:])
    signs = [
        bool(wanted) and wanted <= set(map(squeezed, cells)),
        {"image", "labels"} <= roles,
        {"image", "labels"} <= any_roles,
        len(filled_cells) > 1 and any(map(is_file_name, below)),
        has_marks_below and not all(map(mark_of, cells[1:])),
        "image" in any_roles,
    ]
    return signs.index(True) if any(signs) else None


def _starts_with_splits(rows: list[RawRow]) -> bool:
    """Return whether each row is like `TRAIN,a.jpg,car`, as Vertex AI takes them."""
    for row in rows:
        word = row.cells[0].lower()
        is_split = word.isalpha() and splits_in(word)
        if not is_split and word not in ("", "unassigned"):
            return False
    return any(len(row.cells) > 2 for row in rows)


def _need_headings(label_lists: list[list[str]]) -> bool:
    """Return whether the cells are marks or coordinates, which mean nothing without headings."""
    all_are_words_for_yes_or_no = True
    for labels in label_lists:
        for cell in labels:
            is_number = number_of(cell) is not None
            if len(labels) > 1 and (is_number or mark_of(cell)):
                return True
            if is_number or not mark_of(cell):
                all_are_words_for_yes_or_no = False
    return all_are_words_for_yes_or_no
