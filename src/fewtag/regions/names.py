"""The name posterior: finding out, label by label, whether the name describes the pictures."""

import numpy as np

from fewtag._common.arrays import Floats, logit, sigmoid, softmax
from fewtag.regions.settings import Settings


def name_evidence(
    examples: Floats, background: Floats, present: Floats, absent: Floats, settings: Settings
) -> Floats:
    """(labels,): the log likelihood ratio, from how it ranks the examples, that a name is right.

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
    return (np.log(density) * present).sum(0)


def name_posterior(named: Floats, evidence: Floats, settings: Settings) -> Floats:
    """(labels,), from each name's prior and evidence, both (labels,).

    Names tend to fail together, as in a trade's jargon, so each also learns from the others.
    """
    kinds, shares = np.array(settings.kinds_of_names, np.float32).T
    prior = (kinds[:, None] * named).clip(1e-6)
    likelihood = np.logaddexp(np.log(prior) + evidence, np.log1p(-prior)) * (named > 0)
    chances = softmax(np.log(shares) + likelihood.sum(1), 0)
    return (named > 0) * (chances @ sigmoid(logit(prior) + evidence))
