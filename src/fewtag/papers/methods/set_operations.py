"""Intersection, union and subtraction of the label sets behind two feature vectors."""

from collections.abc import Callable
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn.functional import leaky_relu

Operation = Literal["intersection", "union", "subtraction"]
_HIDDEN = 256
_DROPOUT = 0.5
_NEGATIVE_SLOPE = 0.2
# The blend's three numbers matter most. Scaled up, they settle before the layers memorise.
_BLEND_SCALE = 10


def _subtract(first: Tensor, second: Tensor) -> Tensor:
    return (first - second).relu()


RULES: dict[Operation, Callable[[Tensor, Tensor], Tensor]] = {
    "intersection": torch.minimum,
    "union": torch.maximum,
    "subtraction": _subtract,
}
"""LaSO's element-wise rules. On label sets of zeros and ones, they are the set operations."""


def analytic(operation: Operation, first: Tensor, second: Tensor) -> Tensor:
    """Return LaSO's operation without weights on two vectors (..., dim).

    The paper's rules need features that are never negative. A signed feature is two such
    features, one for each side of zero; where there is no negative side, nothing changes.
    """
    rule = RULES[operation]
    positive_side = rule(first.relu(), second.relu())
    negative_side = rule((-first).relu(), (-second).relu())
    return positive_side - negative_side


class OperationNetwork(nn.Module):
    """Three linear layers that correct a learned blend of the analytic result and the inputs.

    Untrained, it gives the analytic result.
    """

    def __init__(self, operation: Operation, dim: int) -> None:
        super().__init__()
        self.operation: Operation = operation
        self.blocks = nn.ModuleList([_hidden_block(2 * dim), _hidden_block(_HIDDEN)])
        self.blend = nn.Parameter(torch.zeros(3))
        self.output = nn.Linear(_HIDDEN, dim)
        nn.init.zeros_(self.output.weight)
        nn.init.zeros_(self.output.bias)

    def forward(
        self, first: Tensor, second: Tensor, generator: torch.Generator | None = None
    ) -> Tensor:
        """Return the operation on two vectors (pairs, dim). A `generator` turns dropout on."""
        hidden = torch.cat([first, second], -1)
        for block in self.blocks:
            hidden = leaky_relu(block(hidden), _NEGATIVE_SLOPE)
            if generator is not None:
                hidden = _dropout(hidden, generator)
        analytic_result = analytic(self.operation, first, second)
        terms = torch.stack([analytic_result, first, second])
        blended = _BLEND_SCALE * torch.tensordot(self.blend, terms, 1)
        return analytic_result + blended + self.output(hidden)


def _hidden_block(n_inputs: int) -> nn.Module:
    return nn.Sequential(nn.Linear(n_inputs, _HIDDEN, bias=False), nn.BatchNorm1d(_HIDDEN))


def _dropout(hidden: Tensor, generator: torch.Generator) -> Tensor:
    """PyTorch's own dropout takes no generator, so a resumed run could not repeat it."""
    is_kept = torch.rand(hidden.shape, generator=generator) >= _DROPOUT
    return hidden * is_kept.to(hidden) / (1 - _DROPOUT)
