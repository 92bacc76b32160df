"""Scoring pictures with fitted probes."""

from dataclasses import dataclass, replace
from functools import cached_property

from fewtag._common.arrays import Floats
from fewtag.encoders.features import Features
from fewtag.regions.bags import Views, array_to_views, first_scales
from fewtag.regions.competition import Competition
from fewtag.regions.windows import Whitening, Windows, best_by_scale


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

    def score(self, bags: Features) -> tuple[Floats, Windows, Floats]:
        """Scores (images, labels), with the windows and their maps (images, windows, labels)."""
        images = self.whitening.windows(first_scales(bags, len(self.scale_weights)))
        maps = self.competition.apply(images.maps(self.probe))
        by_windows = (best_by_scale(maps, images.layout) * self.scale_weights).sum(1)
        return by_windows + images.wholes @ self.whole.T + self.offsets, images, maps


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
