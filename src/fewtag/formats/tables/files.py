"""Opening a CSV, TSV, Excel or Parquet file as a sheet."""

from collections.abc import Iterator
from pathlib import Path

from fewtag._common.errors import FewtagError
from fewtag.formats.reading import AUTOMATIC, Reading
from fewtag.formats.tables import delimited
from fewtag.formats.tables.arrow import read_parquet
from fewtag.formats.tables.sheet import Sheet
from fewtag.formats.tables.workbook import read_workbook
from fewtag.formats.text import check_size


def read_sheet(path: Path, reading: Reading = AUTOMATIC) -> Sheet:
    """Return the table in a file."""
    (sheet,) = read_in_parts(path, reading)
    return sheet


def read_in_parts(path: Path, reading: Reading, most_rows: int | None = None) -> Iterator[Sheet]:
    """Yield the table in a file. Text comes in parts of `most_rows`, which saves memory."""
    check_size(path)
    suffix = path.suffix.lower()
    if suffix in (".xls", ".ods", ".numbers"):
        raise FewtagError(f"fewtag does not read {path}. Save it as .xlsx or as 'CSV UTF-8'.")
    if suffix == ".parquet":
        yield read_parquet(path)
    elif suffix in (".xlsx", ".xlsm"):
        yield read_workbook(path, reading)
    else:
        yield from delimited.read_in_parts(path, reading, most_rows)
