"""Finding out, label by label, whether the name describes the pictures."""

import torch
from torch import Tensor

# Under a right name, a positive outranks a share u of the negatives with density about
# _SHARPNESS * u ** (_SHARPNESS - 1), except for the _MISSES that the encoder cannot see.
_SHARPNESS = 6
_MISSES = 0.2
_BACKGROUND_AS_NEGATIVES = 3


def name_evidence(examples: Tensor, background: Tensor, present: Tensor, absent: Tensor) -> Tensor:
    """(labels,): the log odds, from how it ranks the examples, that a name is right.

    `examples` and `background` are the names' scores (images, labels); `present` and `absent` are
    weights (examples, labels). Under a meaningless name, every rank is as likely as any other.
    """
    weights = torch.cat(
        [absent, torch.full_like(background, _BACKGROUND_AS_NEGATIVES / len(background))]
    )
    order = torch.cat([examples, background]).argsort(dim=0, stable=True)
    below = torch.empty_like(weights).scatter(0, order, weights.gather(0, order).cumsum(0))
    outranked = below[: len(examples)] / weights.sum(0)
    density = _MISSES + (1 - _MISSES) * _SHARPNESS * outranked ** (_SHARPNESS - 1)
    return (density.log() * present).sum(0)
