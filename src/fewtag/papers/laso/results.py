"""The form of the figures of LaSO's tests."""

from dataclasses import dataclass
from typing import Self, TypeAlias

from torch import Tensor

from fewtag.papers.metrics import student_interval


@dataclass(frozen=True)
class Estimate:
    """A percentage, with its 95% interval where it has one."""

    value: float
    interval: tuple[float, float] | None = None

    @classmethod
    def from_bootstrap(cls, shares: Tensor) -> Self:
        """Return the estimate of a share from 0 to 1.

        shares: (1 + resamples,), on the data itself and then on each resample of it.
        """
        share = float(shares[0])
        half_width = 1.96 * float(shares[1:].std())
        return cls(100 * share, (100 * (share - half_width), 100 * (share + half_width)))

    @classmethod
    def from_repeats(cls, percentages: Tensor) -> Self:
        """Return the mean of a few independent `percentages` (repeats,)."""
        return cls(float(percentages.mean()), student_interval(percentages))


EstimateTable: TypeAlias = dict[str, dict[str, Estimate]]
"""Estimates by row, and then by column."""


def chance_map(truth: Tensor) -> Estimate:
    """Return the per-class mAP of random scores: the mean share of images that show a class.

    truth: (images, classes). Classes with no positive are left out, as they are from the mAP.
    """
    has_a_positive = truth.any(0)
    return Estimate(100 * float(truth[:, has_a_positive].mean()))
