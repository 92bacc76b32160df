"""The name posterior: finding out, label by label, whether the name describes the pictures."""

import numpy as np

from fewtag._common.arrays import Floats, logit, sigmoid, softmax
from fewtag.regions.settings import Settings


def name_evidence(
    examples: Floats, background: Floats, present: Floats, absent: Floats, settings: Settings
) -> Floats:
    """Return (labels,): the log likelihood ratio that a name is right, by how it ranks examples.

    `examples` and `background` are the names' scores (pictures, labels). `present` and `absent`
    are weights (examples, labels). Under a meaningless name, every rank is as likely as any other.
    """
    # The whole background counts as a few more negatives.
    stand_ins = np.full_like(background, settings.background_as_negatives / len(background))
    negatives = np.concatenate([absent, stand_ins])
    order = np.concatenate([examples, background]).argsort(0, kind="stable")
    negatives_below = np.empty_like(negatives)
    np.put_along_axis(negatives_below, order, np.take_along_axis(negatives, order, 0).cumsum(0), 0)
    outranked = negatives_below[: len(examples)] / negatives.sum(0)

    beta_density = settings.name_sharpness * outranked ** (settings.name_sharpness - 1)
    density = settings.name_misses + (1 - settings.name_misses) * beta_density
    return (np.log(density) * present).sum(0)


def name_posterior(prior: Floats, evidence: Floats, settings: Settings) -> Floats:
    """Return (labels,): the chance that each name is right, from its `prior` and `evidence`.

    Names tend to fail together, as in a trade's jargon. So the task is taken to be of one of a few
    kinds, each with its own prior for all names, and every name's evidence says which.
    """
    factors, kind_prior = np.array(settings.kinds_of_names, np.float32).T
    is_named = prior > 0
    prior_by_kind = (factors[:, None] * prior).clip(1e-6)
    likelihood = np.logaddexp(np.log(prior_by_kind) + evidence, np.log1p(-prior_by_kind))
    kind_posterior = softmax(np.log(kind_prior) + likelihood[:, is_named].sum(1), 0)
    posterior = kind_posterior @ sigmoid(logit(prior_by_kind) + evidence)
    return np.where(is_named, posterior, 0)
