"""The words for yes and no, and what a table of them says."""

# ruff: noqa: RUF001 (the words are in several alphabets)

import functools
from collections import Counter
from collections.abc import Sequence
from typing import Literal

from fewtag._common.errors import FewtagError
from fewtag.formats.reading import AUTOMATIC, Reading
from fewtag.formats.tables.grid import Cell, Grid, number_of
from fewtag.labels.names import label_key
from fewtag.labels.table import Answer

Mark = Literal["yes", "no", "minus one", "unknown", "blank"]
_TICKS = ("✓", "✔", "✔️", "✅", "☑")
# What people type, and what spreadsheets write for TRUE and FALSE, in the languages of Europe.
_WORDS: dict[Mark, str] = {
    "yes": "yes y x ja j oui sí si sì sim tak ano áno da igen kyllä evet ναι да так "
    "true wahr vrai verdadero vero verdadeiro waar sant sann tosi prawda pravda igaz "
    f"adevărat doğru αληθές истина {' '.join(_TICKS)}",
    "no": "no n nein non não nao nee nej nei nie ne nu nem ei hayır όχι нет не ні "
    "false falsch faux falso onwaar falskt falsk usann epätosi fałsz nepravda hamis "
    "fals yanlış ψευδές ложь ✗ ✘ ❌ ☐",
    "unknown": "? unknown unsure maybe nan n/a na #n/a null",
}
_NUMBERS: dict[float | None, Mark] = {1.0: "yes", 0.0: "no", -1.0: "minus one"}
ANSWERS_CURE = "add --read yes=WORD --read no=WORD"


@functools.lru_cache(4096)
def mark_of(cell: Cell, reading: Reading = AUTOMATIC) -> Mark | None:
    if not isinstance(cell, str):
        return None
    return _meanings(reading.yes, reading.no).get(_key(cell)) or _NUMBERS.get(number_of(cell))


def are_answers(values: Sequence[Cell], reading: Reading) -> bool:
    """Whether all the different `values` of a question are marks, and some a yes or a no."""
    marks = {mark_of(value, reading) for value in values}
    return None not in marks and not marks <= {"unknown", "blank"}


def holds_marks(grid: Grid, column: int, reading: Reading) -> bool:
    """Whether the column is mostly of yes and no. The rest is then a typing error."""
    marks = {cell: mark_of(cell, reading) for cell in grid.values[column]}
    if None not in marks.values():
        return bool(marks)
    # One word alone may be a name, as `faux` is beside `leather`.
    if len(set(marks.values()) - {None, "unknown"}) < 2 and {"1", "0", "x"}.isdisjoint(marks):
        return False
    counts = Counter(marks[cell] for cell in grid.cells(column) if cell)
    return counts.total() - counts["unknown"] >= 2 * counts[None]


def answers_under(grid: Grid, columns: Sequence[int], reading: Reading) -> list[list[Answer]]:
    """What each record's marks in `columns` mean."""
    meant = {cell: mark_of(cell, reading) for at in columns for cell in ("", *grid.values[at])}
    if None in meant.values():
        number, at, cell = next(
            (number, at, cells[at])
            for number, cells in grid.records
            for at in columns
            if meant[cells[at]] is None
        )
        raise FewtagError(
            f"{grid.origin(number)} has {cell!r} under {grid.headings[at]!r}. Write 1, 0 or ?, "
            f"or {ANSWERS_CURE}, or choose other columns with --read labels=COLUMN,COLUMN."
        )
    used, words = set(meant.values()), {_key(str(cell)) for cell in meant}
    if "x" in words and not words.isdisjoint(_TICKS) and not (reading.yes or reading.no):
        raise FewtagError(
            f"{grid.name} has both ticks and x, which may be a yes or a no. "
            "Add --read no=x or --read yes=x."
        )
    three_values = {"no", "minus one"} <= used
    if three_values and not reading.minus_one:
        raise FewtagError(
            f"{grid.name} has both 0 and -1, and sources differ on which one means no. Add "
            "--read minus-one=no (0 is then unknown) or --read minus-one=unknown."
        )
    meanings: dict[Mark | None, Answer] = {
        "yes": Answer.YES,
        "unknown": Answer.UNKNOWN,
        "no": Answer.UNKNOWN if three_values and reading.minus_one == "no" else Answer.NO,
        "minus one": Answer.UNKNOWN if reading.minus_one == "unknown" else Answer.NO,
        # Where nobody wrote a no, a blank is all they had for one.
        "blank": Answer.UNKNOWN if used & {"no", "minus one"} else Answer.UNLISTED,
    }
    return [[meanings[meant[cells[at]]] for at in columns] for _, cells in grid.records]


@functools.cache
def _meanings(yes: str | None, no: str | None) -> dict[str, Mark]:
    meanings = {_key(word): mark for mark, words in _WORDS.items() for word in words.split()}
    meanings |= {_key(word): "yes" for word in (yes or "").split(",")}
    meanings |= {_key(word): "no" for word in (no or "").split(",")}
    return meanings | {"": "blank"}


def _key(word: str) -> str:
    """Turkish has a dotless i, which upper case hides."""
    return label_key(word.upper())
