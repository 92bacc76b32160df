"""Array types, and the few operations that every package needs."""

from collections.abc import Mapping
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.floating[Any]]
Mask: TypeAlias = NDArray[np.bool_]
Indices: TypeAlias = NDArray[np.intp]
Rows: TypeAlias = slice | Indices | Mask
Arrays: TypeAlias = dict[str, NDArray[Any]]
T = TypeVar("T")


def squared_lengths(vectors: Floats) -> Floats:
    """Return (..., 1) for `vectors` (..., dim). As a product, it takes half of einsum's time."""
    return (vectors[..., None, :] @ vectors[..., None])[..., 0]


def unit(vectors: Floats) -> Floats:
    """Return `vectors` (..., dim), each scaled to length 1. Zeros stay zeros."""
    return vectors / np.maximum(np.sqrt(squared_lengths(vectors)), 1e-12)


def sigmoid(logits: Floats) -> Floats:
    """Return 1 / (1 + exp(-logits)), computed so that it cannot overflow."""
    return np.exp(-np.logaddexp(0, -logits))


def logit(chances: Floats, margin: float = 1e-6) -> Floats:
    """Return the log odds of `chances`, which are first kept `margin` away from 0 and 1."""
    chances = np.clip(chances, margin, 1 - margin)
    return np.log(chances) - np.log1p(-chances)


def softmax(logits: Floats, axis: int) -> Floats:
    """Return the softmax of `logits` along `axis`, which may be empty."""
    largest = logits.max(axis, keepdims=True, initial=-np.inf)
    powers = np.exp(logits - largest)
    return powers / powers.sum(axis, keepdims=True)


def weighted_mean(values: Floats, weights: Floats) -> Floats:
    """Return the weighted mean over the first axis, and 0 where there is no weight."""
    total_weight = np.maximum(weights.sum(0), 1e-9)
    return (values * weights).sum(0) / total_weight


def nest(prefix: str, arrays: Mapping[str, T]) -> dict[str, T]:
    """Return `arrays` with each key renamed to `prefix.key`."""
    return {f"{prefix}.{key}": value for key, value in arrays.items()}


def unnest(prefix: str, arrays: Mapping[str, T]) -> dict[str, T]:
    """Return the arrays that `nest` put under `prefix`, by their plain keys."""
    start = f"{prefix}."
    return {key.removeprefix(start): arrays[key] for key in arrays if key.startswith(start)}
