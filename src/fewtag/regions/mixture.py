"""Two equally wide bells fitted to each label's scores over the folder."""

import torch
from torch import Tensor

from fewtag.core.thresholds import Evidence

_ROUNDS = 25
_EXAMPLE_AS_IMAGES = 3
_USUAL_POSITIVE = 2.5


def two_bells(evidence: Evidence) -> list[Tensor]:
    """The upper bell's log odds, both means, the log variance and their crossing: each (labels,).

    The scores are standard ones. Held-out examples anchor the means, but never a label's only one.
    """
    scores, held_out = evidence.background, evidence.held_out
    present = _EXAMPLE_AS_IMAGES * evidence.present * (evidence.present.sum(0) > 1)
    absent = _EXAMPLE_AS_IMAGES * evidence.absent
    upper = torch.where(scores > 1.5, 0.92, 0.02)
    for _ in range(_ROUNDS):
        high = (upper * scores).sum(0) + (present * held_out).sum(0) + _USUAL_POSITIVE
        high = high / (upper.sum(0) + present.sum(0) + 1)
        low = ((1 - upper) * scores).sum(0) + (absent * held_out).sum(0)
        low = low / ((1 - upper).sum(0) + absent.sum(0) + 1e-6)
        squares = torch.lerp((scores - low).square(), (scores - high).square(), upper)
        variance = (squares.sum(0) + 0.5) / (len(scores) + 1)
        odds = ((upper.sum(0) + 0.5) / (len(scores) + 1)).logit()
        upper = (odds + (high - low) * (scores - (high + low) / 2) / variance).sigmoid()
    crossing = (high + low) / 2 - odds * variance / (high - low).clamp_min(0.3)
    return [odds, high, low, variance.log(), crossing]
