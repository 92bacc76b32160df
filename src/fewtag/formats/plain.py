"""Writing the plain table, `image,labels`, and reading it back as results."""

import csv
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from fewtag._common.errors import FewtagError
from fewtag.formats.grid import SCORE
from fewtag.formats.reading import AUTOMATIC
from fewtag.formats.separators import joined, label_lists
from fewtag.formats.shapes import image_column, is_error
from fewtag.formats.sheets import guarded, read_grid
from fewtag.formats.text import reference_to, writing
from fewtag.labels.groups import Groups
from fewtag.labels.names import label_key
from fewtag.labels.results import Result
from fewtag.labels.table import LabelTable, Row


def read_results(path: Path) -> Iterator[tuple[Row, Result]]:
    grid = read_grid(path)
    image = image_column(grid, AUTOMATIC)
    labels, source, error = map(grid.column, ("labels", "source", "error"))
    if labels is None:
        raise FewtagError(f"{path} has no 'labels' column. Give a result of `fewtag tag`.")
    rows = [grid.row(number, cells, image) for number, cells in grid.records]

    def lists(column: int | None, separator: str | None) -> list[list[str]]:
        cells = [""] * len(rows) if column is None else grid.cells(column)
        return label_lists(cells, lambda at: rows[at].origin, separator, spaces_possible=False)[0]

    tags = lists(labels, None)
    doubts, answered = (lists(grid.column(role), ";") for role in ("doubts", "answered"))
    scored = {
        at: one[len(SCORE) :]
        for at, one in enumerate(grid.headings)
        if one.lower().startswith(SCORE)
    }
    for number, (row, (_, cells)) in enumerate(zip(rows, grid.records, strict=True)):
        if is_error(grid, cells):
            yield row, Result(row.image, source="error", error=str(cells[error]) if error else None)
            continue
        try:
            scores = {
                scored[at]: float(str(cells[at]).replace(",", ".")) for at in scored if cells[at]
            }
        except ValueError as fault:
            raise FewtagError(f"{row.origin} has a score that is no number. Correct it.") from fault
        given = source is not None and label_key(str(cells[source])) == "given"
        result = Result(row.image, tags[number], scores, "given" if given else "predicted")
        yield row, replace(result, doubts=doubts[number], answered=answered[number])


def write_results(
    path: Path, labels: Sequence[str], results: Iterable[Result], groups: Groups | None = None
) -> None:
    """Each group gets a column of its own, with the one label that was chosen."""
    folder, groups = path.resolve().parent, groups or {}
    headings = ["image", "labels", "source", "error", *groups, "doubts", "answered"]
    with writing(path) as file:
        table = csv.writer(file)
        table.writerow([*map(guarded, headings), *(SCORE + name for name in labels)])
        for one in results:
            texts = [_reference(one.image, folder), joined(one.labels), one.source, one.error or ""]
            texts += [
                ";".join(tag for tag in one.labels if tag in group.labels)
                for group in groups.values()
            ]
            texts += [joined(one.doubts), joined(one.answered)]
            table.writerow([*map(guarded, texts), *(one.scores.get(name) for name in labels)])


def write_table(path: Path, table: LabelTable) -> None:
    """Columns beyond the first two appear only where some row needs them."""
    folder = path.resolve().parent
    records = [
        {
            key: value if isinstance(value, str) else joined(value, True)
            for key, value in fields.items()
        }
        | {"image": _reference(entry.row.image, folder)}
        for entry in table.entries()
        for fields in [entry.cells()]
    ]
    headings = dict.fromkeys(["image", "labels", *(key for record in records for key in record)])
    with writing(path) as file:
        rows = ([guarded(record.get(key, "")) for key in headings] for record in records)
        csv.writer(file).writerows([list(headings), *rows])


def _reference(image: Path, folder: Path) -> str:
    """A reader trims a cell, so a space at the start is kept behind `./`."""
    reference = reference_to(image, folder)
    return f"./{reference}" if reference[0].isspace() else reference
