"""What the training loop asks of each kind of method."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol, SupportsFloat

from fewtag._common.arrays import Arrays
from fewtag._common.progress import Progress
from fewtag.encoders.cached import CachedEncoder
from fewtag.labels.table import LabelTable
from fewtag.tagging.model import Model
from fewtag.training.datasets import Dataset
from fewtag.training.processes import Processes
from fewtag.training.recipe import Recipe


@dataclass(frozen=True)
class Step:
    """One step of the optimiser: the numbers of its episodes, and its learning rate."""

    episodes: range
    rate: float
    warming_up: bool = False


class Learner(Protocol):
    """A model together with the state of its optimiser."""

    model: Model

    def weights(self) -> Arrays:
        """Return a copy of the weights, named `model.method.*` and `backbone.*`."""

    def snapshot(self) -> Arrays:
        """Return all that `restore` needs to go on exactly."""

    def restore(self, arrays: Arrays) -> None:
        """Go on from a `snapshot`, which may be an earlier release's."""


class Trainer(ABC):
    """Loads the images for one kind of method, draws its episodes, and learns from them.

    The loop calls `check`, makes a trainer, restores its learner if the run is resumed, calls
    `load`, and then `step` and `validate` in turns.
    """

    learner: Learner
    """Set by `__init__`."""
    digests: list[str]
    """Set by `load`: the content digests of the training and validation images."""

    def __init__(
        self, dataset: Dataset, recipe: Recipe, encoder: CachedEncoder, processes: Processes
    ) -> None:
        self.dataset = dataset
        self.recipe = recipe
        self.encoder = encoder
        self.processes = processes

    @staticmethod
    @abstractmethod
    def check(dataset: Dataset, recipe: Recipe) -> None:
        """Refuse settings and data that cannot be trained on, before any long work."""

    @staticmethod
    @abstractmethod
    def pools(dataset: Dataset, recipe: Recipe) -> list[LabelTable]:
        """Return the images and labels that training reads. A run resumes only on the same."""

    @abstractmethod
    def load(self, resumed: bool, progress: Progress) -> None:
        """Read the images. If the run is `resumed`, the learner has been restored already."""

    @abstractmethod
    def step(self, step: Step) -> SupportsFloat:
        """Learn from the step's episodes, and return their mean loss."""

    def validate(self) -> float | None:
        """Return the validation mAP in percent, or None if there is nothing to validate on."""
        return None

    @abstractmethod
    def default_episodes(self) -> int:
        """Return how many episodes to train for, where the recipe does not say."""

    def default_batch(self) -> int:
        """Return how many episodes each process takes in a step, where the recipe does not say."""
        return 1

    def warm_up_episodes(self, episodes: int) -> int:
        """Return how many of the run's `episodes` are a warm-up, whose weights are not final."""
        return 0

    def learning_rate(self, episode: int, losses: Sequence[float]) -> float:
        """Return the rate at `episode`. `losses` are those logged since the warm-up."""
        return self.recipe.halved_rate(episode)
