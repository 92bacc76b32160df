"""An evaluation in words and tables, the same in the terminal and in a report."""

from collections.abc import Sequence
from operator import attrgetter
from typing import NamedTuple

from fewtag.evaluation.metrics import Evaluation
from fewtag.evaluation.precision import Certified

_FIGURES = ("precision", "recall", "f1", "average_precision", "chance")


class Table(NamedTuple):
    headings: list[str]
    rows: list[list[str]]
    notes: list[str]


def figure_tables(found: Evaluation) -> list[Table]:
    """The labels' table, and the groups' if there are any."""
    rows = [
        [one.label, str(one.positives), *map(_percent, attrgetter(*_FIGURES)(one)), str(one.tagged)]
        for one in found.labels
    ]
    rows.append(["mean", "", *(_percent(found.mean(name)) for name in _FIGURES), ""])
    notes = [
        f"Compared {found.compared:,} images. Left out: {found.given:,} given answers, "
        f"{found.errors:,} unreadable images, {found.without_truth:,} not in the truth.",
        *_on_doubts(found),
    ]
    headings = ["label", "positives", "precision", "recall", "F1", "AP", "chance", "tagged"]
    tables = [Table(headings, rows, notes)]
    if found.groups:
        rows = [
            [one.group, str(len(one.cases)), _percent(one.accuracy), _percent(one.chance)]
            for one in found.groups
        ]
        tables.append(Table(["group", "images", "accuracy", "chance"], rows, []))
    return tables


def cut_table(cuts: Sequence[Certified], precision: float, confidence: float) -> Table:
    rows = []
    for one in cuts:
        if one.cut is not None:
            figures = [
                f"{one.cut:.6g}",
                str(one.tagged),
                *map(_percent, (one.precision, one.recall)),
            ]
            rows.append([one.name, *figures, "reached"])
        elif not one.positives:
            rows.append([one.name, *"----", "needs answers for pictures that show it"])
        elif one.more_needed is None:
            rows.append([one.name, *"----", "out of reach: give it more examples"])
        else:
            rows.append([one.name, *"----", f"needs about {one.more_needed:,} more answers"])
    note = (
        f"With {100 * confidence:g}% confidence, at least {100 * precision:g}% of the tags from "
        "each cut up are right, on new pictures drawn like these."
    )
    return Table(
        ["label or group", "cut", "tagged", "precision", "recall", "verdict"], rows, [note]
    )


def _on_doubts(found: Evaluation) -> list[str]:
    cases = [case for label in found.labels for case in label.cases]
    doubts = [case for case in cases if case.doubted]
    if not doubts:
        return []
    wrong, caught = (sum(one.present != one.tagged for one in part) for part in (cases, doubts))
    return [
        f"In doubt: {len(doubts):,} of {len(cases):,} decisions ({len(doubts) / len(cases):.1%}). "
        f"Checking those finds {caught:,} of the {wrong:,} mistakes."
    ]


def _percent(share: float | None) -> str:
    return "-" if share is None else f"{100 * share:.1f}"
