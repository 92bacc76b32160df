"""The square windows of a patch grid that count as regions."""

from math import isqrt

import numpy as np

from fewtag._common.arrays import Indices, Mask
from fewtag.encoders.features import Layout

# Leaves room in 70 KB for the cache's own records.
_MOST_BYTES = 68_000
# Windows along a side at each scale, from the fullest choice to the leanest.
_CHOICES = ((3, 5, 7), (3, 5), (3, 4), (3,), (2,))
# A window's side as a share of the grid's: 7, 4 and 2 patches of 14 in the fullest choice.
_SIDES = {1: 1, 2: 4 / 7, 3: 1 / 2, 4: 2 / 7, 5: 2 / 7, 6: 1 / 5, 7: 1 / 7}


def windows_that_fit(dim: int) -> tuple[int, ...]:
    """Return the windows along a side at each scale: as many as fit a picture's cache entry."""
    for across in _CHOICES:
        region_count = sum(count**2 for count in across)
        # The whole picture's vector has four bytes a number, and each region has one.
        if (4 + region_count) * dim <= _MOST_BYTES:
            return across
    return ()


def window_layout(grid: int, across: tuple[int, ...]) -> Layout:
    """Return the whole frame, then each scale's windows row by row, on `grid` x `grid` patches."""
    boxes = []
    scales = []
    for scale, count in enumerate((1, *across)):
        side = max(round(grid * _SIDES[count]), 1)
        starts = np.linspace(0, grid - side, count).round()
        for y in starts:
            for x in starts:
                boxes.append((x, y, x + side, y + side))
                scales.append(scale)
    return Layout((np.array(boxes) / grid).astype(np.float32), np.array(scales, np.intp))


def patch_layout(grid: int) -> Layout:
    """Return the whole frame, then each of `grid` x `grid` patches, row by row."""
    boxes = [(0, 0, grid, grid)]
    for y, x in np.ndindex(grid, grid):
        boxes.append((x, y, x + 1, y + 1))
    scales = np.ones(len(boxes), np.intp)
    scales[0] = 0
    return Layout((np.array(boxes) / grid).astype(np.float32), scales)


def window_masks(grid: int, across: tuple[int, ...]) -> Mask:
    """Return (1 + regions, grid * grid): the patches in each window of `window_layout`."""
    x0, y0, x1, y1 = window_layout(grid, across).boxes.T[..., None]
    y, x = (np.indices((grid, grid)).reshape(2, -1) + 0.5) / grid
    return (x0 < x) & (x < x1) & (y0 < y) & (y < y1)


def nearest_positions(position_count: int, grid: int) -> Indices:
    """Return (grid * grid,): for each patch, the nearest of a model's square of positions.

    The model knows the embeddings of these. Interpolated ones are new to it, and cost accuracy.
    """
    trained_grid = isqrt(position_count)
    centres = (np.arange(grid) + 0.5) * trained_grid / grid
    lines = centres.astype(np.intp)
    return (lines[:, None] * trained_grid + lines).ravel()
