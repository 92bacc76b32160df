"""Drawing N-way K-shot multi-label episodes, and LaSO's pairs of images."""

from dataclasses import dataclass

import numpy as np

from fewtag._common.arrays import Indices, Mask
from fewtag._common.errors import FewtagError
from fewtag.labels.table import LabelTable
from fewtag.training.shape import Shape

PAIRS_PER_EPISODE = 16


@dataclass(frozen=True)
class Episode:
    """One few-shot task, as columns and rows of a pool.

    labels: (ways,), columns. support: (supports,), rows. query: (queries,), other rows.
    kept: (ways,), a random number of the labels. With only those, it is a "varied" episode, whose
        queries may have one label or none, as the pictures of a user's folder do.
    """

    labels: Indices
    support: Indices
    query: Indices
    kept: Mask


class Sampler:
    """Draws episodes. Episode i depends on the pool, the shape, the seed and i, and nothing else.

    Making one refuses a pool that is too small. `left_out` names the labels with too few images.
    """

    def __init__(
        self, pool: LabelTable, shape: Shape, seed: int, may_query: Mask | None = None
    ) -> None:
        """`may_query` (images,) is False for images that must not be queries."""
        self.shape = shape
        self.seed = seed
        self.present = pool.present
        if may_query is None:
            may_query = np.ones(len(pool.rows), bool)

        is_usable = usable_labels(pool, shape)
        _check_enough_labels(pool, shape, is_usable)
        self.left_out = [pool.labels[label] for label in np.flatnonzero(~is_usable)]
        self._labels = np.flatnonzero(is_usable)
        self._shows_usable_label = self.present & is_usable

        may_support = _may_support(pool, shape)
        self._supports_of_label: dict[int, Indices] = {}
        self._queries_of_label: dict[int, Indices] = {}
        for label in self._labels.tolist():
            self._supports_of_label[label] = np.flatnonzero(may_support[:, label])
            self._queries_of_label[label] = np.flatnonzero(may_query & self.present[:, label])
        has_two_labels = self._shows_usable_label.sum(1) >= 2
        self._multi_label_queries = np.flatnonzero(may_query & has_two_labels)
        self._check_enough_queries(pool)

    def __getitem__(self, index: int) -> Episode:
        random = np.random.default_rng([self.seed, index])
        if self.shape.sampler == "queries-first":
            labels, query = self._draw_queries_first(random)
        else:
            labels, query = self._draw_labels_first(random)
        random.shuffle(labels)

        ranks = random.permutation(len(labels))
        last_kept_rank = random.integers(len(labels))
        kept = ranks <= last_kept_rank

        support: list[int] = []
        for label in labels:
            candidates = self._supports_of_label[label]
            support += _draw(random, candidates, self.shape.shots, excluded=query + support)
        return Episode(np.array(labels), np.array(support), np.array(query), kept)

    def _draw_queries_first(self, random: np.random.Generator) -> tuple[list[int], list[int]]:
        """Return labels and queries, drawn as in Simon et al. 2022.

        Each query brings two of its labels. Their other labels come next, and then any.
        """
        query = _draw(random, self._multi_label_queries, self.shape.n_query, excluded=[])
        labels: list[int] = []
        for image in query:
            labels_of_image = np.flatnonzero(self._shows_usable_label[image])
            for label in _draw(random, labels_of_image, 2, excluded=[]):
                if label not in labels:
                    labels.append(label)
        labels_of_queries = np.flatnonzero(self._shows_usable_label[query].any(0))
        labels += _draw(random, labels_of_queries, self.shape.ways - len(labels), excluded=labels)
        labels += _draw(random, self._labels, self.shape.ways - len(labels), excluded=labels)
        return labels, query

    def _draw_labels_first(self, random: np.random.Generator) -> tuple[list[int], list[int]]:
        """Return random labels, and queries that each show at least one of them."""
        labels = _draw(random, self._labels, self.shape.ways, excluded=[])
        query: list[int] = []
        for label in random.choice(labels, self.shape.n_query):
            query += _draw(random, self._queries_of_label[label], 1, excluded=query)
        return labels, query

    def _check_enough_queries(self, pool: LabelTable) -> None:
        n_query = self.shape.n_query
        if self.shape.sampler == "queries-first":
            if len(self._multi_label_queries) < n_query:
                raise FewtagError(
                    f"An episode needs {n_query} query images with two labels, and there "
                    f"are {len(self._multi_label_queries)}. Use --sampler labels-first."
                )
            return
        for label, queries in self._queries_of_label.items():
            if len(queries) < n_query:
                raise FewtagError(
                    f"{pool.labels[label]!r} has {len(queries)} images that may be queried, "
                    f"and an episode needs {n_query}. Ask for fewer --queries."
                )


