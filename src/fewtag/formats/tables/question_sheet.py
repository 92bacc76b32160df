"""Writing the sheet of questions. Once filled in, it is read like any `image,label,answer`."""

from collections.abc import Iterable
from pathlib import Path

from fewtag._common.files import real
from fewtag.formats.tables.plain import path_cell, write_csv
from fewtag.formats.tables.separators import joined
from fewtag.formats.text import references_in
from fewtag.labels.results import Question


def write_questions(questions: Iterable[Question], path: Path) -> None:
    """Write a CSV file with a row for each question, whose `answer` a person fills in.

    `asked` tells a reader that fewtag chose the picture, and `estimate` is the tagger's score.
    """
    references = references_in(real(path).parent)
    rows: list[list[str | float]] = [["image", "label", "answer", "asked", "estimate"]]
    for question in questions:
        image = path_cell(question.image, references)
        label = joined([question.label], "never")
        rows.append([image, label, "", "yes", round(float(question.score), 3)])
    write_csv(path, rows)
