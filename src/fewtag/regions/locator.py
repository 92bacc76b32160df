"""Saying where the evidence for each label lies."""

import numpy as np

from fewtag._common.arrays import Floats, softmax
from fewtag.encoders.features import Layout
from fewtag.regions.boxes import area, shared_area
from fewtag.regions.scorer import Responses

# These act on stored taggers too, so they are not among the settings of a fit.
_SHARPNESS = 0.7
_RARITY_WEIGHT = 6.0
_PULL_TO_CENTRE = 3.0
# How far the windows that count reach beyond a smallest window, in its own sides.
_REACH_FOR_PLACE = 0.25
_REACH_FOR_BOX = 1.0


class Locator:
    """One window is a poor guide, since every patch carries something of the whole picture.

    So the place is the smallest window that does best together with those that it touches, and the
    box is the mean of the windows around it, weighted by how well each matches.
    """

    def __init__(self, layout: Layout) -> None:
        self._boxes = layout.boxes
        places = layout.boxes[layout.runs[-1]]
        sizes = places[:, 2:] - places[:, :2]
        outwards = np.concatenate([-sizes, sizes], 1)
        self._touching = _shares(places + _REACH_FOR_PLACE * outwards, layout.boxes)
        self._around = _shares(places + _REACH_FOR_BOX * outwards, layout.boxes)
        centres = places[:, :2] + sizes / 2
        self._off_centre = ((centres - 0.5) ** 2).sum(1, keepdims=True)

    def boxes(self, responses: Responses) -> Floats:
        """Return (pictures, labels, 4). A window that was not encoded counts as an average one."""
        encoded = np.isfinite(responses.maps[..., :1])
        # A window that is far from the usual one holds a thing, and not just the scene.
        lengths = responses.windows.lengths
        rarity = lengths / lengths.mean(1, keepdims=True, where=encoded)
        maps = responses.maps + _RARITY_WEIGHT * rarity
        maps = np.where(encoded, maps, maps.mean(1, keepdims=True, where=encoded))

        places = (self._touching @ maps - _PULL_TO_CENTRE * self._off_centre).argmax(1)
        matches = softmax(_SHARPNESS * maps.swapaxes(1, 2), -1).clip(1e-20)
        weights = matches * self._around[places]
        return (weights @ self._boxes / weights.sum(-1, keepdims=True)).clip(0, 1)


def _shares(places: Floats, windows: Floats) -> Floats:
    """Return (places, windows): weights that sum to 1, by how much of a window is in a place."""
    covered = shared_area(places[:, None], windows) / area(windows)
    return covered / covered.sum(1, keepdims=True)
