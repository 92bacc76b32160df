"""A table's three shapes: a cell of labels, a column per label, a row per image and label."""

from dataclasses import replace

import numpy as np

from fewtag._common.errors import FewtagError, listing
from fewtag.formats.grid import (
    SCORE,
    Grid,
    is_bookkeeping,
    is_file_name,
    mark_of,
    role_of,
    squeezed,
)
from fewtag.formats.reading import Reading
from fewtag.formats.separators import label_lists
from fewtag.labels.names import Vocabulary, label_key
from fewtag.labels.table import Answer, Entry, LabelTable, Row

_OTHERS = {"": None, "no": Answer.NO, "unknown": Answer.UNKNOWN, "unlisted": Answer.UNLISTED}
_CAPTIONS = ("text", "caption", "prompt", "description", "note", "notes", "comment")


def table_from(grid: Grid, reading: Reading) -> LabelTable:
    grid = replace(grid, records=[one for one in grid.records if not is_error(grid, one[1])])
    if not grid.records:
        return LabelTable()
    image = image_column(grid, reading)
    others = [at for at in range(len(grid.headings)) if at != image]
    marked = [at for at in others if grid.holds_marks(at)]
    if reading.labels:
        whole = squeezed(reading.labels) in map(squeezed, grid.headings)
        chosen = [
            grid.named(one) for one in ([reading.labels] if whole else reading.labels.split(","))
        ]
        is_matrix = len(chosen) > 1 and set(chosen) <= set(marked)
    else:
        chosen, is_matrix = _label_columns(grid, others, marked)
    kept = [one for one in grid.records if any(one[1][at] for at in (image, *chosen))]
    grid, split = replace(grid, records=kept), grid.column("split")
    rows = [grid.row(number, cells, image, split) for number, cells in kept]
    if is_matrix:
        table, how = _from_marks(grid, rows, chosen, reading), "one column per label"
        unused = [grid.headings[at] for at in others if at not in (*chosen, split)]
        how += f", without {listing(filter(None, unused))}" if any(unused) else ""
        return replace(table, how=how)
    scored = any(heading.lower().startswith(SCORE) for heading in grid.headings)
    return replace(
        _from_lists(grid, rows, chosen, marked, reading), has_scores=scored and not reading.labels
    )


def is_error(grid: Grid, cells: list[str | tuple[str, ...]]) -> bool:
    pairs = zip(grid.headings, cells, strict=True)
    return any(one.lower() == "source" and label_key(str(cell)) == "error" for one, cell in pairs)


def image_column(grid: Grid, reading: Reading) -> int:
    if reading.image:
        return grid.named(reading.image)
    if (column := grid.column("image")) is not None:
        return column
    files = [at for at in range(len(grid.headings)) if grid.names_files(at)]
    if len(files) == 1:
        return files[0]
    if not files and (column := grid.column("image", lesser=True)) is not None:
        return column
    rest = [
        at
        for at, one in enumerate(grid.headings)
        if not grid.holds_marks(at) and not is_bookkeeping(one)
    ]
    if len(rest) == 1 and len(grid.headings) > 1:
        return rest[0]
    raise FewtagError(
        f"Which column of {grid.name} names the images? It has {listing(grid.headings, 12)}. "
        "Add --read image=COLUMN."
    )


def _label_columns(grid: Grid, others: list[int], marked: list[int]) -> tuple[list[int], bool]:
    """The columns that give the labels, and whether each is one label's marks."""
    column = grid.column("labels")
    if column is None and not set(marked) - {grid.column("answer"), grid.column("answer", True)}:
        column = grid.column("labels", lesser=True)
    if column is not None:
        # Among marks, a column headed "tag" or "class" is one more label.
        plain = grid.headings[column].casefold() in ("label", "labels")
        if plain or column not in marked or len(marked) == 1:
            return [column], False
    rest = [at for at in others if not is_bookkeeping(grid.headings[at])]
    rest = [
        at
        for at in rest
        if not role_of(grid.headings[at]) and at not in marked and any(grid.cells(at))
    ]
    rivals = [at for at in rest if squeezed(grid.headings[at]) not in _CAPTIONS]
    if len(marked) > len(rivals):
        return marked, True
    if len(rivals) == 1 and not marked:
        return rivals, False
    raise FewtagError(
        f"Which column of {grid.name} holds the labels? It has {listing(grid.headings, 12)}. "
        "Add --read labels=COLUMN, or several joined by commas."
    )


