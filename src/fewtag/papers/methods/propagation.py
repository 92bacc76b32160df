"""The label propagation network (Simon et al. 2022, Eq. 7-9)."""

import math

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize, pad

from fewtag.core.method import Space
from fewtag.papers.methods.episodic import (
    Batch,
    EpisodicMethod,
    Support,
    log_frequency,
    shares,
    squared_distances,
)
from fewtag.papers.methods.fitted import State

# All chosen on validation classes, for centred vectors of unit length. At the paper's alpha of
# 0.99, a label spreads almost evenly over an episode's graph, whatever the pictures show.
ALPHA = 0.7
SIGMA = 2.5
NEIGHBOURS = 20
_FREQUENCY_WEIGHT = 0.06
_VOTERS = 10
_POWER_FOR_CUTS = 2.0


class Propagation(EpisodicMethod):
    """Lets labels flow from the examples along a graph of similar images.

    `learn` and `score` also take a leading axis of episodes.
    """

    transductive = True
    optional_weights = ("log_frequency_weight",)

    def __init__(self, space: Space) -> None:
        super().__init__(space)
        self.log_sharpness = nn.Parameter(torch.tensor(math.log(12.0)))
        self.log_frequency_weight = nn.Parameter(torch.tensor(math.log(_FREQUENCY_WEIGHT)))

    def learn(self, support: Support) -> State:
        """Spread each label's positives and its negatives, and keep their balance at every node."""
        nodes = torch.cat([support.vectors, support.background], -2)
        centre = nodes.mean(-2, keepdim=True)
        nodes = normalize(nodes - centre, dim=-1)
        seeds = normalize(torch.cat([support.present, support.absent], -1), p=1, dim=-2)
        seeds = pad(seeds, (0, 0, 0, support.background.shape[-2]))
        spread = propagate(affinities(nodes, support.present, SIGMA, NEIGHBOURS), seeds, ALPHA)
        # The root keeps the balance on one scale at any number of shots.
        present, absent = (spread.clamp_min(0) + 1e-8).sqrt().chunk(2, -1)
        power = torch.tensor(_POWER_FOR_CUTS)
        return {"centre": centre, "nodes": nodes, "values": present - absent, "power": power}

    def score(self, state: State, vectors: Tensor) -> Tensor:
        """The vote, in the same order but with the root undone: cuts on roots tag too much."""
        votes = self._vote(state, vectors)
        # Taggers of versions 1 and 2 took no root.
        return votes.sign() * votes.abs() ** state.get("power", 1)

    def _vote(self, state: State, vectors: Tensor) -> Tensor:
        """The weighted mean over an image's nearest nodes."""
        distances = squared_distances(normalize(vectors - state["centre"], dim=-1), state["nodes"])
        kernel = (-SIGMA * distances).exp()
        # The farthest one counts for nothing, so a score cannot jump when two nodes swap places.
        farthest = kernel.topk(min(_VOTERS + 1, kernel.shape[-1])).values[..., -1:]
        # Where all of them are copies of one picture, the small term is left, and they share.
        weights = (kernel - farthest).relu() + 1e-9 * (-20 * distances).softmax(-1)
        return normalize(weights, p=1, dim=-1) @ state["values"]

    def episode_scores(self, support: Tensor, targets: Tensor, query: Tensor) -> Tensor:
        """The logarithm of each label's share."""
        scores = self._vote(self.learn(Support(support, targets, 1 - targets, query)), query)
        prior = self.log_frequency_weight.exp() * log_frequency(targets)
        return (self.log_sharpness.exp() * (scores + prior)).log_softmax(-1)

    def loss(self, batch: Batch) -> Tensor:
        """Eq. 9 on the queries. The support's rows would only reward a graph that falls apart."""
        scores = self.episode_scores(batch.support, batch.targets, batch.query).exp()
        return (shares(batch.truth) - scores).square().sum(-1).mean()


def affinities(nodes: Tensor, targets: Tensor, sigma: float, neighbours: int) -> Tensor:
    """Eq. 7: symmetric weights (..., nodes, nodes) with a zero diagonal.

    nodes: (..., nodes, dim), the support first. targets: (..., supports, ways).
    Support images are joined if they share a label, and any other to its nearest neighbours.
    """
    count, supports = nodes.shape[-2], targets.shape[-2]
    itself = torch.eye(count, dtype=torch.bool, device=nodes.device)
    distances = squared_distances(nodes, nodes)
    nearest = distances.masked_fill(itself, math.inf).topk(
        min(neighbours, count - 1), largest=False
    )
    joined = torch.zeros_like(distances, dtype=torch.bool).scatter(-1, nearest.indices, True)
    joined[..., :supports, :] = False
    joined = joined | joined.mT
    joined[..., :supports, :supports] = targets @ targets.mT > 0
    return (-sigma * distances).exp() * (joined & ~itself)


def propagate(weights: Tensor, seeds: Tensor, alpha: float) -> Tensor:
    """Eq. 8: (..., nodes, ways), from `weights` (..., nodes, nodes) and such `seeds`."""
    scale = weights.sum(-1, keepdim=True).clamp_min(1e-20).rsqrt()
    identity = torch.eye(weights.shape[-1], device=weights.device)
    return torch.linalg.solve(identity - alpha * scale * weights * scale.mT, seeds)
