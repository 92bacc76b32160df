"""Which columns of a table name the pictures, and which hold the labels."""

import os
import re
import shlex
from collections import Counter
from collections.abc import Collection

from fewtag._common.errors import FewtagError, listing
from fewtag.formats.path_index import spelling
from fewtag.formats.reading import Reading
from fewtag.formats.splits import split_named
from fewtag.formats.tables.grid import Grid, number_of
from fewtag.formats.tables.headings import (
    is_bookkeeping,
    role_of,
    says_class_numbers,
    says_kinds,
    says_labels,
    says_notes,
)
from fewtag.formats.tables.marks import ANSWERS_CURE, are_answers, holds_marks
from fewtag.formats.text import row_at
from fewtag.labels.names import label_key
from fewtag.labels.table import Row

_SAMPLE = 20
_OWN_ROLES = ("absent_labels", "unknown_labels", "other_labels", "asked_labels")
_DATE_OR_ADDRESS = re.compile(r"(\d+[-./:]\d+[-./:]\d+|\d+:\d\d|\w+://).*")


def image_column(grid: Grid, reading: Reading) -> int:
    if reading.image:
        return grid.named(reading.image)[0]
    columns = range(len(grid.headings))
    files = [at for at in columns if grid.names_files(at)]
    called = [at for at in columns if role_of(grid.headings[at]) == "image"]
    if len(files) > 1 and len({_file_names(grid, at) for at in files}) == 1:
        # One picture, spelled several ways: take the spelling that tells most of them apart.
        return max(files, key=lambda at: (len(grid.values[at]), at in called))
    exact = [at for at in called if grid.headings[at].casefold() == "image"]
    lesser = [at for at in columns if role_of(grid.headings[at], lesser=True) == "image"]
    rest = [
        at
        for at, one in enumerate(grid.headings)
        if not is_bookkeeping(one) and not holds_marks(grid, at, reading) and len(columns) > 1
    ]
    both = [at for at in called if at in files]
    choices = [exact, both, called, files] if called or files else [lesser or rest]
    if found := next((one for one in choices if len(one) == 1), None):
        return found[0]
    raise FewtagError(
        f"Which column of {grid.name} names the images? It has {listing(grid.headings, 12)}. "
        "Add --read image=COLUMN."
    )


def folder_columns(grid: Grid, image: int, reading: Reading) -> list[int]:
    """The columns that say which folder each file is in: by their heading, or else by the disk."""
    if reading.folder:
        return grid.named(reading.folder)
    others = [at for at in range(len(grid.headings)) if at != image and not grid.names_files(at)]
    called = [
        at
        for at in others
        if role_of(grid.headings[at]) in ("folder", "image") and not holds_marks(grid, at, reading)
    ]
    sample = [cells for _, cells in grid.records[:_SAMPLE] if cells[image]]

    def leads_there(column: int) -> bool:
        paths = (f"{cells[column]}/{cells[image]}".replace("\\", "/") for cells in sample)
        return all(os.path.lexists(grid.folder / path.removeprefix("/")) for path in paths)

    in_place = all(os.path.lexists(grid.folder / str(cells[image])) for cells in sample)
    found = [at for at in (called if in_place else others) if grid.values[at] and leads_there(at)]
    found = [at for at in found if at in called] or found
    found += [at for at in called if role_of(grid.headings[at]) == "folder"]
    return found[:1]


def rows_of(grid: Grid, image: int, folders: Collection[int] = ()) -> list[Row]:
    rows, splits = [], grid.cells(grid.column("split"))
    places = {tuple(cells[at] for at in (image, *folders)) for _, cells in grid.records if folders}
    uses = Counter(name for name, *_ in places)
    for (number, cells), split in zip(grid.records, splits, strict=True):
        row = row_at(grid.folder, grid.origin(number), str(cells[image]), split_named(str(split)))
        if inside := "/".join(str(cells[at]).rstrip("/\\") for at in folders if cells[at]):
            whole = row_at(grid.folder, row.origin, f"{inside}/{row.reference}", row.split)
            # The folder's column may be stale, or say again what the path says.
            alone = [row.reference, *row.endings] if uses[cells[image]] == 1 else []
            row = whole.anywhere([*whole.endings, *alone])
        rows.append(row)
    return rows


