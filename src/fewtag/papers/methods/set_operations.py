"""Intersection, union and subtraction of the label sets behind two feature vectors."""

from collections.abc import Callable
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn.functional import leaky_relu

Operation = Literal["intersection", "union", "subtraction"]
_Rule = Callable[[Tensor, Tensor], Tensor]
# On label sets of zeros and ones, these rules are the set operations themselves.
RULES: dict[Operation, _Rule] = {
    "intersection": torch.minimum,
    "union": torch.maximum,
    "subtraction": lambda first, second: (first - second).relu(),
}
_HIDDEN = 256
_DROPOUT = 0.5
_LEAK = 0.2
# Lets three numbers that matter most settle before the layers start to memorise.
_BLEND_PACE = 10


def analytic(operation: Operation, first: Tensor, second: Tensor) -> Tensor:
    """LaSO's operations without weights, on vectors (..., dim).

    The paper's rules need features that are never negative. A signed feature is two such
    features, one for each side of zero; where there is no negative side, nothing changes.
    """
    rule = RULES[operation]
    return rule(first.relu(), second.relu()) - rule((-first).relu(), (-second).relu())


class OperationNetwork(nn.Module):
    """Three linear layers that correct a learned blend of the analytic result and the inputs.

    Untrained, it gives the analytic result.
    """

    def __init__(self, operation: Operation, dim: int) -> None:
        super().__init__()
        self.operation: Operation = operation
        self.blocks = nn.ModuleList(
            nn.Sequential(nn.Linear(inputs, _HIDDEN, bias=False), nn.BatchNorm1d(_HIDDEN))
            for inputs in (2 * dim, _HIDDEN)
        )
        self.blend = nn.Parameter(torch.zeros(3))
        self.output = nn.Linear(_HIDDEN, dim)
        nn.init.zeros_(self.output.weight)
        nn.init.zeros_(self.output.bias)

    def forward(
        self, first: Tensor, second: Tensor, generator: torch.Generator | None = None
    ) -> Tensor:
        """Two of (pairs, dim) to (pairs, dim). A `generator` turns dropout on."""
        hidden = torch.cat([first, second], -1)
        for block in self.blocks:
            hidden = leaky_relu(block(hidden), _LEAK)
            if generator is not None:
                kept = torch.rand(hidden.shape, generator=generator) >= _DROPOUT
                hidden = hidden * kept.to(hidden) / (1 - _DROPOUT)
        plain = analytic(self.operation, first, second)
        blended = _BLEND_PACE * torch.tensordot(self.blend, torch.stack([plain, first, second]), 1)
        return plain + blended + self.output(hidden)
