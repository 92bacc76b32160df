"""The name posterior: finding out, label by label, whether the name describes the pictures."""

import numpy as np

from fewtag._common.arrays import Floats, logit, sigmoid
from fewtag.regions.settings import Settings


def name_posterior(
    prior: Floats,
    examples: Floats,
    background: Floats,
    present: Floats,
    absent: Floats,
    settings: Settings,
) -> Floats:
    """(labels,): `prior`, updated by how each name ranks its examples.

    `examples` and `background` are the names' scores (images, labels); `present` and `absent` are
    weights (examples, labels). Under a meaningless name, every rank is as likely as any other.
    """
    stand_ins = np.full_like(background, settings.background_as_negatives / len(background))
    weights = np.concatenate([absent, stand_ins])
    order = np.concatenate([examples, background]).argsort(0, kind="stable")
    below = np.empty_like(weights)
    np.put_along_axis(below, order, np.take_along_axis(weights, order, 0).cumsum(0), 0)
    outranked, sharpness = below[: len(examples)] / weights.sum(0), settings.name_sharpness
    seen = sharpness * outranked ** (sharpness - 1)
    density = settings.name_misses + (1 - settings.name_misses) * seen
    return (prior > 0) * sigmoid(logit(prior) + (np.log(density) * present).sum(0))