def label_columns(grid: Grid, reading: Reading, taken: Collection[int]) -> list[int]:
    """Every column that could hold labels, besides those `taken` for something else."""
    marks, numbers, texts = list[int](), list[int](), list[int]()
    for at, heading in enumerate(grid.headings):
        values, role = grid.values[at], role_of(heading)
        if at in taken or is_bookkeeping(heading) or role in _OWN_ROLES:
            continue
        if role == "labels" or are_answers(values, reading):
            (marks if is_one_label(grid, at, reading) else texts).append(at)
        elif not values or grid.names_files(at):
            continue
        elif all(number_of(one) is not None for one in values):
            numbers.append(at)
        elif holds_marks(grid, at, reading):
            marks.append(at)
        elif role in (None, "answer") and not says_notes(heading):
            texts += [at] * (not all(_DATE_OR_ADDRESS.fullmatch(str(one)) for one in values))
    # A text that never comes twice names a thing, not a kind of thing.
    kinds = [
        at
        for at in texts
        if says_labels(grid.headings[at]) or len(grid.values[at]) < max(len(grid.records), _SAMPLE)
    ]
    if any(says_labels(grid.headings[at]) for at in texts):
        marks = [at for at in marks if not says_notes(grid.headings[at])]
        marks = [at for at in marks if not says_class_numbers(grid.headings[at])]
    if texts and (kinds or not marks):
        return sorted([*(kinds or texts), *marks])
    # Beside marks, numbers with one from 0 to 1 among them are marks gone wrong.
    classes = [at for at in numbers if says_labels(grid.headings[at])]
    astray = [at for at in numbers if any(abs(number_of(x) or 0) <= 1 for x in grid.values[at])]
    return sorted({*marks, *classes, *astray}) if marks else classes or numbers


def is_one_label(grid: Grid, column: int, reading: Reading) -> bool:
    """Whether the heading is the label and the cells answer it, and not the cells the labels."""
    heading, values = grid.headings[column], grid.values[column]
    if not holds_marks(grid, column, reading):
        return False
    numbers = all(number_of(one) is not None for one in values)
    if role_of(heading) != "labels" and role_of(heading, lesser=True) != "labels":
        if not numbers or are_answers(values, reading):
            return True
    elif heading.casefold() in ("label", "labels"):
        return False
    # A column "tag", or one with a stray 2, is one more label only among columns of marks.
    return any(
        at != column and are_answers(others, reading) and not is_bookkeeping(grid.headings[at])
        for at, others in enumerate(grid.values)
    )


def check_clear(grid: Grid, columns: list[int], reading: Reading, has_answers: bool) -> None:
    """Stop and ask, unless the columns that could hold labels can be read in one way only."""
    valued = [at for at in columns if not is_one_label(grid, at, reading)]
    words = {label_key(str(one)): one for at in valued for one in grid.values[at]}
    is_pair = len(words) == 2 and not any(re.search(r"[;,|]", word) for word in words)
    is_pair &= not has_answers and not any(says_kinds(grid.headings[at]) for at in valued)
    if columns and (not valued or (len(columns) == 1 and not is_pair)):
        return
    headings = [grid.headings[at] for at in columns]
    flag = f"--read {shlex.quote('labels=' + ','.join(headings))}"
    if is_pair:
        one, other = words.values()
        raise FewtagError(
            f"Under {listing(grid.headings[at] for at in valued)}, {grid.name} has only {one!r} "
            f"and {other!r}. If they are a yes and a no, {ANSWERS_CURE}. If they are labels, "
            f"add {flag}."
        )
    if not columns:
        raise FewtagError(
            f"Which column of {grid.name} holds the labels? It has {listing(grid.headings, 12)}. "
            "Add --read labels=COLUMN, or several joined by commas."
        )
    raise FewtagError(
        f"{grid.name} has the columns {listing(map(repr, headings[:-1]), 12)} and "
        f"{headings[-1]!r}, which could each hold labels. Add {flag} for all, or "
        "--read labels=COLUMN for one. Where a picture has just one value of a column, `tag` and "
        "`fit` also take --group COLUMN."
    )


def _file_names(grid: Grid, column: int) -> tuple[tuple[str, ...], ...]:
    return tuple(spelling(str(cells[column]))[-1:] for _, cells in grid.records[:_SAMPLE])
