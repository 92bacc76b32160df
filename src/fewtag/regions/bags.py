"""A picture as one bag of windows: of the whole view, of its tiles, or of its patches."""

from collections.abc import Sequence
from functools import cache
from itertools import product
from typing import TypeAlias

import numpy as np

from fewtag._common.arrays import Floats, Indices, Mask
from fewtag.encoders.features import Features, Layout
from fewtag.encoders.views import WHOLE, Pictures, View
from fewtag.regions.windows import parts

Views: TypeAlias = tuple[View, ...]
PATCHES = View("patches")
# The sides of the patch encoder's windows, in patches.
PATCH_WINDOWS = (8, 2, 1)
_PICTURES_AT_ONCE = 16


def tile_views(detail: int, width: float, height: float, overlap: float) -> Views:
    """`detail` overlapping tiles along the longer side, and about square ones along the other."""

    def spans(side: float) -> list[tuple[float, float]]:
        count = max(round(detail * side / max(width, height)), 1)
        size = 1 / (count - (count - 1) * overlap)
        starts = np.linspace(0, 1 - size, count).tolist()
        return [(round(start, 4), round(start + size, 4)) for start in starts]

    places = product(spans(height), spans(width))
    return tuple(View("main", (x0, y0, x1, y1)) for (y0, y1), (x0, x1) in places)


def bags_of(pictures: Pictures, views: Views, chosen: Mask | None = None) -> Features:
    """`views` is the whole view, the patches or some tiles.

    chosen: (pictures, tiles), the only tiles whose windows will be used.
    """
    if views == (WHOLE,):
        return pictures.features()
    if chosen is not None:
        return _joined(pictures.features(), pictures.some_views(views, chosen))
    blocks = (pictures[rows] for rows in parts(len(pictures), _PICTURES_AT_ONCE))
    if views == (PATCHES,):
        return Features.concat([_pyramid(block.features(PATCHES)) for block in blocks])
    return Features.concat([_joined(block.features(), block.views(views)) for block in blocks])


def tile_of_windows(view: Layout, tiles: int) -> Indices:
    """(windows,): the tile that each window of a bag comes from, or -1 for the whole picture."""
    order = np.tile(view.scales, tiles).argsort(kind="stable")
    return np.pad(order // len(view.scales), (1, 0), constant_values=-1)


def first_scales(images: Features, count: int) -> Features:
    """Without the windows of smaller scales."""
    stop = images.layout.runs[count - 1].stop
    if stop == len(images.layout.scales):
        return images
    layout = Layout(images.layout.boxes[:stop], images.layout.scales[:stop])
    return Features(images.whole, images.regions[:, : stop - 1], layout)


def views_to_array(views: Views) -> Floats:
    """(views, 5): 1 for the patch encoder and else 0, then the frame."""
    return np.array([[view.encoder == PATCHES.encoder, *view.frame] for view in views], np.float64)


def array_to_views(array: Floats) -> Views:
    return tuple(
        View("patches" if patches else "main", (x0, y0, x1, y1))
        for patches, x0, y0, x1, y1 in array.tolist()
    )


def _joined(whole: Features, tiles: Sequence[Features]) -> Features:
    """The whole picture, then the tiles, then the tiles' windows scale by scale."""
    scales = np.concatenate([tile.layout.scales + 1 for tile in tiles])
    order = scales.argsort(kind="stable")
    boxes = np.concatenate([tile.layout.boxes for tile in tiles])[order]
    layout = Layout(np.concatenate([whole.layout.boxes[:1], boxes]), np.pad(scales[order], (1, 0)))
    windows = []
    for tile in tiles:
        rounded = Features.of(np.stack([tile.whole, tile.whole], 1), layout).regions
        windows += [rounded, tile.regions]
    return Features(whole.whole, np.concatenate(windows, 1)[:, order], layout)


def _pyramid(patches: Features) -> Features:
    """The class token, then the means of square blocks of patches."""
    units = patches.unit_vectors()
    count, dim, side = len(units), units.shape[2], round(patches.layout.regions**0.5)
    means = [
        units[:, 1:]
        .reshape(count, side // size, size, side // size, size, dim)
        .mean((2, 4))
        .reshape(count, (side // size) ** 2, dim)
        for size in PATCH_WINDOWS
    ]
    return Features.of(np.concatenate([units[:, :1], *means], 1), _pyramid_layout(side))


@cache
def _pyramid_layout(side: int) -> Layout:
    counts = [1, *(side // size for size in PATCH_WINDOWS)]
    boxes = [
        np.array([x, y, x + 1, y + 1], np.float32) / count
        for count in counts
        for y, x in product(range(count), repeat=2)
    ]
    return Layout(np.stack(boxes), np.repeat(np.arange(len(counts)), np.square(counts)))
