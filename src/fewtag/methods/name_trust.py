"""Finding out, label by label, whether the name describes the pictures."""

import torch
from torch import Tensor

from fewtag.methods.base import Task

# Under a right name, a positive outranks a share u of the negatives with density about
# _SHARPNESS * u ** (_SHARPNESS - 1), except for the _MISSES that the encoder cannot see.
_SHARPNESS = 6
_MISSES = 0.2
_BACKGROUND_AS_NEGATIVES = 3


def name_trust(belief: Tensor, examples: Tensor, background: Tensor, task: Task) -> Tensor:
    """(labels,): `belief` after seeing how the name ranks the label's examples.

    `examples` (examples, labels) and `background` (images, labels) are the names' scores.
    Under a meaningless name, every rank is as likely as any other.
    """
    evidence = torch.zeros_like(belief)
    for label in belief.nonzero().flatten():
        present = task.present[:, label]
        scores = torch.cat([examples[:, label], background[:, label]])
        weights = torch.cat(
            [
                task.weights[:, label] * ~present,
                torch.full((len(background),), _BACKGROUND_AS_NEGATIVES / len(background)),
            ]
        )
        outranked = (examples[present, label, None] > scores).float() @ weights / weights.sum()
        density = _MISSES + (1 - _MISSES) * _SHARPNESS * outranked ** (_SHARPNESS - 1)
        evidence[label] = density.log().sum()
    return (belief.logit() + evidence).sigmoid()
