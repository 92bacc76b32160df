"""Choosing the questions that teach most: those that most reduce the correction's variance."""

from collections.abc import Callable, Iterator
from itertools import chain, islice

import numpy as np

from fewtag._common.arrays import Floats, Indices, Mask, sigmoid
from fewtag.core.questions import nearest_to_cut, take_turns
from fewtag.regions.correction import picture_scales
from fewtag.regions.laplace import curvature, posterior_covariance
from fewtag.regions.settings import Settings
from fewtag.regions.standardising import standardised
from fewtag.regions.windows import slices

Pool = Callable[[Indices], list[Floats]]
"""Gives each scorer's `Responses.pooled` for a few rows of the pictures."""
# A question is chosen among the most doubtful pictures, by what it teaches about a wider circle.
_CANDIDATES = 40
_CONSIDERED = 150
_LABELS_AT_ONCE = 32
_PICTURES_AT_ONCE = 16


def choose_questions(
    log_odds: Floats, unanswered: Mask, count: int, pool: Pool
) -> list[tuple[int, int]]:
    """Return up to `count` pairs of a picture and a label. The arrays are (pictures, labels)."""
    open_labels = np.flatnonzero(unanswered.any(0))[:count]
    queues: list[Iterator[int]] = [iter(()) for _ in log_odds.T]
    for part in slices(len(open_labels), _LABELS_AT_ONCE) if len(open_labels) else []:
        labels = open_labels[part]
        considered = [_considered(log_odds[:, label], unanswered[:, label]) for label in labels]
        every_row = np.unique(np.concatenate(considered))
        vectors = _vectors(every_row, labels, pool)
        for place, (label, rows) in enumerate(zip(labels, considered, strict=True)):
            own_rows = every_row.searchsorted(rows)
            own_vectors = [(pooled[own_rows, 0], pooled[own_rows, 1 + place]) for pooled in vectors]
            kernel = _kernel(own_vectors, standardised(log_odds[rows, label], log_odds[:, label]))
            telling = most_telling(kernel, sigmoid(log_odds[rows, label]), ~unanswered[rows, label])
            best_rows = rows[list(islice(telling, count))]
            # Past the pictures that were considered, doubt alone decides.
            is_left = unanswered[:, label].copy()
            is_left[best_rows] = False
            by_doubt = nearest_to_cut(log_odds[:, label], 0, is_left)
            queues[label] = chain(best_rows.tolist(), by_doubt)
    return take_turns(queues, count)


def most_telling(kernel: Floats, chances: Floats, answered: Mask) -> Iterator[int]:
    """Yield every unanswered picture, each the best question given those before it.

    kernel: (pictures, pictures). chances, answered: (pictures,), the most doubtful first.
    """
    covariance = posterior_covariance(kernel, answered, chances)
    # Variance matters where the decision is open.
    importance = np.where(answered, 0, curvature(chances))
    noise = 1 / curvature(chances)
    remaining = np.flatnonzero(~answered).tolist()
    while remaining:
        candidates = remaining[:_CANDIDATES]
        answer_variance = covariance.diagonal() + noise
        reduction = importance @ covariance[:, candidates] ** 2 / answer_variance[candidates]
        best = remaining.pop(int(reduction.argmax()))
        yield best
        # Whatever the answer will be, it removes this much.
        covariance -= np.outer(covariance[best], covariance[best]) / answer_variance[best]


def _considered(log_odds: Floats, unanswered: Mask) -> Indices:
    """Return the most doubtful rows without an answer, then those with one. Both are (rows,)."""
    by_doubt = np.abs(log_odds).argsort(kind="stable")
    is_open = unanswered[by_doubt]
    return np.concatenate([by_doubt[is_open][:_CONSIDERED], by_doubt[~is_open][:_CONSIDERED]])


def _vectors(rows: Indices, labels: Indices, pool: Pool) -> list[Floats]:
    """Return each scorer's pooled vectors (rows, 1 + labels, dim), for only these `labels`."""
    columns = np.append(0, 1 + labels)
    blocks = []
    for part in slices(len(rows), _PICTURES_AT_ONCE):
        blocks.append([pooled[:, columns] for pooled in pool(rows[part])])
    return [np.concatenate(of_scorer) for of_scorer in zip(*blocks, strict=True)]


def _kernel(vectors: list[tuple[Floats, Floats]], standard_scores: Floats) -> Floats:
    """Return the correction's prior covariance, from each scorer's whole and attended vectors.

    A fitted model keeps no whitening, so the vectors are taken as they are.
    """
    settings = Settings()
    kernel = settings.slope_variance * np.outer(standard_scores, standard_scores)
    kernel += settings.offset_variance
    for whole, attended in vectors:
        whole_scale, attended_scale = picture_scales(whole, attended, settings)
        kernel += whole_scale**2 * (whole @ whole.T) + attended_scale**2 * (attended @ attended.T)
    return kernel
