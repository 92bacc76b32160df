"""What the training loop asks of a course, and of the model that it trains."""

from dataclasses import dataclass
from typing import Protocol, SupportsFloat

from fewtag._common.arrays import Arrays
from fewtag._common.progress import Progress
from fewtag.tagging.model import Model


@dataclass(frozen=True)
class Step:
    episodes: range
    rate: float
    warming_up: bool = False


class Trainable(Protocol):
    model: Model

    def weights(self) -> Arrays:
        """A copy, named as in a checkpoint: `model.method.*` and any `backbone.*`."""

    def snapshot(self) -> Arrays:
        """All that `restore` needs to go on exactly."""

    def restore(self, arrays: Arrays) -> None:
        """From a `snapshot`, which may be an earlier release's."""


class Course(Protocol):
    """Data and episodes for one kind of method. `load` sets `validates`, `images` and `digests`."""

    warms_up: bool
    validates: bool
    images: int
    digests: list[str]

    @property
    def learner(self) -> Trainable: ...

    def load(self, resumed: bool, progress: Progress) -> None:
        """Read the images. If the run is `resumed`, the learner has been restored already."""

    def step(self, step: Step) -> SupportsFloat:
        """Learn from these episodes, and return their mean loss."""

    def validate(self) -> float:
        """In percent; higher is better."""
