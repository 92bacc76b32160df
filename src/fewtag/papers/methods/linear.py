"""LaSO's few-shot classifier: linear, trained by SGD on real and synthesised vectors."""

from dataclasses import dataclass

import torch
from torch import Tensor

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
    weight_speed, bias_speed = torch.zeros_like(weights), torch.zeros_like(biases)
    for _ in range(EPOCHS):
        orders = [torch.randperm(len(source), generator=generator) for source, _ in sources]
        for step in range(_BATCHES_PER_EPOCH):
            weight_speed, bias_speed = _MOMENTUM * weight_speed, _MOMENTUM * bias_speed
            for (source, part), order in zip(sources, orders, strict=True):
                batch = source[order[step::_BATCHES_PER_EPOCH]]
                errors = (
                    (batch.vectors @ weights + biases).sigmoid() - batch.targets
                ) * batch.weights
                errors *= part * _BATCHES_PER_EPOCH / len(source)
                weight_speed += batch.vectors.T @ errors
                bias_speed += errors.sum(0)
            weights -= rate * weight_speed
            biases -= rate * bias_speed
    return weights, biases
