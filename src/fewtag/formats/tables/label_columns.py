"""Which columns of a table hold the labels. Where that is unclear, it stops and asks."""

import re
import shlex
from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal

from fewtag._common.errors import FewtagError, listing
from fewtag.formats.reading import Reading
from fewtag.formats.tables.cells import Cell, is_fraction, number_of
from fewtag.formats.tables.headings import (
    is_bookkeeping,
    role_of,
    says_class_numbers,
    says_kinds,
    says_labels,
    says_notes,
)
from fewtag.formats.tables.marks import SCORES_CURE, WORDS_CURE, are_answers, holds_marks
from fewtag.formats.tables.separators import PUNCTUATION
from fewtag.formats.tables.sheet import SAMPLE, Sheet
from fewtag.labels.names import label_key

EXTRA_ROLES = ("absent_labels", "unknown_labels", "other_labels", "asked_labels")
"""The columns by which the plain table says more than which labels apply."""
_DATE_OR_ADDRESS = re.compile(r"(\d+[-./:]\d+[-./:]\d+|\d+:\d\d|\w+://).*")
_COORDINATES = re.compile(r"\W*\d+(\W+\d+){3,}\W*")
_RUN_LENGTHS = re.compile(r"-1|\d+( \d+)+")


@dataclass(frozen=True)
class LabelColumns:
    """The columns that say which labels apply."""

    names: list[int]
    """Those whose cells are labels."""
    marks: list[int]
    """Those whose heading is a label, to which the cells say yes or no."""
    answer: int | None
    """The one that says yes or no to the labels in its row."""
    run_lengths: int | None
    """The one with a mask of the label in its row. An empty mask is a no."""


def choose_label_columns(
    sheet: Sheet, reading: Reading, taken: Collection[int], has_groups: bool, has_boxes: bool
) -> LabelColumns:
    """Return the columns of labels, among those that are not `taken` for something else."""
    run_lengths = _run_length_column(sheet)
    free = [column for column in sheet.columns if column not in taken and column != run_lengths]
    result_labels = sheet.column_for("labels") if sheet.is_result else None
    if reading.labels:
        chosen = [column for column in dict.fromkeys(sheet.named(reading.labels)) if column in free]
    elif result_labels is not None:
        chosen = [result_labels]
    else:
        chosen = _candidates(sheet, free, reading)
        headed = [column for column in chosen if says_labels(sheet.headings[column])]
        # Who names groups has said which columns matter, and a box's row describes the box.
        if has_groups or (has_boxes and headed):
            chosen = headed

    answer = _answer_column(sheet, reading)
    others = [column for column in chosen if column != answer]
    if others and not any(_is_one_label(sheet, column, reading) for column in others):
        chosen = others
    else:
        # Among columns of marks, one that is called `present` is one more label.
        answer = None

    marks = [column for column in chosen if _is_one_label(sheet, column, reading)]
    names = [column for column in chosen if column not in marks]
    if not reading.labels:
        if not chosen and not has_groups:
            raise FewtagError(
                f"Which column of {sheet.name} holds the labels? It has "
                f"{listing(sheet.headings, 12)}. Add --read labels=COLUMN, or several joined by "
                "commas."
            )
        _check_no_fractions(sheet, names, chosen)
        if answer is None and not has_boxes:
            _check_no_pair_of_words(sheet, names, chosen)
        if names and len(chosen) > 1:
            raise _several_columns(sheet, chosen, could_answer=bool(marks))
    return LabelColumns(names, marks, answer, run_lengths)


def _run_length_column(sheet: Sheet) -> int | None:
    column = sheet.column_for("run_lengths", lesser=True)
    if column is None:
        return None
    if all(_RUN_LENGTHS.fullmatch(str(value)) for value in sheet.values(column)):
        return column
    return None


def _answer_column(sheet: Sheet, reading: Reading) -> int | None:
    """Return the column that could say yes or no to each row's label.

    One with scores counts too. It is refused later unless the user gives a cut, because to
    leave it out would turn every no into a yes.
    """
    if reading.answer:
        return sheet.named(reading.answer)[0]
    confidence = sheet.column_for("confidence", lesser=True)
    for column in (sheet.column_for("answer"), confidence, sheet.column_for("answer", lesser=True)):
        if column is None or not sheet.values(column):
            continue
        highest_score = 100 if column == confidence else 1
        if holds_marks(sheet, column, reading) or _are_scores(sheet.values(column), highest_score):
            return column
    return None


def _are_scores(cells: list[Cell], highest: float) -> bool:
    numbers = map(number_of, cells)
    return all(number is not None and 0 <= number <= highest for number in numbers)


def _candidates(sheet: Sheet, columns: list[int], reading: Reading) -> list[int]:
    """Return those of `columns` that could hold labels."""
    headings = sheet.headings
    contents = {column: _content_of(sheet, column, reading) for column in columns}
    marks = [column for column in columns if contents[column] == "marks"]
    numbers = [column for column in columns if contents[column] == "numbers"]
    texts = [column for column in columns if contents[column] == "text"]

    class_numbers = []
    for column in numbers:
        if says_labels(headings[column]) and not _has_names_beside(sheet, column, texts):
            class_numbers.append(column)
    if any(says_labels(headings[column]) for column in texts):
        marks = [column for column in marks if not says_notes(headings[column])]
    # A text that never comes twice names a thing, not a kind of thing.
    kinds = []
    for column in texts:
        is_repeated = len(sheet.values(column)) < max(len(sheet.rows), SAMPLE)
        if is_repeated or says_labels(headings[column]):
            kinds.append(column)

    if kinds:
        return sorted(kinds + marks + class_numbers)
    if marks:
        # Beside marks, numbers with one from 0 to 1 among them are marks gone wrong.
        stray = [column for column in numbers if any(map(_is_small_number, sheet.values(column)))]
        return sorted({*marks, *class_numbers, *stray})
    return class_numbers or texts or numbers


