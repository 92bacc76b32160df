"""The label propagation network (Simon et al. 2022, Eq. 7-9)."""

import math

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from fewtag.core.method import Space
from fewtag.papers.methods import graph
from fewtag.papers.methods.episodic import Batch, EpisodicMethod, Support, shares, squared_distances
from fewtag.papers.methods.fitted import State

ALPHA = 0.99
# Chosen on validation classes, for vectors of unit length.
_SIGMA = 2.5
_EPISODE_NEIGHBOURS = 100
# A folder's graph is a hundred times an episode's, and labels must not flood it.
_FOLDER_ALPHA = 0.8
_FOLDER_NEIGHBOURS = 10


class Propagation(EpisodicMethod):
    """Lets labels flow from the examples along a graph of similar images."""

    transductive = True

    def __init__(self, space: Space) -> None:
        super().__init__(space)
        self.log_sharpness = nn.Parameter(torch.tensor(math.log(12.0)))

    def episode_scores(self, support: Tensor, targets: Tensor, query: Tensor) -> Tensor:
        """The logarithm of each label's share."""
        nodes = normalize(torch.cat([support, query], 1) - support.mean(1, keepdim=True), dim=-1)
        weights = affinities(nodes, targets, _SIGMA, _EPISODE_NEIGHBOURS)
        seeds = nn.functional.pad(shares(targets), (0, 0, 0, query.shape[1]))
        # At this alpha, nearly all of Eq. 8 is a label's total mass, the same for every image.
        # Dividing by it leaves small differences, which a learned power brings to scale.
        relative = normalize(propagate(weights, seeds, ALPHA), p=1, dim=1)[:, support.shape[1] :]
        return (self.log_sharpness.exp() * relative.clamp_min(1e-20).log()).log_softmax(-1)

    def loss(self, batch: Batch) -> Tensor:
        """Eq. 9 on the queries. The support's rows would only reward a graph that falls apart."""
        scores = self.episode_scores(batch.support, batch.targets, batch.query).exp()
        return (shares(batch.truth) - scores).square().sum(-1).mean()

    def learn(self, support: Support) -> State:
        """Solve over the examples and the background, and keep every node's scores."""
        background = support.background
        centre = background.mean(0)
        nodes = normalize(torch.cat([support.vectors, background]) - centre, dim=-1)
        edges = graph.neighbour_edges(nodes, _FOLDER_NEIGHBOURS)
        distances = (nodes[edges[0]] - nodes[edges[1]]).square().sum(-1)
        contrast = normalize(support.present, p=1, dim=0)
        contrast = contrast - normalize(support.absent, p=1, dim=0)
        seeds = torch.cat([contrast, contrast.new_zeros(len(background), contrast.shape[1])])
        values = graph.spread(edges, (-_SIGMA * distances).exp(), seeds, _FOLDER_ALPHA)
        return {"centre": centre, "nodes": nodes, "values": values}

    def score(self, state: State, vectors: Tensor) -> Tensor:
        """The mean over an image's nearest nodes."""
        vectors = normalize(vectors - state["centre"], dim=-1)
        distances, nearest = graph.nearest(vectors, state["nodes"], _FOLDER_NEIGHBOURS + 1)
        weights = (-_SIGMA * distances).exp()
        # The farthest one counts for nothing, so a score cannot jump when two nodes swap places.
        weights = normalize(weights - weights[:, -1:] + 1e-9, p=1, dim=1)
        return (weights[..., None] * state["values"][nearest]).sum(1)


def affinities(nodes: Tensor, targets: Tensor, sigma: float, neighbours: int) -> Tensor:
    """Eq. 7: symmetric weights (episodes, nodes, nodes) with a zero diagonal.

    nodes: (episodes, nodes, dim), the support first. targets: (episodes, supports, ways).
    Support images are joined if they share a label, and a query to its nearest neighbours.
    """
    count, supports = nodes.shape[1], targets.shape[1]
    itself = torch.eye(count, dtype=torch.bool, device=nodes.device)
    distances = squared_distances(nodes, nodes)
    nearest = distances.masked_fill(itself, math.inf).topk(
        min(neighbours, count - 1), largest=False
    )
    joined = torch.zeros_like(distances, dtype=torch.bool).scatter(-1, nearest.indices, True)
    joined[:, :supports] = False
    joined = joined | joined.mT
    joined[:, :supports, :supports] = targets @ targets.mT > 0
    return (-sigma * distances).exp() * (joined & ~itself)


def propagate(weights: Tensor, seeds: Tensor, alpha: float) -> Tensor:
    """Eq. 8: (episodes, nodes, ways), from `weights` (episodes, nodes, nodes) and such `seeds`."""
    scale = weights.sum(-1, keepdim=True).clamp_min(1e-20).rsqrt()
    identity = torch.eye(weights.shape[-1], device=weights.device)
    return torch.linalg.solve(identity - alpha * scale * weights * scale.mT, seeds)
