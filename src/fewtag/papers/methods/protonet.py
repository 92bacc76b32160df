"""The multi-label prototypical network (Simon et al. 2022, Eq. 2-3)."""

import math

import torch
from torch import Tensor, nn

from fewtag.core.method import Space
from fewtag.papers.methods.episodic import (
    Batch,
    EpisodicMethod,
    Support,
    prototypes,
    shares,
    squared_distances,
)
from fewtag.papers.methods.fitted import State


class ProtoNet(EpisodicMethod):
    """Scores a label by the distance to the mean of its examples."""

    def __init__(self, space: Space) -> None:
        super().__init__(space)
        # The scale of the embedding, squared: Eq. 3 has no temperature of its own.
        self.log_scale = nn.Parameter(torch.tensor(math.log(10.0)))

    def episode_scores(self, support: Tensor, targets: Tensor, query: Tensor) -> Tensor:
        distances = squared_distances(query, prototypes(support, targets))
        return (-self.log_scale.exp() * distances).log_softmax(-1)

    def loss(self, batch: Batch) -> Tensor:
        chances = self.episode_scores(batch.support, batch.targets, batch.query).exp()
        return (shares(batch.truth) - chances).square().sum(-1).mean()

    def learn(self, support: Support) -> State:
        """Each label gets a second prototype, of everything else, so that it can be absent."""
        background, labels = support.background, support.absent.shape[1]
        as_one_example = background.new_full((len(background), labels), 1 / len(background))
        others = torch.cat([support.vectors, background])
        return {
            "present": prototypes(support.vectors, support.present),
            "absent": prototypes(others, torch.cat([support.absent, as_one_example])),
        }

    def score(self, state: State, vectors: Tensor) -> Tensor:
        to_absent = squared_distances(vectors, state["absent"])
        return to_absent - squared_distances(vectors, state["present"])
