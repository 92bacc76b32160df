"""Rows under headings, from whichever kind of table."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from fewtag._common.errors import FewtagError, listing
from fewtag.formats.tables.headings import SCORE, role_of, says_labels, squeezed
from fewtag.images.kinds import SUFFIXES

MAX_CELLS = 50_000_000
_WITHOUT_FILE = re.compile(r"^<image \d+>$|\.parquet#\d+$", re.IGNORECASE)
Cell = str | tuple[str, ...]
"""A text, or a list where the format has lists."""


@dataclass(frozen=True)
class Grid:
    """`records` holds each row's number and its cells, one for every heading.

    `name` and `unit` say where a row is in messages. Paths are relative to `folder`.
    """

    name: str
    folder: Path
    headings: list[str]
    records: list[tuple[int, list[Cell]]]
    unit: str = "line"

    @classmethod
    def of_objects(
        cls, name: str, folder: Path, objects: Iterable[tuple[int, Mapping[Any, Any]]], unit: str
    ) -> "Grid":
        flat = [(number, _flattened(one)) for number, one in objects]
        headings = list(dict.fromkeys(key for _, one in flat for key in one))
        records = [(number, [one.get(key, "") for key in headings]) for number, one in flat]
        return cls(name, folder, headings, [one for one in records if any(one[1])], unit)

    @cached_property
    def values(self) -> list[list[Cell]]:
        """For each column, the different cells in it that are not empty."""
        columns = range(len(self.headings))
        return [list(dict.fromkeys(filter(None, self.cells(at)))) for at in columns]

    @property
    def has_scores(self) -> bool:
        """Whether it is a result of tagging."""
        return any(heading.lower().startswith(SCORE) for heading in self.headings)

    def origin(self, number: int) -> str:
        return f"{self.name}, {self.unit} {number}"

    def origin_at(self, place: int) -> str:
        return self.origin(self.records[place][0])

    def cells(self, column: int | None) -> list[Cell]:
        """All empty for a column that is not there."""
        return ["" if column is None else cells[column] for _, cells in self.records]

    def column(self, role: str, lesser: bool = False) -> int | None:
        """The first with that role, or better the one that is called so."""
        rivals = [at for at, one in enumerate(self.headings) if role_of(one, lesser) == role]
        return min(rivals, key=lambda at: self.headings[at].casefold() != role, default=None)

    def find(self, heading: str) -> int | None:
        wanted = squeezed(heading)
        return next((at for at, one in enumerate(self.headings) if squeezed(one) == wanted), None)

    def named(self, headings: str) -> list[int]:
        """The columns of one heading, or of several joined by commas."""
        if (column := self.find(headings)) is not None:
            return [column]
        if "," in headings:
            return [at for one in headings.split(",") if one.strip() for at in self.named(one)]
        raise FewtagError(
            f"{self.name} has no column {headings!r}. It has {listing(self.headings, 12)}."
        )

    def names_files(self, column: int) -> bool:
        return any(map(is_file_name, self.values[column][:20]))


def is_file_name(cell: Cell) -> bool:
    """Also of an address with a query, and of a picture in memory or inside a Parquet file."""
    if not isinstance(cell, str):
        return False
    names = (cell, cell.partition("?")[0]) if "/" in cell else (cell,)
    suffixes = {name[name.rfind(".") :].lower() for name in names}
    return not SUFFIXES.isdisjoint(suffixes) or bool(_WITHOUT_FILE.search(cell))


def number_of(cell: Cell) -> float | None:
    """With a decimal point or a decimal comma."""
    if isinstance(cell, str) and re.fullmatch(r"[+-]?(\d+[.,]?\d*|\.\d+)([eE][+-]?\d+)?", cell):
        return float(cell.replace(",", "."))
    return None


def cell_of(value: Any) -> Cell:
    """A value from a format that has types, as the text that a person would see."""
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, list | tuple | set):
        if any(isinstance(one, Mapping | list | tuple | set) for one in value):
            return str(list(value))
        return tuple(text for one in value if (text := str(cell_of(one))))
    if value is None or value != value:
        return ""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def _flattened(record: Mapping[Any, Any]) -> dict[str, Cell]:
    """An object within the record gives `outer.inner`. A Hugging Face image gives its path."""
    cells = {}
    for key, value in record.items():
        if not isinstance(value, Mapping):
            cells[str(key)] = cell_of(value)
        elif key == "boxes":
            cells[key] = str(value)
        elif key == "scores":
            cells |= {f"{SCORE}{name}": str(score) for name, score in value.items()}
        elif "path" in value:
            cells[str(key)] = cell_of(value["path"])
        elif key != "groups" or "scores" not in record:
            outer = "" if says_labels(str(key)) else f"{key}."
            cells |= {f"{outer}{inner}": cell_of(one) for inner, one in value.items()}
    return cells
