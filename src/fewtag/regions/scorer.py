"""Scoring pictures with fitted probes."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fewtag._common.arrays import Floats, Mask, unit
from fewtag.encoders.features import Features, Layout
from fewtag.regions.bags import Views, array_to_views, first_scales
from fewtag.regions.competition import Competition
from fewtag.regions.windows import Whitening, WindowProjection, best_by_scale


@dataclass(frozen=True, eq=False)
class Responses:
    """scores: (images, labels). maps: (images, windows, labels), how well each window matches.

    lengths: (images, windows, 1), how far each is from the usual one.
    """

    scores: Floats
    maps: Floats
    lengths: Floats
    layout: Layout


@dataclass(frozen=True, eq=False)
class Scorer:
    """view_table: its views, as `views_to_array` gives them.

    probe: (2, labels, dim). scale_weights: (scales, labels).
    whole: (labels, dim), a direction for the whole image alone. offsets: (labels,).
    """

    view_table: Floats
    whitening: Whitening
    probe: Floats
    competition: Competition
    scale_weights: Floats
    whole: Floats
    offsets: Floats

    @cached_property
    def views(self) -> Views:
        return array_to_views(self.view_table)

    def score(self, bags: Features, seen: Mask | None = None) -> Responses:
        """Only the windows that are `seen` (images, windows) count."""
        bags = first_scales(bags, len(self.scale_weights))
        products, lengths = self._projection.apply(bags)
        text, visual = np.split(products, 2, -1)
        maps = self.competition.apply(text + visual / lengths)
        counted = maps if seen is None else np.where(seen[..., None], maps, -np.inf)
        by_windows = (best_by_scale(counted, bags.layout) * self.scale_weights).sum(1)
        wholes = unit(bags.whole) - self.whitening.centres[0]
        scores = by_windows + wholes @ self.whole.T + self.offsets
        return Responses(scores, maps, lengths, bags.layout)

    @cached_property
    def _projection(self) -> WindowProjection:
        text, visual = self.probe
        return WindowProjection(
            self.whitening, np.concatenate([text, self.whitening.apply(visual)])
        )


@dataclass(frozen=True)
class Fit:
    """out_of_fold: (examples, labels), each without its answer. background: (images, labels)."""

    scorer: Scorer
    out_of_fold: Floats
    background: Floats

    def rescaled(self, factor: Floats, offset: Floats | float = 0.0) -> "Fit":
        """With every score times `factor` and plus `offset`, both (labels,)."""
        old = self.scorer
        scorer = replace(
            old,
            scale_weights=old.scale_weights * factor,
            whole=old.whole * factor[:, None],
            offsets=old.offsets * factor + offset,
        )
        return Fit(scorer, self.out_of_fold * factor + offset, self.background * factor + offset)
