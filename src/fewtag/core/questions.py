"""Sharing questions out among the labels."""

from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np

from fewtag._common.arrays import Floats, Mask


def take_turns(queues: Sequence[Iterator[int]], count: int) -> list[tuple[int, int]]:
    """Return up to `count` pairs of picture and label, taking from each label's queue in turn."""
    questions: list[tuple[int, int]] = []
    while len(questions) < count:
        asked_before = len(questions)
        for label, queue in enumerate(queues):
            for picture in islice(queue, 1):
                questions.append((picture, label))
            if len(questions) == count:
                break
        if len(questions) == asked_before:
            break
    return questions


def nearest_to_cut(scores: Floats, cut: float, unanswered: Mask) -> Iterator[int]:
    """Return the unanswered pictures, the most doubtful first. Both arrays are (pictures,)."""
    order = np.abs(scores - cut).argsort(kind="stable")
    return iter(order[unanswered[order]].tolist())
