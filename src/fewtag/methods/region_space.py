"""The space in which the default method compares regions, and how it scores an image there."""

import math
from itertools import count

import torch
from torch import Tensor
from torch.nn.functional import normalize

from fewtag.methods.base import State

_DAMPED_DIRECTIONS = 64
_DAMPING_POWER = 0.25
_VECTORS_FOR_COVARIANCE = 12_000


def fit_space(units: Tensor, levels: tuple[int, ...]) -> State:
    """From the background's `units` (images, windows, dim): what to subtract, and what to damp.

    Damping only the strongest directions helps; full whitening amplifies noise.
    """
    means = [part.mean((0, 1)).expand(part.shape[1], -1) for part in units.split((1, *levels), 1)]
    centres = torch.cat(means)
    flat = units.flatten(0, 1)
    # A stride that shares no factor with the number of windows visits every window.
    stride = next(
        step
        for step in count(len(flat) // _VECTORS_FOR_COVARIANCE + 1)
        if math.gcd(step, len(centres)) == 1
    )
    chosen = torch.arange(0, len(flat), stride)
    sample = flat[chosen] - centres[chosen % len(centres)]
    variances, directions = torch.linalg.eigh(sample.T @ sample / len(sample))
    kept = max(min(_DAMPED_DIRECTIONS, len(variances) // 4, len(sample) // 4), 1)
    variances = variances[-kept:].clamp_min(1e-12)
    damping = 1 - (variances[0] / variances) ** _DAMPING_POWER
    return {"centres": centres, "directions": directions[:, -kept:], "damping": damping}


def into_space(state: State, units: Tensor) -> Tensor:
    """(images, windows, dim) to the same shape: centred, damped, and of length 1."""
    centred = units - state["centres"]
    centred -= (centred @ state["directions"] * state["damping"]) @ state["directions"].T
    return normalize(centred, dim=-1, out=centred)


def best_windows(vectors: Tensor, directions: Tensor, levels: tuple[int, ...]) -> Tensor:
    """(images, window sizes, labels): at each size, the best match of any window.

    vectors: (images, windows, dim); directions: (labels, dim).
    """
    return torch.cat(
        [
            torch.stack([size.amax(1) for size in (block @ directions.T).split((1, *levels), 1)], 1)
            for block in vectors.split(128)
        ]
    )
