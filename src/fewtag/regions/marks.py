"""Boxes and points on the examples, as weights on their windows."""

from collections.abc import Sequence

import numpy as np

from fewtag._common.arrays import Floats, Indices
from fewtag.core.task import Mark
from fewtag.encoders.features import Layout
from fewtag.regions.settings import Settings


def window_weights(
    marks: Sequence[Mark], examples: Indices, labels: Indices, layout: Layout, settings: Settings
) -> Floats:
    """(examples, windows, labels): they sum to 1 over a marked example's windows, and else to 0."""
    rows, columns = ({int(one): at for at, one in enumerate(part)} for part in (examples, labels))
    weights = np.zeros((len(examples), len(layout.scales), len(labels)), np.float32)
    for example, label, box in marks:
        if example in rows and label in columns:
            overlap = iou(with_area(box, settings.point_side), layout.boxes) ** settings.iou_power
            weights[rows[example], :, columns[label]] += overlap / overlap.sum().clip(1e-30)
    return weights / weights.sum(1, keepdims=True).clip(1e-12)


def with_area(box: Sequence[float], side: float) -> Floats:
    """(4,): a point becomes a square of `side`, and a line gets a little width."""
    start, stop = np.array(box, np.float64).reshape(2, 2)
    size = np.maximum(stop - start, side / 10 if (stop > start).any() else side)
    return np.concatenate([start + stop - size, start + stop + size]) / 2


def iou(box: Floats, others: Floats) -> Floats:
    """(others,): intersection over union, of (4,) and (others, 4)."""
    shared = shared_area(box, others)
    areas = (box[2:] - box[:2]).prod() + (others[:, 2:] - others[:, :2]).prod(1)
    return shared / (areas - shared)


def shared_area(boxes: Floats, others: Floats) -> Floats:
    """(...,): the area of the intersection, of boxes (..., 4) that broadcast."""
    start = np.maximum(boxes[..., :2], others[..., :2])
    return (np.minimum(boxes[..., 2:], others[..., 2:]) - start).clip(0).prod(-1)
