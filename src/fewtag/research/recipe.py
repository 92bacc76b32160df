"""The settings of a training run. The defaults are those of Simon et al. 2022."""

import math
from dataclasses import dataclass, field

from fewtag.encoders.base import DEFAULT_ENCODER
from fewtag.errors import FewtagError
from fewtag.research.episodes import Shape


@dataclass(frozen=True)
class Recipe:
    """
    fine_tune: train a pretrained encoder too. Conv-4 always trains.
    count, count_weight: add the neural label count, with lambda of Eq. 11.
    rate, halve_every: Adam's learning rate, and the episodes after which it halves.
    batch: episodes per step in each process; 1 on a CPU and 16 on a GPU unless given.
    validate_every: episodes between validations, which are also the points to resume from.
    """

    method: str = "protonet"
    encoder: str = DEFAULT_ENCODER
    fine_tune: bool = False
    count: bool = False
    shape: Shape = field(default_factory=Shape)
    episodes: int = 100_000
    rate: float = 0.001
    halve_every: int = 10_000
    count_weight: float = 0.01
    batch: int | None = None
    validate_every: int | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        for name in ("episodes", "rate", "halve_every", "batch", "validate_every"):
            value = getattr(self, name)
            if value is not None and not 0 < value < math.inf:
                raise FewtagError(f"--{name.replace('_', '-')} must be above 0, and is {value}.")
        if self.seed < 0 or not self.count_weight >= 0:
            raise FewtagError("--seed and --count-weight cannot be negative.")

    @property
    def validation_period(self) -> int:
        return self.validate_every or min(max(self.episodes // 12, 50), 1_000)

    def rate_at(self, episode: int) -> float:
        return self.rate * 0.5 ** (episode // self.halve_every)
