"""Between PyTorch's tensors and the NumPy arrays that the rest of fewtag passes and stores."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import torch
from torch import Tensor

from fewtag._common.arrays import Arrays


def to_arrays(tensors: Mapping[str, Tensor]) -> Arrays:
    """Return copies of the tensors, in C order."""
    return {key: tensor.detach().cpu().numpy().copy() for key, tensor in tensors.items()}


def to_tensors(arrays: Arrays) -> dict[str, Tensor]:
    """Return copies of the arrays, on the CPU."""
    return {key: torch.tensor(array) for key, array in arrays.items()}


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed the CPU's global generator for a while, as new layers take no other."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        yield
