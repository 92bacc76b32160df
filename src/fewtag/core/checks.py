"""Judging each label by how its own examples rank when they are held out."""

from dataclasses import dataclass

import torch
from torch import Tensor

from fewtag.core.thresholds import Evidence

FEWEST_TO_JUDGE = 3
RELIABLE_FROM = 0.8


@dataclass(frozen=True)
class Check:
    """`separation`: how often a held-out example outranks an image without the label.

    It is 0.5 for chance, and None where there are too few examples to tell.
    """

    examples: int
    separation: float | None

    @property
    def unreliable(self) -> bool:
        return self.separation is not None and self.separation < RELIABLE_FROM


def check_labels(evidence: Evidence) -> list[Check]:
    found = zip(evidence.present.sum(0).int().tolist(), separation(evidence).tolist(), strict=True)
    return [Check(shots, share if shots >= FEWEST_TO_JUDGE else None) for shots, share in found]


def separation(evidence: Evidence) -> Tensor:
    """(labels,): `Check.separation`, however few examples there are; 0.5 with none."""
    shares = torch.full(evidence.held_out.shape[1:], 0.5)
    for label, scores in enumerate(evidence.held_out.T):
        positives = scores[evidence.present[:, label] > 0]
        negatives = scores[evidence.absent[:, label] > 0]
        if len(negatives) < FEWEST_TO_JUDGE:
            negatives = evidence.background[:, label]
        if len(positives):
            shares[label] = ((positives[:, None] - negatives).sign().mean() + 1) / 2
    return shares
