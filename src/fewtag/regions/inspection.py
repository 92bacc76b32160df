"""Inspection asks two questions of a part: is it flawed at all, and if so, which flaw is it?

The first is decided by oddness and the flaw labels' scores together, and the second by those
scores alone. All are measured in spreads of the sound parts.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fewtag._common.arrays import Floats, Mask
from fewtag.encoders.views import View
from fewtag.regions.bags import array_to_views
from fewtag.regions.competition import CEILING


@dataclass(frozen=True, eq=False)
class Inspection:
    """view_table: the one view in which oddness is measured. reference: (count, dim), its patches.

    flaws: (labels,), the labels that are kinds of flaw. unusual: (labels,), the one for any flaw.
    centres, spreads: (labels,), of the sound parts' log odds.
    weights: (3,), which give the log odds of "flawed" from oddness, the best flaw's score and 1.
    """

    view_table: Floats
    reference: Floats
    flaws: Mask
    unusual: Mask
    centres: Floats
    spreads: Floats
    weights: Floats

    @cached_property
    def view(self) -> View:
        """Return the view whose smallest windows are the patches."""
        return array_to_views(self.view_table)[0]

    def flaw_scores(self, log_odds: Floats) -> tuple[Floats, Floats]:
        """Return each label's score (pictures, labels), and the best flaw's (pictures,)."""
        scores = (log_odds - self.centres) / self.spreads
        if not self.flaws.any():
            return scores, np.zeros(len(scores), np.float32)
        return scores, scores[:, self.flaws].max(1)

    def flawed(self, log_odds: Floats, oddness: Floats) -> Floats:
        """Return (pictures,): the log odds that each part is flawed, given its `oddness`."""
        _, best_flaw = self.flaw_scores(log_odds)
        by_oddness, by_flaws, offset = self.weights
        return (by_oddness * oddness + by_flaws * best_flaw + offset).clip(-CEILING, CEILING)

    def apply(self, log_odds: Floats, oddness: Floats) -> Floats:
        """Return `log_odds` (pictures, labels), given each picture's `oddness` (pictures,).

        The best flaw gets the chance that the part is flawed. Any other gets that chance times
        exp(-behind), for the distance by which its score is behind.
        """
        scores, best_flaw = self.flaw_scores(log_odds)
        flawed = self.flawed(log_odds, oddness)[:, None]
        behind = (best_flaw[:, None] - scores).clip(0, CEILING)
        as_flaw = -np.log(np.exp(behind - flawed) + np.expm1(behind))
        return np.select([self.unusual, self.flaws], [flawed, as_flaw], log_odds)
