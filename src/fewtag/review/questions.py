"""Choosing the questions that teach the most."""

import numpy as np
from numpy.typing import NDArray

from fewtag._common.arrays import Floats, Indices, unit
from fewtag.labels.table import Answer

CANDIDATES = 200
# At first a yes teaches the most. Between these counts of yeses, doubt comes to matter as much.
_DOUBT_BY_YESES = ((3, 15), (0.0, 0.8))
# Yeses for only the likeliest pictures would make the tagger think that all others are noes.
_LUCK = 0.35
_NOVELTY = 0.4
# A label that the folder lacks must not take every turn.
_NO_AS_YES = 0.1


def turns(answers: NDArray[np.uint8], left: Indices, count: int) -> list[int]:
    """The label of each of the next `count` questions. Those with the fewest yeses gain most.

    answers: (pictures, labels). left: (labels,), how many questions each label still has.
    """
    yes, no, left = (answers == Answer.YES).sum(0), (answers == Answer.NO).sum(0), left.copy()
    standing, likely = yes + _NO_AS_YES * no, yes / (yes + no + 1)
    order = []
    for _ in range(min(count, int(left.sum()))):
        order.append(label := int(np.where(left > 0, standing, np.inf).argmin()))
        standing[label] += likely[label] + _NO_AS_YES * (1 - likely[label])
        left[label] -= 1
    return order


def best_questions(
    chances: Floats,
    answers: NDArray[np.uint8],
    candidates: Indices,
    wholes: Floats,
    count: int,
    random: np.random.Generator,
) -> list[int]:
    """Up to `count` of the `candidates`: likely or in doubt, and unlike those already answered.

    chances and answers, for one label, are (pictures,). wholes: (pictures, dim).
    """
    p = chances[candidates]
    doubt = np.interp((answers == Answer.YES).sum(), *_DOUBT_BY_YESES)
    luck = random.exponential(size=len(chances))[candidates] ** -_LUCK
    worth = p * (1 - p) ** doubt * luck
    shortlist = np.argsort(-worth, kind="stable")[:CANDIDATES]
    rows, value = candidates[shortlist], worth[shortlist]
    if not len(rows):
        return []
    usual = unit(wholes[candidates[:CANDIDATES]]).mean(0)
    vectors, known = (
        unit(unit(wholes[at]) - usual) for at in (rows, np.flatnonzero(answers >= Answer.NO))
    )
    likeness = (vectors @ known.T).max(1, initial=0)
    chosen = []
    for _ in range(min(count, len(rows))):
        best = int((value * (1.001 - likeness) ** _NOVELTY).argmax())
        chosen.append(int(rows[best]))
        likeness = np.maximum(likeness, vectors @ vectors[best])
        value[best] = -1
    return chosen
