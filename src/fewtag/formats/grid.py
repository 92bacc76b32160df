"""Rows under headings, from whichever kind of table, and what the headings mean."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fewtag._common.errors import FewtagError
from fewtag.formats.text import row_at, split_named
from fewtag.images.find import SUFFIXES
from fewtag.labels.table import Row

Cell = str | tuple[str, ...]
"""A text, or a list where the format has lists."""
SCORE = "score:"
_HEADINGS = {
    "image": "image images path imagepath filepath file filename imagename imagefile fname img "
    "photo picture",
    "labels": "labels label tags tag classes class",
    "answer": "answer",
    "split": "split",
    "source": "source",
    "error": "error",
    "doubts": "doubts",
    "answered": "answered",
    "absent_labels": "absentlabels",
    "unknown_labels": "unknownlabels",
    "other_labels": "otherlabels",
}
# These count only where no heading above has the role.
_LESSER_HEADINGS = {
    "image": "id imageid name url imageurl",
    "labels": "keywords keyword categories category classname labelname target targets",
    "answer": "value present confidence",
}
_BOOKKEEPING = re.compile(r"|#|id|idx|index|level0|indexlevel0|unnamed:\d+|isvalid|fold|split")
_WORDS = {"yes": "true yes y x ✓ ✔", "no": "false no n", "unknown": "? unknown nan n/a na"}
_MARKS = {word: mark for mark, words in _WORDS.items() for word in words.split()} | {"": "blank"}
_NUMBERS = {1.0: "yes", 0.0: "no", -1.0: "minus one"}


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

    def origin(self, number: int) -> str:
        return f"{self.name}, {self.unit} {number}"

    def row(self, number: int, cells: list[Cell], image: int, split: int | None = None) -> Row:
        part = "" if split is None else split_named(str(cells[split]))
        return row_at(self.folder, self.origin(number), str(cells[image]), part)

    def cells(self, column: int) -> list[Cell]:
        return [cells[column] for _, cells in self.records]

    def column(self, role: str, lesser: bool = False) -> int | None:
        rivals = [at for at, one in enumerate(self.headings) if role_of(one, lesser) == role]
        rivals = [at for at in rivals if self.headings[at].casefold() == role] or rivals
        if role == "image" and len(rivals) > 1:
            rivals = [at for at in rivals if self.names_files(at)] or rivals
        if len(rivals) > 1:
            names = " and ".join(repr(self.headings[at]) for at in rivals)
            flag = f", or add --read {role}=COLUMN" if role in ("image", "labels") else ""
            raise FewtagError(
                f"{self.name} has the columns {names}. Name just one of them {role!r}{flag}."
            )
        return rivals[0] if rivals else None

    def named(self, heading: str) -> int:
        for at, one in enumerate(self.headings):
            if squeezed(one) == squeezed(heading):
                return at
        raise FewtagError(f"{self.name} has no column {heading!r}. It has {self.headings}.")

    def names_files(self, column: int) -> bool:
        return any(map(is_file_name, self.cells(column)[:20]))

    def holds_marks(self, column: int) -> bool:
        """Whether the column is mostly of yes and no. The rest is then a typing error."""
        filled = [cell for cell in self.cells(column) if cell != ""]
        marks = sum(mark_of(cell) is not None for cell in filled)
        return marks > 0 and 2 * marks >= len(filled) and not is_bookkeeping(self.headings[column])


def squeezed(heading: str) -> str:
    return re.sub(r"[\s_-]", "", heading.casefold())


def role_of(heading: str, lesser: bool = False) -> str | None:
    roles, word = _LESSER_HEADINGS if lesser else _HEADINGS, squeezed(heading)
    return next((role for role, words in roles.items() if word in words.split()), None)


def is_bookkeeping(heading: str) -> bool:
    return bool(_BOOKKEEPING.fullmatch(squeezed(heading))) or heading.lower().startswith(SCORE)


def is_file_name(cell: Cell) -> bool:
    return (
        isinstance(cell, str) and f".{cell.rpartition('.')[2].lower()}" in SUFFIXES and "." in cell
    )


def mark_of(cell: Cell) -> str | None:
    if not isinstance(cell, str):
        return None
    try:
        return _MARKS.get(cell.casefold()) or _NUMBERS.get(float(cell.replace(",", ".")))
    except ValueError:
        return None


def cell_of(value: Any) -> Cell:
    """A value from a format that has types, as the text that a person would see."""
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, list | tuple | set):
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
        elif "path" in value:
            cells[str(key)] = cell_of(value["path"])
        elif key in ("boxes", "groups"):
            continue
        elif key == "scores":
            cells[SCORE] = ""  # Only that there are some matters here.
        else:
            cells |= {f"{key}.{inner}": cell_of(one) for inner, one in value.items()}
    return cells
