"""The settings of a training run. The defaults are the papers'."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from fewtag._common.errors import FewtagError
from fewtag.encoders.base import CONV4, DEFAULT_ENCODER
from fewtag.papers.episodes import PAIRS_PER_BATCH, Shape
from fewtag.papers.methods.episodic import EpisodicMethod
from fewtag.tagging.registry import DEFAULT_METHOD, MethodLike, method_class, method_name

EPISODES = 100_000
_META_EPISODES = 1_500
_EPOCHS = 10
_PLATEAU_FACTOR = 0.3
_PATIENCE = 2
_LEAST_GAIN = 0.01


@dataclass(frozen=True)
class Recipe:
    """
    method: the name of one of fewtag's, a subclass of `EpisodicMethod`, or "file:Class".
    fine_tune: train a pretrained encoder too. Conv-4 always trains.
    count, count_weight: add the neural label count, with lambda of Eq. 11.
    count_form: "told" the support's own counts, or as in the "paper".
    episodes: 100,000 unless given. For LaSO, an episode is 16 pairs, and 10 epochs the default.
    rate, halve_every: Adam's learning rate, and the episodes after which it halves. LaSO's rate
        falls on plateaus instead.
    batch: episodes per step in each process; 1 on a CPU and 16 on a GPU unless given.
    validate_every: episodes between validations, which are also the points to resume from.
    words: for `regions`, a file of common words in which to look examples up.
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
        for name in ("episodes", "rate", "halve_every", "batch", "validate_every"):
            value = getattr(self, name)
            if value is not None and not 0 < value < math.inf:
                raise FewtagError(f"--{name.replace('_', '-')} must be above 0, and is {value}.")
        if self.seed < 0 or not self.count_weight >= 0:
            raise FewtagError("--seed and --count-weight cannot be negative.")
        if self.count_form not in ("told", "paper"):
            raise FewtagError(f"There is no count form {self.count_form!r}. Choose told or paper.")
        if self.count_form == "paper" and not self.count:
            raise FewtagError("--count-form goes with --count.")
        if self.on_pairs and self.count:
            raise FewtagError(
                "The label count trains on N-way episodes, and LaSO has none. Leave --count out."
            )

        if self.is_meta and (self.count or self.fine_tune or self.encoder == CONV4):
            raise FewtagError(
                f"{DEFAULT_METHOD} trains on a frozen encoder, and has its own count. "
                "Leave out --count, --fine-tune and conv4."
            )
        if self.words and not self.is_meta:
            raise FewtagError(f"--words goes with --method {DEFAULT_METHOD}.")

    @cached_property
    def is_meta(self) -> bool:
        """Whether this trains the default method, which draws its own kind of episodes."""
        return method_name(self.method) == DEFAULT_METHOD

    @cached_property
    def on_pairs(self) -> bool:
        if self.is_meta:
            return False
        if not issubclass(kind := method_class(self.method), EpisodicMethod):
            raise FewtagError(
                f"{kind.__name__} cannot train on episodes. "
                "Make it a subclass of fewtag.research.EpisodicMethod."
            )
        return kind.on_pairs

    def episodes_for(self, images: int) -> int:
        by_default = math.ceil(_EPOCHS * images / PAIRS_PER_BATCH) if self.on_pairs else EPISODES
        return self.episodes or (_META_EPISODES if self.is_meta else by_default)

    def rate_at(self, episode: int, losses: Sequence[float] = ()) -> float:
        """`losses` are the mean losses of the periods so far."""
        if not self.on_pairs:
            return self.rate * 0.5 ** (episode // self.halve_every)
        rate, lowest, stalled = self.rate, math.inf, 0
        for loss in losses:
            lowest, stalled = (
                (loss, 0) if loss < lowest * (1 - _LEAST_GAIN) else (lowest, stalled + 1)
            )
            if stalled == _PATIENCE:
                rate, stalled = rate * _PLATEAU_FACTOR, 0
        return rate