def _answers(grid: Grid, columns: list[int], reading: Reading) -> list[list[Answer]]:
    """What each record's marks in `columns` mean."""
    marks = [[mark_of(cells[at]) for at in columns] for _, cells in grid.records]
    for (number, cells), row in zip(grid.records, marks, strict=True):
        if None in row:
            at = columns[row.index(None)]
            raise FewtagError(
                f"{grid.origin(number)} has {cells[at]!r} under {grid.headings[at]!r}. Write 1, 0 "
                "or ?, or choose other columns with --read labels=COLUMN,COLUMN."
            )
    used = {mark for row in marks for mark in row}
    three_values = {"no", "minus one"} <= used
    if three_values and not reading.minus_one:
        raise FewtagError(
            f"{grid.name} has both 0 and -1, and sources differ on which one means no. Add "
            "--read minus-one=no (0 is then unknown) or --read minus-one=unknown."
        )
    meanings = {
        "yes": Answer.YES,
        "unknown": Answer.UNKNOWN,
        "no": Answer.UNKNOWN if three_values and reading.minus_one == "no" else Answer.NO,
        "minus one": Answer.UNKNOWN if reading.minus_one == "unknown" else Answer.NO,
        # Where nobody wrote a no, a blank is all they had for one.
        "blank": Answer.UNKNOWN if used & {"no", "minus one"} else Answer.UNLISTED,
    }
    return [[meanings[str(mark)] for mark in row] for row in marks]


def _from_marks(grid: Grid, rows: list[Row], columns: list[int], reading: Reading) -> LabelTable:
    vocabulary = Vocabulary(grid.headings[at] for at in columns)
    if len(vocabulary.names) < len(columns):
        raise FewtagError(f"{grid.name} has two columns for one label. Keep one of them.")
    answers = np.array(_answers(grid, columns, reading), np.uint8).reshape(len(rows), len(columns))
    answers[(answers == Answer.UNLISTED).all(1)] = Answer.NO
    return LabelTable(rows, vocabulary, answers)


def _from_lists(
    grid: Grid, rows: list[Row], columns: list[int], marked: list[int], reading: Reading
) -> LabelTable:
    def origin(at: int) -> str:
        return rows[at].origin

    def extra(role: str) -> list[list[str]]:
        column = grid.column(role)
        cells = [""] * len(rows) if column is None else grid.cells(column)
        return label_lists(cells, origin, ";")[0]

    answer = grid.column("answer")
    if answer is None and (lesser := grid.column("answer", lesser=True)) is not None:
        answer = lesser if all(map(mark_of, grid.cells(lesser))) else None
    answer = answer if answer in marked else None
    bare_names = not any(is_file_name(row.reference) for row in rows)
    from_kaggle = answer is None and (bare_names or "isvalid" in map(squeezed, grid.headings))
    # A result file never joins labels by spaces, whatever its names look like.
    split = [
        label_lists(
            grid.cells(at), origin, reading.separator, from_kaggle, grid.column("source") is None
        )
        for at in columns
    ]
    named = [[name for lists, _ in split for name in lists[at]] for at in range(len(rows))]
    how = f"labels from {listing(repr(grid.headings[at]) for at in columns)}"
    if answer is not None:
        answers = [one for (one,) in _answers(grid, [answer], reading)]
        return replace(_from_answers(rows, named, answers), how=f"{how}, one answer a row")
    entries = []
    for row, yes, no, unknown, rest in zip(
        rows, named, *map(extra, ("absent_labels", "unknown_labels", "other_labels")), strict=True
    ):
        if (word := label_key(";".join(rest))) not in _OTHERS:
            raise FewtagError(f"{row.origin} has {word!r} as other labels. Write no or unknown.")
        entries.append(Entry(row, yes, no, unknown, _OTHERS[word]))
    separator = split[0][1]
    how += "" if separator in (";", "none") else f", joined by {separator!r}"
    return replace(LabelTable.from_entries(entries), how=how)


def _from_answers(rows: list[Row], named: list[list[str]], answers: list[Answer]) -> LabelTable:
    """Where a file says no outright, what it does not mention is unknown."""
    others = Answer.UNKNOWN if Answer.NO in answers else Answer.UNLISTED
    by_image: dict[object, tuple[Row, dict[Answer, list[str]]]] = {}
    for row, names, answer in zip(rows, named, answers, strict=True):
        _, said = by_image.setdefault(row.image, (row, {one: [] for one in Answer}))
        said[answer] += names
    return LabelTable.from_entries(
        Entry(row, said[Answer.YES], said[Answer.NO], said[Answer.UNKNOWN], others)
        for row, said in by_image.values()
    )
