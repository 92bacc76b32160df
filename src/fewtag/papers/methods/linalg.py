"""Linear algebra that is right on every device.

On Apple's GPU, some releases of PyTorch lack `qr`, and some give wrong gradients for `solve`
without an error. The matrices here are small, so there they are worked on the CPU.
"""

import torch
from torch import Tensor


def solve(matrix: Tensor, right_side: Tensor) -> Tensor:
    """Return X (..., n, k) with `matrix` (..., n, n) @ X = `right_side` (..., n, k)."""
    solution = torch.linalg.solve(_off_apples_gpu(matrix), _off_apples_gpu(right_side))
    return solution.to(matrix.device)


def orthonormal_basis(columns: Tensor) -> Tensor:
    """Return a basis (..., dim, min(dim, n)) of the span of `columns` (..., dim, n)."""
    basis = torch.linalg.qr(_off_apples_gpu(columns)).Q
    return basis.to(columns.device)


def _off_apples_gpu(tensor: Tensor) -> Tensor:
    return tensor.cpu() if tensor.is_mps else tensor
