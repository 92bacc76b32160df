"""Rows under headings, from whichever kind of table."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from fewtag._common.errors import FewtagError, listing
from fewtag.formats.tables.cells import Cell, cell_of, is_file_name
from fewtag.formats.tables.headings import (
    CHOSEN,
    SCORE,
    is_result_heading,
    role_of,
    says_labels,
    squeezed,
)

MAX_CELLS = 50_000_000
SAMPLE = 20
"""How many rows are looked at to tell what a column holds."""


class SheetRow(NamedTuple):
    """A row's number in its file, and a cell for every heading."""

    number: int
    cells: list[Cell]


@dataclass(frozen=True)
class Sheet:
    """A table whose meaning is not known yet.

    `name` and `unit` say in messages where a row is. Paths are relative to `folder`.
    """

    name: str
    folder: Path
    headings: list[str]
    rows: list[SheetRow]
    unit: str = "line"
    _values: dict[int, list[Cell]] = field(default_factory=dict, init=False)

    @classmethod
    def of_objects(
        cls, name: str, folder: Path, objects: Iterable[tuple[int, Mapping[Any, Any]]], unit: str
    ) -> "Sheet":
        """Build from numbered records, such as JSON's. Every key becomes a heading."""
        records = [(number, _flattened(record)) for number, record in objects]
        headings: dict[str, Cell] = {}
        for _, record in records:
            headings.update(record)
        rows = []
        for number, record in records:
            if any(record.values()):
                rows.append(SheetRow(number, [record.get(heading, "") for heading in headings]))
        return cls(name, folder, list(headings), rows, unit)

    @property
    def columns(self) -> range:
        """Return the indices of the columns."""
        return range(len(self.headings))

    @cached_property
    def is_result(self) -> bool:
        """Return whether it is a result of tagging."""
        return any(map(is_result_heading, self.headings))

    def origin(self, index: int) -> str:
        """Return where `rows[index]` stands, for a message."""
        return f"{self.name}, {self.unit} {self.rows[index].number}"

    def cells(self, column: int | None) -> list[Cell]:
        """Return a column's cells. They are all empty for a column that is not there."""
        if column is None:
            return [""] * len(self.rows)
        return [row.cells[column] for row in self.rows]

    def values(self, column: int) -> list[Cell]:
        """Return the different cells of a column that are not empty."""
        if column not in self._values:
            self._values[column] = [cell for cell in dict.fromkeys(self.cells(column)) if cell]
        return self._values[column]

    def column_for(self, role: str, lesser: bool = False) -> int | None:
        """Return the column that is called like a role, or else the first that has the role."""
        columns = [
            column for column in self.columns if role_of(self.headings[column], lesser) == role
        ]
        for column in columns:
            if self.headings[column].casefold() == role:
                return column
        return columns[0] if columns else None

    def find(self, heading: str) -> int | None:
        """Return the first column with this heading, however it is spelled, or None."""
        wanted = squeezed(heading)
        for column in self.columns:
            if squeezed(self.headings[column]) == wanted:
                return column
        return None

    def named(self, headings: str) -> list[int]:
        """Return the columns that a user names: one heading, or several joined by commas."""
        column = self.find(headings)
        if column is not None:
            return [column]
        if "," not in headings:
            raise FewtagError(
                f"{self.name} has no column {headings!r}. It has {listing(self.headings, 12)}."
            )
        columns = []
        for heading in headings.split(","):
            if heading.strip():
                columns += self.named(heading)
        return columns

    def names_files(self, column: int) -> bool:
        """Return whether a column holds the names of pictures."""
        return any(map(is_file_name, self.values(column)[:SAMPLE]))


def _flattened(record: Mapping[Any, Any]) -> dict[str, Cell]:
    """Return a record's cells. An object within it gives the headings `outer.inner`.

    A result in JSON gets the headings that it has in CSV.
    """
    is_result = "scores" in record
    cells = {}
    for key, value in record.items():
        if is_result and key == "chosen":
            cells[f"{CHOSEN}labels"] = cell_of(value)
        elif not isinstance(value, Mapping):
            cells[str(key)] = cell_of(value)
        elif key == "boxes":
            cells[key] = str(value)
        elif key == "scores":
            for label, score in value.items():
                cells[f"{SCORE}{label}"] = str(score)
        elif is_result and key == "groups":
            continue
        elif "path" in value:
            # That is how Hugging Face keeps a picture.
            cells[str(key)] = cell_of(value["path"])
        else:
            prefix = "" if says_labels(str(key)) else f"{key}."
            for inner_key, inner_value in value.items():
                cells[f"{prefix}{inner_key}"] = cell_of(inner_value)
    return cells
