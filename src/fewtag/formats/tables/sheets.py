"""Finding the table in a CSV, TSV, xlsx or Parquet file."""

import csv
import io
import re
import zipfile
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from fewtag._common.errors import FewtagError, first_line, listing
from fewtag._common.files import real
from fewtag.formats.reading import AUTOMATIC, Reading
from fewtag.formats.tables.arrow import read_parquet
from fewtag.formats.tables.grid import MAX_CELLS, Cell, Grid, cell_of
from fewtag.formats.tables.header import Rows, find_header, with_header
from fewtag.formats.tables.headings import role_of, squeezed
from fewtag.formats.text import NoLabelsError, check_size, read_text

_FIRST_LINES = 100
_LONGEST_HEADER = 100_000
# A spreadsheet runs a cell that starts like this, unless an apostrophe comes first.
_FORMULA = re.compile(r"'*[=+\-@\t\r]")


def read_grid(path: Path, reading: Reading = AUTOMATIC) -> Grid:
    check_size(path)
    suffix = path.suffix.lower()
    if suffix in (".xls", ".ods", ".numbers"):
        raise FewtagError(f"fewtag does not read {path}. Save it as .xlsx or as 'CSV UTF-8'.")
    if suffix == ".parquet":
        return read_parquet(path)
    return _workbook(path, reading) if suffix in (".xlsx", ".xlsm") else _delimited(path, reading)


def guarded(text: str) -> str:
    return f"'{text}" if _FORMULA.match(text) else text


def _delimited(path: Path, reading: Reading) -> Grid:
    lines = io.StringIO(read_text(path)).readlines()
    found = []
    for delimiter in ",;\t|":
        heads = (next(_csv([line[:_LONGEST_HEADER]], delimiter)) for line in lines[:_FIRST_LINES])
        if header := find_header([_tidied(head) for head in heads], reading):
            found.append((header, delimiter))
    if not found:
        raise _no_header(path)
    header, delimiter = min(found, key=lambda one: one[0])
    start = header.line
    reader, line, rows = _csv(lines[start:], delimiter), start + 1, []
    try:
        for cells in reader:
            rows.append((line, _tidied(cells)))
            line = start + reader.line_num + 1
    except csv.Error as error:
        raise FewtagError(f"{path}, line {line} is not valid CSV ({error}). Correct it.") from error
    rows = rows if header.is_there else with_header(rows, str(path))
    return _grid(str(path), path, rows, "line", spills=delimiter == ";")


def _csv(lines: list[str], delimiter: str) -> Any:
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True)


def _tidied(cells: Iterable[str]) -> list[str]:
    texts = [one.removeprefix("'") if _FORMULA.match(one) else one for one in map(str.strip, cells)]
    while texts and not texts[-1]:
        texts.pop()
    return texts


def _no_header(path: Path) -> FewtagError:
    return NoLabelsError(
        f"{path} has no header with an 'image' and a 'labels' column. Start it with the line "
        "image,labels and put commas between the columns. If it has a header, add "
        "--read image=COLUMN --read labels=COLUMN."
    )


def _grid(name: str, path: Path, rows: Rows, unit: str, spills: bool = False) -> Grid:
    """`rows` starts with the header. With `spills`, a last column of labels may run on."""
    (_, headings), records = rows[0], list[tuple[int, list[Cell]]]()
    width, header = len(headings), [squeezed(heading) for heading in headings]
    for number, cells in rows[1:]:
        if len(cells) > width:
            if not spills or role_of(headings[-1]) != "labels":
                raise FewtagError(
                    f"{name}, {unit} {number} has more cells than the header. "
                    "Put an image's labels in one cell, joined by ';'."
                )
            cells[width - 1 :] = [";".join(cells[width - 1 :])]
        if cells and (len(cells) < width or list(map(squeezed, cells)) != header):
            records.append((number, [*cells, *[""] * (width - len(cells))]))
    return Grid(name, real(path.parent), headings, records, unit)


def _workbook(path: Path, reading: Reading) -> Grid:
    import openpyxl

    grids = {}
    try:
        with zipfile.ZipFile(path) as archive:
            check_size(path, sum(member.file_size for member in archive.infolist()))
        data = path.read_bytes()
        values, formulas = (
            openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=computed)
            for computed in (True, False)
        )
        for sheet in values.worksheets:
            if reading.sheet is None or squeezed(reading.sheet) == squeezed(sheet.title):
                name = f"{path}, sheet {sheet.title}"
                rows = list(_sheet_rows(name, sheet, formulas[sheet.title]))
                heads = [cells for _, cells in islice(rows, _FIRST_LINES)]
                if header := find_header(heads, reading):
                    grids[sheet.title] = (name, rows[header.line :], header)
    except FewtagError:
        raise
    except Exception as error:  # openpyxl passes on the errors of its zip and XML libraries.
        raise FewtagError(f"{path} is not a sound workbook ({first_line(error)}).") from error
    # Notes that mention a picture are no rival to a sheet with a header.
    grids = {title: one for title, one in grids.items() if one[2].is_there} or grids
    if len(grids) > 1 or (reading.sheet and not grids):
        raise FewtagError(
            f"{path} has the sheets {listing(values.sheetnames)}. "
            "Choose the one with the labels: --read sheet=NAME."
        )
    if not grids:
        raise _no_header(path)
    ((name, rows, header),) = grids.values()
    return _grid(name, path, rows if header.is_there else with_header(rows, name), "row")


def _sheet_rows(name: str, values: Any, formulas: Any) -> Iterator[tuple[int, list[str]]]:
    for sheet in (values, formulas):
        sheet.reset_dimensions()  # The stated size is often wrong.
    cells = 0
    for number, (row, written) in enumerate(zip(values.rows, formulas.rows, strict=True), 1):
        if (cells := cells + len(row) + 1) > MAX_CELLS:
            raise FewtagError(f"{name} is over the limit of {MAX_CELLS:,} cells. Split it.")
        for cell, source in zip(row, written, strict=True):
            uncomputed = source.data_type == "f" and cell.value is None and cell.data_type == "n"
            if uncomputed or cell.data_type == "e":
                raise FewtagError(
                    f"{name}, cell {source.coordinate} holds {source.value}, which has no value. "
                    "Make it text, or open the workbook and save it."
                )
        if texts := _tidied(str(cell_of(cell.value)) for cell in row):
            yield number, texts
