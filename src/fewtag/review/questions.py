"""Choosing the questions that teach the most."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import normalize

from fewtag.labels.table import Answer

_CANDIDATES = 200
# A yes teaches more than a no, so the best question is somewhat likelier than even.
_BEST_CHANCE = 0.55
_NOVELTY = 0.6
# A label that the folder lacks must not take every turn.
_NO_AS_YES = 0.1


def turns(answers: NDArray[np.uint8], left: NDArray[np.intp], count: int) -> list[int]:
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
    chances: NDArray[np.float64],
    answers: NDArray[np.uint8],
    candidates: NDArray[np.intp],
    wholes: Tensor,
    count: int,
) -> list[int]:
    """Up to `count` of the `candidates`: in doubt, and unlike the pictures already answered.

    chances and answers, for one label, are (pictures,). wholes: (pictures, dim).
    """
    p = chances[candidates]
    doubt = p**_BEST_CHANCE * (1 - p) ** (1 - _BEST_CHANCE)
    shortlist = np.argsort(-doubt, kind="stable")[:_CANDIDATES]
    rows, value = candidates[shortlist], torch.from_numpy(doubt[shortlist]).float()
    if not len(rows):
        return []
    usual = normalize(wholes[candidates[:_CANDIDATES]]).mean(0)
    vectors, known = (
        normalize(normalize(wholes[at]) - usual)
        for at in (rows, np.flatnonzero(answers >= Answer.NO))
    )
    likeness = torch.cat([vectors @ known.T, torch.zeros(len(rows), 1)], 1).amax(1)
    chosen = []
    for _ in range(min(count, len(rows))):
        best = int((value * (1.001 - likeness) ** _NOVELTY).argmax())
        chosen.append(int(rows[best]))
        likeness = likeness.maximum(vectors @ vectors[best])
        value[best] = -1
    return chosen
