"""Where each label's scores are cut.

The folder's histogram alone would tag something where a label is absent, and miss much where it
is everywhere. So the examples anchor the cut, and the more so the more there are.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from fewtag._common.storage import Tensors

_OTSU_TEMPERATURE = 2.5
_ENOUGH_NEGATIVES = 4
# In spreads above the mean: of the negative examples, and of generic photos for a bare name.
_CUT_RANGE = (2.0, 4.5)
_TOWARDS_POSITIVES = 0.6
_ABOVE_NEGATIVES = 0.3
_HISTOGRAM_AS_EXAMPLES = 0.7


@dataclass(frozen=True)
class Evidence:
    """Scores, each (images, labels), of one fitted method.

    held_out: the examples, with their answers held out.
    present, absent: the weight of each example as a positive and as a negative.
    background: the unlabelled images. generic: everyday photos, of which there may be none.
    """

    held_out: Tensor
    present: Tensor
    absent: Tensor
    background: Tensor
    generic: Tensor


def calibrate(evidence: Evidence) -> Tensors:
    """Each label's `centre`, where it becomes 0.5, and its `slope` there; both (labels,)."""
    low, high = _CUT_RANGE
    usual, spread, known = _negatives(evidence)
    histogram = histogram_cut(evidence.background)
    histogram = histogram.lerp(histogram.clamp(usual + low * spread, usual + high * spread), known)

    # A label's only example cannot be held out, so its score says nothing.
    shots = evidence.present.sum(0)
    positives = weighted_mean(evidence.held_out, evidence.present)
    anchor = usual + _TOWARDS_POSITIVES * (positives - usual).relu() + _ABOVE_NEGATIVES * spread
    spare = (shots - 1).relu()
    centre = histogram.lerp(anchor, spare / (spare + _HISTOGRAM_AS_EXAMPLES))

    if len(evidence.generic):
        deviation, mean = torch.std_mean(evidence.generic, 0)
        bounded = centre.clamp(mean + low * deviation, mean + high * deviation)
        centre = torch.where(shots == 0, bounded, centre)
    # Two equally wide bells that cross at the centre have this slope of log odds.
    distance = (2 * (centre - usual) / spread).clamp(1, 3)
    return {"centre": centre, "slope": distance / spread}


def probabilities(calibration: Tensors, scores: Tensor) -> Tensor:
    """(images, labels) from 0 to 1, in the order of `scores`."""
    odds = (scores.double() - calibration["centre"]) * calibration["slope"]
    # The tails are flattened, so that the surest images still differ.
    return (8 * (odds / 8).asinh()).sigmoid()


def _negatives(evidence: Evidence) -> tuple[Tensor, Tensor, Tensor]:
    """The mean and spread of images without the label, and how far examples vouch for them.

    Each is (labels,). The lower half of the background stands in for missing examples.
    """
    mean = weighted_mean(evidence.held_out, evidence.absent)
    spread = weighted_mean((evidence.held_out - mean).square(), evidence.absent).sqrt()
    lower, median = evidence.background.quantile(torch.tensor([0.16, 0.5]), 0)
    known = (evidence.absent.sum(0) / _ENOUGH_NEGATIVES).clamp_max(1)
    least = (0.1 * evidence.background.std(0, correction=0)).clamp_min(1e-6)
    return median.lerp(mean, known), (median - lower).lerp(spread, known).maximum(least), known


def histogram_cut(scores: Tensor) -> Tensor:
    """(labels,): Otsu's cut of `scores` (images, labels), after stretching their upper tail."""
    deviation, mean = torch.std_mean(scores, 0, correction=0)
    if len(scores) < 2:
        return mean
    ordered = scores.sort(0).values
    totals = ((ordered - mean) / deviation.clamp_min(1e-12) / _OTSU_TEMPERATURE).exp().cumsum(0)
    below = torch.arange(1, len(scores))[:, None]
    above = len(scores) - below
    gaps = totals[:-1] / below - (totals[-1] - totals[:-1]) / above
    last = (below * above * gaps.square()).argmax(0, keepdim=True)
    return (ordered.gather(0, last) + ordered.gather(0, last + 1))[0] / 2


def weighted_mean(values: Tensor, weights: Tensor) -> Tensor:
    return (values * weights).sum(0) / weights.sum(0).clamp_min(1e-9)
