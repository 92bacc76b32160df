"""A result of `tag` as a table, and what a person has corrected in it.

The columns `chosen:labels` and `chosen:GROUP` repeat what the tagger wrote under `labels` and under
each group's name. Where a cell differs from its copy, a person has changed it.
"""

import functools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from fewtag._common.errors import FewtagError
from fewtag.formats.reading import AUTOMATIC, Reading
from fewtag.formats.tables.answer_names import with_question
from fewtag.formats.tables.cells import Cell, number_of
from fewtag.formats.tables.headings import CHOSEN, SCORE
from fewtag.formats.tables.image_columns import image_column, rows_of
from fewtag.formats.tables.lists import LabelLists
from fewtag.formats.tables.separators import PUNCTUATION, label_lists, pieces
from fewtag.formats.tables.sheet import Sheet
from fewtag.labels.names import differences, label_key
from fewtag.labels.results import Result
from fewtag.labels.table import Row

_CHOSEN_LABELS = f"{CHOSEN}labels"


class GroupColumns(NamedTuple):
    """The column of a group that people see and correct, and the tagger's copy of it."""

    shown: int
    chosen: int


def result_headings(labels: Sequence[str], groups: Sequence[str]) -> list[str]:
    """Return the headings of a result with these labels and groups."""
    headings = ["image", "labels", "source", "error", *groups, "doubts", "answered"]
    headings += [SCORE + label for label in labels]
    headings.append(_CHOSEN_LABELS)
    headings += [CHOSEN + group for group in groups]
    return headings


def result_records(
    labels: Sequence[str], groups: Sequence[str], results: Iterable[Result]
) -> Iterator[list[Any]]:
    """Yield each result's values, in the order of `result_headings`. Labels come as lists."""
    for result in results:
        choices = [result.groups.get(group) for group in groups]
        record: list[Any] = [str(result.image), result.labels, result.source, result.error]
        for group, choice in zip(groups, choices, strict=True):
            record.append(choice and choice.removeprefix(with_question(group, "")))
        record += [result.doubts, result.answered]
        record += [result.scores.get(label) for label in labels]
        record += [result.chosen, *choices]
        yield record


def results_in(sheet: Sheet) -> Iterator[tuple[Row, Result]]:
    """Yield the results in a sheet, with the tags as a person has left them."""
    if sheet.column_for("labels") is None:
        raise FewtagError(f"{sheet.name} has no 'labels' column. Give a result of `fewtag tag`.")
    rows = rows_of(sheet, image_column(sheet, AUTOMATIC))
    tags, group_tags = corrected_tags(sheet, AUTOMATIC)
    chosen = _chosen_tags(sheet) or tags
    doubts = _lists_under(sheet, sheet.column_for("doubts"))
    answered = _lists_under(sheet, sheet.column_for("answered"))
    sources = _sources(sheet)
    errors = sheet.cells(sheet.column_for("error"))
    columns = score_columns(sheet)

    for index, row in enumerate(rows):
        if sources[index] == "error":
            yield row, Result(row.image, source="error", error=str(errors[index]) or None)
            continue
        groups = {}
        for group, members in group_tags.items():
            groups[group] = members[index][0] if members[index] else None
        result = Result(
            row.image,
            tags[index],
            _scores(sheet.rows[index].cells, columns, row),
            "given" if sources[index] == "given" else "predicted",
            doubts=doubts[index],
            answered=answered[index],
            groups=groups,
            corrected=differences(tags[index], chosen[index]),
        )
        yield row, result


def without_errors(sheet: Sheet) -> Sheet:
    """Return the sheet without the rows of pictures that could not be read."""
    sources = _sources(sheet)
    rows = [row for row, source in zip(sheet.rows, sources, strict=True) if source != "error"]
    return replace(sheet, rows=rows)


def score_columns(sheet: Sheet) -> dict[str, int]:
    """Return the column of each label's scores."""
    columns = {}
    for column, heading in enumerate(sheet.headings):
        if heading.lower().startswith(SCORE):
            columns[heading[len(SCORE) :]] = column
    return columns


def group_columns(sheet: Sheet) -> dict[str, GroupColumns]:
    """Return the two columns of each group of a result."""
    # A group may be called `source` too. Its own column is the later one.
    last_column_of = {label_key(heading): column for column, heading in enumerate(sheet.headings)}
    not_groups = (sheet.find(_CHOSEN_LABELS), sheet.column_for("labels"))
    groups = {}
    for column, heading in enumerate(sheet.headings):
        if heading.lower().startswith(CHOSEN) and column not in not_groups:
            group = heading[len(CHOSEN) :]
            shown = last_column_of.get(label_key(group))
            if shown is not None:
                groups[group] = GroupColumns(shown, column)
    return groups


