"""The words and numbers for yes and no, and what a table of such marks says."""

# ruff: noqa: RUF001 (the words are in several alphabets)

import functools
from collections import Counter
from collections.abc import Sequence
from typing import Literal

from fewtag._common.errors import FewtagError
from fewtag.formats.reading import AUTOMATIC, Reading
from fewtag.formats.tables.cells import Cell, is_fraction, number_of
from fewtag.formats.tables.sheet import Sheet
from fewtag.labels.names import label_key
from fewtag.labels.table import Answer

MarkMeaning = Literal["yes", "no", "minus one", "unknown", "blank"]
WORDS_CURE = "add --read yes=WORD --read no=WORD"
SCORES_CURE = "add --read cut=0.5, or whichever is the least score that counts as a yes"
_TICKS = ("✓", "✔", "✔️", "✅", "☑")
# What people type, and what spreadsheets write for TRUE and FALSE, in the languages of Europe.
_WORDS: dict[MarkMeaning, str] = {
    "yes": "yes y x ja j oui sí si sì sim tak ano áno da igen kyllä evet ναι да так "
    "true wahr vrai verdadero vero verdadeiro waar sant sann tosi prawda pravda igaz "
    f"adevărat doğru αληθές истина {' '.join(_TICKS)}",
    "no": "no n nein non não nao nee nej nei nie ne nu nem ei hayır όχι нет не ні "
    "false falsch faux falso onwaar falskt falsk usann epätosi fałsz nepravda hamis "
    "fals yanlış ψευδές ложь ✗ ✘ ❌ ☐",
    "unknown": "? unknown unsure maybe nan n/a na #n/a null",
}
_NUMBERS: dict[float, MarkMeaning] = {1: "yes", 0: "no", -1: "minus one"}


@functools.lru_cache(4096)
def mark_of(cell: Cell, reading: Reading = AUTOMATIC) -> MarkMeaning | None:
    """Return what a cell means as an answer, or None if it is no mark."""
    if not isinstance(cell, str):
        return None
    meaning = _meanings_of_words(reading.yes, reading.no).get(_key(cell))
    number = number_of(cell)
    if meaning or number is None:
        return meaning
    if reading.cut is not None:
        # A cut above 1 says that the scores are in percent.
        highest_score = 1 if reading.cut <= 1 else 100
        if 0 < number <= highest_score:
            return "yes" if number >= reading.cut else "no"
    return _NUMBERS.get(number)


def are_answers(values: Sequence[Cell], reading: Reading) -> bool:
    """Return whether all the `values` of a question are marks, and some a yes or a no."""
    meanings = {mark_of(value, reading) for value in values}
    return None not in meanings and not meanings <= {"unknown", "blank"}


def holds_marks(sheet: Sheet, column: int, reading: Reading) -> bool:
    """Return whether a column is mostly of yes and no. The rest is then a typing error."""
    meanings = {cell: mark_of(cell, reading) for cell in sheet.values(column)}
    if None not in meanings.values():
        return bool(meanings)
    # One word alone may be a name, as `faux` is beside `leather`.
    firm_meanings = set(meanings.values()) - {None, "unknown"}
    if len(firm_meanings) < 2 and {"1", "0", "x"}.isdisjoint(meanings):
        return False
    counts = Counter(meanings[cell] for cell in sheet.cells(column) if cell)
    firm_marks = counts["yes"] + counts["no"] + counts["minus one"]
    return firm_marks >= counts[None]


def answers_under(sheet: Sheet, columns: Sequence[int], reading: Reading) -> list[list[Answer]]:
    """Return what the marks in `columns` mean, for each row and each of those columns."""
    meanings: dict[Cell, MarkMeaning] = {"": "blank"}
    for column in columns:
        for cell in sheet.values(column):
            meaning = mark_of(cell, reading)
            if meaning is None:
                raise _not_a_mark(sheet, column, cell)
            meanings[cell] = meaning

    words = {_key(str(cell)) for cell in meanings}
    if "x" in words and not words.isdisjoint(_TICKS) and not (reading.yes or reading.no):
        raise FewtagError(
            f"{sheet.name} has both ticks and x, which may be a yes or a no. "
            "Add --read no=x or --read yes=x."
        )
    answer_of = _answers_for(set(meanings.values()), sheet.name, reading)
    answers = []
    for row in sheet.rows:
        answers.append([answer_of[meanings[row.cells[column]]] for column in columns])
    return answers


def _answers_for(used: set[MarkMeaning], name: str, reading: Reading) -> dict[MarkMeaning, Answer]:
    """Return the answer for each kind of mark, which depends on the others that a table uses."""
    answers: dict[MarkMeaning, Answer] = {
        "yes": Answer.YES,
        "no": Answer.NO,
        "minus one": Answer.NO,
        "unknown": Answer.UNKNOWN,
        "blank": Answer.UNKNOWN,
    }
    if "no" not in used and "minus one" not in used:
        # Where nobody wrote a no, a blank is all they had for one.
        answers["blank"] = Answer.UNLISTED
    if reading.minus_one == "unknown":
        answers["minus one"] = Answer.UNKNOWN
    elif "no" in used and "minus one" in used:
        if not reading.minus_one:
            raise FewtagError(
                f"{name} has both 0 and -1, and sources differ on which one means no. Add "
                "--read minus-one=no (0 is then unknown) or --read minus-one=unknown."
            )
        answers["no"] = Answer.UNKNOWN
    return answers


def _not_a_mark(sheet: Sheet, column: int, cell: Cell) -> FewtagError:
    origin = sheet.origin(sheet.cells(column).index(cell))
    problem = f"{origin} has {cell!r} under {sheet.headings[column]!r}."
    if is_fraction(cell):
        return FewtagError(f"{problem} Write 1, 0 or ?, or {SCORES_CURE}.")
    percent_cure = "add --read cut=50 for scores in percent, or " if number_of(cell) else ""
    return FewtagError(
        f"{problem} Write 1, 0 or ?, or {WORDS_CURE}, or {percent_cure}"
        "choose other columns with --read labels=COLUMN,COLUMN."
    )


@functools.cache
def _meanings_of_words(yes_words: str | None, no_words: str | None) -> dict[str, MarkMeaning]:
    """Return the meaning of each word. The user's own, joined by commas, come before ours."""
    meanings: dict[str, MarkMeaning] = {}
    for meaning, words in _WORDS.items():
        for word in words.split():
            meanings[_key(word)] = meaning
    for word in (yes_words or "").split(","):
        meanings[_key(word)] = "yes"
    for word in (no_words or "").split(","):
        meanings[_key(word)] = "no"
    meanings[""] = "blank"
    return meanings


def _key(word: str) -> str:
    """Turkish has a dotless i, which upper case hides."""
    return label_key(word.upper())
