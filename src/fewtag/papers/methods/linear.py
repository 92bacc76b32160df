"""LaSO's few-shot classifier: linear, trained by SGD on real and synthesised vectors."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, normalize

from fewtag.papers.methods.fitted import State
from fewtag.papers.methods.synthesis import LabelledVectors

_EPOCHS = 40
_BATCHES_PER_EPOCH = 4
_MOMENTUM = 0.9


@dataclass(frozen=True)
class SgdSettings:
    """The learning rate, and the share of the loss that comes from synthesised vectors."""

    rate: float
    synthesised_share: float


@torch.enable_grad()
def fit_classifier(
    real: LabelledVectors,
    synthesised: LabelledVectors | None,
    centre: Tensor,
    settings: SgdSettings,
    generator: torch.Generator,
) -> State:
    """Return a classifier of the directions from `centre` (dim,), which is a usual image.

    It takes the same number of steps with and without synthesised vectors.
    """
    sources = [_as_directions(real, centre)]
    shares = [1.0]
    if synthesised is not None:
        sources.append(_as_directions(synthesised, centre))
        shares = [1 - settings.synthesised_share, settings.synthesised_share]

    weights = real.vectors.new_zeros(real.vectors.shape[1], real.targets.shape[1]).requires_grad_()
    biases = real.targets.mean(0).logit(eps=0.01).requires_grad_()
    optimiser = torch.optim.SGD([weights, biases], settings.rate, _MOMENTUM)
    for _ in range(_EPOCHS):
        orders = [torch.randperm(len(source), generator=generator) for source in sources]
        for batch_number in range(_BATCHES_PER_EPOCH):
            optimiser.zero_grad()
            for source, share, order in zip(sources, shares, orders, strict=True):
                batch = source[order[batch_number::_BATCHES_PER_EPOCH]]
                logits = batch.vectors @ weights + biases
                summed_loss = binary_cross_entropy_with_logits(
                    logits, batch.targets, batch.weights, reduction="sum"
                )
                # Divided by the mean size of a batch, as some batches of a small set are empty.
                loss = summed_loss * share * _BATCHES_PER_EPOCH / len(source)
                loss.backward()
            optimiser.step()
    return {"centre": centre, "weights": weights.detach(), "biases": biases.detach()}


def apply_classifier(state: State, vectors: Tensor) -> Tensor:
    """Return the logits (images, labels) of `vectors` (images, dim)."""
    directions = normalize(vectors - state["centre"], dim=-1)
    return directions @ state["weights"] + state["biases"]


def _as_directions(examples: LabelledVectors, centre: Tensor) -> LabelledVectors:
    return replace(examples, vectors=normalize(examples.vectors - centre, dim=-1))
