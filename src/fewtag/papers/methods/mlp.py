"""The baseline of Simon et al. 2022: a pre-trained extractor, and an MLP fitted on the support."""

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, normalize

from fewtag.core.method import Space
from fewtag.papers.methods.episodic import Batch, EpisodicMethod, Support
from fewtag.papers.methods.fitted import State

_HIDDEN = 64
_STEPS = 40
_RATE = 0.03


class PretrainedMlp(EpisodicMethod):
    """Trains as an ordinary classifier of the training classes. Scores are logits."""

    def __init__(self, space: Space) -> None:
        super().__init__(space)
        self.classifier = nn.Linear(space.dim, max(space.classes, 1))

    def loss(self, batch: Batch) -> Tensor:
        """An episode's images serve as a plain mini-batch."""
        logits = self.classifier(torch.cat([batch.support, batch.query], 1) * 10)
        return binary_cross_entropy_with_logits(logits, batch.classes)

    def episode_scores(self, support: Tensor, targets: Tensor, query: Tensor) -> Tensor:
        centre = support.mean(-2, keepdim=True)
        return _apply(_fit(support, targets, torch.ones_like(targets), centre), query)

    def learn(self, support: Support) -> State:
        centre = support.background.mean(0, keepdim=True)
        return _fit(support.vectors, support.present, support.present + support.absent, centre)

    def score(self, state: State, vectors: Tensor) -> Tensor:
        return _apply(state, vectors)


def _fit(support: Tensor, targets: Tensor, weights: Tensor, centre: Tensor) -> State:
    """Fit one MLP per leading index.

    support: (..., supports, dim); targets, weights: (..., supports, ways); centre: (..., 1, dim).
    """
    # The first layer's gradients lie in the span of the support, so it works in that span.
    centred = normalize(support - centre, dim=-1).detach()
    basis = torch.linalg.qr(centred.transpose(-1, -2)).Q
    lead, ways = support.shape[:-2], targets.shape[-1]
    start = torch.randn(basis.shape[-1], _HIDDEN, generator=torch.Generator().manual_seed(0))
    layers = {
        "hidden": 0.1 * start.to(support).expand(*lead, -1, -1),
        "output": support.new_zeros(*lead, _HIDDEN, ways),
        "bias": support.new_zeros(*lead, 1, ways),
    }
    optimiser = torch.optim.Adam([layer.requires_grad_() for layer in layers.values()], _RATE)
    inputs = centred @ basis
    with torch.enable_grad():
        for _ in range(_STEPS):
            optimiser.zero_grad()
            logits = _layers(layers, inputs)
            binary_cross_entropy_with_logits(logits, targets, weights, reduction="sum").backward()
            optimiser.step()
    return {"centre": centre, "basis": basis} | {key: layers[key].detach() for key in layers}


def _apply(state: State, vectors: Tensor) -> Tensor:
    """(..., images, dim) to (..., images, ways)."""
    return _layers(state, normalize(vectors - state["centre"], dim=-1) @ state["basis"])


def _layers(state: State, inputs: Tensor) -> Tensor:
    return (inputs @ state["hidden"]).tanh() @ state["output"] + state["bias"]
