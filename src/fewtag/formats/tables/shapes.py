"""A table's three shapes: a cell of labels, a column per label, a row per image and label."""

import functools
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path

import numpy as np

from fewtag._common.errors import FewtagError, listing
from fewtag.formats.reading import Reading
from fewtag.formats.tables import results
from fewtag.formats.tables.answer_names import unclear_questions, with_question
from fewtag.formats.tables.box_columns import BoxColumns, with_listed_boxes
from fewtag.formats.tables.cells import is_file_name
from fewtag.formats.tables.headings import is_bookkeeping, role_of
from fewtag.formats.tables.image_columns import folder_columns, image_column, rows_of
from fewtag.formats.tables.label_columns import LabelColumns, choose_label_columns
from fewtag.formats.tables.lists import LabelLists, numbers_to_names
from fewtag.formats.tables.marks import answers_under
from fewtag.formats.tables.question_sheet import is_question_sheet, table_of_answers
from fewtag.formats.tables.separators import Spaces, label_lists
from fewtag.formats.tables.sheet import Sheet
from fewtag.labels.names import Vocabulary, label_key, split_label_list
from fewtag.labels.table import Answer, ImageAnswers, LabelTable, Row

_OTHER_LABELS = {"no": Answer.NO, "unknown": Answer.UNKNOWN, "unlisted": Answer.UNLISTED}


@dataclass(frozen=True)
class _Columns:
    """What each column of a sheet is for."""

    image: int
    folders: list[int]
    groups: dict[str, int]
    boxes: BoxColumns | None
    labels: LabelColumns
    unused: list[int]


