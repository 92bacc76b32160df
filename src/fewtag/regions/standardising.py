"""Giving scores a mean of 0 and a spread of 1 over the usual pictures."""

import numpy as np

from fewtag._common.arrays import Floats

_FLAT = 1e-14


def reciprocal_spread(variance: Floats) -> Floats:
    """Return 1 over the standard deviation, or 0 for something that does not vary."""
    return np.where(variance > _FLAT, 1 / np.sqrt(np.maximum(variance, _FLAT)), 0)


def standardiser(usual: Floats) -> tuple[Floats, Floats]:
    """Return the factor and the offset, each (labels,), that standardise `usual` (n, labels)."""
    factor = reciprocal_spread(usual.var(0))
    return factor, -usual.mean(0) * factor


def standardised(scores: Floats, usual: Floats) -> Floats:
    """Return `scores` (pictures, ...) standardised by the mean and spread of `usual` (n, ...)."""
    return (scores - usual.mean(0)) * reciprocal_spread(usual.var(0))
