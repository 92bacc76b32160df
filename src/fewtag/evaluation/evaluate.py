"""`fewtag.evaluate`: how good tags are, judged by true labels."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from fewtag._common.errors import FewtagError, listing
from fewtag._common.files import PathLike
from fewtag.evaluation import metrics
from fewtag.evaluation.comparison import Comparison
from fewtag.evaluation.cuts import CertifiedCut, Targets, certify
from fewtag.evaluation.result_arrays import ResultArrays
from fewtag.formats.reading import Reading
from fewtag.formats.registry import read_labels, read_results
from fewtag.formats.tables.objects import read_objects
from fewtag.labels.names import split_label_list
from fewtag.labels.results import Result
from fewtag.labels.table import LabelTable


@dataclass(frozen=True)
class Evaluation:
    """The figures of each label and group by its name, and what was left out."""

    labels: dict[str, metrics.LabelFigures]
    groups: dict[str, metrics.GroupFigures]
    inspection: metrics.InspectionFigures | None
    """None unless the truth has pictures with no label."""
    doubts: metrics.DoubtFigures
    targets: Targets
    certified: dict[str, CertifiedCut]
    """For each group, and each label outside one. It is empty without a target."""
    compared: int
    """The number of images that the figures are about."""
    given: int
    """The pairs of an image and a label that were left out, since a person had answered them."""
    errors: int
    without_truth: int
    comparison: Comparison = field(repr=False, compare=False)

    def mean(self, figure: str) -> float | None:
        """Return the mean of a figure, such as "f1", over the labels that have positives."""
        values = [getattr(label, figure) for label in self.labels.values() if label.positives]
        if not values or None in values:
            return None
        return float(np.mean(values))

    @property
    def cuts(self) -> dict[str, float]:
        """Return the cuts that are shown to reach the targets, as `Tagger.set_cuts` takes them."""
        cuts = {}
        for certified in self.certified.values():
            if certified.cut is not None:
                cuts.update(dict.fromkeys(certified.labels, certified.cut))
        return cuts


def evaluate(
    results: PathLike | Iterable[Result],
    truth: Any,
    *,
    precision: float | None = None,
    recall: float | None = None,
    confidence: float = 0.9,
    groups: Mapping[str, Iterable[str] | None] | None = None,
    read: Mapping[str, str] | None = None,
) -> Evaluation:
    """Compare tags with the truth, and find the cuts that reach a precision or a recall.

    results: a file from `fewtag tag`, or what `Tagger.tag` yields.
    truth: a label file or folder, or labels in any form that `Tagger.fit` takes. Pictures in
        memory are matched by their position.
    groups: the labels of groups, beside those that the results name.
    read: the keys and values of `--read`, for the truth.

    Unreadable images and the answers that the tagger was given are left out, as is all that the
    truth does not know.
    """
    targets = Targets(precision, recall, confidence)
    reading = Reading.of(read)
    arrays = _read_results(results, reading)
    members = _group_members(arrays, groups or {})
    table = _read_truth(truth, replace(reading, known_groups=tuple(members)))
    if np.isnan(arrays.scores).all():
        # Without scores, a label that no picture got would not be seen at all.
        arrays = arrays.with_labels(table.labels)
    comparison = Comparison.of(arrays, table)

    is_compared = comparison.is_listed & ~arrays.answered.all(1)
    if not is_compared.any():
        raise FewtagError(
            f"No predicted image of {_name(results, 'the results')} is listed in "
            f"{_name(truth, 'the truth')}. Give the truth for images that were not examples."
        )
    inspection = metrics.inspection_figures(comparison)
    labels = arrays.vocabulary.names
    # One label for all that is unusual needs no name in the truth, and sound parts have none.
    needs_no_names = inspection is not None and (len(labels) == 1 or not table.labels)
    if not comparison.is_named.any() and not needs_no_names:
        raise FewtagError(
            f"None of the labels {listing(labels)} is in {_name(truth, 'the truth')}. "
            "Use the same names."
        )

    label_figures = {}
    for column, label in enumerate(labels):
        label_figures[label] = metrics.label_figures(comparison.of_label(column))
    group_figures = _group_figures(comparison, members, table)
    has_target = precision is not None or recall is not None
    return Evaluation(
        label_figures,
        group_figures,
        inspection,
        metrics.doubt_figures(comparison),
        targets,
        certified=_certified(comparison, group_figures, targets) if has_target else {},
        compared=int(is_compared.sum()),
        given=int(arrays.answered[comparison.is_listed].sum()),
        errors=arrays.errors,
        without_truth=int((~comparison.is_listed).sum()),
        comparison=comparison,
    )


def _name(source: object, otherwise: str) -> str:
    return str(source) if isinstance(source, str | os.PathLike) else otherwise


def _read_results(results: PathLike | Iterable[Result], reading: Reading) -> ResultArrays:
    if isinstance(results, str | os.PathLike):
        return ResultArrays.of(
            result for _, result in read_results(Path(results), reading.encoding)
        )
    return ResultArrays.of(results)


def _read_truth(truth: Any, reading: Reading) -> LabelTable:
    if isinstance(truth, str | os.PathLike):
        return read_labels(Path(truth), reading)
    is_list = isinstance(truth, list | tuple) and len(truth) > 0
    if is_list and all(isinstance(item, str | os.PathLike) for item in truth):
        return LabelTable.concat([read_labels(Path(path), reading) for path in truth])
    table, _ = read_objects(truth, reading)
    return table


def _group_members(
    arrays: ResultArrays, groups: Mapping[str, Iterable[str] | None]
) -> dict[str, list[str]]:
    """Return the labels of each group that the user or the results name."""
    members = {}
    for group, labels in groups.items():
        members[group] = split_label_list(labels) if isinstance(labels, str) else list(labels or [])
    for group, chosen_labels in arrays.groups.items():
        members[group] = members.get(group, []) + chosen_labels
    return members


def _group_figures(
    comparison: Comparison, members: dict[str, list[str]], truth: LabelTable
) -> dict[str, metrics.GroupFigures]:
    """A column of the truth can name a group's labels that no picture got."""
    figures_of_group = {}
    for group, labels in members.items():
        all_labels = labels + truth.fields.get(group, [])
        distinct_columns = dict.fromkeys(map(comparison.results.vocabulary.find, all_labels))
        columns = [column for column in distinct_columns if column is not None]
        figures = metrics.group_figures(comparison, columns) if columns else None
        if figures:
            figures_of_group[group] = figures
    return figures_of_group


def _certified(
    comparison: Comparison, groups: dict[str, metrics.GroupFigures], targets: Targets
) -> dict[str, CertifiedCut]:
    """A group's labels share one cut, below which its best label is withheld."""
    vocabulary = comparison.results.vocabulary
    certified = {}
    grouped_labels = set()
    for group, figures in groups.items():
        columns = [vocabulary.column(label) for label in figures.labels]
        name = group if vocabulary.find(group) is None else f"{group} (group)"
        certified[name] = certify(figures.labels, comparison.of_group(columns), targets)
        grouped_labels.update(figures.labels)
    for column, label in enumerate(vocabulary.names):
        if label not in grouped_labels:
            certified[label] = certify([label], comparison.of_label(column), targets)
    return certified
