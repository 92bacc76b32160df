"""Label competition: a window counts less for a label where other labels explain it too."""

from dataclasses import dataclass

import numpy as np

from fewtag._common.arrays import Floats, Mask, weighted_mean
from fewtag.core.task import Task
from fewtag.encoders.features import Features
from fewtag.regions.statistics import Statistics
from fewtag.regions.windows import Windows, best_by_scale, parts, standardised

_CELLS_AT_ONCE = 1_000_000
# Keeps the exponential finite.
CEILING = 30.0
_BEST_SHARE = 0.03
_FIRES_FROM = 1.5


@dataclass(frozen=True, eq=False)
class Competition:
    """rivals: (labels, labels), how far a row's claim to a window weakens a column's.

    strength: (1,). no_label: (1,), what a score must beat where no other label claims the window.
    """

    rivals: Floats
    strength: Floats
    no_label: Floats

    @classmethod
    def of(cls, rivals: Floats, strength: float, no_label: float) -> "Competition":
        rivals = rivals * ~np.eye(len(rivals), dtype=bool)
        return cls(rivals.astype(np.float32), *np.array([[strength], [no_label]], np.float32))

    def apply(self, maps: Floats) -> Floats:
        """(..., labels) to the same."""
        claims = np.exp(maps.clip(-CEILING, CEILING)) @ self.rivals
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


def label_competition(
    task: Task, examples: Features, probe: Floats, statistics: Statistics
) -> Competition:
    """Labels compete less the more they come together, and not at all if one contains the other."""
    settings, present = statistics.settings, task.present.astype(np.float32)
    together = present.T @ present
    fewer = np.minimum.outer(together.diagonal(), together.diagonal()).clip(1)
    rivals = 1 - settings.companionship * together / fewer
    if len(rivals) > 1:
        inside = _contained(task, examples, probe, statistics)
        rivals *= ~(inside | inside.T)
    return Competition.of(rivals, settings.competition, settings.no_label)


def _contained(task: Task, examples: Features, probe: Floats, statistics: Statistics) -> Mask:
    """(labels, labels): whether a row's pictures are also a column's, as one dog's are "dog"."""
    settings, present = statistics.settings, task.present.astype(np.float32)

    def alone(images: Windows) -> Floats:
        return best_by_scale(images.maps(probe), images.layout).sum(1)

    usual = alone(statistics.sample)
    shown = np.concatenate(
        [alone(statistics.whitening.windows(one)) for one in examples.blocks(16)]
    )
    usual, shown = standardised(usual, usual), standardised(shown, usual)
    # By the examples: the column's probe fires on the row's, and none of them lacks it.
    shots = present.sum(0)[:, None]
    fires = present.T @ shown > _FIRES_FROM * shots
    by_examples = fires & (present.T @ task.absent == 0) & ((shots > 1) | (shots.T == 0))
    # By the folder: it fires on the row's best pictures as on its own, but not the other way.
    best = (usual >= np.quantile(usual, 1 - _BEST_SHARE, 0)).astype(np.float32)
    share = best.T @ usual / best.sum(0)[:, None] / weighted_mean(usual, best).clip(1e-6)
    by_folder = (share > settings.contained_from) & (settings.distinct_below > share.T)
    return by_examples | (by_folder & (present.T @ task.absent == 0))
