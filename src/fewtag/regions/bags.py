"""A picture as one bag of windows: of the whole view, of its tiles, or of its patches."""

from collections.abc import Sequence
from functools import cache
from itertools import product
from math import isqrt
from typing import TypeAlias

import numpy as np

from fewtag._common.arrays import Floats, Indices, Mask, unit
from fewtag.encoders.features import Features, Layout
from fewtag.encoders.views import WHOLE, Pictures, View
from fewtag.regions.windows import slices

ViewSet: TypeAlias = tuple[View, ...]
"""The views whose windows make one bag: the whole view, the patches, or some tiles."""
PATCHES = View("patches")
PATCH_BLOCKS = (8, 2)
"""The sides, in patches, of the square blocks whose means are windows too."""
_PICTURES_AT_ONCE = 16


def tile_views(detail: int, width: float, height: float, overlap: float) -> ViewSet:
    """Return `detail` overlapping tiles along the longer side, each about square."""
    longer = max(width, height)
    columns = _spans(max(round(detail * width / longer), 1), overlap)
    rows = _spans(max(round(detail * height / longer), 1), overlap)
    tiles = []
    for top, bottom in rows:
        for left, right in columns:
            tiles.append(View("main", (left, top, right, bottom)))
    return tuple(tiles)


def bags_of(pictures: Pictures, views: ViewSet, chosen: Mask | None = None) -> Features:
    """Return each picture's windows in `views`.

    chosen: (pictures, tiles), the only tiles whose windows will be used.
    """
    if views == (WHOLE,):
        return pictures.features()
    if chosen is not None:
        return _with_tiles(pictures.features(), pictures.some_views(views, chosen))
    bags: list[Features] = []
    for rows in slices(len(pictures), _PICTURES_AT_ONCE):
        block = pictures[rows]
        if views == (PATCHES,):
            # One picture's patches stay in the processor's cache.
            bags += map(_with_blocks, block.features(PATCHES).blocks(1))
        else:
            bags.append(_with_tiles(block.features(), block.views(views)))
    return Features.concat(bags)


def tile_of_windows(view: Layout, tiles: int) -> Indices:
    """Return (windows,): the tile that each window of a bag comes from, or -1 for the whole."""
    order = np.tile(view.scales, tiles).argsort(kind="stable")
    return np.pad(order // len(view.scales), (1, 0), constant_values=-1)


def views_to_array(views: ViewSet) -> Floats:
    """Return (views, 5): 1 for the patch encoder and else 0, then the frame."""
    return np.array([[view.encoder == PATCHES.encoder, *view.frame] for view in views], np.float64)


def array_to_views(array: Floats) -> ViewSet:
    """Return the views that `views_to_array` stored."""
    views = []
    for is_patches, x0, y0, x1, y1 in array.tolist():
        views.append(View("patches" if is_patches else "main", (x0, y0, x1, y1)))
    return tuple(views)


def _spans(count: int, overlap: float) -> list[tuple[float, float]]:
    """Return the start and end of `count` equal spans that cover 0 to 1."""
    size = 1 / (count - (count - 1) * overlap)
    starts = np.linspace(0, 1 - size, count).tolist()
    return [(round(start, 4), round(start + size, 4)) for start in starts]


def _with_tiles(whole: Features, tiles: Sequence[Features]) -> Features:
    """Return the whole picture, then the tiles, then the tiles' windows scale by scale."""
    scales = np.concatenate([tile.layout.scales + 1 for tile in tiles])
    order = scales.argsort(kind="stable")
    boxes = np.concatenate([tile.layout.boxes for tile in tiles])[order]
    layout = Layout(np.concatenate([whole.layout.boxes[:1], boxes]), np.pad(scales[order], (1, 0)))
    windows = []
    for tile in tiles:
        windows.append(_as_regions(tile.whole[:, None]))
        windows.append(tile.regions)
    return Features(whole.whole, np.concatenate(windows, 1)[:, order], layout)


def _with_blocks(patches: Features) -> Features:
    """Return the class token, then the means of square blocks of patches, then the patches."""
    pictures, count, dim = patches.regions.shape
    sums = unit(patches.regions.astype(np.float32))
    windows = [patches.regions]
    side = isqrt(count)
    # Each size of block is summed from the next smaller one.
    for size in sorted(PATCH_BLOCKS):
        step = isqrt(sums.shape[1]) * size // side
        blocks = sums.reshape(pictures, side // size, step, side // size, step, dim).sum((2, 4))
        sums = blocks.reshape(pictures, (side // size) ** 2, dim)
        windows.insert(0, _as_regions(sums))
    return Features(patches.whole, np.concatenate(windows, 1), _block_layout(side))


def _as_regions(vectors: Floats) -> np.ndarray:
    """Return `vectors` (pictures, windows, dim) in 8 bits, as `Features` holds regions."""
    with_a_whole = np.concatenate([vectors[:, :1], vectors], 1)
    return Features.of(with_a_whole, Layout.whole_only()).regions


@cache
def _block_layout(side: int) -> Layout:
    counts = [1, *(side // size for size in PATCH_BLOCKS), side]
    boxes = []
    for count in counts:
        for y, x in product(range(count), repeat=2):
            boxes.append(np.array([x, y, x + 1, y + 1], np.float32) / count)
    scales = np.repeat(np.arange(len(counts)), np.square(counts))
    return Layout(np.stack(boxes), scales)
