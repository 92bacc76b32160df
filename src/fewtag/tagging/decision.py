"""From a model's scores to tags: by groups, cuts and the answers that people gave."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from itertools import compress
from pathlib import Path
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from fewtag._common.arrays import Floats, Mask
from fewtag._common.errors import FewtagError
from fewtag.core.exclusive import MARGIN, compete
from fewtag.core.method import Prediction
from fewtag.core.task import Group
from fewtag.labels.groups import Groups
from fewtag.labels.names import Vocabulary
from fewtag.labels.results import Box, Result
from fewtag.labels.table import Answer

GroupsLike: TypeAlias = Mapping[str, Iterable[str] | None] | Iterable[str]
"""Each group's labels by its name. A name with none stands for that column of the examples."""
DOUBT_FROM = 0.2
"""A label is in doubt when its score gives the decision this chance of being wrong."""


@dataclass(frozen=True)
class Verdicts:
    """boxes: (images, labels, 4), if the method can tell. The others are (images, labels).

    answered: where the yes or no is a person's.
    """

    scores: Floats
    tags: Mask
    doubts: Mask
    answered: Mask
    boxes: Floats | None

    def result(self, row: int, image: Path, rules: "Rules") -> Result:
        labels = rules.vocabulary.names
        # Python goes through its own lists much faster than through an array.
        scores, given, doubts, answered = (
            one[row].tolist() for one in (self.scores, self.tags, self.doubts, self.answered)
        )
        tags = list(compress(labels, given))
        boxes = self.boxes[row, self.tags[row]].tolist() if tags and self.boxes is not None else []
        return Result(
            image,
            tags,
            dict(zip(labels, scores, strict=True)),
            "given" if any(answered) else "predicted",
            boxes={tag: _rounded(*box) for tag, box in zip(tags, boxes, strict=False)},
            doubts=list(compress(labels, doubts)),
            answered=list(compress(labels, answered)),
            groups={
                name: next((tag for tag in tags if tag in group.labels), None)
                for name, group in rules.groups.items()
            },
        )


@dataclass(frozen=True)
class Rules:
    """What a person has laid down for the labels of `vocabulary`, in its spelling."""

    vocabulary: Vocabulary
    groups: Groups
    cuts: dict[str, float] = field(default_factory=dict)

    def with_cuts(self, cuts: Mapping[str, float]) -> "Rules":
        for label, cut in cuts.items():
            if not 0 <= cut <= 1:
                raise FewtagError(f"The cut for {label!r} is {cut}. Give one from 0 to 1.")
        names, column = self.vocabulary.names, self.vocabulary.column
        return replace(
            self, cuts=self.cuts | {names[column(one)]: float(cuts[one]) for one in cuts}
        )

    def groups_where(self, required: bool) -> dict[str, list[str]]:
        groups = self.groups.items()
        return {name: list(group.labels) for name, group in groups if group.required == required}

    def group_columns(self) -> list[Group]:
        return [
            Group(tuple(map(self.vocabulary.column, labels)), required)
            for labels, required in self.groups.values()
        ]

    def cuts_from(self, learned: Floats) -> Floats:
        """(labels,): a person's cut, or else the `learned` one, or 0 where the best must win."""
        cuts = learned.astype(np.float64)
        for group in self.group_columns():
            if group.required:
                cuts[list(group.columns)] = 0
        cuts[[self.vocabulary.column(label) for label in self.cuts]] = list(self.cuts.values())
        return cuts

    def decide(self, prediction: Prediction, cuts: Floats, answers: NDArray[np.uint8]) -> Verdicts:
        """`cuts` is (labels,), and `answers` (images, labels), of which only firm ones count."""
        yes, answered = answers == Answer.YES, answers >= Answer.NO
        groups = self.group_columns()
        scores = np.where(answered, yes, prediction.scores.clip(MARGIN, 1 - MARGIN))
        scores, leading = compete(scores, groups)
        tags = leading & (scores >= cuts)
        if prediction.tags is not None:
            # A label count decides where no person has set a rule.
            free = np.array([label not in self.cuts for label in self.vocabulary.names])
            free[[column for group in groups for column in group.columns]] = False
            tags = np.where(free, prediction.tags, tags)
        tags = np.where(answered, yes, tags)
        doubts = np.where(tags, 1 - scores, scores) >= DOUBT_FROM
        return Verdicts(scores, tags, doubts, answered, prediction.boxes)


def _rounded(x0: float, y0: float, x1: float, y1: float) -> Box:
    return round(x0, 4), round(y0, 4), round(x1, 4), round(y1, 4)
