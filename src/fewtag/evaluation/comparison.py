"""The tagger's decisions beside the truth, for each pair of an image and a label."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fewtag._common.arrays import Floats, Indices, Mask
from fewtag.evaluation.matching import true_answers
from fewtag.evaluation.result_arrays import ResultArrays
from fewtag.labels.table import Answer, LabelTable


@dataclass(frozen=True)
class Decisions:
    """The decisions on one label, or on one group's best label. The arrays are (images,)."""

    rows: Indices
    """Where the images stand among the results."""
    scores: Floats
    tagged: Mask
    present: Mask
    """Whether the image shows the label."""
    positives: int
    """How many of the images show the label, or any label of the group."""


@dataclass(frozen=True)
class Comparison:
    """The results, and what the truth says of them."""

    results: ResultArrays
    is_listed: Mask
    """(images,): whether the truth has the image."""
    is_named: Mask
    """(labels,): whether the truth has the label."""
    is_judged: Mask
    """(images, labels): where the truth has an answer, and the tagger was not given one."""
    present: Mask
    """(images, labels): where the truth says yes."""
    shows_any_label: Mask
    """(images,): whether the truth gives it a label, if only one that the results lack."""
    shows_no_label: Mask
    """(images,): whether the truth says that it has none of its labels."""

    @classmethod
    def of(cls, results: ResultArrays, truth: LabelTable) -> "Comparison":
        """Match results with the truth. A label that the truth never names is unknown."""
        is_listed, all_answers = true_answers(results.images, truth)
        is_named = np.zeros(len(results.vocabulary.names), bool)
        answers = np.full(results.tags.shape, Answer.UNKNOWN, np.uint8)
        for column, label in enumerate(results.vocabulary.names):
            truth_column = truth.vocabulary.find(label)
            if truth_column is not None:
                is_named[column] = True
                answers[:, column] = all_answers[:, truth_column]
        return cls(
            results,
            is_listed,
            is_named,
            is_judged=(answers != Answer.UNKNOWN) & ~results.answered,
            present=answers == Answer.YES,
            shows_any_label=(all_answers == Answer.YES).any(1),
            shows_no_label=is_listed & _are_all_absent(all_answers),
        )

    def of_label(self, column: int) -> Decisions:
        """Return the decisions on a label that can be judged."""
        rows = np.flatnonzero(self.is_judged[:, column])
        present = self.present[rows, column]
        scores = self.results.scores[rows, column]
        return Decisions(rows, scores, self.results.tags[rows, column], present, int(present.sum()))

    def of_group(self, columns: Sequence[int]) -> Decisions:
        """Return the decisions on a group's best label, whether or not a cut has withheld it.

        They cover the images whose truth is known: a yes, or a no for all that the truth names.
        """
        is_judged = self.is_judged[:, columns]
        present = self.present[:, columns] & is_judged
        is_all_known = is_judged[:, self.is_named[columns]].all(1) & is_judged.any(1)
        rows = np.flatnonzero(present.any(1) | is_all_known)
        present = present[rows]
        tags = self.results.tags[:, columns][rows]
        scores = self.results.scores[:, columns][rows]

        best = np.where(np.isnan(scores), tags, scores).argmax(1)
        each = np.arange(len(rows))
        positives = int(present.any(1).sum())
        tagged = np.asarray(tags.any(1))
        return Decisions(rows, scores[each, best], tagged, present[each, best], positives)


def _are_all_absent(answers: NDArray[np.uint8]) -> Mask:
    """Return for each row (images, labels) whether it has neither a yes nor an unknown."""
    return ((answers != Answer.YES) & (answers != Answer.UNKNOWN)).all(1)
