"""LaSO's few-shot classifier: linear, trained by SGD on real and synthesised vectors."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

EPOCHS = 40
_BATCHES_PER_EPOCH = 4
_MOMENTUM = 0.9


@dataclass(frozen=True)
class Labelled:
    """vectors: (count, dim). targets and weights: (count, labels), from 0 to 1."""

    vectors: Tensor
    targets: Tensor
    weights: Tensor

    def __len__(self) -> int:
        return len(self.vectors)

    def __getitem__(self, rows: Tensor) -> "Labelled":
        return Labelled(self.vectors[rows], self.targets[rows], self.weights[rows])


@torch.enable_grad()
def fit_linear(
    real: Labelled, made: Labelled | None, rate: float, share: float, generator: torch.Generator
) -> tuple[Tensor, Tensor]:
    """Weights (dim, labels) and biases (labels,) under binary cross-entropy.

    `share` is the part of the loss that comes from `made`, the synthesised vectors. The number
    of steps is the same with and without them.
    """
    sources = [(real, 1.0)] if made is None else [(real, 1 - share), (made, share)]
    weights = real.vectors.new_zeros(real.vectors.shape[1], real.targets.shape[1])
    biases = real.targets.mean(0).logit(eps=0.01)
    optimiser = torch.optim.SGD(
        [weights.requires_grad_(), biases.requires_grad_()], rate, _MOMENTUM
    )
    for _ in range(EPOCHS):
        orders = [torch.randperm(len(source), generator=generator) for source, _ in sources]
        for step in range(_BATCHES_PER_EPOCH):
            optimiser.zero_grad()
            for (source, part), order in zip(sources, orders, strict=True):
                batch = source[order[step::_BATCHES_PER_EPOCH]]
                loss = binary_cross_entropy_with_logits(
                    batch.vectors @ weights + biases, batch.targets, batch.weights, reduction="sum"
                )
                (loss * part * _BATCHES_PER_EPOCH / len(source)).backward()
            optimiser.step()
    return weights.detach(), biases.detach()
