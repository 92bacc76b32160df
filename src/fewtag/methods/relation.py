"""The multi-label relation network (Simon et al. 2022, Eq. 4-6)."""

import math

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from fewtag.encoders.features import Features
from fewtag.methods.base import Space, State, Task
from fewtag.methods.episodic import Batch, EpisodicMethod, prototypes

_WIDTH = 64


class MapRelation(nn.Module):
    """The paper's module: two convolutional blocks and two linear layers on a pair of maps."""

    def __init__(self, space: Space) -> None:
        super().__init__()
        channels = space.dim // space.grid**2
        self.shape = (channels, space.grid, space.grid)
        # One convolution over the stacked pair, in halves, so each map is convolved only once.
        self.of_query = nn.Conv2d(channels, _WIDTH, 3, padding=1, bias=False)
        self.of_prototype = nn.Conv2d(channels, _WIDTH, 3, padding=1, bias=False)
        # It starts as a difference; from random weights it takes far longer to learn to compare.
        self.of_prototype.weight.data = -self.of_query.weight.detach()
        self.rest = nn.Sequential(
            *(nn.BatchNorm2d(_WIDTH), nn.ReLU(), nn.MaxPool2d(2)),
            nn.Conv2d(_WIDTH, _WIDTH, 3, padding=1, bias=False),
            *(nn.BatchNorm2d(_WIDTH), nn.ReLU(), nn.MaxPool2d(2)),
            nn.Flatten(),
            nn.Linear(_WIDTH * (space.grid // 4) ** 2, _WIDTH),
            nn.ReLU(),
            nn.Linear(_WIDTH, 1),
        )

    def forward(self, query: Tensor, centres: Tensor) -> Tensor:
        """(episodes, queries, dim) and (episodes, ways, dim) to (episodes, queries, ways)."""
        left = self.of_query(query.reshape(-1, *self.shape)).unflatten(0, query.shape[:2])
        right = self.of_prototype(centres.reshape(-1, *self.shape)).unflatten(0, centres.shape[:2])
        pairs = left[:, :, None] + right[:, None]
        return self.rest(pairs.flatten(0, 2)).view(pairs.shape[:3])


class VectorRelation(nn.Module):
    """The form for pooled vectors: a cosine, corrected by an MLP on the pair's products.

    An MLP on the two vectors side by side learns the training classes, not how to compare.
    """

    def __init__(self, space: Space) -> None:
        super().__init__()
        self.log_scale = nn.Parameter(torch.tensor(math.log(10.0)))
        self.hidden = nn.Linear(space.dim, _WIDTH)
        self.output = nn.Linear(_WIDTH, 1)
        nn.init.zeros_(self.output.weight)
        nn.init.constant_(self.output.bias, -1.5)

    def forward(self, query: Tensor, centres: Tensor) -> Tensor:
        """(episodes, queries, dim) and (episodes, ways, dim) to (episodes, queries, ways)."""
        products = query[:, :, None] * nn.functional.normalize(centres, dim=-1)[:, None]
        correction = self.output(self.hidden(products).relu()).squeeze(-1)
        return self.log_scale.exp() * products.sum(-1) + correction


class RelationNet(EpisodicMethod):
    """Scores a label by a learned comparison with the mean of its examples. Scores are logits."""

    def __init__(self, space: Space) -> None:
        super().__init__(space)
        self.relation = MapRelation(space) if space.grid else VectorRelation(space)

    def episode_scores(self, support: Tensor, targets: Tensor, query: Tensor) -> Tensor:
        return self.relation(query, prototypes(support, targets))

    def loss(self, batch: Batch) -> Tensor:
        logits = self.episode_scores(batch.support, batch.targets, batch.query)
        losses = binary_cross_entropy_with_logits(logits, batch.truth, reduction="none")
        return losses.sum(-1).mean()

    def fit(self, task: Task) -> State:
        return {"prototypes": prototypes(self.embed(task.examples.whole), task.present.float())}

    def score(self, state: State, images: Features) -> Tensor:
        return self.relation(self.embed(images.whole)[None], state["prototypes"][None])[0]
