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
