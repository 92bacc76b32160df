"""Choosing the questions that teach the most."""

import numpy as np
from numpy.typing import NDArray

from fewtag._common.arrays import Floats, Indices, unit
from fewtag.labels.table import Answer

CANDIDATES = 200
# A yes teaches more than a no, so the best question is somewhat likelier than even.
_BEST_CHANCE = 0.55
_NOVELTY = 0.6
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
) -> list[int]:
    """Up to `count` of the `candidates`: in doubt, and unlike the pictures already answered.

    chances and answers, for one label, are (pictures,). wholes: (pictures, dim).
    """
    p = chances[candidates]
    doubt = p**_BEST_CHANCE * (1 - p) ** (1 - _BEST_CHANCE)
    shortlist = np.argsort(-doubt, kind="stable")[:CANDIDATES]
    rows, value = candidates[shortlist], doubt[shortlist]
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