class PairSampler:
    """Draws LaSO's episodes: support image i and query image i are a pair that shares a label."""

    def __init__(self, pool: LabelTable, seed: int, n_pairs: int = PAIRS_PER_EPISODE) -> None:
        self.seed = seed
        self.n_pairs = n_pairs
        self.present = pool.present
        has_a_pair = self.present.sum(0) >= 2
        self.left_out = [pool.labels[label] for label in np.flatnonzero(~has_a_pair)]
        self._shows_shared_label = self.present & has_a_pair
        self._images_with_a_partner = np.flatnonzero(self._shows_shared_label.any(1))
        self._images_of_label = [np.flatnonzero(column) for column in self.present.T]
        if len(self._images_with_a_partner) == 0:
            raise FewtagError(
                "No two of these images share a label. Add images, or change --split."
            )

    def __getitem__(self, index: int) -> Episode:
        random = np.random.default_rng([self.seed, index])
        images = random.choice(self._images_with_a_partner, self.n_pairs)
        partners: list[int] = []
        for image in images:
            label = random.choice(np.flatnonzero(self._shows_shared_label[image]))
            partners += _draw(random, self._images_of_label[label], 1, excluded=[image])
        return Episode(
            labels=np.zeros(0, np.intp),
            support=images,
            query=np.array(partners),
            kept=np.zeros(0, bool),
        )


def usable_labels(pool: LabelTable, shape: Shape) -> Mask:
    """Return which labels (labels,) keep enough supports even if every query shows them."""
    return _may_support(pool, shape).sum(0) >= shape.shots + shape.n_query


def _may_support(pool: LabelTable, shape: Shape) -> Mask:
    """Return which image may be a support for which label (images, labels)."""
    if shape.supports == "any":
        return pool.present
    has_two_labels = pool.present.sum(1, keepdims=True) >= 2
    return pool.present & has_two_labels


def _check_enough_labels(pool: LabelTable, shape: Shape, is_usable: Mask) -> None:
    if is_usable.sum() >= shape.ways:
        return
    need = f"{shape.ways}-way {shape.shots}-shot needs {shape.ways} labels"
    if is_usable.all():
        raise FewtagError(
            f"{need}, and this part of the split has {len(is_usable)}. Ask for fewer --ways."
        )
    n_supports = _may_support(pool, shape).sum(0)
    nearly_usable = max(np.flatnonzero(~is_usable), key=lambda label: n_supports[label])
    raise FewtagError(
        f"{need} with {shape.shots + shape.n_query} images each, and {is_usable.sum()} have them: "
        f"{pool.labels[nearly_usable]!r} has {n_supports[nearly_usable]}. Lower --ways or --shots."
    )


def _draw(
    random: np.random.Generator, candidates: Indices, count: int, excluded: list[int]
) -> list[int]:
    """Return up to `count` different `candidates`, none of them `excluded`."""
    # Drawing spares and dropping the excluded is cheaper than filtering all the candidates.
    with_spares = min(count + len(excluded), len(candidates))
    drawn = random.choice(candidates, with_spares, replace=False).tolist()
    unwanted = set(excluded)
    allowed = [candidate for candidate in drawn if candidate not in unwanted]
    return allowed[:count]
