"""Reading a result that a person may have corrected, under `labels` or in a group's column."""

from dataclasses import replace

from fewtag.formats.reading import Reading
from fewtag.formats.tables.grid import Cell, Grid, number_of
from fewtag.formats.tables.headings import CHOSEN, SCORE
from fewtag.formats.tables.questions import with_question
from fewtag.formats.tables.separators import label_lists
from fewtag.labels.names import label_key

Choices = dict[str, list[list[str]]]
"""For each group, which of its labels each record has."""


def without_errors(grid: Grid) -> Grid:
    return replace(grid, records=[one for one in grid.records if not is_error(grid, one[1])])


def is_error(grid: Grid, cells: list[Cell]) -> bool:
    pairs = zip(grid.headings, cells, strict=True)
    return any(one.lower() == "source" and label_key(str(cell)) == "error" for one, cell in pairs)


def scored_columns(grid: Grid) -> dict[str, int]:
    headings = enumerate(grid.headings)
    return {one[len(SCORE) :]: at for at, one in headings if one.lower().startswith(SCORE)}


def group_columns(grid: Grid) -> dict[str, tuple[int, int]]:
    """For each group of a result: the column that people see, and that of the tagger's choice."""
    columns = {}
    for chosen, heading in enumerate(grid.headings):
        if heading.lower().startswith(CHOSEN):
            group = heading[len(CHOSEN) :]
            # A group may be called `source` too. Its own column is the later one.
            for shown in (
                at for at, one in enumerate(grid.headings) if label_key(one) == label_key(group)
            ):
                columns[group] = shown, chosen
    return columns


def corrected(grid: Grid, column: int, reading: Reading) -> tuple[list[list[str]], Choices]:
    """Each record's labels. Where a group's cell is no longer what was chosen, the cell stands."""
    scored = list(scored_columns(grid))
    # A spreadsheet saves the label 007 as 7.
    numbered = {number_of(name): name for name in scored if number_of(name) is not None}

    def lists(at: int, separator: str | None) -> list[list[str]]:
        found, _ = label_lists(grid.cells(at), grid.origin_at, separator, "never", scored)
        return [
            [one if one in scored else numbered.get(number_of(one), one) for one in names]
            for names in found
        ]

    labels, choices = lists(column, reading.separator), Choices()
    for group, (shown, chosen) in group_columns(grid).items():
        before, after = lists(chosen, ";"), lists(shown, ";")
        if any(name.startswith(with_question(group, "")) for name in scored):
            after = [[with_question(group, name) for name in names] for names in after]
        members = {label_key(name) for names in (*before, *after) for name in names}
        for at, (old, new) in enumerate(zip(before, after, strict=True)):
            if list(map(label_key, old)) != list(map(label_key, new)):
                dropped = set(map(label_key, [*old, *new]))
                labels[at] = [*(one for one in labels[at] if label_key(one) not in dropped), *new]
        choices[group] = [[one for one in names if label_key(one) in members] for names in labels]
    return labels, choices
