"""The square windows of a patch grid that count as regions."""

import numpy as np

from fewtag._common.arrays import Mask
from fewtag.encoders.features import Layout

# Leaves room in 70 KB for the cache's own records.
_MOST_BYTES = 68_000
# Windows along a side at each scale, from the fullest choice to the leanest.
_CHOICES = ((3, 5, 7), (3, 5), (3, 4), (3,), (2,), ())
# A window's side as a share of the grid's: 7, 4 and 2 patches of 14 in the fullest choice.
_SIDES = {1: 1, 2: 4 / 7, 3: 1 / 2, 4: 2 / 7, 5: 2 / 7, 7: 1 / 7}


def windows_that_fit(dim: int) -> tuple[int, ...]:
    """Windows along a side at each scale, as many as fit an image's share of the cache."""
    fitting = (one for one in _CHOICES if (4 + sum(n * n for n in one)) * dim <= _MOST_BYTES)
    return next(fitting, ())


def window_layout(grid: int, across: tuple[int, ...]) -> Layout:
    """The whole frame, then each scale's windows row by row, on `grid` x `grid` patches."""
    boxes, scales = [], []
    for scale, count in enumerate((1, *across)):
        side = max(round(grid * _SIDES[count]), 1)
        starts = np.linspace(0, grid - side, count).round()
        boxes += [(x, y, x + side, y + side) for y in starts for x in starts]
        scales += [scale] * count**2
    return Layout((np.array(boxes) / grid).astype(np.float32), np.array(scales, np.intp))


def patch_layout(grid: int) -> Layout:
    """The whole frame, then each of `grid` x `grid` patches, row by row."""
    boxes = [(0, 0, grid, grid), *((x, y, x + 1, y + 1) for y, x in np.ndindex(grid, grid))]
    return Layout((np.array(boxes) / grid).astype(np.float32), np.arange(len(boxes)).clip(max=1))


def window_masks(grid: int, across: tuple[int, ...]) -> Mask:
    """(1 + regions, grid * grid): the patches in each window of `window_layout`."""
    x0, y0, x1, y1 = window_layout(grid, across).boxes.T[..., None]
    y, x = (np.indices((grid, grid)).reshape(2, -1) + 0.5) / grid
    return (x0 < x) & (x < x1) & (y0 < y) & (y < y1)
