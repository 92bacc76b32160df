"""The multi-label relation network (Simon et al. 2022, Eq. 4-6)."""

import math

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from fewtag.core.method import Space
from fewtag.papers.methods.episodic import EpisodicMethod, Support
from fewtag.papers.methods.fitted import State
from fewtag.papers.methods.functions import log_frequency, prototypes

_WIDTH = 64
_INITIAL_FREQUENCY_WEIGHT = 0.1  # Chosen on validation classes.


class RelationNet(EpisodicMethod):
    """Scores a label by a learned comparison with its prototype, the mean of its examples.

    The relation module sees the product of query and prototype, and corrects their cosine. Given
    the two side by side, as in the paper, it learns the training classes and not how to compare.
    Its loss is the base class's binary cross-entropy, which is Eq. 6.
    """

    def __init__(self, space: Space) -> None:
        super().__init__(space)
        self.log_scale = nn.Parameter(torch.tensor(math.log(5.0)))
        self.log_frequency_weight = nn.Parameter(torch.tensor(math.log(_INITIAL_FREQUENCY_WEIGHT)))
        self.features: nn.Module
        if space.grid:
            self.features = _convolutions(space)
            side_after_pooling = space.grid // 4
            n_features = _WIDTH * side_after_pooling**2
        else:
            self.features = nn.Identity()
            n_features = space.dim
        self.hidden = nn.Linear(n_features, _WIDTH)
        self.output = nn.Linear(_WIDTH, 1)
        # Untrained, the correction is a constant, which says that most labels are absent.
        nn.init.zeros_(self.output.weight)
        nn.init.constant_(self.output.bias, -1.0)

    def episode_scores(self, support: Tensor, targets: Tensor, query: Tensor) -> Tensor:
        """Return the logits (episodes, queries, ways) of the relation scores."""
        centre = support.mean(1, keepdim=True)
        # A cosine loses the length of the prototype, and with it how common the label is.
        prior_weight = (self.log_scale + self.log_frequency_weight).exp()
        prior = prior_weight * log_frequency(targets)
        relations = self._relate(query - centre, prototypes(support, targets) - centre)
        return relations + prior

    def learn(self, support: Support) -> State:
        """Return the usual image, and each label's prototype as seen from there."""
        centre = support.background.mean(0)
        centred_prototypes = prototypes(support.vectors, support.present) - centre
        return {"centre": centre, "prototypes": centred_prototypes}

    def score(self, state: State, vectors: Tensor) -> Tensor:
        """Return the logits (images, labels) of the relation scores."""
        return self._relate(vectors - state["centre"], state["prototypes"])

    def _relate(self, query: Tensor, label_prototypes: Tensor) -> Tensor:
        """Return the logits (..., queries, ways) of Eq. 4.

        query: (..., queries, dim) and label_prototypes: (..., ways, dim), both centred.
        """
        query_directions = normalize(query, dim=-1).unsqueeze(-2)
        prototype_directions = normalize(label_prototypes, dim=-1).unsqueeze(-3)
        products = query_directions * prototype_directions  # (..., queries, ways, dim)

        features = self.features(products.flatten(0, -2))
        corrections = self.output(self.hidden(features).relu())
        cosines = products.sum(-1)
        return self.log_scale.exp() * cosines + corrections.view(cosines.shape)


def _convolutions(space: Space) -> nn.Module:
    """Return the paper's two convolutional blocks, from (pairs, dim) to (pairs, features)."""
    channels = space.dim // space.grid**2
    layers: list[nn.Module] = [nn.Unflatten(1, (channels, space.grid, space.grid))]
    for in_channels in (channels, _WIDTH):
        convolution = nn.Conv2d(in_channels, _WIDTH, 3, padding=1, bias=False)
        layers += [convolution, nn.BatchNorm2d(_WIDTH), nn.ReLU(), nn.MaxPool2d(2)]
    return nn.Sequential(*layers, nn.Flatten())
