"""Scoring pictures with fitted probes."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fewtag._common.arrays import Floats, Mask
from fewtag.encoders.features import Features
from fewtag.regions.bags import ViewSet, array_to_views
from fewtag.regions.competition import Competition
from fewtag.regions.standardising import standardiser
from fewtag.regions.windows import TINY, Windows, best_by_scale, project


@dataclass(frozen=True, eq=False)
class Responses:
    """scores: (pictures, labels). maps: (pictures, windows, labels), after the competition.

    A window that was not encoded has a map of minus infinity.
    """

    scores: Floats
    maps: Floats
    windows: Windows


@dataclass(frozen=True, eq=False)
class Scorer:
    """Scores a bag of windows: a weighted sum of each scale's best window.

    view_table: its views, as `views_to_array` gives them. centres: (scales, dim).
    discounted: (dim, count), directions that do not count towards a window's length. There may be
        none.
    probe: (2, labels, dim). scale_weights: (scales, labels). offsets: (labels,).
    """

    view_table: Floats
    centres: Floats
    discounted: Floats
    probe: Floats
    competition: Competition
    scale_weights: Floats
    offsets: Floats

    @cached_property
    def views(self) -> ViewSet:
        """Return the views that make its bags."""
        return array_to_views(self.view_table)

    @property
    def has_regions(self) -> bool:
        """Return whether it looks at more than the whole picture."""
        return len(self.scale_weights) > 1

    def windows_of(self, bags: Features) -> Windows:
        """Return the centred windows that it scores."""
        windows = Windows.of(bags, self.centres)
        if not self.discounted.size:
            return windows
        lost = (project(windows.centred, self.discounted) ** 2).sum(-1, keepdims=True)
        return replace(windows, lengths=np.sqrt((windows.lengths**2 - lost).clip(TINY)))

    def score(self, windows: Windows, encoded: Mask | None = None) -> Responses:
        """Return the scores. Only the windows that were `encoded` (pictures, windows) count."""
        maps = self.competition.apply(windows.maps(self.probe))
        if encoded is not None:
            maps = np.where(encoded[..., None], maps, -np.inf)
        by_scale = best_by_scale(maps, windows.layout)
        return Responses((by_scale * self.scale_weights).sum(1) + self.offsets, maps, windows)


@dataclass(frozen=True)
class ScorerFit:
    """A scorer, with its scores of the examples and of the background.

    out_of_fold: (examples, labels), each without its own answer. background: (pictures, labels).
    asked_vectors: (2, asked answers, dim), the centred whole picture, and its windows pooled under
        the label's held-out map, in the order of `np.nonzero`. The softmax regression has none.
    """

    scorer: Scorer
    out_of_fold: Floats
    background: Floats
    asked_vectors: Floats | None = None

    def rescaled(self, factor: Floats, offset: Floats | float = 0.0) -> "ScorerFit":
        """Return the fit with every score times `factor` and plus `offset`, both (labels,)."""
        scorer = replace(
            self.scorer,
            scale_weights=self.scorer.scale_weights * factor,
            offsets=self.scorer.offsets * factor + offset,
        )
        out_of_fold = self.out_of_fold * factor + offset
        background = self.background * factor + offset
        return ScorerFit(scorer, out_of_fold, background, self.asked_vectors)

    def standardised(self) -> "ScorerFit":
        """Return the fit with a mean of 0 and a spread of 1 over the background."""
        return self.rescaled(*standardiser(self.background))