def corrected_tags(sheet: Sheet, reading: Reading) -> tuple[LabelLists, dict[str, LabelLists]]:
    """Return each row's tags, and for each group those of them that belong to it.

    A group's label stands both under `labels` and in the group's column. If that column has been
    changed, it decides.
    """
    tags = _lists_under(sheet, sheet.column_for("labels"), reading.separator)
    group_tags = {}
    for group, columns in group_columns(sheet).items():
        before = group_lists(sheet, group, columns.chosen)
        after = group_lists(sheet, group, columns.shown)
        members: set[str] = set()
        for index, row_tags in enumerate(tags):
            keys = set(map(label_key, before[index] + after[index]))
            members |= keys
            if differences(before[index], after[index]):
                kept = [tag for tag in row_tags if label_key(tag) not in keys]
                tags[index] = kept + after[index]
        group_tags[group] = [_among(row_tags, members) for row_tags in tags]
    return tags, group_tags


def judged_labels(sheet: Sheet) -> LabelLists:
    """Return the labels that the tagger judged in each row: those with a score, and its tags."""
    columns = score_columns(sheet)
    chosen = _chosen_tags(sheet)
    judged = []
    for index, (_, cells) in enumerate(sheet.rows):
        scored = [label for label, column in columns.items() if cells[column]]
        judged.append(scored + chosen[index] if chosen else scored)
    return judged


def guessed_labels(sheet: Sheet, tags: LabelLists) -> list[set[str]]:
    """Return for each row the keys of the labels whose yes or no is only the tagger's guess.

    Those are the labels that it judged, but for what a person had answered or has changed since.
    A row that is `given`, and names no answered label, is a person's as a whole.
    """
    judged = judged_labels(sheet)
    chosen = _chosen_tags(sheet)
    answered = _lists_under(sheet, sheet.column_for("answered"))
    key_of = functools.cache(label_key)
    guessed: list[set[str]] = []
    for index, source in enumerate(_sources(sheet)):
        is_wholly_given = source == "given" and not answered[index]
        is_added_by_hand = source != "predicted" and not judged[index]
        if is_wholly_given or is_added_by_hand:
            guessed.append(set())
            continue
        if chosen is None:
            raise FewtagError(
                f"{sheet.name} is a result of `tag` without the tagger's own copy of its tags "
                f"({_CHOSEN_LABELS}), so corrections cannot be told from guesses. Keep only the "
                "rows that you have checked, and add --read guesses=keep."
            )
        persons = answered[index] + differences(tags[index], chosen[index])
        guessed.append(set(map(key_of, judged[index])) - set(map(key_of, persons)))
    return guessed


def has_guesses(sheet: Sheet) -> bool:
    """Return whether it is a result, perhaps with most of its columns deleted."""
    return sheet.is_result or "predicted" in _sources(sheet)


def _sources(sheet: Sheet) -> list[str]:
    return [str(cell).lower() for cell in sheet.cells(sheet.column_for("source"))]


def _chosen_tags(sheet: Sheet) -> LabelLists | None:
    column = sheet.find(_CHOSEN_LABELS)
    return None if column is None else _lists_under(sheet, column)


def _among(labels: list[str], keys: set[str]) -> list[str]:
    return [label for label in labels if label_key(label) in keys]


def _lists_under(sheet: Sheet, column: int | None, separator: str | None = None) -> LabelLists:
    """Return the labels in each cell of a column, spelled as the scores' headings spell them."""
    scored = score_columns(sheet)
    lists, _ = label_lists(sheet.cells(column), sheet.origin, separator, "never", scored)
    return _respelled(lists, scored)


def group_lists(sheet: Sheet, group: str, column: int) -> LabelLists:
    """Return the label in each cell of a group's column, with the group's name if it has that."""
    scored = score_columns(sheet)
    prefix = with_question(group, "")
    if not any(label.startswith(prefix) for label in scored):
        prefix = ""
    lists = []
    for cell in sheet.cells(column):
        names = pieces(cell, ";") if isinstance(cell, str) else cell
        lists.append([prefix + name.removeprefix(prefix) for name in names])
    return _respelled(lists, scored)


def _respelled(lists: LabelLists, scored: dict[str, int]) -> LabelLists:
    """Undo what happens to known labels in a spreadsheet."""
    keys = set(map(label_key, scored))
    label_of_number = {number_of(label): label for label in scored}

    def labels_meant(name: str) -> list[str]:
        if label_key(name) in keys:
            return [name]
        # A spreadsheet saves the label 007 as 7.
        number = number_of(name)
        if number is not None and number in label_of_number:
            return [label_of_number[number]]
        # A person adds to `cat;dog` by typing `, bird`.
        parts = pieces(name, PUNCTUATION)
        return parts if keys.issuperset(map(label_key, parts)) else [name]

    respelled = []
    for names in lists:
        labels = []
        for name in names:
            labels += [name] if name in scored else labels_meant(name)
        respelled.append(labels)
    return respelled


def _scores(cells: list[Cell], columns: dict[str, int], row: Row) -> dict[str, float]:
    scores = {}
    for label, column in columns.items():
        cell = cells[column]
        if not cell:
            continue
        try:
            scores[label] = float(str(cell).replace(",", "."))
        except ValueError as error:
            raise FewtagError(f"{row.origin} has a score that is no number. Correct it.") from error
    return scores
