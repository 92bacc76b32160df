"""Scoring images with fitted probes."""

from dataclasses import dataclass

import numpy as np

from fewtag._common.arrays import Floats
from fewtag.regions.windows import Whitening, Windows, best_by_scale, parts

_CELLS_AT_ONCE = 1_000_000
# Keeps the exponential finite.
_CEILING = 30.0


@dataclass(frozen=True, eq=False)
class Competition:
    """A window counts less for a label where other labels explain it too.

    rivals: (labels, labels), how far one label's claim weakens another's. strength, no_label: ().
    """

    rivals: Floats
    strength: Floats
    no_label: Floats

    def apply(self, maps: Floats) -> Floats:
        """(images, windows, labels) to the same."""
        claims = np.exp(maps.clip(max=_CEILING)) @ self.rivals
        return maps - self.strength * np.log(claims + np.exp(self.no_label))

    def best_windows(self, images: Windows, probe: Floats) -> Floats:
        """(images, scales, labels): the best window of each scale."""
        at_once = _CELLS_AT_ONCE // (len(images.layout.scales) * len(self.rivals))
        return np.concatenate(
            [
                best_by_scale(self.apply(images[rows].maps(probe)), images.layout)
                for rows in parts(len(images), at_once)
            ]
        )


@dataclass(frozen=True, eq=False)
class Scorer:
    """probe: (2, labels, dim). scale_weights: (scales, labels).

    whole: (labels, dim), a direction for the whole image alone. offsets: (labels,).
    """

    whitening: Whitening
    probe: Floats
    competition: Competition
    scale_weights: Floats
    whole: Floats
    offsets: Floats

    def scores(self, images: Windows) -> Floats:
        """(images, labels)."""
        by_scale = self.competition.best_windows(images, self.probe)
        return (by_scale * self.scale_weights).sum(1) + images.wholes @ self.whole.T + self.offsets
