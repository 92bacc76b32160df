"""Writing the plain table, `image,labels`, and reading it back as results."""

import codecs
import csv
import json
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, tee
from pathlib import Path

from fewtag._common.errors import FewtagError
from fewtag._common.files import real
from fewtag.formats.reading import AUTOMATIC
from fewtag.formats.tables.columns import image_column, rows_of
from fewtag.formats.tables.corrections import corrected, is_error, scored_columns
from fewtag.formats.tables.grid import Cell, number_of
from fewtag.formats.tables.headings import CHOSEN, SCORE
from fewtag.formats.tables.questions import with_question
from fewtag.formats.tables.separators import joined, label_lists
from fewtag.formats.tables.sheets import guarded, read_grid
from fewtag.formats.text import References, references_in
from fewtag.labels.names import label_key
from fewtag.labels.results import Result
from fewtag.labels.table import LabelTable, Row


def read_results(path: Path) -> Iterator[tuple[Row, Result]]:
    grid = read_grid(path)
    rows, scored = rows_of(grid, image_column(grid, AUTOMATIC)), scored_columns(grid)
    if (column := grid.column("labels")) is None:
        raise FewtagError(f"{path} has no 'labels' column. Give a result of `fewtag tag`.")
    labels, choices = corrected(grid, column, AUTOMATIC)
    sources, errors = (grid.cells(grid.column(role)) for role in ("source", "error"))
    doubts, answered = (
        label_lists(grid.cells(grid.column(role)), grid.origin_at, ";")[0]
        for role in ("doubts", "answered")
    )
    for at, (row, (_, cells)) in enumerate(zip(rows, grid.records, strict=True)):
        if is_error(grid, cells):
            yield row, Result(row.image, source="error", error=str(errors[at]) or None)
            continue
        result = Result(
            row.image,
            labels[at],
            {name: _score(cells[place], row) for name, place in scored.items() if cells[place]},
            "given" if label_key(str(sources[at])) == "given" else "predicted",
            doubts=doubts[at],
            answered=answered[at],
            groups={group: next(iter(names[at]), None) for group, names in choices.items()},
        )
        yield row, result


def write_results(path: Path, labels: Sequence[str], results: Iterable[Result]) -> None:
    """Each group gets a column to read and correct, and a copy that shows what was corrected."""
    references, (results, ahead) = references_in(real(path).parent), tee(results)
    groups = next((list(one.groups) for one in ahead if one.source != "error"), [])
    del ahead  # It would keep every result in memory.

    def cells(one: Result) -> list[str | float | None]:
        chosen = [one.groups.get(group) or "" for group in groups]
        shown = (
            name.removeprefix(with_question(g, "")) for g, name in zip(groups, chosen, strict=True)
        )
        return [
            *(path_cell(one.image, references), joined(one.labels), one.source, one.error),
            *(joined([name], "never") for name in shown),
            *(joined(one.doubts), joined(one.answered)),
            *(one.scores.get(name) for name in labels),
            *(joined([name], "never") for name in chosen),
        ]

    headings = ["image", "labels", "source", "error", *groups, "doubts", "answered"]
    headings += [*(SCORE + name for name in labels), *(CHOSEN + group for group in groups)]
    write_csv(path, chain([headings], map(cells, results)))


def write_table(path: Path, table: LabelTable) -> None:
    """Columns beyond the first two appear only where some row needs them."""
    references, records = references_in(real(path).parent), []
    for entry in table.entries():
        record = {"image": path_cell(entry.row.image, references)}
        for key, value in entry.cells().items():
            if isinstance(value, dict):
                value = json.dumps(value, ensure_ascii=False)
            record[key] = value if isinstance(value, str) else joined(value, "spaces")
        records.append(record)
    headings = list(dict.fromkeys(["image", "labels", *(key for one in records for key in one)]))
    write_csv(path, [headings, *([record.get(key) for key in headings] for record in records)])


def write_csv(path: Path, rows: Iterable[Sequence[str | float | None]]) -> None:
    """Excel reads a file as UTF-8 only if it starts with a byte-order mark.

    Many programs trip over that mark, so a file of plain ASCII, which needs none, gets none.
    """
    is_ascii = True
    with tempfile.TemporaryFile(
        "w+", encoding="utf-8", errors="backslashreplace", newline="", dir=path.parent
    ) as body:
        table = csv.writer(body)
        for row in rows:
            is_ascii &= all(cell.isascii() for cell in row if isinstance(cell, str))
            table.writerow([guarded(cell) if isinstance(cell, str) else cell for cell in row])
        body.seek(0)
        with path.open("wb") as file:
            file.write(b"" if is_ascii else codecs.BOM_UTF8)
            file.writelines(line.encode() for line in body)


def _score(cell: Cell, row: Row) -> float:
    if (score := number_of(cell)) is None:
        raise FewtagError(f"{row.origin} has a score that is no number. Correct it.")
    return score


def path_cell(image: Path, references: References) -> str:
    """A reader trims a cell, so a space at the start is kept behind `./`."""
    reference = references(image)
    return f"./{reference}" if reference[0].isspace() else reference
