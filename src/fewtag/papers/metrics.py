"""The episodic metrics, and their intervals."""

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.stats import t as student_t
from torch import Tensor

_RESAMPLES = 1_000


def per_image_ap(scores: Tensor, truth: Tensor) -> Tensor:
    """Return the average precision (...) of each image's ranking of its labels.

    This is the metric of Simon et al. 2022, and scikit-learn's label ranking average precision.
    Ties count against a label. scores, truth: (..., ways).
    """
    # [..., i, j] is 1 where label j scores at least as high as label i.
    at_least_as_high = (scores[..., None, :] >= scores[..., :, None]).to(truth.dtype)
    ranks = at_least_as_high.sum(-1)
    true_up_to_rank = (at_least_as_high * truth[..., None, :]).sum(-1)
    precisions = true_up_to_rank / ranks
    return (precisions * truth).sum(-1) / truth.sum(-1)


def blind_scores(targets: Tensor, n_query: int, generator: torch.Generator) -> Tensor:
    """Return scores (episodes, queries, ways) that see no pixel: each label's count in the support.

    Ties are broken at random. targets: (episodes, supports, ways).
    """
    n_episodes, _, ways = targets.shape
    noise = torch.rand(n_episodes, n_query, ways, generator=generator)
    return targets.sum(1, keepdim=True) + noise / 2


def per_class_map(scores: Tensor, truth: Tensor, weights: Tensor | None = None) -> Tensor:
    """Return the mean (weightings,) of each class's AP over the images. This is LaSO's metric.

    Classes with no positive are left out. scores, truth: (images, classes).
    weights: (weightings, images), how often each image counts; by default one row of ones.
    """
    if weights is None:
        weights = torch.ones(1, len(scores))
    precisions = []
    for class_scores, class_truth in zip(scores.T, truth.T, strict=True):
        precisions.append(_average_precision(class_scores, class_truth, weights))
    return torch.stack(precisions).nanmean(0)


def per_class_map_of_episodes(scores: Tensor, truth: Tensor, labels: Tensor) -> float:
    """Return the mean of each class's AP over all the queries that it was scored for.

    scores, truth: (episodes, queries, ways). labels: (episodes, ways), the class of each way.
    """
    class_of_score = labels[:, None].expand_as(scores)
    precisions = []
    for label in class_of_score[truth > 0].unique():
        class_scores = scores[class_of_score == label]
        class_truth = truth[class_of_score == label]
        equal_weights = torch.ones(1, len(class_scores))
        precisions.append(float(_average_precision(class_scores, class_truth, equal_weights)))
    return float(np.mean(precisions))


def _average_precision(scores: Tensor, truth: Tensor, weights: Tensor) -> Tensor:
    """Return one class's AP (weightings,), or NaN where it has no positive.

    scores, truth: (images,). weights: (weightings, images).
    """
    negated_scores, order = (-scores).sort()
    truth = truth[order]
    weights = weights[:, order]
    positives = truth.nonzero().flatten()
    # Equal scores share the precision at the last of them.
    last_equal = torch.searchsorted(negated_scores, negated_scores[positives], right=True) - 1
    true_positives = (weights * truth).cumsum(1)[:, last_equal]
    retrieved = weights.cumsum(1)[:, last_equal]
    precisions = true_positives / retrieved.clamp_min(1)
    positive_weights = weights[:, positives]
    return (precisions * positive_weights).sum(1) / positive_weights.sum(1)


def queries_recur(query_images: NDArray[np.int64]) -> bool:
    """Return whether `query_images` (episodes, queries) are each used more than twice on average.

    Episodes are then not independent, and an interval over them would be too narrow.
    """
    return query_images.size > 2 * len(np.unique(query_images))


def bootstrap_interval(
    values: NDArray[np.float64], query_images: NDArray[np.int64], random: np.random.Generator
) -> tuple[float, float]:
    """Return the 95% bootstrap interval of the mean of `values` (episodes, queries).

    It resamples episodes, or the `query_images` (episodes, queries) where those recur.
    """
    if queries_recur(query_images):
        _, unit_of_value = np.unique(query_images.ravel(), return_inverse=True)
    else:
        n_episodes, n_query = values.shape
        unit_of_value = np.repeat(np.arange(n_episodes), n_query)
    unit_totals = np.bincount(unit_of_value, values.ravel())
    unit_sizes = np.bincount(unit_of_value)

    means = []
    for _ in range(_RESAMPLES):
        drawn = random.integers(len(unit_sizes), size=len(unit_sizes))
        means.append(unit_totals[drawn].sum() / unit_sizes[drawn].sum())
    low, high = np.quantile(means, [0.025, 0.975])
    return float(low), float(high)


def bootstrap_weights(n_items: int, n_resamples: int, generator: torch.Generator) -> Tensor:
    """Return (1 + resamples, items): a row of ones, then how often each resample draws an item."""
    draws = torch.randint(n_items, (n_resamples, n_items), generator=generator)
    times_drawn = torch.zeros(draws.shape).scatter_add(1, draws, torch.ones(draws.shape))
    return torch.cat([torch.ones(1, n_items), times_drawn])


def student_interval(values: Tensor) -> tuple[float, float] | None:
    """Return Student's 95% interval of the mean of independent `values` (count,), if 2 or more."""
    count = len(values)
    if count < 2:
        return None
    mean = float(values.mean())
    half_width = float(student_t.ppf(0.975, count - 1) * values.std()) / count**0.5
    return mean - half_width, mean + half_width
