"""Many results as arrays, which take a small part of the memory that the objects would."""

import functools
from array import array
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, replace

import numpy as np

from fewtag._common.arrays import Floats, Mask
from fewtag.labels.names import Vocabulary
from fewtag.labels.results import Box, Result


class _Pairs:
    """A growing list of pairs of an image and a label, before the number of either is known."""

    def __init__(self, column_of: Callable[[str], int]) -> None:
        self._column_of = column_of
        self.rows = array("i")
        self.columns = array("i")

    def add(self, row: int, labels: Collection[str]) -> None:
        """Add a pair for each of an image's labels."""
        if labels:
            self.rows.fromlist([row] * len(labels))
            self.columns.extend(map(self._column_of, labels))

    def mask(self, shape: tuple[int, int]) -> Mask:
        """Return where the pairs are, in shape (images, labels)."""
        mask = np.zeros(shape, bool)
        mask[self.rows, self.columns] = True
        return mask


@dataclass(frozen=True)
class ResultArrays:
    """The results for the pictures that could be read. The arrays are (images, labels)."""

    images: list[str]
    vocabulary: Vocabulary
    scores: Floats
    """NaN where a result has no score."""
    tags: Mask
    doubts: Mask
    answered: Mask
    groups: dict[str, list[str]]
    """The labels that each group was seen to choose."""
    errors: int
    """The number of pictures that could not be read."""
    _boxes: _Pairs
    _corners: Floats

    @classmethod
    def of(cls, results: Iterable[Result]) -> "ResultArrays":
        """Collect results as they come."""
        vocabulary = Vocabulary()
        column_of = functools.cache(vocabulary.add)
        scored = _Pairs(column_of)
        tags = _Pairs(column_of)
        doubts = _Pairs(column_of)
        answered = _Pairs(column_of)
        boxes = _Pairs(column_of)
        score_values = array("d")
        corners = array("f")
        images: list[str] = []
        wholly_given = []
        choices: dict[tuple[str, str | None], None] = {}
        errors = 0
        for result in results:
            if result.source == "error":
                errors += 1
                continue
            row = len(images)
            images.append(str(result.image))
            scored.add(row, result.scores)
            score_values.extend(result.scores.values())
            tags.add(row, result.labels)
            doubts.add(row, result.doubts)
            answered.add(row, result.answered)
            boxes.add(row, result.boxes)
            for box in result.boxes.values():
                corners.extend(box)
            choices.update(dict.fromkeys(result.groups.items()))
            if result.source == "given" and not result.answered:
                wholly_given.append(row)

        shape = (len(images), len(vocabulary.names))
        scores = np.full(shape, np.nan)
        scores[scored.rows, scored.columns] = score_values
        answered_mask = answered.mask(shape)
        answered_mask[wholly_given] = True
        groups: dict[str, list[str]] = {}
        for group, label in choices:
            members = groups.setdefault(group, [])
            if label:
                members.append(label)
        return cls(
            images,
            vocabulary,
            scores,
            tags.mask(shape),
            doubts.mask(shape),
            answered_mask,
            groups,
            errors,
            boxes,
            np.array(corners).reshape(-1, 4),
        )

    def with_labels(self, labels: Iterable[str]) -> "ResultArrays":
        """Return the results with more labels, which no picture got."""
        vocabulary = Vocabulary([*self.vocabulary.names, *labels])
        padding = [(0, 0), (0, len(vocabulary.names) - len(self.vocabulary.names))]
        # A row that is a person's for every label is so for the new ones too.
        wholly_given = self.answered.all(1) & self.answered.any(1)
        answered = np.pad(self.answered, padding)
        answered[wholly_given] = True
        return replace(
            self,
            vocabulary=vocabulary,
            scores=np.pad(self.scores, padding, constant_values=np.nan),
            tags=np.pad(self.tags, padding),
            doubts=np.pad(self.doubts, padding),
            answered=answered,
        )

    def box(self, row: int, column: int) -> Box | None:
        """Return the evidence for one tag, if the result has it."""
        in_row = np.asarray(self._boxes.rows) == row
        in_column = np.asarray(self._boxes.columns) == column
        is_wanted = in_row & in_column
        if not is_wanted.any():
            return None
        x0, y0, x1, y1 = self._corners[is_wanted.argmax()].tolist()
        return x0, y0, x1, y1
