"""Boxes and points on the examples, as weights on their windows."""

from collections.abc import Sequence

import numpy as np

from fewtag._common.arrays import Floats
from fewtag.encoders.features import Layout


def window_weights(boxes: Sequence[Sequence[float]], layout: Layout, point_side: float) -> Floats:
    """Return (windows,): weights that sum to 1, by squared IoU with one picture's `boxes`."""
    weights = np.zeros(len(layout.scales), np.float32)
    for box in boxes:
        overlap = iou(_with_area(box, point_side), layout.boxes) ** 2
        weights += overlap / overlap.sum().clip(1e-30)
    return weights / len(boxes)


def iou(box: Floats, others: Floats) -> Floats:
    """Return (others,): the intersection over union of `box` (4,) and `others` (others, 4)."""
    shared = shared_area(box, others)
    return shared / (area(box) + area(others) - shared)


def area(boxes: Floats) -> Floats:
    """Return (...,): the area of `boxes` (..., 4)."""
    return (boxes[..., 2:] - boxes[..., :2]).prod(-1)


def shared_area(boxes: Floats, others: Floats) -> Floats:
    """Return (...,): the area of the intersection of boxes (..., 4) that broadcast."""
    widths = np.minimum(boxes[..., 2], others[..., 2]) - np.maximum(boxes[..., 0], others[..., 0])
    heights = np.minimum(boxes[..., 3], others[..., 3]) - np.maximum(boxes[..., 1], others[..., 1])
    return widths.clip(0) * heights.clip(0)


def _with_area(box: Sequence[float], side: float) -> Floats:
    """Return (4,): a point becomes a square of `side`, and a line gets a little width."""
    start, stop = np.array(box, np.float64).reshape(2, 2)
    is_point = not (stop > start).any()
    size = np.maximum(stop - start, side if is_point else side / 10)
    centre = (start + stop) / 2
    return np.concatenate([centre - size / 2, centre + size / 2])
