"""What every method offers, and what it returns."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Generic, TypeVar

from fewtag._common.arrays import Arrays, Floats, Mask
from fewtag.core.checks import Check
from fewtag.core.questions import nearest_to_cut, take_turns
from fewtag.core.task import Background, Task
from fewtag.encoders.views import WHOLE, Pictures, View

Prepared = TypeVar("Prepared")


@dataclass(frozen=True)
class Space:
    """The vectors that a method works on.

    grid: the side of the feature map that each vector flattens, or 0 for a pooled vector.
    classes: how many training classes there are. words: how many the concept bank has.
    """

    dim: int
    grid: int = 0
    classes: int = 0
    words: int = 0


@dataclass(frozen=True)
class Prediction:
    """scores: (images, labels), float64 from 0 to 1.

    boxes: (images, labels, 4), the best evidence for each label, if the method can tell.
    tags: (images, labels), only from a model that decides by other means than its cuts.
    """

    scores: Floats
    boxes: Floats | None = None
    tags: Mask | None = None


class FittedModel(ABC):
    """What a method learned of one task. It never changes, so threads may share it."""

    checks: Sequence[Check]
    """How each label fared on its own examples, out of fold."""

    @property
    @abstractmethod
    def cuts(self) -> Floats:
        """Return the score from which each label is given (labels,)."""

    @property
    def views(self) -> Sequence[View]:
        """Return all that `predict` may ask of the pictures."""
        return [WHOLE]

    @property
    def choices(self) -> list[str]:
        """Return what fitting decided that a user should know, each as a sentence."""
        return []

    @property
    def fingerprint(self) -> str | None:
        """Return a name for all that decides the scores and boxes, so that they can be cached."""
        return None

    @abstractmethod
    def predict(self, pictures: Pictures) -> Prediction:
        """Return the scores, in bounded memory. A row depends on its own picture alone."""

    def ask(self, pictures: Pictures, unanswered: Mask, count: int) -> list[tuple[int, int]]:
        """Return up to `count` questions that teach most, as pairs of a picture's row and a label.

        unanswered: (pictures, labels), the questions that may be asked.
        """
        scores = self.predict(pictures).scores
        queues = []
        for label, cut in enumerate(self.cuts.tolist()):
            queues.append(nearest_to_cut(scores[:, label], cut, unanswered[:, label]))
        return take_turns(queues, count)

    @abstractmethod
    def state(self) -> Arrays:
        """Return what `Method.restore` needs."""


class Method(ABC, Generic[Prepared]):
    """Learns labels. Whoever fits a model does it as `fit(task, prepare(background))`."""

    reads_names: ClassVar[bool] = False
    weights_only_fit: ClassVar[bool] = False
    """Whether a fitted model needs none of `weights`, so that a tagger need not keep them."""

    def __init__(self, space: Space) -> None:
        super().__init__()
        self.space = space

    def use_shipped_weights(self, fingerprint: str | None) -> None:
        """Load what comes with fewtag, if anything, for the encoder with this fingerprint."""

    @abstractmethod
    def weights(self) -> Arrays:
        """Return what training sets, as a checkpoint holds it."""

    @abstractmethod
    def load_weights(self, weights: Arrays) -> None:
        """Take over what `weights` returned."""

    @abstractmethod
    def prepare(self, background: Background) -> Prepared:
        """Do the work that depends on the folder alone. The result serves any number of fits."""

    @abstractmethod
    def fit(self, task: Task, prepared: Prepared) -> FittedModel:
        """Return what the task teaches."""

    @abstractmethod
    def restore(self, state: Arrays, checks: Sequence[Check]) -> FittedModel:
        """Return the model whose `state` this is."""
