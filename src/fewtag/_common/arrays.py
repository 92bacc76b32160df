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


def unit(vectors: Floats) -> Floats:
    """(..., dim), each of length 1. Zeros stay zeros."""
    lengths = np.sqrt(np.einsum("...d,...d->...", vectors, vectors))
    return vectors / np.maximum(lengths, 1e-12)[..., None]


def sigmoid(logits: Floats) -> Floats:
    return np.exp(-np.logaddexp(0, -logits))


def logit(chances: Floats, margin: float = 1e-6) -> Floats:
    """`margin` keeps the chances off 0 and 1."""
    chances = np.clip(chances, margin, 1 - margin)
    return np.log(chances) - np.log1p(-chances)


def softmax(logits: Floats, axis: int) -> Floats:
    powers = np.exp(logits - logits.max(axis, keepdims=True, initial=-np.inf))
    return powers / powers.sum(axis, keepdims=True)


def weighted_mean(values: Floats, weights: Floats) -> Floats:
    """Over the first axis; 0 where there is no weight."""
    return (values * weights).sum(0) / np.maximum(weights.sum(0), 1e-9)


def nest(prefix: str, arrays: Mapping[str, T]) -> dict[str, T]:
    return {f"{prefix}.{key}": value for key, value in arrays.items()}


def unnest(prefix: str, arrays: Mapping[str, T]) -> dict[str, T]:
    start = f"{prefix}."
    return {key.removeprefix(start): arrays[key] for key in arrays if key.startswith(start)}
