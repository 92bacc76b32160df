"""What every method is given, and what it offers."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import ClassVar

import torch
from torch import Tensor, nn

from fewtag.core import thresholds
from fewtag.core.thresholds import Evidence
from fewtag.encoders.features import Features

State = dict[str, Tensor]
_FOLDS = 5


@dataclass(frozen=True)
class Space:
    """The vectors that a method works on.

    grid: the side of the feature map that each vector flattens, or 0 for a pooled vector.
    classes: how many training classes there are. words: how many a lexicon has.
    """

    dim: int
    grid: int = 0
    classes: int = 0
    words: int = 0


@dataclass(frozen=True)
class Names:
    """What the labels are called.

    vectors: (labels, dim), in the space of the image vectors.
    belief: (labels,), the chance that a name describes its pictures, from its wording alone.
    """

    vectors: Tensor
    belief: Tensor


@dataclass(frozen=True)
class Task:
    """What a method learns labels from.

    present: (examples, labels), bool.
    weights: (examples, labels), from 1 for a certain answer to 0 for an unknown one.
    background: unlabelled images, which show what is usual.
    """

    examples: Features
    present: Tensor
    weights: Tensor
    background: Features
    names: Names | None = None

    def without(self, hidden: Tensor) -> "Task":
        """The same task with the answers at `hidden` (examples, labels) unknown."""
        return replace(self, present=self.present & ~hidden, weights=self.weights * ~hidden)

    def folds(self) -> list[Tensor]:
        """Masks (examples, labels) that share out each label's positives, and its negatives.

        Up to five positives, that is leave-one-out. A label's only positive is in no fold.
        """
        rank = torch.where(self.present, self.present.cumsum(0), (~self.present).cumsum(0))
        spare = ~self.present | (self.present.sum(0) > 1)
        return [spare & (rank % _FOLDS == fold) for fold in range(_FOLDS)]


@dataclass(frozen=True)
class Lesson:
    """A fitted state, with scores (images, labels) that show what it is worth.

    held_out: the examples, each scored without its answer. background: the unlabelled images.
    """

    state: State
    held_out: Tensor
    background: Tensor


class Method(nn.Module, ABC):
    """Learns labels from a task, then scores images one by one."""

    reads_names: ClassVar[bool] = False
    weights_only_fit: ClassVar[bool] = False
    """Whether `score` uses no weight of the module, so that a tagger need not keep any."""

    def __init__(self, space: Space) -> None:
        super().__init__()
        self.space = space

    def use_shipped_weights(self, fingerprint: str | None) -> None:
        """Load what comes with fewtag, if anything, for the encoder with this fingerprint."""

    @abstractmethod
    def fit(self, task: Task) -> State:
        """Everything that `score` needs, as tensors."""

    @abstractmethod
    def score(self, state: State, images: Features) -> Tensor:
        """(images, labels), on any scale. A row depends on its own image alone."""

    def fit_and_check(self, task: Task) -> Lesson:
        held_out = torch.zeros(task.present.shape)
        for fold in task.folds():
            scores = self.score_all(self.fit(task.without(fold)), task.examples)
            held_out = torch.where(fold, scores, held_out)
        state = self.fit(task)
        return Lesson(state, held_out, self.score_all(state, task.background))

    def calibrate(self, state: State, evidence: Evidence) -> State:
        """What turns scores into probabilities, and perhaps each label's `cut` (labels,)."""
        return thresholds.calibrate(evidence)

    def score_all(self, state: State, images: Features) -> Tensor:
        """`score`, in blocks that bound the memory."""
        return torch.cat([self.score(state, block) for block in images.blocks()])
