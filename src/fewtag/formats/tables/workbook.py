"""Finding the table in an Excel workbook."""

import io
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from fewtag._common.errors import FewtagError, first_line, listing
from fewtag._common.files import real
from fewtag.formats.reading import Reading
from fewtag.formats.tables.cells import cell_of
from fewtag.formats.tables.header import (
    FIRST_ROWS,
    RawRow,
    find_header,
    headings_and_rows,
    no_header_error,
    tidied_cells,
)
from fewtag.formats.tables.headings import squeezed
from fewtag.formats.tables.sheet import MAX_CELLS, Sheet
from fewtag.formats.text import check_size


def read_workbook(path: Path, reading: Reading) -> Sheet:
    """Return the one sheet that holds a table of pictures, or the one that the user names."""
    try:
        titles, rows_by_title = _read_sheets(path, reading.sheet)
    except FewtagError:
        raise
    except Exception as error:  # openpyxl passes on the errors of its zip and XML libraries.
        raise FewtagError(f"{path} is not a sound workbook ({first_line(error)}).") from error

    headers = {}
    for title, rows in rows_by_title.items():
        header = find_header([row.cells for row in rows[:FIRST_ROWS]], reading)
        if header:
            headers[title] = header
    # Notes that mention a picture are no rival to a sheet with a header.
    candidates = [title for title in headers if headers[title].is_there] or list(headers)
    if len(candidates) > 1 or (reading.sheet and not candidates):
        raise FewtagError(
            f"{path} has the sheets {listing(titles)}. "
            "Choose the one with the labels: --read sheet=NAME."
        )
    if not candidates:
        raise no_header_error(path)

    title = candidates[0]
    name = f"{path}, sheet {title}"
    raw_rows = iter(rows_by_title[title][headers[title].start :])
    headings, sheet_rows = headings_and_rows(raw_rows, headers[title], name, "row")
    return Sheet(name, real(path.parent), headings, list(sheet_rows), "row")


def _read_sheets(path: Path, wanted: str | None) -> tuple[list[str], dict[str, list[RawRow]]]:
    """Return the titles of all sheets, and the rows of the `wanted` one, or else of each."""
    import openpyxl

    with zipfile.ZipFile(path) as archive:
        check_size(path, sum(member.file_size for member in archive.infolist()))
    data = path.read_bytes()
    # openpyxl gives either a cell's formula or its value, so the workbook is opened twice.
    values = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
    formulas = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=False)
    rows_by_title = {}
    for worksheet in values.worksheets:
        title = worksheet.title
        if wanted is None or squeezed(wanted) == squeezed(title):
            rows_by_title[title] = list(_rows(f"{path}, sheet {title}", worksheet, formulas[title]))
    return values.sheetnames, rows_by_title


def _rows(name: str, values: Any, formulas: Any) -> Iterator[RawRow]:
    """Yield the rows of a worksheet that are not empty."""
    # The stated size is often wrong.
    values.reset_dimensions()
    formulas.reset_dimensions()
    cell_count = 0
    both_rows = zip(values.rows, formulas.rows, strict=True)
    for number, (value_row, formula_row) in enumerate(both_rows, 1):
        cell_count += len(value_row) + 1
        if cell_count > MAX_CELLS:
            raise FewtagError(f"{name} is over the limit of {MAX_CELLS:,} cells. Split it.")
        for value_cell, formula_cell in zip(value_row, formula_row, strict=True):
            if _has_no_value(value_cell, formula_cell):
                raise FewtagError(
                    f"{name}, cell {formula_cell.coordinate} holds {formula_cell.value}, which "
                    "has no value. Make it text, or open the workbook and save it."
                )
        cells = tidied_cells(str(cell_of(cell.value)) for cell in value_row)
        if cells:
            yield RawRow(number, cells)


def _has_no_value(value_cell: Any, formula_cell: Any) -> bool:
    """Return whether a cell is an error, or a formula that no spreadsheet has worked out."""
    if value_cell.data_type == "e":
        return True
    is_formula = formula_cell.data_type == "f"
    return is_formula and value_cell.value is None and value_cell.data_type == "n"
