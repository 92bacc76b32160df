"""The episodic metrics, and their intervals."""

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.stats import t as student
from torch import Tensor

_RESAMPLES = 1_000


def ranking_precision(scores: Tensor, truth: Tensor) -> Tensor:
    """Per-image AP: from (..., ways) and (..., ways) to (...). Ties count against a label."""
    at_least = (scores[..., None, :] >= scores[..., :, None]).to(truth.dtype)
    precision = (at_least * truth[..., None, :]).sum(-1) / at_least.sum(-1)
    return (precision * truth).sum(-1) / truth.sum(-1)


def blind_scores(targets: Tensor, queries: int, generator: torch.Generator) -> Tensor:
    """(episodes, queries, ways): how often `targets` (episodes, supports, ways) has each label.

    Ties are broken at random.
    """
    episodes, _, ways = targets.shape
    noise = torch.rand(episodes, queries, ways, generator=generator)
    return targets.sum(1, keepdim=True) + noise / 2


def per_label_precision(scores: Tensor, truth: Tensor, labels: Tensor) -> float:
    """Per-label mAP: a class's AP over every query it was scored for, averaged over classes.

    scores, truth: (episodes, queries, ways); labels: (episodes, ways).
    """
    classes = labels[:, None].expand_as(scores)
    averages = [
        float(mean_average_precision(*(one[classes == label][:, None] for one in (scores, truth))))
        for label in classes[truth > 0].unique()
    ]
    return float(np.mean(averages))


def few_queries(images: NDArray[np.int64]) -> bool:
    """Whether the query `images` (episodes, queries) recur so often that episodes are alike."""
    return 2 * len(np.unique(images)) < images.size


def interval(
    values: NDArray[np.float64], images: NDArray[np.int64], random: np.random.Generator
) -> tuple[float, float]:
    """The 95% bootstrap interval of the mean of `values` (episodes, queries).

    It resamples episodes, or the query `images` (episodes, queries) where those are few.
    """
    episodes = np.broadcast_to(np.arange(len(values))[:, None], values.shape)
    _, units = np.unique((images if few_queries(images) else episodes).ravel(), return_inverse=True)
    totals, sizes = np.bincount(units, values.ravel()), np.bincount(units)
    draws = (random.integers(len(sizes), size=len(sizes)) for _ in range(_RESAMPLES))
    low, high = np.quantile(
        [totals[draw].sum() / sizes[draw].sum() for draw in draws], [0.025, 0.975]
    )
    return float(low), float(high)


def resample_weights(count: int, resamples: int, generator: torch.Generator) -> Tensor:
    """(1 + resamples, count): ones, then how often each bootstrap draw takes each item."""
    draws = torch.randint(count, (resamples, count), generator=generator)
    taken = torch.zeros(resamples, count).scatter_add(1, draws, torch.ones(resamples, count))
    return torch.cat([torch.ones(1, count), taken])


def mean_average_precision(scores: Tensor, truth: Tensor, weights: Tensor | None = None) -> Tensor:
    """Per-class mAP (weightings,), over the classes that have a positive.

    scores, truth: (images, classes). weights: (weightings, images), by default one row of ones.
    """
    weights = torch.ones(1, len(scores)) if weights is None else weights
    averages = []
    for column, wanted in zip(scores.T, truth.T, strict=True):
        ordered, order = (-column).sort()
        hits = wanted[order].nonzero().flatten()
        # Equal scores share the precision at the last of them.
        last = torch.searchsorted(ordered, ordered[hits], right=True) - 1
        taken = weights[:, order]
        precision = (taken * wanted[order]).cumsum(1)[:, last] / taken.cumsum(1)[:, last].clamp_min(
            1
        )
        averages.append((precision * taken[:, hits]).sum(1) / taken[:, hits].sum(1))
    return torch.stack(averages).nanmean(0)


def mean_interval(values: Tensor) -> tuple[float, tuple[float, float] | None]:
    """The mean of a few independent `values` (count,), and Student's 95% interval."""
    mean = float(values.mean())
    if len(values) < 2:
        return mean, None
    half = float(student.ppf(0.975, len(values) - 1) * values.std()) / len(values) ** 0.5
    return mean, (mean - half, mean + half)
