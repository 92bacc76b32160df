"""The base class of the papers' methods, and of a researcher's own."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, normalize

from fewtag._common.arrays import Arrays, nest, unnest
from fewtag.core.checks import Check, check_labels
from fewtag.core.method import FittedModel, Method, Space
from fewtag.core.task import Background, Task
from fewtag.core.thresholds import Evidence, calibrate_by_rule
from fewtag.papers.count import LabelCount, OpenCount
from fewtag.papers.methods.fitted import EpisodicModel, State, score_in_blocks
from fewtag.training.tensors import seeded, to_arrays, to_tensors

# Unbounded, the projection fits the training classes and loses on validation classes.
_MOST_CHANGE = 0.3


@dataclass(frozen=True)
class Support:
    """What a method learns labels from. All vectors are embedded.

    vectors: (examples, dim). present: (examples, labels), 0 or 1.
    absent: (examples, labels), each example's weight as a negative; 0 where it is unknown.
    background: (images, dim), unlabelled: the folder in `tag`, and the support in an episode.
    """

    vectors: Tensor
    present: Tensor
    absent: Tensor
    background: Tensor


@dataclass(frozen=True)
class Batch:
    """Embedded episodes of one shape, with all their answers. Only losses are given one.

    support: (episodes, supports, dim); targets: (episodes, supports, ways), 0 or 1.
    query: (episodes, queries, dim); truth: (episodes, queries, ways), 0 or 1.
    classes: (episodes, supports + queries, training classes), 0 or 1.
    generator: for dropout. warming_up: whether only the classifier of classes is to learn yet.
    """

    support: Tensor
    targets: Tensor
    query: Tensor
    truth: Tensor
    classes: Tensor
    generator: torch.Generator | None = None
    warming_up: bool = False


class Projection(nn.Module):
    """The trainable map after a pretrained encoder. Untrained, it only scales to unit length."""

    centre: Tensor

    def __init__(self, dim: int, rank: int = 32) -> None:
        super().__init__()
        self.register_buffer("centre", torch.zeros(dim))
        self.down = nn.Linear(dim, rank, bias=False)
        self.up = nn.Linear(rank, dim, bias=False)
        nn.init.zeros_(self.up.weight)

    def forward(self, vectors: Tensor) -> Tensor:
        """(..., dim) to (..., dim)."""
        centred = normalize(vectors, dim=-1) - self.centre
        down, up = (one.weight / one.weight.norm().clamp_min(1) for one in (self.down, self.up))
        return normalize(centred + _MOST_CHANGE * centred @ down.T @ up.T, dim=-1)


class EpisodicMethod(Method[Background], nn.Module):
    """A method on whole-image vectors. Define `learn` and `score`, and the rest follows.

    It then trains on episodes, is measured on them, and tags with calibrated scores.
    """

    transductive: ClassVar[bool] = False
    """Whether an episode's queries are the background, so that they affect each other's scores."""
    on_pairs: ClassVar[bool] = False
    """Whether it trains on pairs of images with all their labels, not on N-way episodes."""
    optional_weights: ClassVar[tuple[str, ...]] = ()
    """Those that older checkpoints lack. They then keep their first values."""

    def __init__(self, space: Space) -> None:
        super().__init__(space)
        self.projection: Projection | None = None if space.grid else Projection(space.dim)
        self.count: LabelCount | None = None
        self.open_count: OpenCount | None = None

    @classmethod
    def seeded(cls, space: Space, seed: int, count_ways: int = 0, told: bool = False) -> Self:
        """With first weights that depend on `seed` alone, and a label count if `count_ways`."""
        with seeded(seed):
            method = cls(space)
            if count_ways:
                method.count = LabelCount(space.dim, count_ways, told)
                method.open_count = OpenCount()
        return method.eval()

    @abstractmethod
    def learn(self, support: Support) -> State:
        """Everything that `score` needs, as tensors by name."""

    @abstractmethod
    def score(self, state: State, vectors: Tensor) -> Tensor:
        """Logits (images, labels) of `vectors` (images, dim). A row depends on its image alone."""

    def episode_scores(self, support: Tensor, targets: Tensor, query: Tensor) -> Tensor:
        """(episodes, queries, ways). The arguments are those of a `Batch`."""
        scores = []
        for vectors, present, queries in zip(support, targets, query, strict=True):
            background = queries if self.transductive else vectors
            state = self.learn(Support(vectors, present, 1 - present, background))
            scores.append(self.score(state, queries))
        return torch.stack(scores)

    def loss(self, batch: Batch) -> Tensor:
        """A scalar: the binary cross-entropy of a query's labels, averaged over the batch."""
        logits = self.episode_scores(batch.support, batch.targets, batch.query)
        losses = binary_cross_entropy_with_logits(logits, batch.truth, reduction="none")
        return losses.sum(-1).mean()

    def start_from(self, vectors: Tensor) -> None:
        """Take what is usual from the training images' `vectors` (images, dim)."""
        if self.projection is not None:
            self.projection.centre.copy_(normalize(vectors, dim=-1).mean(0))

    def embed(self, vectors: Tensor) -> Tensor:
        """(..., dim) to (..., dim), of about unit length."""
        if self.projection is None:
            return vectors / self.space.dim**0.5
        return self.projection(vectors)

    def weights(self) -> Arrays:
        return to_arrays(self.state_dict())

    def load_weights(self, weights: Arrays) -> None:
        first = self.state_dict()
        optional = {key: first[key] for key in self.optional_weights}
        self.load_state_dict(optional | to_tensors(weights))

    def prepare(self, background: Background) -> Background:
        return background

    @torch.no_grad()
    def fit(self, task: Task, prepared: Background) -> FittedModel:
        support = Support(
            self.embed(torch.tensor(task.examples.features().whole)),
            torch.tensor(task.present).float(),
            torch.tensor(task.absent).float(),
            self.embed(torch.tensor(prepared.usual(task).whole)),
        )
        state, labels = self.learn(support), task.present.shape[1]
        evidence = Evidence(
            self._out_of_fold(support, torch.tensor(task.folds)).numpy(),
            support.present.numpy(),
            task.absent,
            score_in_blocks(self, state, support.background, labels).numpy(),
        )
        arrays = nest("method", to_arrays(state))
        arrays |= nest("calibration", vars(calibrate_by_rule(evidence)))
        if self.open_count is not None:
            voters = {
                "support": support.vectors[None],
                "targets": support.present[None],
                "centre": support.background.mean(0)[None, None],
            }
            arrays |= nest("count", to_arrays(voters))
        return self.restore(arrays, check_labels(evidence))

    def restore(self, state: Arrays, checks: Sequence[Check]) -> FittedModel:
        parts = (unnest(part, state) for part in ("method", "calibration", "count"))
        return EpisodicModel(self, *parts, checks=checks)

    def _out_of_fold(self, support: Support, folds: Tensor) -> Tensor:
        """(examples, labels): each answer's score from a fit without it."""
        scores = torch.zeros_like(support.present)
        # Without its only example, a label could not even score its negatives.
        needed = (support.present > 0) & (support.present.sum(0) == 1)
        for fold in folds:
            kept = ~fold | needed
            rest = replace(support, present=support.present * kept, absent=support.absent * kept)
            found = score_in_blocks(self, self.learn(rest), support.vectors, scores.shape[1])
            scores = torch.where(fold, found, scores)
        return scores


def prototypes(support: Tensor, targets: Tensor) -> Tensor:
    """Eq. 2: from (..., supports, dim) and (..., supports, ways) to (..., ways, dim)."""
    return normalize(targets, p=1, dim=-2).transpose(-1, -2) @ support


def squared_distances(rows: Tensor, columns: Tensor) -> Tensor:
    """From (..., m, dim) and (..., n, dim) to (..., m, n)."""
    lengths = rows.square().sum(-1)[..., :, None] + columns.square().sum(-1)[..., None, :]
    return (lengths - 2 * rows @ columns.transpose(-1, -2)).clamp_min(0)


def shares(labels: Tensor) -> Tensor:
    """(..., ways): each row divided by its sum. A row of zeros stays."""
    return normalize(labels, p=1, dim=-1)


def log_frequency(targets: Tensor) -> Tensor:
    """(..., 1, ways): the centred logarithm of each label's count in `targets` (..., images, ways).

    It is a prior for ranking one image's labels. `tag` needs none: it calibrates each label apart,
    which cancels a constant.
    """
    logs = targets.sum(-2, keepdim=True).clamp_min(1).log()
    return logs - logs.mean(-1, keepdim=True)
