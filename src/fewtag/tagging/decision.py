"""From a model's scores to tags: by groups, cuts and the answers that people gave."""

from dataclasses import dataclass, replace
from itertools import compress
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from fewtag._common.arrays import Floats, Mask
from fewtag.core.exclusive import MARGIN, compete
from fewtag.core.method import Prediction
from fewtag.labels.results import Box, Result
from fewtag.labels.table import Answer
from fewtag.tagging.rules import Rules

DOUBT_FROM = 0.2
"""No decision is in doubt with less than this chance of being wrong."""
DOUBTED_SHARE = 0.25
"""Doubts are for about this share of the pictures at most, or they would filter nothing."""


@dataclass(frozen=True)
class Verdicts:
    """What a tagger says of some pictures. Each array is (pictures, labels).

    answered: where the yes or no is a person's.
    boxes: (pictures, labels, 4), if the method can tell.
    """

    scores: Floats
    tags: Mask
    doubts: Mask
    answered: Mask
    boxes: Floats | None

    def result(self, row: int, image: Path, rules: Rules) -> Result:
        """Return one picture's row as a result."""
        labels = rules.vocabulary.names
        # Python goes through its own lists much faster than through an array.
        tags = list(compress(labels, self.tags[row].tolist()))
        answered = list(compress(labels, self.answered[row].tolist()))
        boxes = {}
        if tags and self.boxes is not None:
            for tag, box in zip(tags, self.boxes[row, self.tags[row]].tolist(), strict=True):
                boxes[tag] = rounded_box(*box)
        winners = {}
        for name, group in rules.groups.items():
            winners[name] = next((tag for tag in tags if tag in group.labels), None)
        return Result(
            image,
            tags,
            dict(zip(labels, self.scores[row].tolist(), strict=True)),
            "given" if answered else "predicted",
            boxes=boxes,
            doubts=list(compress(labels, self.doubts[row].tolist())),
            answered=answered,
            groups=winners,
        )


def decide(
    prediction: Prediction,
    rules: Rules,
    learned_cuts: Floats,
    answers: NDArray[np.uint8] | None = None,
    doubt_from: float = DOUBT_FROM,
) -> Verdicts:
    """Return the tags that a prediction gives.

    learned_cuts: (labels,), the method's own, which the rules may override.
    answers: (pictures, labels), of which the firm ones override the scores.
    """
    if answers is None:
        answers = np.zeros(prediction.scores.shape, np.uint8)
    yes = answers == Answer.YES
    answered = answers >= Answer.NO
    scores = np.where(answered, yes, prediction.scores.clip(MARGIN, 1 - MARGIN))
    scores, leading = compete(scores, rules.group_columns())
    tags = leading & (scores >= rules.cuts_from(learned_cuts))
    if prediction.tags is not None:
        tags = np.where(_has_rule(rules), tags, prediction.tags)
    tags = np.where(answered, yes, tags)
    doubts = _chance_of_error(scores, tags) >= doubt_from
    return Verdicts(scores, tags, doubts, answered, prediction.boxes)


def doubt_threshold(usual: Prediction, rules: Rules, learned_cuts: Floats) -> float:
    """Return the chance of being wrong from which a decision is in doubt.

    With many labels, nearly every picture has some unsure decision. So the threshold rises until
    only `DOUBTED_SHARE` of the `usual` pictures have a doubt. Moved cuts play no part, so that
    what a strict cut withholds is in doubt.
    """
    verdicts = decide(usual, replace(rules, cuts={}), learned_cuts)
    worst_chances = _chance_of_error(verdicts.scores, verdicts.tags).max(1)
    return max(DOUBT_FROM, float(np.quantile(worst_chances, 1 - DOUBTED_SHARE)))


def rounded_box(x0: float, y0: float, x1: float, y1: float) -> Box:
    """Return the box with no more digits than a result needs."""
    return round(x0, 4), round(y0, 4), round(x1, 4), round(y1, 4)


def _chance_of_error(scores: Floats, tags: Mask) -> Floats:
    return np.where(tags, 1 - scores, scores)


def _has_rule(rules: Rules) -> Mask:
    """Return which labels (labels,) have a moved cut or a group, which outranks a label count."""
    ruled = set(rules.cuts)
    for group in rules.groups.values():
        ruled.update(group.labels)
    return np.array([label in ruled for label in rules.vocabulary.names])
