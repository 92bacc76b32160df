"""What the methods that train on episodes share."""

from abc import abstractmethod
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from fewtag.core.method import Method, Space

# Unbounded, the projection fits the training classes and loses on validation classes.
_MOST_CHANGE = 0.3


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


class EpisodicMethod(Method):
    """A method that `fewtag train` can train."""

    transductive = False
    """Whether `episode_scores` lets one query's score depend on the other queries."""
    on_pairs = False
    """Whether it trains on pairs of images with all their labels, not on N-way episodes."""

    def __init__(self, space: Space) -> None:
        super().__init__(space)
        self.projection: Projection | None = None if space.grid else Projection(space.dim)

    def start_from(self, vectors: Tensor) -> None:
        """Take what is usual from the training images' `vectors` (images, dim)."""
        if self.projection is not None:
            self.projection.centre.copy_(normalize(vectors, dim=-1).mean(0))

    def embed(self, vectors: Tensor) -> Tensor:
        """(..., dim) to (..., dim), of about unit length."""
        if self.projection is None:
            return vectors / self.space.dim**0.5
        return self.projection(vectors)

    @abstractmethod
    def episode_scores(self, support: Tensor, targets: Tensor, query: Tensor) -> Tensor:
        """The paper's scores, (episodes, queries, ways). The arguments are those of a `Batch`."""

    @abstractmethod
    def loss(self, batch: Batch) -> Tensor:
        """A scalar: the mean over the batch."""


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
