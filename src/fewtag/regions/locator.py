"""Saying where the evidence for each label lies."""

import numpy as np

from fewtag._common.arrays import Floats, Mask, softmax
from fewtag.encoders.features import Layout
from fewtag.regions.marks import shared_area
from fewtag.regions.scorer import Responses

# These act on stored taggers too, so they are not among the settings of a fit.
_SHARPNESS = 0.7
_RARITY_WEIGHT = 6.0
_PULL_TO_CENTRE = 3.0
# How far the windows that count reach beyond a smallest window, in its own sides.
_REACH_FOR_PLACE, _REACH_FOR_BOX = 0.25, 1.0


class Locator:
    """One window is a poor guide, since every patch carries something of the whole picture.

    So the place is the smallest window that does best together with those that it touches, and the
    box is the mean of the windows around it, weighted by how well each matches.
    """

    def __init__(self, layout: Layout) -> None:
        self._boxes, small = layout.boxes, layout.boxes[layout.runs[-1]]
        size = small[:, 2:] - small[:, :2]
        self._touching, self._around = (
            _shares(small + reach * np.concatenate([-size, size], 1), layout.boxes)
            for reach in (_REACH_FOR_PLACE, _REACH_FOR_BOX)
        )
        self._off_centre = ((small[:, :2] + size / 2 - 0.5) ** 2).sum(1, keepdims=True)

    def boxes(self, found: Responses, seen: Mask | None = None) -> Floats:
        """(images, labels, 4). A window that is not `seen` (images, windows) counts as average."""
        where = True if seen is None else seen[..., None]
        # A window that is far from the usual one holds a thing, and not just the scene.
        rarity = found.lengths / found.lengths.mean(1, keepdims=True, where=where)
        maps = found.maps + _RARITY_WEIGHT * rarity
        if seen is not None:
            maps = np.where(where, maps, maps.mean(1, keepdims=True, where=where))
        place = (self._touching @ maps - _PULL_TO_CENTRE * self._off_centre).argmax(1)
        weights = softmax(_SHARPNESS * maps.swapaxes(1, 2), -1).clip(1e-20) * self._around[place]
        return (weights @ self._boxes / weights.sum(-1, keepdims=True)).clip(0, 1)


def _shares(places: Floats, windows: Floats) -> Floats:
    """(places, windows): weights that sum to 1, by how much of each window lies in each place."""
    covered = shared_area(places[:, None], windows) / (windows[:, 2:] - windows[:, :2]).prod(1)
    return covered / covered.sum(1, keepdims=True)
