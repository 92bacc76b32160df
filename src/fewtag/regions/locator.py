"""Saying where the evidence for each label lies."""

import numpy as np

from fewtag._common.arrays import Floats, Mask, softmax
from fewtag.encoders.features import Layout
from fewtag.regions.marks import shared_area
from fewtag.regions.scorer import Responses

# These act on stored taggers too, so they are not among the settings of a fit.
_SHARPNESS = 1.5
_RARITY_WEIGHT = 2.0
_PULL_TO_CENTRE = 3.0


class Locator:
    """One window is a poor guide, since every patch carries something of the whole picture.

    So the place is the smallest window that does best together with the windows around it, and the
    box is the mean of those windows, weighted by how well each matches.
    """

    def __init__(self, layout: Layout) -> None:
        self._boxes, small = layout.boxes, layout.boxes[layout.runs[-1]]
        size = small[:, 2:] - small[:, :2]
        widened = small + np.concatenate([-size, size], 1)
        areas = (self._boxes[:, 2:] - self._boxes[:, :2]).prod(1)
        covered = shared_area(widened[:, None], self._boxes) / areas
        self._around = covered / covered.sum(1, keepdims=True)
        self._off_centre = ((small[:, :2] + size / 2 - 0.5) ** 2).sum(1, keepdims=True)

    def boxes(self, found: Responses, seen: Mask | None = None) -> Floats:
        """(images, labels, 4). A window that is not `seen` (images, windows) counts as average."""
        where = True if seen is None else seen[..., None]
        # A window that is far from the usual one holds a thing, and not just the scene.
        rarity = found.lengths / found.lengths.mean(1, keepdims=True, where=where)
        maps = found.maps + _RARITY_WEIGHT * rarity
        if seen is not None:
            maps = np.where(where, maps, maps.mean(1, keepdims=True, where=where))
        place = (self._around @ maps - _PULL_TO_CENTRE * self._off_centre).argmax(1)
        weights = softmax(_SHARPNESS * maps.swapaxes(1, 2), -1).clip(1e-20) * self._around[place]
        return (weights @ self._boxes / weights.sum(-1, keepdims=True)).clip(0, 1)
