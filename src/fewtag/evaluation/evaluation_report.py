"""The report of an evaluation: its tables, and each label's pictures, mistakes and curve."""

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
from sklearn.metrics import precision_recall_curve

from fewtag._common.arrays import Indices
from fewtag._common.errors import listing
from fewtag.evaluation import page_parts
from fewtag.evaluation.comparison import Comparison, Decisions
from fewtag.evaluation.evaluate import Evaluation
from fewtag.evaluation.page_parts import MOST_LABELS_PICTURED, PICTURES_IN_A_ROW, ScoredPicture
from fewtag.evaluation.report import PICTURE_LEGEND, ReportPage
from fewtag.evaluation.wording import text_tables

_FIGURE_LEGEND = {
    "Positives": "The compared pictures that truly show the label.",
    "Precision": "The percentage of the tags that are right.",
    "Recall": "The percentage of the positives that were tagged.",
    "F1": "Precision and recall in one figure, which is high only if both are.",
    "AP": "Average precision: how well the scores put the positives first, whatever the cut. "
    "100 is a perfect order.",
    "Chance": "What guessing would get: for a label the AP of a random order, which is the share "
    "of positives, and for a group the accuracy of always giving the commonest answer.",
}
_CURVE_POINTS = 200


def write_evaluation(
    page: ReportPage, evaluation: Evaluation, cautions: Sequence[str], about: Mapping[str, str]
) -> None:
    """Write the report. `about` names the files. All its pictures are of the compared images."""
    about = {"Pictures": _folders_of(evaluation.comparison.results.images), **about}
    page.write_page("Evaluation", _parts(evaluation), cautions, about)


def _folders_of(images: list[str]) -> str:
    """Return the deepest folder that holds all the images, or their folders if there is none."""
    folders = sorted({os.path.dirname(image) for image in images})  # noqa: PTH120 (it is faster)
    try:
        return os.path.commonpath(folders)
    except ValueError:
        return listing(folders)


def _parts(evaluation: Evaluation) -> Iterator[str]:
    for number, table in enumerate(text_tables(evaluation)):
        label_rows = len(evaluation.labels) if number == 0 else 0
        yield page_parts.table(table.headings, table.rows, label_rows)
        yield from map(page_parts.paragraph, table.notes)
    yield page_parts.definitions(_FIGURE_LEGEND | PICTURE_LEGEND)

    labels = list(evaluation.labels)
    for column, label in enumerate(labels[:MOST_LABELS_PICTURED]):
        yield page_parts.label_heading(column, label)
        figures = evaluation.labels[label]
        if not figures.compared:
            yield page_parts.paragraph("The truth says nothing of this label.")
            continue
        decisions = evaluation.comparison.of_label(column)
        yield from _pictures(evaluation.comparison, column, decisions)
        if figures.average_precision is not None:
            yield _curve(decisions, figures.precision or 0, figures.recall or 0)
    yield page_parts.closing(len(labels))


def _pictures(comparison: Comparison, column: int, decisions: Decisions) -> Iterator[str]:
    """Yield the rows of one label's best and borderline pictures, and of its worst mistakes."""
    results = comparison.results
    # Without scores, a tag counts as 1.
    scores = np.where(np.isnan(decisions.scores), decisions.tagged, decisions.scores)

    def first_few(indices: Indices) -> list[ScoredPicture]:
        pictures = []
        for index in indices[:PICTURES_IN_A_ROW]:
            row = int(decisions.rows[index])
            image = Path(results.images[row])
            pictures.append(ScoredPicture(float(scores[index]), image, results.box(row, column)))
        return pictures

    best_first = np.argsort(-scores, kind="stable")
    tagged = best_first[decisions.tagged[best_first]]
    left_out = best_first[~decisions.tagged[best_first]]
    just_tagged = tagged[-PICTURES_IN_A_ROW:]
    yield page_parts.ranking(first_few(tagged), first_few(just_tagged), first_few(left_out))

    wrong = tagged[~decisions.present[tagged]]
    missed = left_out[decisions.present[left_out]]
    yield page_parts.picture_row("Worst mistakes: tagged wrongly", first_few(wrong))
    yield page_parts.picture_row("Worst mistakes: missed", first_few(missed[::-1]))


def _curve(decisions: Decisions, precision: float, recall: float) -> str:
    """Return a drawing of precision against recall, with a dot for the tags as they are."""
    precisions, recalls, _ = precision_recall_curve(decisions.present, decisions.scores)
    # Points between two of the same recall lie on a straight line.
    differs_from_last = np.diff(recalls, prepend=2) != 0
    differs_from_next = np.diff(recalls, append=-1) != 0
    corners = np.flatnonzero(differs_from_last | differs_from_next)
    step = len(corners) // _CURVE_POINTS + 1
    points = []
    for corner in corners[::step]:
        points.append(f"{100 * recalls[corner]:.1f},{100 - 100 * precisions[corner]:.1f}")
    return (
        "<h3>Precision against recall, for every possible cut. The dot is the cut in use.</h3>"
        '<svg viewBox="-16 -4 122 118" role="img">'
        '<rect width="100" height="100" stroke-width=".4"/><text x="-7" y="106">0</text>'
        '<text x="-6" y="4">1</text><text x="97" y="108">1</text><text x="42" y="109">recall</text>'
        '<text transform="rotate(-90)" x="-63" y="-5">precision</text>'
        f'<polyline points="{" ".join(points)}" stroke="#4b7bf0"/>'
        '<circle r="2" fill="#e0662c" stroke="none" '
        f'cx="{100 * recall:.1f}" cy="{100 - 100 * precision:.1f}"/></svg>'
    )
