"""Penalised linear models with weighted examples, one for each label."""

import torch
from torch import Tensor
from torch.nn.functional import pad

_STEPS = 20
# The constant input. The larger it is, the less the penalty holds the intercept back.
_INTERCEPT = 2.0


def ridge(inputs: Tensor, targets: Tensor, weights: Tensor, penalty: Tensor) -> Tensor:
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


def logistic_correction(
    inputs: Tensor, targets: Tensor, weights: Tensor, logits: Tensor, penalty: Tensor
) -> Tensor:
    """Directions (problems, labels, dim) that correct `logits`, by penalised logistic regression.

    inputs: (examples, dim); targets, logits: (examples, labels).
    weights: (problems, examples, labels).
    """
    if not len(inputs):
        return inputs.new_zeros(len(weights), targets.shape[1], inputs.shape[1])
    # In the span of the inputs, each axis takes a step that suits its own curvature.
    left, lengths, right = torch.linalg.svd(
        pad(inputs, (0, 1), value=_INTERCEPT), full_matrices=False
    )
    axes, curvature = left * lengths, (lengths.square() / 4 + penalty)[:, None]
    rate = (targets * weights).sum(1, keepdim=True).add(0.5) / weights.sum(1, keepdim=True).add(1)
    usual = (logits * weights).sum(1, keepdim=True) / weights.sum(1, keepdim=True).clamp_min(1e-6)
    logits = logits - usual + rate.logit()
    ahead = point = axes.new_zeros(len(weights), len(lengths), targets.shape[1])
    for step in range(_STEPS):
        errors = ((logits + axes @ ahead).sigmoid() - targets) * weights
        point, before = ahead - (axes.T @ errors + penalty * ahead) / curvature, point
        ahead = point + step / (step + 3) * (point - before)
    return point.mT @ right[:, :-1]
