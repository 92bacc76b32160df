"""What a method learns from."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fewtag._common.arrays import Floats, Indices, Mask, unit
from fewtag.encoders.base import Encoder
from fewtag.encoders.features import Features
from fewtag.encoders.generic import generic_photos
from fewtag.encoders.views import Pictures
from fewtag.labels.table import Answer

FOLDS = 5
FOLDER_SAMPLE = 1_000
MAX_DETAIL = 4
FALSE_REJECTS = 0.05
_ENOUGH_WITHOUT_EXAMPLES = 100
_ENOUGH_WITHOUT_GENERIC = 24
_GENERIC_PER_MISSING = 4
_NEAR_COPY = 0.995
_HANDFUL = 8
# How far each kind of answer is believed.
_WEIGHTS = {
    Answer.UNKNOWN: 0.0,
    Answer.UNFILED: 0.25,
    Answer.UNLISTED: 0.4,
    Answer.NO: 1.0,
    Answer.YES: 1.0,
}


class Operation(NamedTuple):
    """A way to read a label's name as a union, an intersection or a complement of other names.

    parts: columns of the labels, or past those, of `Names.parts`. negated: one for each part.
    needs_all: whether all parts must hold, or any one. reading: the same in words.
    """

    label: int
    parts: tuple[int, ...]
    negated: tuple[bool, ...]
    needs_all: bool
    reading: str


@dataclass(frozen=True)
class Names:
    """What the labels are called.

    vectors: (labels, dim), in the space of the image vectors; zeros for a code.
    prior: (labels,), the chance that a name describes its pictures, from its wording alone.
    parts: the names that `operations` need, and that are no labels themselves.
    parents: pairs of a label and a broader one that it implies.
    likely_parents: more such pairs, which the words suggest and the answers may refute.
    """

    vectors: Floats
    prior: Floats
    operations: Sequence[Operation] = ()
    parts: "Names | None" = None
    parents: Sequence[tuple[int, int]] = ()
    likely_parents: Sequence[tuple[int, int]] = ()

    @classmethod
    def of_codes(cls, labels: int, dim: int) -> "Names":
        """Return names that say nothing."""
        return cls(np.zeros((labels, dim), np.float32), np.zeros(labels, np.float32))


class Mark(NamedTuple):
    """Where an example shows a label: x0, y0, x1, y1 as fractions. A point has no area."""

    example: int
    label: int
    box: tuple[float, float, float, float]


class Group(NamedTuple):
    """The columns of labels that exclude each other. If `required`, one of them always applies."""

    columns: tuple[int, ...]
    required: bool = True


@dataclass(frozen=True)
class Task:
    """answers: (examples, labels), `Answer` values.

    detail: how many tiles span a picture's longer side, or None to let the method choose.
    asked: (examples, labels), where the answer is to a question of fewtag's. None if none is.
    unusual: the column of the label for whatever is unlike the sound pictures, if there is one.
    false_rejects: the share of sound pictures that may be tagged as flawed.
    """

    examples: Pictures
    answers: NDArray[np.uint8]
    names: Names | None = None
    marks: Sequence[Mark] = ()
    groups: Sequence[Group] = ()
    detail: int | None = None
    asked: Mask | None = None
    unusual: int | None = None
    false_rejects: float = FALSE_REJECTS

    @cached_property
    def present(self) -> Mask:
        """Return (examples, labels): the yeses."""
        return self.answers == Answer.YES

    @cached_property
    def taught(self) -> Mask:
        """Return (labels,): whether some example shows the label."""
        return self.present.sum(0) > 0

    @cached_property
    def weights(self) -> Floats:
        """Return (examples, labels), from 1 for a certain answer to 0 for an unknown one."""
        return np.array([_WEIGHTS[answer] for answer in Answer], np.float32)[self.answers]

    @cached_property
    def absent(self) -> Floats:
        """Return (examples, labels): each example's weight as a negative."""
        return np.where(self.present, 0, self.weights)

    @cached_property
    def asked_answers(self) -> Mask:
        """Return (examples, labels): the yeses and firm noes that fewtag asked for."""
        if self.asked is None:
            return np.zeros(self.answers.shape, bool)
        return self.asked & (self.weights == 1)

    @cached_property
    def volunteered(self) -> Mask:
        """Return (examples, labels): all other answers."""
        return (self.weights > 0) & ~self.asked_answers

    @cached_property
    def content_order(self) -> Indices:
        """Return the examples' rows in an order that does not depend on how they were listed."""
        return self.examples.features().whole[:, 0].argsort()

    @cached_property
    def folds(self) -> Mask:
        """Return (folds, examples, labels): each label's positives shared out, and its negatives.

        Up to five positives, that is leave-one-out.
        """
        yes = self.present[self.content_order]
        no = self.absent[self.content_order] > 0
        ranks = np.where(yes, yes.cumsum(0), no.cumsum(0))[self.content_order.argsort()]
        return np.stack([ranks % FOLDS == fold for fold in range(FOLDS)])


@dataclass(frozen=True)
class Background:
    """Unlabelled pictures, which show what is usual.

    folder: up to `FOLDER_SAMPLE` of the user's, in order of content. There may be none.
    generic: stand-ins for everyday photos. Only the default encoder has any.
    """

    folder: Pictures
    generic: Features

    @classmethod
    def of(cls, folder: Pictures, encoder: Encoder) -> "Background":
        """Return the folder with the encoder's generic photos."""
        return cls(folder, generic_photos(encoder))

    @cached_property
    def distinct(self) -> Pictures:
        """Return the folder without near copies, such as blank frames, which would seem usual.

        A handful of pictures is left out too: whatever they show would pass for the usual.
        """
        wholes = unit(self.folder.features().whole)
        is_copy = np.asarray(np.tril(wholes @ wholes.T > _NEAR_COPY, -1).any(1))
        if (~is_copy).sum() < _HANDFUL and len(self.generic):
            return self.folder[:0]
        return self.folder[~is_copy] if is_copy.any() else self.folder

    @property
    def is_enough_alone(self) -> bool:
        """Return whether the folder needs no examples to top it up."""
        return len(self.distinct) >= _ENOUGH_WITHOUT_EXAMPLES

    def usual_pictures(self, task: Task) -> list[Pictures]:
        """Return the folder and, if that is small, the examples."""
        if self.is_enough_alone:
            return [self.distinct]
        # An example that shows every label says nothing of how images look without one.
        is_usual = ~task.present.all(1)
        if len(self.distinct) >= _HANDFUL:
            # Questions are about the folder's own pictures.
            is_usual &= task.volunteered.any(1) & ~task.asked_answers.any(1)
        return [self.distinct, task.examples[np.flatnonzero(is_usual)[:FOLDER_SAMPLE]]]

    def usual(self, task: Task) -> Features:
        """Return those pictures and, if they are few, generic photos."""
        parts = [pictures.features() for pictures in self.usual_pictures(task)]
        missing = max(_ENOUGH_WITHOUT_GENERIC - sum(map(len, parts)), 0)
        return Features.concat([*parts, self.generic[: _GENERIC_PER_MISSING * missing]])
