"""A fixed rule that turns any method's scores into numbers from 0 to 1, cut at 0.5.

The folder's histogram alone would tag something where a label is absent, and miss much where it
is everywhere. So the examples anchor the cut, and the more so the more there are.
"""

from dataclasses import dataclass

import numpy as np

from fewtag._common.arrays import Floats, logit, sigmoid, weighted_mean

_OTSU_TEMPERATURE = 2.5
_ENOUGH_NEGATIVES = 4
# In spreads above the mean of the negative examples.
_CUT_RANGE = (2.0, 4.5)
_TOWARDS_POSITIVES = 0.6
_ABOVE_NEGATIVES = 0.3
_HISTOGRAM_AS_EXAMPLES = 0.7
TAIL = 8.0


@dataclass(frozen=True)
class Evidence:
    """Each is (images, labels).

    out_of_fold: the examples' scores, each from a fit without its answer.
    present, absent: the weight of each example as a positive and as a negative.
    background: the scores of the unlabelled images.
    """

    out_of_fold: Floats
    present: Floats
    absent: Floats
    background: Floats


@dataclass(frozen=True)
class Calibration:
    """Platt scaling. Each is (labels,): the score that becomes 0.5, the slope there, the cut."""

    centre: Floats
    slope: Floats
    cut: Floats

    @property
    def cut_log_odds(self) -> Floats:
        """Return the log odds (labels,) from which `chances_of` reaches each cut."""
        return TAIL * np.sinh(logit(self.cut) / TAIL)

    def log_odds(self, scores: Floats) -> Floats:
        """Return (images, labels), in float64."""
        return (scores.astype(np.float64) - self.centre) * self.slope

    def probabilities(self, scores: Floats) -> Floats:
        """Return (images, labels), float64 from 0 to 1, in the order of `scores`."""
        return chances_of(self.log_odds(scores))


def chances_of(log_odds: Floats) -> Floats:
    """Return the sigmoid, with its tails flattened so that the surest images still differ."""
    return sigmoid(TAIL * np.arcsinh(log_odds / TAIL))


def calibrate_by_rule(evidence: Evidence) -> Calibration:
    """Return a centre between the held-out negatives and positives, and a cut of 0.5."""
    low, high = _CUT_RANGE
    usual, spread, known = _negatives(evidence)
    histogram = otsu_cut(evidence.background)
    histogram += known * (histogram.clip(usual + low * spread, usual + high * spread) - histogram)

    # A label's only example cannot be held out, so its score says nothing.
    spare = (evidence.present.sum(0) - 1).clip(0)
    positives = weighted_mean(evidence.out_of_fold, evidence.present)
    anchor = usual + _TOWARDS_POSITIVES * (positives - usual).clip(0) + _ABOVE_NEGATIVES * spread
    centre = histogram + spare / (spare + _HISTOGRAM_AS_EXAMPLES) * (anchor - histogram)
    # Two equally wide Gaussians that cross at the centre have this slope of log odds.
    distance = (2 * (centre - usual) / spread).clip(1, 3)
    return Calibration(centre, distance / spread, np.full_like(centre, 0.5))


def otsu_cut(scores: Floats) -> Floats:
    """Return Otsu's cut (labels,) of `scores` (images, labels), with a stretched upper tail."""
    if len(scores) < 2:
        return scores.mean(0)
    ordered = np.sort(scores, 0)
    standard = (ordered - scores.mean(0)) / scores.std(0).clip(1e-12)
    totals = np.exp(standard / _OTSU_TEMPERATURE).cumsum(0)
    below = np.arange(1, len(scores))[:, None]
    above = len(scores) - below
    gaps = totals[:-1] / below - (totals[-1] - totals[:-1]) / above
    last = (below * above * gaps**2).argmax(0)
    labels = np.arange(scores.shape[1])
    return (ordered[last, labels] + ordered[last + 1, labels]) / 2


def _negatives(evidence: Evidence) -> tuple[Floats, Floats, Floats]:
    """Return the mean and spread of images without the label, and how far examples vouch for them.

    Each is (labels,). The lower half of the background stands in for missing examples.
    """
    mean = weighted_mean(evidence.out_of_fold, evidence.absent)
    spread = np.sqrt(weighted_mean((evidence.out_of_fold - mean) ** 2, evidence.absent))
    lower, median = np.quantile(evidence.background, [0.16, 0.5], 0)
    known = (evidence.absent.sum(0) / _ENOUGH_NEGATIVES).clip(max=1)
    least = (0.1 * evidence.background.std(0)).clip(1e-6)
    spread = known * spread + (1 - known) * (median - lower)
    return known * mean + (1 - known) * median, np.maximum(spread, least), known
