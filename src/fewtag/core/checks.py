"""Judging each label by how its own examples rank when they are held out."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from fewtag._common.arrays import Floats
from fewtag.core.thresholds import Evidence

FEWEST_TO_JUDGE = 3
RELIABLE_FROM = 0.8
_SIDES: tuple[Literal["left", "right"], ...] = ("left", "right")


@dataclass(frozen=True)
class Check:
    """`separation`: how often a held-out example outranks an image without the label.

    That is the out-of-fold AUC: 0.5 for chance, and None where there are too few examples to tell.
    """

    examples: int
    separation: float | None

    @property
    def unreliable(self) -> bool:
        return self.separation is not None and self.separation < RELIABLE_FROM


def check_labels(evidence: Evidence) -> list[Check]:
    found = zip(evidence.present.sum(0).tolist(), out_of_fold_auc(evidence).tolist(), strict=True)
    return [Check(int(shots), auc if shots >= FEWEST_TO_JUDGE else None) for shots, auc in found]


def out_of_fold_auc(evidence: Evidence) -> Floats:
    """(labels,), however few examples there are; 0.5 with none."""
    shares = np.full(evidence.out_of_fold.shape[1], 0.5)
    for label, scores in enumerate(evidence.out_of_fold.T):
        positives = scores[evidence.present[:, label] > 0]
        negatives = scores[evidence.absent[:, label] > 0]
        if len(negatives) < FEWEST_TO_JUDGE:
            negatives = evidence.background[:, label]
        if len(positives):
            below, up_to = (np.sort(negatives).searchsorted(positives, side) for side in _SIDES)
            shares[label] = (below + up_to).mean() / (2 * len(negatives))
    return shares
