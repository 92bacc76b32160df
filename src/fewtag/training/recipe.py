"""The settings of a training run."""

import math
from dataclasses import dataclass, field
from typing import Literal

from fewtag._common.errors import FewtagError
from fewtag.encoders.base import DEFAULT_ENCODER
from fewtag.tagging.registry import MethodLike
from fewtag.training.shape import Shape


@dataclass(frozen=True)
class Recipe:
    """The options of `fewtag train`. The defaults are those of Simon et al. 2022.

    A trainer refuses the settings that its method has no use for.

    method: the name of one of fewtag's, a subclass of `EpisodicMethod`, or "file:Class".
    fine_tune: train a pretrained encoder too. Conv-4 always trains.
    count, count_weight: add the neural label count, with the lambda of Eq. 11.
    count_form: a count that is "told" the support's own counts, or one as in the "paper".
    episodes: how many to train for. The trainer has a default.
    rate, halve_every: Adam's learning rate, and the episodes after which it halves.
    batch: episodes per step in each process. The trainer has a default.
    validate_every: episodes between validations, which are also the points to resume from.
    words: a file of common words in which to look examples up.
    """

    method: MethodLike = "protonet"
    encoder: str = DEFAULT_ENCODER
    fine_tune: bool = False
    count: bool = False
    shape: Shape = field(default_factory=Shape)
    episodes: int | None = None
    rate: float = 0.001
    halve_every: int = 10_000
    count_weight: float = 0.01
    batch: int | None = None
    validate_every: int | None = None
    seed: int = 0
    words: str | None = None
    count_form: Literal["told", "paper"] = "told"

    def __post_init__(self) -> None:
        must_be_positive = {
            "--episodes": self.episodes,
            "--rate": self.rate,
            "--halve-every": self.halve_every,
            "--batch": self.batch,
            "--validate-every": self.validate_every,
        }
        for option, value in must_be_positive.items():
            if value is not None and not 0 < value < math.inf:
                raise FewtagError(f"{option} must be above 0, and is {value}.")
        if self.seed < 0 or self.count_weight < 0 or math.isnan(self.count_weight):
            raise FewtagError("--seed and --count-weight cannot be negative.")
        if self.count_form not in ("told", "paper"):
            raise FewtagError(f"There is no count form {self.count_form!r}. Choose told or paper.")
        if self.count_form == "paper" and not self.count:
            raise FewtagError("--count-form goes with --count.")

    def halved_rate(self, episode: int) -> float:
        """Return the learning rate at `episode`, halved once for each `halve_every` episodes."""
        halvings = episode // self.halve_every
        return self.rate * 0.5**halvings
