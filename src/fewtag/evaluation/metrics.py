"""Comparing results with the truth, label by label."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import average_precision_score, precision_recall_fscore_support

from fewtag._common.errors import FewtagError, ImageError, listing
from fewtag.formats.locate import only_match
from fewtag.formats.reading import AUTOMATIC, Reading
from fewtag.formats.registry import read_labels, read_results
from fewtag.images.content import content_digest
from fewtag.images.references import PathIndex
from fewtag.labels.names import Vocabulary, label_key
from fewtag.labels.results import Result
from fewtag.labels.table import Answer, LabelTable, Row

Answers = NDArray[np.uint8]


class Case(NamedTuple):
    """One image under one label."""

    image: Path
    present: bool
    tagged: bool
    score: float | None


@dataclass(frozen=True)
class LabelFigures:
    """Shares from 0 to 1. `average_precision` is None without scores or without positives."""

    label: str
    positives: int
    precision: float
    recall: float
    f1: float
    average_precision: float | None
    cases: list[Case] = field(default_factory=list, repr=False)


@dataclass(frozen=True)
class Evaluation:
    """The figures, the number of images compared, and the numbers left out."""

    labels: list[LabelFigures]
    compared: int
    given: int
    errors: int
    without_truth: int

    def mean(self, figure: str) -> float | None:
        """The mean over the labels that have positives."""
        values = [getattr(label, figure) for label in self.labels if label.positives]
        return None if not values or None in values else float(np.mean(values))


def evaluate(results_file: Path, truth_file: Path, reading: Reading = AUTOMATIC) -> Evaluation:
    """Given and unreadable images are left out, as is all that the truth does not know."""
    read = read_results(results_file)
    truth = read_labels(truth_file, reading)
    predicted = [(row, result) for row, result in read if result.source == "predicted"]
    rows = [row for row, _ in predicted]
    # In a folder per label, a picture's labels are spread over its copies.
    matches = {} if truth.format == "folders" else _match_by_path(rows, truth)
    matches |= _match_by_content(
        {at: row for at, row in enumerate(rows) if at not in matches}, truth
    )
    if not matches:
        raise FewtagError(
            f"No predicted image of {results_file} is listed in {truth_file}. "
            "Give the truth for images that were not examples."
        )
    results = [predicted[index][1] for index in matches]
    answers = list(matches.values())
    names = Vocabulary(name for result in results for name in (*result.scores, *result.labels))
    if not any(result.scores for result in results):
        names = Vocabulary([*names.names, *truth.labels])
    if all(truth.vocabulary.find(name) is None for name in names.names):
        raise FewtagError(
            f"{truth_file} has none of the labels {listing(names.names)}. Use the same names."
        )
    tags = [set(map(label_key, result.labels)) for result in results]
    scores = [
        {label_key(name): result.scores[name] for name in result.scores} for result in results
    ]
    figures = []
    for name in names.names:
        column, key = truth.vocabulary.find(name), label_key(name)
        said = [Answer.NO if column is None else row[column] for row in answers]
        cases = [
            Case(
                results[at].image, bool(answer == Answer.YES), key in tags[at], scores[at].get(key)
            )
            for at, answer in enumerate(said)
            if answer != Answer.UNKNOWN
        ]
        figures.append(_figures(name, cases))
    return Evaluation(
        figures,
        compared=len(results),
        given=_count(read, "given"),
        errors=_count(read, "error"),
        without_truth=len(predicted) - len(results),
    )


def _count(read: list[tuple[Row, Result]], source: str) -> int:
    return sum(result.source == source for _, result in read)


def _figures(label: str, cases: list[Case]) -> LabelFigures:
    if not cases:
        return LabelFigures(label, 0, 0.0, 0.0, 0.0, None)
    _, present, tagged, scores = zip(*cases, strict=True)
    precision, recall, f1, _ = precision_recall_fscore_support(
        present, tagged, average="binary", zero_division=0
    )
    ranked = any(present) and np.isfinite(np.array(scores, float)).all()
    average = float(average_precision_score(present, scores)) if ranked else None
    return LabelFigures(
        label, sum(present), float(precision), float(recall), float(f1), average, cases
    )


def _match_by_path(rows: list[Row], truth: LabelTable) -> dict[int, Answers]:
    """The truth for each result that has the same path, or else the one path that ends alike."""
    truth = truth.merged([os.path.realpath(row.image) for row in truth.rows])
    reals = [Path(os.path.realpath(row.image)) for row in rows]
    paths, known = PathIndex(reals), {}
    for row, answers in zip(truth.rows, truth.answers, strict=True):
        real = Path(os.path.realpath(row.image))
        if os.path.lexists(real) or real in paths.ending_in(real):
            known[real] = answers
        elif found := only_match(row, paths):
            known.setdefault(found, answers)
    return {index: known[real] for index, real in enumerate(reals) if real in known}


def _match_by_content(rows: dict[int, Row], truth: LabelTable) -> dict[int, Answers]:
    """The truth for each result that is a copy of one of its pictures."""
    wanted = {index: digest for index, row in rows.items() if (digest := _digest(row))}
    if not wanted:
        return {}
    digests = [_digest(row) for row in truth.rows]
    known = dict(zip(dict.fromkeys(digests), truth.merged(digests).answers, strict=True))
    return {index: known[digest] for index, digest in wanted.items() if digest in known}


def _digest(row: Row) -> str | None:
    try:
        return content_digest(row.image)
    except ImageError:
        return None
