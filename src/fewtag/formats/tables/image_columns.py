"""Which columns of a table name the pictures, and the rows that they give."""

import functools
import os
from collections import Counter
from collections.abc import Sequence

from fewtag._common.errors import FewtagError, listing
from fewtag.formats.path_index import spelling
from fewtag.formats.reading import Reading
from fewtag.formats.references import row_at
from fewtag.formats.splits import split_named
from fewtag.formats.tables.headings import is_bookkeeping, role_of
from fewtag.formats.tables.marks import holds_marks
from fewtag.formats.tables.sheet import SAMPLE, Sheet
from fewtag.labels.table import Row


def image_column(sheet: Sheet, reading: Reading) -> int:
    """Return the column that names the pictures, or stop and ask."""
    if reading.image:
        return sheet.named(reading.image)[0]
    headings = sheet.headings
    with_files = [column for column in sheet.columns if sheet.names_files(column)]
    headed = [column for column in sheet.columns if role_of(headings[column]) == "image"]
    if len(with_files) > 1 and len({_file_names(sheet, column) for column in with_files}) == 1:
        # One picture, spelled several ways: take the spelling that tells most of them apart.
        return max(with_files, key=lambda column: (len(sheet.values(column)), column in headed))

    if headed or with_files:
        called_image = [column for column in headed if headings[column].casefold() == "image"]
        headed_with_files = [column for column in headed if column in with_files]
        choices = [called_image, headed_with_files, headed, with_files]
    else:
        choices = [_columns_of_ids(sheet, reading)]
    for columns in choices:
        if len(columns) == 1:
            return columns[0]
    raise FewtagError(
        f"Which column of {sheet.name} names the images? It has {listing(headings, 12)}. "
        "Add --read image=COLUMN."
    )


def folder_columns(sheet: Sheet, image: int, reading: Reading) -> list[int]:
    """Return the columns that say which folder each file is in: by the disk, or by a heading."""
    if reading.folder:
        return sheet.named(reading.folder)
    sample = [row.cells for row in sheet.rows[:SAMPLE] if row.cells[image]]
    files_are_in_place = all(os.path.lexists(sheet.folder / str(cells[image])) for cells in sample)

    def leads_to_the_files(column: int) -> bool:
        for cells in sample:
            path = f"{cells[column]}/{cells[image]}".replace("\\", "/").removeprefix("/")
            if not os.path.lexists(sheet.folder / path):
                return False
        return bool(sheet.values(column))

    others = [column for column in sheet.columns if column != image]
    headed = []
    for column in others:
        is_headed_so = role_of(sheet.headings[column]) in ("folder", "image")
        if is_headed_so and not (sheet.names_files(column) or holds_marks(sheet, column, reading)):
            headed.append(column)

    for column in headed if files_are_in_place else headed + others:
        if leads_to_the_files(column) and not sheet.names_files(column):
            return [column]
    for column in headed:
        if role_of(sheet.headings[column]) == "folder":
            return [column]
    return []


def rows_of(sheet: Sheet, image: int, folders: Sequence[int] = ()) -> list[Row]:
    """Return the picture of each row of the sheet, with its split."""
    split_of = functools.cache(split_named)
    splits = sheet.cells(sheet.column_for("split"))
    rows = []
    for index, name in enumerate(sheet.cells(image)):
        split = split_of(str(splits[index]))
        rows.append(row_at(sheet.folder, sheet.origin(index), str(name), split))
    return _in_their_folders(sheet, rows, folders) if folders else rows


def _in_their_folders(sheet: Sheet, rows: list[Row], folders: Sequence[int]) -> list[Row]:
    folder_paths = []
    for _, cells in sheet.rows:
        parts = [str(cells[column]).rstrip("/\\") for column in folders if cells[column]]
        folder_paths.append("/".join(parts))
    references = [row.reference for row in rows]
    places = set(zip(references, folder_paths, strict=True))
    folders_per_name = Counter(reference for reference, _ in places)

    placed_rows = []
    for row, folder_path in zip(rows, folder_paths, strict=True):
        if not folder_path:
            placed_rows.append(row)
            continue
        placed = row_at(sheet.folder, row.origin, f"{folder_path}/{row.reference}", row.split)
        if folders_per_name[row.reference] == 1:
            # The folder's column may be stale, or say again what the path says.
            placed = placed.anywhere([*placed.endings, row.reference, *row.endings])
        placed_rows.append(placed)
    return placed_rows


def _columns_of_ids(sheet: Sheet, reading: Reading) -> list[int]:
    """Return the columns that could name pictures without their suffix."""
    headed = []
    not_marks = []
    for column, heading in enumerate(sheet.headings):
        if role_of(heading, lesser=True) == "image":
            headed.append(column)
        if not is_bookkeeping(heading) and not holds_marks(sheet, column, reading):
            not_marks.append(column)
    if headed or len(sheet.headings) == 1:
        return headed
    return not_marks


def _file_names(sheet: Sheet, column: int) -> tuple[tuple[str, ...], ...]:
    """Return the last part of the first few paths in a column."""
    return tuple(spelling(str(row.cells[column]))[-1:] for row in sheet.rows[:SAMPLE])
