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
    """Return `values` from 0 to 255. All bands share one scale, which keeps the colours.

    Pixels without data are black.
    """
    valid = np.abs(values) < np.float64(_ABSURD)
    if no_data is not None:
        valid &= values != no_data
    step = math.ceil(math.sqrt(values.size / _MOST_SAMPLED))
    sample = values[::step, ::step][valid[::step, ::step]]
    levels = _without_strays(np.unique(sample).astype(np.float64))
    black, white = _black_and_white(levels, is_float=values.dtype.kind == "f")
    # In place from here on, since a picture may have hundreds of megapixels.
    float_type = np.result_type(values, np.float32).type
    scaled = np.where(valid, values, float_type(black))
    scaled.clip(black, white, out=scaled)
    scaled -= black
    scaled *= 255 / (white - black)
    return scaled.round(out=scaled).clip(0, 255, out=scaled).astype(np.uint8)


def _without_strays(levels: NDArray[np.float64]) -> NDArray[np.float64]:
    """Drop the few sorted levels that lie far from the rest: hot pixels, or a fill like -9999."""
    most_strays = min(len(levels) // 4, _MOST_STRAY_LEVELS)
    if not most_strays:
        return levels
    low = levels[most_strays]
    high = levels[-1 - most_strays]
    return levels[(levels >= 2 * low - high) & (levels <= 2 * high - low)]


def _black_and_white(levels: NDArray[np.float64], is_float: bool) -> tuple[float, float]:
    """Return the ends of the scale that the sorted `levels` use, or else their own ends."""
    if not len(levels):
        return 0, 1
    low = float(levels[0])
    high = float(levels[-1])
    scale = _full_scale(levels, is_float)
    if scale and (low == high or high - low >= scale * _LEAST_CONTRAST):
        return 0, scale
    if low == high:
        return low - abs(low), low + abs(low)
    return low, high


def _full_scale(levels: NDArray[np.float64], is_float: bool) -> int | None:
    """Return the top of the first usual scale from 0 that holds the sorted `levels`, if any."""
    if levels[0] < 0:
        return None
    if is_float and levels[-1] <= 1:
        return 1
    if (levels == levels.round()).all():
        for bits in (8, 10, 12, 14, 16):
            if levels[-1] < 2**bits:
                return 2**bits - 1
    return None
