"""The sheet of questions: writing it, and reading the answers that a person filled in."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from fewtag._common.files import real
from fewtag.formats.reading import Reading
from fewtag.formats.references import references_in
from fewtag.formats.tables.delimited import path_cell, write_csv
from fewtag.formats.tables.image_columns import rows_of
from fewtag.formats.tables.marks import answers_under, mark_of
from fewtag.formats.tables.separators import joined, label_lists
from fewtag.formats.tables.sheet import Sheet
from fewtag.labels.results import Question
from fewtag.labels.table import Answer, ImageAnswers, LabelTable

_FIRST_HEADINGS = ("image", "label", "answer")
_OUR_HEADINGS = ("asked", "estimate")


def write_questions(questions: Iterable[Question], path: Path) -> None:
    """Write a CSV file with a row for each question, whose `answer` a person fills in.

    `asked` tells a reader that fewtag chose the picture, and `estimate` is the tagger's score.
    """
    references = references_in(real(path).parent)
    rows: list[list[str | float]] = [[*_FIRST_HEADINGS, *_OUR_HEADINGS]]
    for question in questions:
        image = path_cell(question.image, references)
        label = joined([question.label], "never")
        rows.append([image, label, "", "yes", round(float(question.score), 3)])
    write_csv(path, rows)


def is_question_sheet(sheet: Sheet) -> bool:
    """Return whether it is a sheet of questions, or just such a sheet's first three columns."""
    if any(sheet.find(heading) is None for heading in _FIRST_HEADINGS):
        return False
    has_our_columns = any(sheet.find(heading) is not None for heading in _OUR_HEADINGS)
    return has_our_columns or len(sheet.headings) == len(_FIRST_HEADINGS)


def table_of_answers(sheet: Sheet, reading: Reading) -> LabelTable:
    """Return what the answers say. All else is unknown, and so is an empty answer."""
    rows = rows_of(sheet, sheet.named("image")[0])
    label_cells = sheet.cells(sheet.find("label"))
    labels_of_rows, _ = label_lists(label_cells, sheet.origin, reading.separator or ";")
    answers = answers_under(sheet, sheet.named("answer"), reading)
    asked_cells = sheet.cells(sheet.find("asked"))

    entries = []
    all_labels = []
    for index, row in enumerate(rows):
        labels = labels_of_rows[index]
        all_labels += labels
        if mark_of(asked_cells[index]) == "yes":
            row = replace(row, asked=frozenset(labels))
        (answer,) = answers[index]
        if answer == Answer.YES:
            entries.append(ImageAnswers(row, yes=labels, others=Answer.UNKNOWN))
        elif answer == Answer.NO:
            entries.append(ImageAnswers(row, yes=[], no=labels, others=Answer.UNKNOWN))
    table = LabelTable.from_entries(entries, dict.fromkeys(all_labels))
    return replace(table, how="one answer a row")
