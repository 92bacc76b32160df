"""The label propagation network (Simon et al. 2022, Eq. 7-9)."""

import math

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize, pad

from fewtag.core.method import Space
from fewtag.papers.methods.episodic import Batch, EpisodicMethod, Support
from fewtag.papers.methods.fitted import State
from fewtag.papers.methods.functions import log_frequency, squared_distances, squared_error_loss
from fewtag.papers.methods.linalg import solve

# All chosen on validation classes, for centred vectors of length 1. At the paper's alpha of 0.99,
# a label spreads almost evenly over an episode's graph, whatever the pictures show.
ALPHA = 0.7
SIGMA = 2.5
NEIGHBOURS = 20
_NODES_PER_SCORE = 10
_INITIAL_SHARPNESS = 12.0
_INITIAL_FREQUENCY_WEIGHT = 0.06


class Propagation(EpisodicMethod):
    """Lets labels flow from the examples along a graph of similar images.

    The nodes are the examples and the background: an episode's queries, or a sample of the folder.
    `learn` and `score` also take a leading axis of episodes.
    """

    transductive = True

    def __init__(self, space: Space) -> None:
        super().__init__(space)
        # The sharpness is one over the temperature of an episode's softmax.
        self.log_sharpness = nn.Parameter(torch.tensor(math.log(_INITIAL_SHARPNESS)))
        self.log_frequency_weight = nn.Parameter(torch.tensor(math.log(_INITIAL_FREQUENCY_WEIGHT)))

    def learn(self, support: Support) -> State:
        """Spread each label's positives and its negatives, and keep their balance at every node."""
        nodes = torch.cat([support.vectors, support.background], -2)
        centre = nodes.mean(-2, keepdim=True)
        nodes = normalize(nodes - centre, dim=-1)
        weights = affinities(nodes, support.present, SIGMA, NEIGHBOURS)  # Eq. 7

        # A label's positives share a mass of 1, and so do its negatives. The background has none.
        answers = torch.cat([support.present, support.absent], -1)
        support_mass = normalize(answers, p=1, dim=-2)
        n_background = support.background.shape[-2]
        initial_mass = pad(support_mass, (0, 0, 0, n_background))
        mass = propagate(weights, initial_mass, ALPHA)  # Eq. 8

        # The root keeps the balance on one scale at any number of shots. `score` undoes it.
        root_of_mass = (mass.clamp_min(0) + 1e-8).sqrt()
        positive, negative = root_of_mass.chunk(2, -1)
        return {
            "centre": centre,
            "nodes": nodes,
            "values": positive - negative,
            "power": torch.tensor(2.0),
        }

    def score(self, state: State, vectors: Tensor) -> Tensor:
        """Return the nearest nodes' values (images, labels), squared but with their signs.

        The order of the images is the same either way, but cuts set on the roots tag too much.
        """
        values = self._values_near(state, vectors)
        return values.sign() * values.abs() ** state["power"]

    def episode_scores(self, support: Tensor, targets: Tensor, query: Tensor) -> Tensor:
        """Return the logarithm (episodes, queries, ways) of a softmax over each query's labels."""
        state = self.learn(Support(support, targets, 1 - targets, background=query))
        values = self._values_near(state, query)
        prior = self.log_frequency_weight.exp() * log_frequency(targets)
        logits = self.log_sharpness.exp() * (values + prior)
        return logits.log_softmax(-1)

    def loss(self, batch: Batch) -> Tensor:
        """Return Eq. 9 on the queries. The support's rows would reward a graph that falls apart."""
        log_probabilities = self.episode_scores(batch.support, batch.targets, batch.query)
        return squared_error_loss(log_probabilities, batch.truth)

    def _values_near(self, state: State, vectors: Tensor) -> Tensor:
        """Return the weighted mean (..., images, labels) of the values of the nearest nodes."""
        directions = normalize(vectors - state["centre"], dim=-1)
        distances = squared_distances(directions, state["nodes"])
        kernel = (-SIGMA * distances).exp()

        # Weights are counted from the first node that is left out, so that a score cannot jump
        # when two nodes swap places.
        n_nodes = kernel.shape[-1]
        nearest = kernel.topk(min(_NODES_PER_SCORE + 1, n_nodes)).values
        first_left_out = nearest[..., -1:]
        weights = (kernel - first_left_out).relu()
        # If all those nodes are copies of one picture, every weight is zero. Then this decides.
        weights = weights + 1e-9 * (-20 * distances).softmax(-1)
        return normalize(weights, p=1, dim=-1) @ state["values"]


def affinities(nodes: Tensor, targets: Tensor, sigma: float, neighbours: int) -> Tensor:
    """Return the weights (..., nodes, nodes) of Eq. 7: symmetric, with a zero diagonal.

    Support images are joined if they share a label, and any other to its nearest `neighbours`.
    nodes: (..., nodes, dim), the support first. targets: (..., supports, ways).
    """
    n_nodes = nodes.shape[-2]
    n_support = targets.shape[-2]
    is_diagonal = torch.eye(n_nodes, dtype=torch.bool, device=nodes.device)
    distances = squared_distances(nodes, nodes)

    distances_to_others = distances.masked_fill(is_diagonal, math.inf)
    nearest = distances_to_others.topk(min(neighbours, n_nodes - 1), largest=False).indices
    is_edge = torch.zeros_like(distances, dtype=torch.bool).scatter(-1, nearest, True)
    is_edge[..., :n_support, :] = False  # A support image picks no neighbours by distance.
    is_edge = is_edge | is_edge.mT

    share_a_label = targets @ targets.mT > 0
    is_edge[..., :n_support, :n_support] = share_a_label
    return (-sigma * distances).exp() * (is_edge & ~is_diagonal)


def propagate(weights: Tensor, initial_mass: Tensor, alpha: float) -> Tensor:
    """Return F = (I - alpha S)^-1 Y of Eq. 8, where S is `weights` normalised by their degrees.

    weights: (..., nodes, nodes). Y is `initial_mass` (..., nodes, ways), and F has its shape.
    """
    degrees = weights.sum(-1, keepdim=True)
    scale = degrees.clamp_min(1e-20).rsqrt()
    alpha_times_s = alpha * scale * weights * scale.mT
    identity = torch.eye(weights.shape[-1], device=weights.device)
    return solve(identity - alpha_times_s, initial_mass)
