"""Weighted ridge regression, one problem per label."""

import torch
from torch import Tensor


def ridge(inputs: Tensor, targets: Tensor, weights: Tensor, penalty: float) -> Tensor:
    """The direction (labels, dim) that best gives each label's centred targets.

    inputs: (labels, examples, dim), or (examples, dim) if the labels share them.
    targets, weights: (examples, labels).
    """
    mean = (targets * weights).sum(0) / weights.sum(0).clamp_min(1e-6)
    roots = weights.T.sqrt()[..., None]
    inputs, targets = inputs * roots, (targets - mean).T[..., None] * roots
    _, examples, dim = inputs.shape
    if examples <= dim:
        gram = inputs @ inputs.mT + penalty * torch.eye(examples)
        return (inputs.mT @ _solve(gram, targets))[..., 0]
    return _solve(inputs.mT @ inputs + penalty * torch.eye(dim), inputs.mT @ targets)[..., 0]


def _solve(matrices: Tensor, sides: Tensor) -> Tensor:
    return torch.cholesky_solve(sides, torch.linalg.cholesky(matrices))
