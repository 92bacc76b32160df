"""Stacking: weighing two scorers by how they rank the examples that they have not seen."""

from collections.abc import Sequence

import numpy as np

from fewtag._common.arrays import Floats, Mask, sigmoid, softmax
from fewtag.core.task import Task
from fewtag.core.thresholds import Evidence
from fewtag.regions.scorer import Fit
from fewtag.regions.settings import Settings
from fewtag.regions.windows import standard

_WEIGHTS = np.linspace(0, 1, 11)
_RANK_SOFTNESS = 0.1
_MOST_COMPARED = 300


def standardised_fit(fit: Fit) -> Fit:
    return fit.rescaled(*standard(fit.background))


def total(fits: Sequence[Fit], task: Task) -> Evidence:
    """The sum of the fits' scores, on the background pictures that all of them have seen."""
    seen = min(len(fit.background) for fit in fits)
    out_of_fold = np.sum([fit.out_of_fold for fit in fits], 0)
    background = np.sum([fit.background[:seen] for fit in fits], 0)
    return Evidence(out_of_fold, task.present.astype(np.float32), task.absent, background)


def stacking_weight(
    fits: Sequence[Fit], added: Fit, prior: float, task: Task, settings: Settings
) -> float:
    """The posterior mean of the share that `added` should have beside `fits`, or 0 if small."""
    blends = (total(blended(fits, added, one, task.taught), task) for one in _WEIGHTS)
    likelihood = np.array([rank_likelihood(blend, settings).sum() for blend in blends])
    closeness = -settings.stacking_prior * (_WEIGHTS - prior) ** 2
    weight = float(softmax(settings.stacking_tempering * likelihood + closeness, 0) @ _WEIGHTS)
    return weight if weight >= settings.least_weight else 0.0


def blended(fits: Sequence[Fit], added: Fit, weight: float, labels: Mask) -> list[Fit]:
    """`added` takes the share `weight` of the `labels` (labels,) that it can score."""
    shares = (weight * labels).astype(np.float32)
    return [*(fit.rescaled(1 - shares) for fit in fits), standardised_fit(added).rescaled(shares)]


def rank_likelihood(evidence: Evidence, settings: Settings) -> Floats:
    """(positives,): minus the log of the share of negatives that outrank each held-out positive.

    The known negatives and the background count half each. A label's only positive is left out.
    """
    found = [np.zeros(0, np.float32)]
    for label in np.flatnonzero(evidence.present.sum(0) > 1):
        scores, usual = evidence.out_of_fold[:, label], evidence.background[:, label]
        positives = scores[evidence.present[:, label] > 0][:_MOST_COMPARED, None]
        softness = _RANK_SOFTNESS * usual.std() + 1e-9
        shares = [
            sigmoid((rivals[:_MOST_COMPARED] - positives) / softness).mean(1)
            for rivals in (usual, scores[evidence.absent[:, label] > 0])
            if len(rivals)
        ]
        found.append(-np.log(np.mean(shares, 0) + settings.rank_floor))
    return np.concatenate(found)
