"""The multi-label prototypical network (Simon et al. 2022, Eq. 2-3)."""

import math

import torch
from torch import Tensor, nn

from fewtag.core.method import Space
from fewtag.papers.methods.episodic import Batch, EpisodicMethod, Support
from fewtag.papers.methods.fitted import State
from fewtag.papers.methods.functions import prototypes, squared_distances, squared_error_loss


class ProtoNet(EpisodicMethod):
    """Scores a label by the distance to its prototype, the mean of its examples."""

    def __init__(self, space: Space) -> None:
        super().__init__(space)
        # Eq. 3 has no temperature, but on vectors of length 1 its softmax would be almost flat.
        self.log_scale = nn.Parameter(torch.tensor(math.log(10.0)))

    def episode_scores(self, support: Tensor, targets: Tensor, query: Tensor) -> Tensor:
        """Return the logarithm (episodes, queries, ways) of the softmax of Eq. 3."""
        label_prototypes = prototypes(support, targets)  # Eq. 2
        distances = squared_distances(query, label_prototypes)
        logits = -self.log_scale.exp() * distances
        return logits.log_softmax(-1)

    def loss(self, batch: Batch) -> Tensor:
        """Return the squared error of Eq. 3."""
        log_probabilities = self.episode_scores(batch.support, batch.targets, batch.query)
        return squared_error_loss(log_probabilities, batch.truth)

    def learn(self, support: Support) -> State:
        """Return two prototypes for each label: of its examples, and of everything else.

        A softmax over the labels cannot answer "none", but a comparison of these two can.
        """
        n_background = len(support.background)
        n_labels = support.absent.shape[1]
        # The whole background weighs as much as one negative example.
        background_weights = support.background.new_full((n_background, n_labels), 1 / n_background)
        negatives = torch.cat([support.vectors, support.background])
        negative_weights = torch.cat([support.absent, background_weights])
        return {
            "present": prototypes(support.vectors, support.present),
            "absent": prototypes(negatives, negative_weights),
        }

    def score(self, state: State, vectors: Tensor) -> Tensor:
        """Return how much nearer each image is to a label's examples (images, labels)."""
        distance_to_absent = squared_distances(vectors, state["absent"])
        distance_to_present = squared_distances(vectors, state["present"])
        return distance_to_absent - distance_to_present