@dataclass
class _Names:
    """The labels that the cells of a sheet name."""

    by_row: LabelLists
    by_group: dict[str, list[str]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    """What the user is told of how they were read."""


def table_from(sheet: Sheet, reading: Reading) -> LabelTable:
    """Return what a sheet says of each image and label, whichever shape it has."""
    sheet = results.without_errors(sheet)
    if not sheet.rows:
        return LabelTable()
    if is_question_sheet(sheet):
        return table_of_answers(sheet, reading)

    columns = _columns_of(sheet, reading)
    sheet = _without_empty_rows(sheet, columns)
    names = _names_in(sheet, columns, reading)
    rows = _rows_with_boxes(sheet, columns, names.by_row)
    notes = list(names.notes)

    answers = _answer_of_each_row(sheet, columns.labels, names.by_row, reading)
    if answers is not None:
        table = _from_answers(rows, names.by_row, answers)
        notes.append("one answer a row")
    else:
        # In a sheet of groups, an empty row is one that is still to be filled in.
        empty_is_unknown = bool(columns.groups) and not sheet.is_result
        entries = _entries(sheet, rows, names.by_row, empty_is_unknown)
        if _skips_guesses(sheet, columns.labels, reading):
            table = _without_guesses(sheet, entries)
            notes.append("only what a person answered or changed")
        else:
            table = LabelTable.from_entries(entries)
    if columns.labels.marks:
        table = _with_marks(table, sheet, columns.labels.marks, reading)
        notes.append("one column per label")
    if columns.unused:
        notes.append(f"without {listing(sheet.headings[column] for column in columns.unused)}")

    has_scores = sheet.is_result and not reading.labels
    table = replace(table, how=", ".join(notes), has_scores=has_scores, fields=names.by_group)
    return table.tidied()


def _columns_of(sheet: Sheet, reading: Reading) -> _Columns:
    image = image_column(sheet, reading)
    folders = folder_columns(sheet, image, reading)
    boxes = None if sheet.is_result else BoxColumns.find(sheet)
    # A result's own groups are read with its `labels`.
    result_groups = [group.shown for group in results.group_columns(sheet).values()]
    groups = {}
    for name in (*reading.groups, *reading.known_groups):
        column = sheet.find(name)
        if column is not None and column not in result_groups:
            groups[name] = column

    taken = {image, *groups.values(), *result_groups}
    if boxes:
        taken.update(boxes.coordinates + boxes.size)
    for column in folders:
        # A column that merely leads to the files may hold their labels too.
        if reading.folder or role_of(sheet.headings[column]) in ("folder", "image"):
            taken.add(column)
    labels = choose_label_columns(sheet, reading, taken, bool(groups), bool(boxes))

    used = {*taken, *labels.names, *labels.marks, labels.answer, labels.run_lengths}
    unused = []
    for column, heading in enumerate(sheet.headings):
        if column not in used and not role_of(heading) and not is_bookkeeping(heading):
            unused.append(column)
    return _Columns(image, folders, groups, boxes, labels, unused)


def _without_empty_rows(sheet: Sheet, columns: _Columns) -> Sheet:
    """Return the sheet without the rows that have only an index, a note or the like."""
    read = [columns.image, *columns.labels.names, *columns.labels.marks, *columns.groups.values()]
    rows = []
    for row in sheet.rows:
        if any(row.cells[column] for column in read):
            rows.append(row)
    return replace(sheet, rows=rows)


def _names_in(sheet: Sheet, columns: _Columns, reading: Reading) -> _Names:
    notes = []
    if columns.labels.names:
        headings = [repr(sheet.headings[column]) for column in columns.labels.names]
        notes.append(f"labels from {listing(headings)}")

    lists_by_heading: dict[str, LabelLists] = {}
    lists_by_group: dict[str, LabelLists] = {}
    class_names = split_label_list(reading.names or "")
    spaces = _spaces(sheet, columns)
    for column in columns.labels.names:
        heading = sheet.headings[column]
        if sheet.is_result and column == sheet.column_for("labels"):
            lists_by_heading[heading], lists_by_group = results.corrected_tags(sheet, reading)
            continue
        lists, separator = label_lists(sheet.cells(column), sheet.origin, reading.separator, spaces)
        lists = numbers_to_names(lists, sheet.origin, class_names)
        if heading in lists_by_heading:
            lists = _side_by_side([lists_by_heading[heading], lists], len(lists))
        lists_by_heading[heading] = lists
        if separator not in (";", "none"):
            notes.append(f"joined by {separator!r}")
    for group, column in columns.groups.items():
        lists_by_heading[group] = _plain_lists(sheet, column)
        notes.append(f"a group from {sheet.headings[column]!r}")

    distinct_names = {heading: _distinct(lists) for heading, lists in lists_by_heading.items()}
    for heading in unclear_questions(distinct_names, columns.groups):
        for names in lists_by_heading[heading]:
            names[:] = [with_question(heading, name) for name in names]

    for group in columns.groups:
        lists_by_group[group] = lists_by_heading[group]
    for group, group_columns in results.group_columns(sheet).items():
        # What the tagger chose is of the group too, even where every such cell has been corrected.
        chosen = results.group_lists(sheet, group, group_columns.chosen)
        lists_by_group[group] = lists_by_group.get(group, []) + chosen
    by_group = {}
    for group, lists in lists_by_group.items():
        by_group[reading.group_called(group)] = _distinct(lists)
    by_row = _side_by_side(list(lists_by_heading.values()), len(sheet.rows))
    return _Names(by_row, by_group, notes)


def _spaces(sheet: Sheet, columns: _Columns) -> Spaces:
    """Return how likely it is that spaces join the labels in a cell."""
    may_be_result = sheet.column_for("source") is not None
    if may_be_result or len(columns.labels.names) != 1:
        return "never"
    # Kaggle and fastai leave out the suffixes of files, and fastai has a column `is_valid`.
    has_suffixes = any(map(is_file_name, sheet.values(columns.image)))
    is_kaggle_style = not has_suffixes or sheet.find("is_valid") is not None
    return "likely" if is_kaggle_style and columns.labels.answer is None else "possible"


def _plain_lists(sheet: Sheet, column: int | None) -> LabelLists:
    """Return the labels in each cell of a column in which only `;` joins them."""
    lists, _ = label_lists(sheet.cells(column), sheet.origin, ";")
    return lists


def _side_by_side(columns: list[LabelLists], row_count: int) -> LabelLists:
    """Return each row's labels from all of several columns."""
    by_row: LabelLists = [[] for _ in range(row_count)]
    for lists in columns:
        for labels, more_labels in zip(by_row, lists, strict=True):
            labels += more_labels
    return by_row


def _distinct(lists: LabelLists) -> list[str]:
    return list(dict.fromkeys(chain.from_iterable(lists)))


def _rows_with_boxes(sheet: Sheet, columns: _Columns, names: LabelLists) -> list[Row]:
    rows = rows_of(sheet, columns.image, columns.folders)
    if columns.boxes:
        rows = columns.boxes.with_boxes(sheet, rows, names)
    column = sheet.column_for("boxes")
    # A result's boxes are only the tagger's evidence, and `boxes` may be a label.
    if column is None or sheet.is_result or column in columns.labels.marks:
        return rows
    return list(map(with_listed_boxes, rows, sheet.cells(column)))


def _answer_of_each_row(
    sheet: Sheet, columns: LabelColumns, names: LabelLists, reading: Reading
) -> list[Answer] | None:
    """Return whether each row's labels apply, or None if a row lists only those that do."""
    if columns.answer is not None:
        return [answer for (answer,) in answers_under(sheet, [columns.answer], reading)]
    if columns.run_lengths is None or columns.marks:
        return None
    answers = []
    for labels, mask in zip(names, sheet.cells(columns.run_lengths), strict=True):
        answers.append(Answer.NO if labels and mask in ("", "-1") else Answer.YES)
    return answers if Answer.NO in answers else None


def _from_answers(rows: list[Row], names: LabelLists, answers: list[Answer]) -> LabelTable:
    """Where a file says no outright, what it does not mention is unknown."""
    others = Answer.UNKNOWN if Answer.NO in answers else Answer.UNLISTED
    indices_of_image: dict[Path, list[int]] = {}
    for index, row in enumerate(rows):
        indices_of_image.setdefault(row.image, []).append(index)

    entries = []
    for indices in indices_of_image.values():
        labels: dict[Answer, list[str]] = {answer: [] for answer in Answer}
        for index in indices:
            labels[answers[index]] += names[index]
        row = Row.joined([rows[index] for index in indices])
        entries.append(
            ImageAnswers(row, labels[Answer.YES], labels[Answer.NO], labels[Answer.UNKNOWN], others)
        )
    return LabelTable.from_entries(entries)


def _entries(
    sheet: Sheet, rows: list[Row], names: LabelLists, empty_is_unknown: bool
) -> list[ImageAnswers]:
    """Return what each row says, where a row lists the labels that apply."""
    absent = _extra_lists(sheet, "absent_labels")
    unknown = _extra_lists(sheet, "unknown_labels")
    asked = _extra_lists(sheet, "asked_labels")
    other_cells = sheet.cells(sheet.column_for("other_labels"))
    judged = results.judged_labels(sheet) if sheet.is_result else None
    key_of = functools.cache(label_key)

    entries = []
    for index, row in enumerate(rows):
        yes = names[index]
        no = absent[index]
        if judged:
            # A result has shown its reader every label, so one that is not listed is a no.
            listed = set(map(key_of, yes + unknown[index]))
            no = no + [label for label in judged[index] if key_of(label) not in listed]
        others = _other_labels(str(other_cells[index]), row)
        if empty_is_unknown and not yes and others is None:
            others = Answer.UNKNOWN
        if asked[index]:
            row = replace(row, asked=frozenset(asked[index]))
        entries.append(ImageAnswers(row, yes, no, unknown[index], others))
    return entries


def _extra_lists(sheet: Sheet, role: str) -> LabelLists:
    column = sheet.column_for(role)
    if column is None:
        # One empty list serves all rows, which saves much memory in a long table.
        return [[]] * len(sheet.rows)
    return _plain_lists(sheet, column)


def _other_labels(cell: str, row: Row) -> Answer | None:
    """Return the answer in a cell of the column `other_labels`, or None if it is empty."""
    if not cell:
        return None
    word = label_key(cell)
    if word not in _OTHER_LABELS:
        raise FewtagError(f"{row.origin} has {word!r} as other labels. Write no or unknown.")
    return _OTHER_LABELS[word]


def _skips_guesses(sheet: Sheet, columns: LabelColumns, reading: Reading) -> bool:
    if not reading.as_examples or reading.guesses == "keep" or columns.marks:
        return False
    return sheet.column_for("labels") in columns.names and results.has_guesses(sheet)


def _without_guesses(sheet: Sheet, entries: list[ImageAnswers]) -> LabelTable:
    """Return what a person has said in a result. It keeps all labels, with answers or without."""
    guessed = results.guessed_labels(sheet, [list(entry.yes) for entry in entries])
    key_of = functools.cache(label_key)
    labels = dict.fromkeys(results.score_columns(sheet))
    kept = []
    for entry, guessed_keys in zip(entries, guessed, strict=True):
        labels.update(dict.fromkeys(entry.yes))
        if not guessed_keys:
            kept.append(entry)
            continue
        yes = [label for label in entry.yes if key_of(label) not in guessed_keys]
        no = [label for label in entry.no if key_of(label) not in guessed_keys]
        if yes or no:
            kept.append(ImageAnswers(entry.row, yes, no, others=Answer.UNKNOWN))
    if not kept:
        raise FewtagError(
            f"{sheet.name} holds only the tagger's own guesses: nobody has changed or answered "
            "anything in it. Correct some tags, or add --read guesses=keep to learn them all."
        )
    return LabelTable.from_entries(kept, labels)


def _with_marks(
    table: LabelTable, sheet: Sheet, columns: list[int], reading: Reading
) -> LabelTable:
    """Return the table with one more label for each column of marks."""
    headings = [sheet.headings[column] for column in columns]
    vocabulary = Vocabulary([*table.vocabulary.written(), *headings])
    if len(vocabulary.names) < len(table.labels) + len(columns):
        raise FewtagError(f"{sheet.name} has two columns for one label. Keep one of them.")
    marks = np.array(answers_under(sheet, columns, reading), np.uint8).reshape(-1, len(columns))
    # A row with no mark at all is like an empty cell of labels.
    is_blank = (marks == Answer.UNLISTED).all(1) & ~table.present.any(1)
    marks[is_blank] = Answer.NO
    answers = np.hstack([table.answers, marks])

    # A 0 in the only column says no more than that this one label is absent.
    is_unlabelled = (answers == Answer.NO).all(1) if answers.shape[1] > 1 else is_blank
    rows = []
    for row, unlabelled in zip(table.rows, is_unlabelled.tolist(), strict=True):
        rows.append(row if row.unlabelled == unlabelled else replace(row, unlabelled=unlabelled))
    return LabelTable(rows, vocabulary, answers)
