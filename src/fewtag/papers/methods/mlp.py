"""The baseline of Simon et al. 2022: a pre-trained extractor, and an MLP fitted on the support."""

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, normalize

from fewtag.core.method import Space
from fewtag.papers.methods.episodic import Batch, EpisodicMethod, Support
from fewtag.papers.methods.fitted import State
from fewtag.papers.methods.linalg import orthonormal_basis

# Vectors of length 1 would give the classifier of training classes only small logits.
_CLASSIFIER_INPUT_SCALE = 10
_HIDDEN = 64
_STEPS = 40
_RATE = 0.03


class PretrainedMlp(EpisodicMethod):
    """Trains as an ordinary classifier of the training classes, and fits an MLP to new labels."""

    def __init__(self, space: Space) -> None:
        super().__init__(space)
        self.classifier = nn.Linear(space.dim, max(space.classes, 1))

    def loss(self, batch: Batch) -> Tensor:
        """Return the classifier's cross-entropy. An episode's images are a plain mini-batch."""
        vectors = torch.cat([batch.support, batch.query], 1)
        logits = self.classifier(vectors * _CLASSIFIER_INPUT_SCALE)
        return binary_cross_entropy_with_logits(logits, batch.classes)

    def episode_scores(self, support: Tensor, targets: Tensor, query: Tensor) -> Tensor:
        """Return logits (episodes, queries, ways), from one MLP for each episode."""
        centre = support.mean(-2, keepdim=True)
        state = _fit_mlp(support, targets, torch.ones_like(targets), centre)
        return self.score(state, query)

    def learn(self, support: Support) -> State:
        """Return an MLP that is fitted to the known answers."""
        centre = support.background.mean(0, keepdim=True)
        answer_weights = support.present + support.absent
        return _fit_mlp(support.vectors, support.present, answer_weights, centre)

    def score(self, state: State, vectors: Tensor) -> Tensor:
        """Return the MLP's logits (..., images, labels) of `vectors` (..., images, dim)."""
        directions = normalize(vectors - state["centre"], dim=-1)
        return _run_layers(state, directions @ state["basis"])


def _fit_mlp(support: Tensor, targets: Tensor, answer_weights: Tensor, centre: Tensor) -> State:
    """Return an MLP that is fitted with Adam, or one for each index of any leading axes.

    support: (..., supports, dim). targets, answer_weights: (..., supports, ways).
    centre: (..., 1, dim), a usual image.
    """
    # The first layer's gradients lie in the span of the support, so it can work in that span,
    # which has far fewer dimensions.
    directions = normalize(support - centre, dim=-1).detach()
    basis = orthonormal_basis(directions.mT)
    inputs = directions @ basis

    layers = _initial_layers(inputs, n_labels=targets.shape[-1])
    optimiser = torch.optim.Adam(layers.values(), _RATE)
    with torch.enable_grad():
        for _ in range(_STEPS):
            optimiser.zero_grad()
            logits = _run_layers(layers, inputs)
            loss = binary_cross_entropy_with_logits(
                logits, targets, answer_weights, reduction="sum"
            )
            loss.backward()
            optimiser.step()

    state = {"centre": centre, "basis": basis}
    for name, layer in layers.items():
        state[name] = layer.detach()
    return state


def _initial_layers(inputs: Tensor, n_labels: int) -> State:
    """Return trainable layers for `inputs` (..., supports, features), the same in every fit."""
    *leading_axes, _, n_features = inputs.shape
    noise = torch.randn(n_features, _HIDDEN, generator=torch.Generator().manual_seed(0))
    layers = {
        "hidden": 0.1 * noise.to(inputs).expand(*leading_axes, -1, -1),
        "output": inputs.new_zeros(*leading_axes, _HIDDEN, n_labels),
        "bias": inputs.new_zeros(*leading_axes, 1, n_labels),
    }
    for layer in layers.values():
        layer.requires_grad_()
    return layers


def _run_layers(layers: State, inputs: Tensor) -> Tensor:
    hidden = (inputs @ layers["hidden"]).tanh()
    return hidden @ layers["output"] + layers["bias"]
