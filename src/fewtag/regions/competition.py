"""Label competition: a window counts less for a label where other labels explain it too."""

from dataclasses import dataclass

import numpy as np

from fewtag._common.arrays import Floats, Mask, weighted_mean
from fewtag.core.task import Task
from fewtag.encoders.features import Features
from fewtag.regions.standardising import standardised
from fewtag.regions.statistics import Statistics
from fewtag.regions.windows import Windows, best_by_scale, blocks_of

CEILING = 30.0
"""Logits are clipped here, which keeps their exponential finite."""
_BEST_SHARE = 0.03


@dataclass(frozen=True, eq=False)
class Competition:
    """rivals: (labels, labels), how far a row's claim to a window weakens a column's.

    strength: (1,). no_label: (1,), what a score must beat where no other label claims the window.
    """

    rivals: Floats
    strength: Floats
    no_label: Floats

    @classmethod
    def of(cls, rivals: Mask, strength: float, no_label: float) -> "Competition":
        """Return the competition among `rivals` (labels, labels). No label is its own rival."""
        weights = rivals.astype(np.float32)
        np.fill_diagonal(weights, 0)
        return cls(weights, np.full(1, strength, np.float32), np.full(1, no_label, np.float32))

    def apply(self, maps: Floats) -> Floats:
        """Return `maps` (..., labels), each less a share of its rivals' log-sum-exp."""
        claims = np.exp(maps.clip(-CEILING, CEILING)) @ self.rivals
        return maps - self.strength * np.log(claims + np.exp(self.no_label))


def label_competition(
    task: Task, examples: Features, probe: Floats, statistics: Statistics
) -> Competition:
    """Return the competition among all labels but those of which one contains the other."""
    settings = statistics.settings
    inside = _contained(task, examples, probe, statistics)
    if task.names:
        for child, parent in task.names.parents:
            inside[child, parent] = True
        # To the encoder, "no zebra" looks like "zebra", and must not take the zebras from it.
        for operation in task.names.operations:
            inside[operation.label] = True
    return Competition.of(~inside & ~inside.T, settings.competition, settings.no_label)


def _contained(task: Task, examples: Features, probe: Floats, statistics: Statistics) -> Mask:
    """Return (labels, labels): whether a row's pictures are a column's, as one dog's are "dog"."""
    settings = statistics.settings

    def scores_alone(windows: Windows) -> Floats:
        return best_by_scale(windows.maps(probe), windows.layout).sum(1)

    positives = np.flatnonzero(task.present.any(1))
    bags = examples[positives]
    shown = [scores_alone(statistics.windows_of(bags[rows])) for rows in blocks_of(bags)]
    usual = scores_alone(statistics.sample)
    example_scores = standardised(np.concatenate(shown), usual)
    usual_scores = standardised(usual, usual)

    # By the examples: the column's probe fires on the row's. One example alone may do so by chance.
    present = task.present[positives].astype(np.float32)
    shots = present.sum(0)[:, None]
    fires = present.T @ example_scores > settings.no_label * shots
    by_examples = fires & ((shots > 1) | (shots.T == 0))

    # By the folder: it fires on the row's best pictures as on its own, but not the other way.
    best = (usual_scores >= np.quantile(usual_scores, 1 - _BEST_SHARE, 0)).astype(np.float32)
    on_best_of_row = best.T @ usual_scores / best.sum(0)[:, None]
    share = on_best_of_row / weighted_mean(usual_scores, best).clip(1e-6)
    by_folder = (share > settings.contained_from) & (settings.distinct_below > share.T)

    never_apart = present.T @ task.absent[positives] == 0
    return (by_examples | by_folder) & never_apart
