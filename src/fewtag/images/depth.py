"""Showing measurements of any type and range in 8 bits."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

_MOST_SAMPLED = 1_000_000
_MOST_STRAY_LEVELS = 8
# No instrument measures this much: it is how float formats say "no data".
_ABSURD = 1e30
_LEAST_CONTRAST = 1 / 8


def to_eight_bits(values: NDArray[Any], no_data: float | None = None) -> NDArray[np.uint8]:
    """The same shape. All bands share one scale, which keeps colours. No data is black."""
    valid = np.abs(values) < np.float64(_ABSURD)
    if no_data is not None:
        valid &= values != no_data
    step = math.ceil(math.sqrt(values.size / _MOST_SAMPLED))
    sample = values[::step, ::step][valid[::step, ::step]]
    levels = _without_strays(np.unique(sample).astype(np.float64))
    black, white = _range(levels, values.dtype.kind == "f") if len(levels) else (0, 1)
    scaled = np.where(valid, values, np.result_type(values, np.float32).type(black))
    scaled.clip(black, white, out=scaled)
    scaled -= black
    scaled *= 255 / (white - black)
    return scaled.round(out=scaled).clip(0, 255, out=scaled).astype(np.uint8)


def _without_strays(levels: NDArray[np.float64]) -> NDArray[np.float64]:
    """Drop the few sorted levels that lie far from the rest: hot pixels, or a fill like -9999."""
    if not (ends := min(len(levels) // 4, _MOST_STRAY_LEVELS)):
        return levels
    low, high = levels[ends], levels[-1 - ends]
    return levels[(levels >= 2 * low - high) & (levels <= 2 * high - low)]


def _range(levels: NDArray[np.float64], is_float: bool) -> tuple[float, float]:
    """Black and white: the ends of the scale that the data uses, or else of the data."""
    low, high = float(levels[0]), float(levels[-1])
    scale = None
    if low >= 0 and is_float and high <= 1:
        scale = 1
    elif low >= 0 and (levels == levels.round()).all():
        scale = next((2**bits - 1 for bits in (8, 10, 12, 14, 16) if high < 2**bits), None)
    if low == high:
        return (0, scale) if scale else (low - abs(low), low + abs(low))
    return (0, scale) if scale and high - low >= scale * _LEAST_CONTRAST else (low, high)