def _content_of(
    sheet: Sheet, column: int, reading: Reading
) -> Literal["marks", "numbers", "text"] | None:
    """Return what a column holds, or None if that is surely not labels."""
    heading = sheet.headings[column]
    role = role_of(heading)
    if is_bookkeeping(heading) or role in EXTRA_ROLES:
        return None
    values = sheet.values(column)
    is_numeric = bool(values) and all(map(_is_number_or_coordinates, values))
    if is_numeric and says_class_numbers(heading):
        return "numbers"
    if role == "labels" or are_answers(values, reading):
        return "marks" if _is_one_label(sheet, column, reading) else "text"
    if not values or sheet.names_files(column):
        return None
    if holds_marks(sheet, column, reading) and (not is_numeric or _are_scores(values, 1)):
        return "marks"
    if is_numeric:
        return "numbers"
    if role not in (None, "answer") or says_notes(heading):
        return None
    if all(_DATE_OR_ADDRESS.fullmatch(str(value)) for value in values):
        return None
    return "text"


def _is_number_or_coordinates(cell: Cell) -> bool:
    return number_of(cell) is not None or bool(_COORDINATES.fullmatch(str(cell)))


def _is_small_number(cell: Cell) -> bool:
    number = number_of(cell)
    return number is not None and abs(number) <= 1


def _has_names_beside(sheet: Sheet, number_column: int, text_columns: list[int]) -> bool:
    """Return whether another column spells out the classes that a column numbers."""
    for column in text_columns:
        heading = sheet.headings[column]
        has_as_many = len(sheet.values(column)) == len(sheet.values(number_column))
        if says_labels(heading) or (says_kinds(heading) and has_as_many):
            return True
    return False


def _is_one_label(sheet: Sheet, column: int, reading: Reading) -> bool:
    """Return whether the heading is a label that the cells answer, and not the cells labels."""
    heading = sheet.headings[column]
    if heading.casefold() in ("label", "labels") or not holds_marks(sheet, column, reading):
        return False
    values = sheet.values(column)
    roles = (role_of(heading), role_of(heading, lesser=True))
    is_headed_as_labels = "labels" in roles or says_class_numbers(heading)
    is_numeric = all(number_of(value) is not None for value in values)
    has_stray_number = is_numeric and not are_answers(values, reading)
    if not is_headed_as_labels and not has_stray_number:
        return True
    # A column `tag`, or one with a stray 2, is one more label only among columns of marks.
    answer = _answer_column(sheet, reading)
    for other in sheet.columns:
        if other in (column, answer) or is_bookkeeping(sheet.headings[other]):
            continue
        if are_answers(sheet.values(other), reading):
            return True
    return False


def _check_no_fractions(sheet: Sheet, name_columns: list[int], chosen: list[int]) -> None:
    """A column of numbers such as 0.9 is likelier to hold scores than the names of labels."""
    for column in name_columns:
        values = sheet.values(column)
        fractions = [value for value in values if is_fraction(value)]
        if fractions and _are_scores(values, 1):
            raise FewtagError(
                f"Under {sheet.headings[column]!r}, {sheet.name} has fractions such as "
                f"{fractions[0]}. If they are scores, {SCORES_CURE}. Or choose the columns of "
                f"labels, as in {_flag_for(sheet, chosen)}."
            )


def _check_no_pair_of_words(sheet: Sheet, name_columns: list[int], chosen: list[int]) -> None:
    """Just two words under a heading such as `weld` may be a yes and a no that we do not know."""
    words = {}
    for column in name_columns:
        if says_kinds(sheet.headings[column]):
            return
        for value in sheet.values(column):
            words[label_key(str(value))] = value
    if len(words) != 2 or re.search(f"[;{PUNCTUATION}]", "".join(words)):
        return
    first_word, second_word = words.values()
    headings = listing(sheet.headings[column] for column in name_columns)
    raise FewtagError(
        f"Under {headings}, {sheet.name} has only {first_word!r} and {second_word!r}. If they are "
        f"a yes and a no, {WORDS_CURE}. If they are labels, add {_flag_for(sheet, chosen)}."
    )


def _several_columns(sheet: Sheet, columns: list[int], could_answer: bool) -> FewtagError:
    headings = [repr(sheet.headings[column]) for column in columns]
    message = (
        f"{sheet.name} has the columns {listing(headings[:-1], 12)} and {headings[-1]}, which "
        f"could each hold labels. Add {_flag_for(sheet, columns)} for all, or "
        "--read labels=COLUMN for one. Where a picture has just one value of a column, `tag` and "
        "`fit` also take --group COLUMN."
    )
    if could_answer:
        message += " If a column says whether each row's label applies, add --read answer=COLUMN."
    return FewtagError(message)


def _flag_for(sheet: Sheet, columns: list[int]) -> str:
    headings = ",".join(sheet.headings[column] for column in columns)
    return f"--read {shlex.quote(f'labels={headings}')}"
