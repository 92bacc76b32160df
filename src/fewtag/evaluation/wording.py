"""An evaluation in words and tables, the same in the terminal and in a report."""

from typing import NamedTuple

from fewtag._common.errors import listing
from fewtag.evaluation.cuts import CertifiedCut
from fewtag.evaluation.evaluate import Evaluation
from fewtag.evaluation.metrics import DoubtFigures, InspectionFigures

_FIGURES = ("precision", "recall", "f1", "average_precision", "chance")
_NOTHING = "-"


class TextTable(NamedTuple):
    """A table that is ready to be shown, with the sentences that follow it."""

    headings: list[str]
    rows: list[list[str]]
    notes: list[str]


def text_tables(evaluation: Evaluation) -> list[TextTable]:
    """Return the labels' table, and then those of the groups and the cuts, if there are any."""
    tables = [_label_table(evaluation)]
    if evaluation.groups:
        tables.append(_group_table(evaluation))
    if evaluation.certified:
        tables.append(_cut_table(evaluation))
    return tables


def _label_table(evaluation: Evaluation) -> TextTable:
    headings = ["label", "positives", "precision", "recall", "F1", "AP", "chance", "tagged"]
    rows = []
    for label, figures in evaluation.labels.items():
        if figures.compared:
            shares = [_percent(getattr(figures, name)) for name in _FIGURES]
            rows.append([label, str(figures.positives), *shares, str(figures.tagged)])
        else:
            rows.append([label] + [_NOTHING] * (len(headings) - 1))
    means = [_percent(evaluation.mean(name)) for name in _FIGURES]
    rows.append(["mean", "", *means, ""])

    notes = [
        f"Compared {evaluation.compared:,} images. Left out: {evaluation.given:,} given answers, "
        f"{evaluation.errors:,} unreadable images, {evaluation.without_truth:,} not in the truth."
    ]
    unjudged = [label for label, figures in evaluation.labels.items() if not figures.compared]
    if unjudged:
        notes.append(f"Not judged, since the truth says nothing of them: {listing(unjudged)}.")
    if evaluation.inspection:
        notes += _on_inspection(evaluation.inspection)
    if evaluation.doubts.doubted:
        notes.append(_on_doubts(evaluation.doubts))
    return TextTable(headings, rows, notes)


def _on_inspection(figures: InspectionFigures) -> list[str]:
    notes = []
    if figures.flawed:
        notes.append(
            "Pictures with a label that got any tag (in inspection, flawed parts caught): "
            f"{_part(figures.caught, figures.flawed)}."
        )
    notes.append(
        "Pictures with no label that got a tag (in inspection, sound parts rejected): "
        f"{_part(figures.rejected, figures.sound)}."
    )
    return notes


def _on_doubts(figures: DoubtFigures) -> str:
    share = figures.doubted / figures.decisions
    return (
        f"In doubt: {figures.doubted:,} of {figures.decisions:,} decisions ({share:.1%}). "
        f"Checking those finds {figures.doubted_mistakes:,} of the {figures.mistakes:,} mistakes."
    )


def _group_table(evaluation: Evaluation) -> TextTable:
    rows = []
    for group, figures in evaluation.groups.items():
        shares = [_percent(figures.accuracy), _percent(figures.chance)]
        rows.append([group, str(figures.compared), *shares])
    return TextTable(["group", "images", "accuracy", "chance"], rows, [])


def _cut_table(evaluation: Evaluation) -> TextTable:
    rows = []
    for name, certified in evaluation.certified.items():
        if certified.cut is None:
            rows.append([name, _NOTHING, _NOTHING, _NOTHING, _NOTHING, _advice(certified)])
        else:
            shares = [_percent(certified.precision), _percent(certified.recall)]
            rows.append([name, f"{certified.cut:.6g}", str(certified.tagged), *shares, "reached"])

    targets = evaluation.targets
    promises = []
    if targets.precision is not None:
        promises.append(f"at least {100 * targets.precision:g}% of the tags are right")
    if targets.recall is not None:
        promises.append(f"at least {100 * targets.recall:g}% of the positives are tagged")
    note = (
        f"With {100 * targets.confidence:g}% confidence, {' and '.join(promises)} from each cut "
        "up, on new pictures drawn like these."
    )
    headings = ["label or group", "cut", "tagged", "precision", "recall", "verdict"]
    return TextTable(headings, rows, [note])


def _advice(certified: CertifiedCut) -> str:
    if certified.needs == "answers":
        return f"needs about {certified.more_answers:,} more answers"
    if certified.needs == "positives":
        return "needs answers for more pictures that show it"
    return "out of reach: add examples"


def _part(count: int, total: int) -> str:
    return f"{count:,} of {total:,} ({count / total:.1%})"


def _percent(share: float | None) -> str:
    return _NOTHING if share is None else f"{100 * share:.1f}"
