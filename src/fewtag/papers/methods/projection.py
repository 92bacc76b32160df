"""The trainable map after a pretrained encoder."""

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

# With an unbounded correction, it fits the training classes and loses on validation classes.
_MAX_CORRECTION = 0.3


class Projection(nn.Module):
    """Centres vectors and adds a small, low-rank correction. Untrained, it only normalises them."""

    centre: Tensor

    def __init__(self, dim: int, rank: int = 32) -> None:
        super().__init__()
        self.register_buffer("centre", torch.zeros(dim))
        self.down = nn.Linear(dim, rank, bias=False)
        self.up = nn.Linear(rank, dim, bias=False)
        nn.init.zeros_(self.up.weight)

    def forward(self, vectors: Tensor) -> Tensor:
        """Return `vectors` (..., dim) projected, each of length 1."""
        centred = normalize(vectors, dim=-1) - self.centre
        down = _with_norm_up_to_one(self.down.weight)
        up = _with_norm_up_to_one(self.up.weight)
        correction = _MAX_CORRECTION * centred @ down.T @ up.T
        return normalize(centred + correction, dim=-1)


def _with_norm_up_to_one(matrix: Tensor) -> Tensor:
    return matrix / matrix.norm().clamp_min(1)
