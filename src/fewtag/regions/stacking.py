"""Stacking: weighing two scorers by how they rank the examples that they have not seen."""

from collections.abc import Sequence

import numpy as np

from fewtag._common.arrays import Mask, sigmoid, softmax
from fewtag.core.task import Task
from fewtag.core.thresholds import Evidence
from fewtag.regions.scorer import ScorerFit
from fewtag.regions.settings import Settings

_SHARES = np.linspace(0, 1, 11)
# In spreads. Ranks are soft, so that a tie or a near tie counts half.
_RANK_SOFTNESS = 0.1
_MOST_COMPARED = 300


def summed(fits: Sequence[ScorerFit], task: Task) -> Evidence:
    """Return the sum of the fits' scores, on the background pictures that all have seen."""
    count = min(len(fit.background) for fit in fits)
    out_of_fold = np.sum([fit.out_of_fold for fit in fits], 0)
    background = np.sum([fit.background[:count] for fit in fits], 0)
    return Evidence(out_of_fold, task.present.astype(np.float32), task.absent, background)


def stacking_share(
    fits: Sequence[ScorerFit], added: ScorerFit, prior: float, task: Task, settings: Settings
) -> float:
    """Return the posterior mean of the share that `added` should have, or 0 if that is small."""
    log_posterior = -settings.stacking_prior * (_SHARES - prior) ** 2
    for place, share in enumerate(_SHARES.tolist()):
        others, weighted = blend(fits, added, share, task.taught)
        evidence = summed([*others, weighted], task)
        # The folds share most of their examples, so the ranks count half.
        log_posterior[place] += _rank_likelihood(evidence, settings) / 2
    share = float(softmax(log_posterior, 0) @ _SHARES)
    return share if share >= settings.least_share else 0.0


def blend(
    fits: Sequence[ScorerFit], added: ScorerFit, share: float, labels: Mask
) -> tuple[list[ScorerFit], ScorerFit]:
    """Return `fits` and `added`, rescaled so that `added` has `share` of the `labels` (labels,)."""
    shares = np.where(labels, share, 0).astype(np.float32)
    others = [fit.rescaled(1 - shares) for fit in fits]
    return others, added.standardised().rescaled(shares)


def _rank_likelihood(evidence: Evidence, settings: Settings) -> float:
    """Return the sum, over held-out positives, of minus the log share of negatives above each.

    The known negatives and the background count half each. A label's only positive is left out.
    """
    total = 0.0
    for label in np.flatnonzero(evidence.present.sum(0) > 1):
        scores = evidence.out_of_fold[:, label]
        usual = evidence.background[:, label]
        positives = scores[evidence.present[:, label] > 0][:_MOST_COMPARED, None]
        softness = _RANK_SOFTNESS * usual.std() + 1e-9
        shares_above = []
        for negatives in (usual, scores[evidence.absent[:, label] > 0]):
            if len(negatives):
                above = sigmoid((negatives[:_MOST_COMPARED] - positives) / softness)
                shares_above.append(above.mean(1))
        total -= np.log(np.mean(shares_above, 0) + settings.rank_floor).sum()
    return float(total)
