"""Scoring pictures with fitted probes."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fewtag._common.arrays import Floats, Mask, softmax
from fewtag._common.storage import checksum
from fewtag.encoders.features import Features
from fewtag.regions.bags import ViewSet, array_to_views
from fewtag.regions.competition import Competition
from fewtag.regions.standardising import standardiser
from fewtag.regions.state import to_state
from fewtag.regions.windows import TINY, Windows, best_by_scale, project


@dataclass(frozen=True, eq=False)
class Responses:
    """scores: (pictures, labels). by_scale: (pictures, scales, labels), each scale's best window.

    maps: (pictures, windows, labels), after the competition. A window that was not encoded has a
    map of minus infinity.
    """

    scores: Floats
    by_scale: Floats
    maps: Floats
    windows: Windows

    def pooled(self) -> Floats:
        """Return (pictures, 1 + labels, dim): the whole, then what each label attends to."""
        attended = self.windows.pooled(softmax(self.maps, 1))
        return np.concatenate([self.windows.wholes[:, None], attended], 1)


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

    @cached_property
    def fingerprint_of_maps(self) -> str:
        """Return a name for all that its maps depend on, which leaves out the scales' weights."""
        return checksum("maps", to_state(self, skipped={"scale_weights", "offsets"}))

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
        return Responses(self.weigh(by_scale), by_scale, maps, windows)

    def weigh(self, by_scale: Floats) -> Floats:
        """Return the scores (pictures, labels) of the best windows (pictures, scales, labels)."""
        return (by_scale * self.scale_weights).sum(1) + self.offsets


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
