"""The multi-label relation network (Simon et al. 2022, Eq. 4-6)."""

import math

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from fewtag.core.method import Space
from fewtag.papers.methods.episodic import EpisodicMethod, Support, log_frequency, prototypes
from fewtag.papers.methods.fitted import State

_WIDTH = 64
_FREQUENCY_WEIGHT = 0.1  # Where training starts, chosen on validation classes.


class RelationNet(EpisodicMethod):
    """Scores a label by a learned comparison with the mean of its examples. Scores are logits.

    The relation module sees the product of query and prototype, and corrects their cosine. Given
    the two side by side, it learns the training classes and not how to compare.
    """

    optional_weights = ("log_frequency_weight",)

    def __init__(self, space: Space) -> None:
        super().__init__(space)
        self.log_scale = nn.Parameter(torch.tensor(math.log(5.0)))
        self.log_frequency_weight = nn.Parameter(torch.tensor(math.log(_FREQUENCY_WEIGHT)))
        self.features = _convolutions(space) if space.grid else nn.Identity()
        self.hidden = nn.Linear(_WIDTH * (space.grid // 4) ** 2 or space.dim, _WIDTH)
        self.output = nn.Linear(_WIDTH, 1)
        nn.init.zeros_(self.output.weight)
        nn.init.constant_(self.output.bias, -1.0)

    def episode_scores(self, support: Tensor, targets: Tensor, query: Tensor) -> Tensor:
        centre = support.mean(1, keepdim=True)
        # A cosine loses the length of the prototype, and with it how common the label is.
        prior = (self.log_scale + self.log_frequency_weight).exp() * log_frequency(targets)
        return self._relate(query - centre, prototypes(support, targets) - centre) + prior

    def learn(self, support: Support) -> State:
        centre = support.background.mean(0)
        return {
            "centre": centre,
            "prototypes": prototypes(support.vectors, support.present) - centre,
        }

    def score(self, state: State, vectors: Tensor) -> Tensor:
        return self._relate(vectors - state["centre"], state["prototypes"])

    def _relate(self, query: Tensor, means: Tensor) -> Tensor:
        """Eq. 4: centred (..., queries, dim) and (..., ways, dim) to (..., queries, ways)."""
        products = normalize(query, dim=-1).unsqueeze(-2) * normalize(means, dim=-1).unsqueeze(-3)
        correction = self.output(self.hidden(self.features(products.flatten(0, -2))).relu())
        return self.log_scale.exp() * products.sum(-1) + correction.view(products.shape[:-1])


def _convolutions(space: Space) -> nn.Module:
    """The paper's two convolutional blocks, from (pairs, dim) to (pairs, features)."""
    channels = space.dim // space.grid**2
    layers: list[nn.Module] = [nn.Unflatten(1, (channels, space.grid, space.grid))]
    for inputs in (channels, _WIDTH):
        convolution = nn.Conv2d(inputs, _WIDTH, 3, padding=1, bias=False)
        layers += [convolution, nn.BatchNorm2d(_WIDTH), nn.ReLU(), nn.MaxPool2d(2)]
    return nn.Sequential(*layers, nn.Flatten())
