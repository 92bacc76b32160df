"""Reading and writing CSV files, whichever character stands between their columns."""

import codecs
import csv
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path

from fewtag._common.errors import FewtagError
from fewtag._common.files import real
from fewtag.formats.reading import Reading
from fewtag.formats.references import References
from fewtag.formats.tables.cells import is_file_name
from fewtag.formats.tables.header import (
    FIRST_ROWS,
    FORMULA,
    Header,
    RawRow,
    find_header,
    headings_and_rows,
    no_header_error,
    tidied_cells,
)
from fewtag.formats.tables.sheet import Sheet
from fewtag.formats.text import MAX_TEXT_BYTES, open_text

_DELIMITERS = ",;\t|"
_LONGEST_HEADER = 100_000
# The default limit, of 131,072 characters, is less than a cell with all of 2,000 labels.
csv.field_size_limit(max(csv.field_size_limit(), MAX_TEXT_BYTES))


def read_in_parts(path: Path, reading: Reading, most_rows: int | None = None) -> Iterator[Sheet]:
    """Yield the table in sheets of up to `most_rows` rows each, or else as one sheet."""
    with open_text(path, reading.encoding) as file:
        first_lines = list(islice(file, FIRST_ROWS))
        header, delimiter = _header_and_delimiter(first_lines, path, reading)
        lines = chain(first_lines[header.start :], file)
        raw_rows = _parsed(lines, header.start + 1, delimiter, path)
        labels_spill = delimiter == ";"
        headings, rows = headings_and_rows(raw_rows, header, str(path), "line", labels_spill)
        while True:
            part = list(islice(rows, most_rows))
            yield Sheet(str(path), real(path.parent), headings, part)
            if len(part) != most_rows:
                return


def write_csv(path: Path, rows: Iterable[Sequence[str | float | None]]) -> None:
    """Write rows so that a spreadsheet runs no cell, and shows every letter rightly.

    Excel reads a file as UTF-8 only if it starts with a byte-order mark. Many programs trip over
    that mark, so a file of plain ASCII, which needs none, gets none.
    """
    is_ascii = True
    with tempfile.TemporaryFile(
        "w+", encoding="utf-8", errors="backslashreplace", newline="", dir=path.parent
    ) as body:
        writer = csv.writer(body)
        for row in rows:
            if not all(cell.isascii() for cell in row if isinstance(cell, str)):
                is_ascii = False
            writer.writerow([_guarded(cell) if isinstance(cell, str) else cell for cell in row])
        body.seek(0)
        with path.open("wb") as file:
            if not is_ascii:
                file.write(codecs.BOM_UTF8)
            file.writelines(line.encode() for line in body)


def path_cell(image: Path, references: References) -> str:
    """Return the cell for an image. A reader trims cells, so a first space hides behind `./`."""
    reference = references(image)
    return f"./{reference}" if reference[0].isspace() else reference


def _guarded(text: str) -> str:
    return f"'{text}" if FORMULA.match(text) else text


def _header_and_delimiter(lines: list[str], path: Path, reading: Reading) -> tuple[Header, str]:
    """Return the likeliest header, and the delimiter that gives it."""
    headers = {}
    for delimiter in _DELIMITERS:
        # Each line is parsed alone, so that a stray quote in a title swallows nothing.
        rows = [_cells_of(line[:_LONGEST_HEADER], delimiter) for line in lines]
        header = find_header(rows, reading)
        if header:
            headers[delimiter] = header
    if not headers:
        raise no_header_error(path)
    delimiter = min(headers, key=headers.__getitem__)
    return headers[delimiter], delimiter


def _cells_of(line: str, delimiter: str) -> list[str]:
    reader = csv.reader([line], delimiter=delimiter, skipinitialspace=True)
    return tidied_cells(next(reader))


def _parsed(lines: Iterable[str], number: int, delimiter: str, path: Path) -> Iterator[RawRow]:
    """Yield the rows of `lines`, the first of which has this `number` in the file."""
    lines_of_row: list[str] = []

    def noting_lines() -> Iterator[str]:
        for line in lines:
            lines_of_row.append(line)
            yield line

    width = 0
    for cells in csv.reader(noting_lines(), delimiter=delimiter, skipinitialspace=True):
        width = width or len(cells)
        if len(lines_of_row) > 1 and _has_stray_quote(lines_of_row, delimiter, width):
            raise FewtagError(
                f"{path}, line {number} has a line break or an unclosed quote in a cell, which "
                "would swallow the rows below it. Close the quote, or delete it."
            )
        yield RawRow(number, tidied_cells(cells))
        number += len(lines_of_row)
        lines_of_row.clear()


def _has_stray_quote(lines: list[str], delimiter: str, width: int) -> bool:
    """Return whether a row that runs over several lines does so by mistake.

    It does if its quotes do not pair up, or if a cell has swallowed what looks like a row.
    """
    try:
        cells = next(csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True))
    except csv.Error:
        return True
    for cell in cells:
        for line in cell.split("\n")[1:]:
            pieces = tidied_cells(line.split(delimiter))
            names_a_picture = len(pieces) > 1 and any(map(is_file_name, pieces))
            is_prose = f"{delimiter} " in line
            fills_the_columns = line.count(delimiter) == width - 1 and not is_prose
            if names_a_picture or fills_the_columns:
                return True
    return False
