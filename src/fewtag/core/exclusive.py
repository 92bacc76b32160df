"""Deciding among labels that exclude each other."""

from collections.abc import Sequence

import numpy as np

from fewtag._common.arrays import Floats, Mask, logit, softmax
from fewtag.core.task import Group

MARGIN = 1e-15
"""A predicted score keeps this far from 0 and 1, which are a person's answers."""


def compete(scores: Floats, groups: Sequence[Group]) -> tuple[Floats, Mask]:
    """Return the scores given the groups, and where no rival beats a label: (images, labels).

    A group's scores are shared out by their odds. They sum to 1 where one label is required, and
    otherwise to what they did before, up to 1. A score of exactly 0 or 1 stands.
    """
    scores = scores.copy()
    leading = np.ones(scores.shape, bool)
    for group in groups:
        columns = list(group.columns)
        members = scores[:, columns]
        is_possible = members > 0
        is_certain = members == 1
        shares = np.where(is_possible, softmax(logit(members, MARGIN), 1), 0)
        shares = np.where(is_certain.any(1, keepdims=True), is_certain, shares)
        shares /= shares.sum(1, keepdims=True).clip(1e-300)
        total = 1 if group.required else members.sum(1, keepdims=True).clip(max=1)
        scores[:, columns] = shares * total
        is_best = np.arange(len(columns)) == shares.argmax(1)[:, None]
        leading[:, columns] = is_best & is_possible
    return scores, leading
