"""The plain label table, `image,labels`, which is also the form of `tags.csv`."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import TextIO

from fewtag.errors import FewtagError
from fewtag.labels.names import label_key
from fewtag.labels.table import LabelTable, Row
from fewtag.labels.text import read_text, reference_to, row_at
from fewtag.results import Result

_HEADER_WITHIN = 50
_HEADINGS = {
    "image": ("image", "images", "path", "imagepath", "filepath", "file", "filename", "imagename"),
    "labels": ("labels", "label", "tags", "tag", "classes", "class"),
    "split": ("split",),
    "source": ("source",),
    "error": ("error",),
}
_SCORE = "score:"
_SPLITS = {"training": "train", "val": "validation", "valid": "validation", "testing": "test"}
# A spreadsheet runs a cell that starts like this, unless an apostrophe comes first.
_FORMULA = re.compile(r"'*[=+\-@\t\r]")

Record = tuple[int, dict[str, str]]


def read_table(path: Path) -> LabelTable:
    records = [record for record in _records(path) if not _is_error(record[1])]
    rows: list[Row] = []
    for line, cells in records:
        split = label_key(cells.get("split", ""))
        rows.append(row_at(path, line, cells["image"], _SPLITS.get(split, split)))
    return LabelTable.from_lists(zip(rows, _label_lists(path, records), strict=True))


def read_results(path: Path) -> Iterator[tuple[Row, Result]]:
    records = list(_records(path))
    for (line, cells), labels in zip(records, _label_lists(path, records), strict=True):
        row = row_at(path, line, cells["image"])
        if _is_error(cells):
            yield row, Result(row.image, source="error", error=cells.get("error"))
            continue
        try:
            scores = {
                heading.removeprefix(_SCORE): float(cell.replace(",", "."))
                for heading, cell in cells.items()
                if heading.startswith(_SCORE) and cell
            }
        except ValueError as error:
            raise FewtagError(f"{row.origin} has a score that is no number. Correct it.") from error
        given = label_key(cells.get("source", "")) == "given"
        yield row, Result(row.image, labels, scores, "given" if given else "predicted")


def write_results(
    file: TextIO, folder: Path, labels: Sequence[str], results: Iterable[Result]
) -> None:
    table = csv.writer(file)
    table.writerow(["image", "labels", "source", "error", *(_SCORE + name for name in labels)])
    for result in results:
        cell = ";".join(result.labels)
        # A closing semicolon tells the reader that the comma or bar is part of a name.
        cell += ";" if ";" not in cell and re.search("[,|]", cell) else ""
        texts = [reference_to(result.image, folder), cell, result.source, result.error or ""]
        guarded = [f"'{text}" if _FORMULA.match(text) else text for text in texts]
        table.writerow([*guarded, *(result.scores.get(name) for name in labels)])


def _is_error(cells: dict[str, str]) -> bool:
    return label_key(cells.get("source", "")) == "error"


def _records(path: Path) -> Iterator[Record]:
    """Yield each filled row's line number and its cells by heading."""
    lines = io.StringIO(read_text(path)).readlines()
    start, delimiter, columns, width = _find_header(path, lines)
    reader = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True)
    line = start + 1
    try:
        for raw in reader:
            cells = [_unguarded(cell.strip()) for cell in raw]
            cells += [""] * (width - len(cells))
            if any(cells[width:]):
                if delimiter != ";" or columns["labels"] != width - 1:
                    raise FewtagError(
                        f"{path}, line {line} has more cells than the header. "
                        "Put an image's labels in one cell, joined by ';'."
                    )
                cells[width - 1] = ";".join(cells[width - 1 :])
            record = {heading: cells[column] for heading, column in columns.items()}
            if "\n" in record["labels"]:
                raise FewtagError(
                    f"{path}, line {line} has a line break or an unclosed quote in its labels. "
                    "Join the labels by ';' on one line."
                )
            repeats_header = _role(record["image"]) == "image"
            if (record["image"] or record["labels"]) and not repeats_header:
                yield line, record
            line = start + reader.line_num + 1
    except csv.Error as error:
        raise FewtagError(f"{path}, line {line} is not valid CSV ({error}). Correct it.") from error


def _unguarded(cell: str) -> str:
    return cell.removeprefix("'") if _FORMULA.match(cell) else cell


def _role(heading: str) -> str | None:
    word = re.sub(r"[\s_-]", "", heading.casefold())
    return next((role for role, words in _HEADINGS.items() if word in words), None)


def _find_header(path: Path, lines: list[str]) -> tuple[int, str, dict[str, int], int]:
    """Return the header's line number, the delimiter, each heading's column, and their count."""
    for number, line in enumerate(islice(lines, _HEADER_WITHIN), 1):
        for delimiter in ",;\t|":
            fields = next(csv.reader([line[:100_000]], delimiter=delimiter, skipinitialspace=True))
            cells = [cell.strip() for cell in fields]
            while cells and not cells[-1]:
                cells.pop()
            if {"image", "labels"} <= set(map(_role, cells)):
                return number, delimiter, _columns(path, cells), len(cells)
    raise FewtagError(
        f"{path} has no header with an 'image' and a 'labels' column. "
        "Start it with the line: image,labels"
    )


def _columns(path: Path, headings: list[str]) -> dict[str, int]:
    columns = {
        _SCORE + cell[len(_SCORE) :]: at
        for at, cell in enumerate(headings)
        if cell.lower().startswith(_SCORE)
    }
    for role in _HEADINGS:
        rivals = [at for at, cell in enumerate(headings) if _role(cell) == role]
        rivals = [at for at in rivals if headings[at].casefold() == role] or rivals
        if len(rivals) > 1:
            names = " and ".join(repr(headings[at]) for at in rivals)
            raise FewtagError(f"{path} has the columns {names}. Name just one of them {role!r}.")
        if rivals:
            columns[role] = rivals[0]
    return columns


def _label_lists(path: Path, records: Sequence[Record]) -> list[list[str]]:
    """Split each row's labels at `;`, or at `,` or `|` where other rows show that is meant."""
    lists = [_pieces(record["labels"], ";") for _, record in records]
    doubtful = {
        index: _pieces(cell, "[,|]")
        for index, (_, record) in enumerate(records)
        if ";" not in (cell := record["labels"]) and " = " not in cell and re.search("[,|]", cell)
    }
    certain = {
        label_key(name)
        for index, names in enumerate(lists)
        if index not in doubtful
        for name in names
    }
    doubtful = {at: doubtful[at] for at in doubtful if label_key(lists[at][0]) not in certain}
    if not doubtful:
        return lists
    joined_by_semicolon = any(";" in record["labels"] for _, record in records)
    recurring = [certain.issuperset(map(label_key, pieces)) for pieces in doubtful.values()]
    by_bars = not any("," in lists[index][0] for index in doubtful)
    if not (all(recurring) if joined_by_semicolon else any(recurring) or by_bars):
        line, record = records[list(doubtful)[recurring.index(False)]]
        raise FewtagError(
            f"{path}, line {line}: {record['labels']!r} may be one label or several. "
            "Join several by ';', or end the cell with ';' if it is one."
        )
    return [doubtful.get(index, names) for index, names in enumerate(lists)]


def _pieces(cell: str, separator: str) -> list[str]:
    return [piece.strip() for piece in re.split(separator, cell) if piece.strip()]
