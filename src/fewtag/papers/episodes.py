"""Drawing N-way K-shot multi-label episodes."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from fewtag._common.arrays import Indices, Mask
from fewtag._common.errors import FewtagError
from fewtag.labels.table import LabelTable

PAIRS_PER_BATCH = 16


@dataclass(frozen=True)
class Shape:
    """The episodes to draw.

    queries: per episode; half the ways unless given.
    supports: "any" image with the label, or only "multi", those with two labels of the pool.
    """

    ways: int = 10
    shots: int = 1
    queries: int | None = None
    sampler: Literal["queries-first", "labels-first"] = "queries-first"
    supports: Literal["any", "multi"] = "any"

    def __post_init__(self) -> None:
        if self.ways < 2 or self.shots < 1 or self.n_query < 1:
            raise FewtagError("An episode needs at least 2 ways, 1 shot and 1 query.")
        if self.sampler == "queries-first" and 2 * self.n_query > self.ways:
            raise FewtagError(
                f"{self.n_query} queries of two labels each do not fit in {self.ways} ways. "
                "Ask for fewer --queries, or use --sampler labels-first."
            )

    @property
    def n_query(self) -> int:
        return self.ways // 2 if self.queries is None else self.queries


@dataclass(frozen=True)
class Episode:
    """Columns and rows of a pool.

    labels: (ways,); support: (supports,); query: (queries,), disjoint from the support.
    kept: (ways,), bool: the labels of the varied form of this episode, a random number of them.
    """

    labels: Indices
    support: Indices
    query: Indices
    kept: Mask


class Sampler:
    """Episode i depends on the pool, the shape, the seed and i, and on nothing else."""

    def __init__(
        self, pool: LabelTable, shape: Shape, seed: int, may_query: Mask | None = None
    ) -> None:
        """`may_query` (images,) bars images from being queries."""
        self.shape, self.seed = shape, seed
        self.present = pool.present
        may_query = np.ones(len(pool.rows), bool) if may_query is None else may_query
        supports, usable = usable_supports(pool, shape)
        self.left_out = [pool.labels[column] for column in np.flatnonzero(~usable)]
        self._labels = np.flatnonzero(usable)
        self._usable = self.present & usable
        self._supports = {int(label): np.flatnonzero(supports[:, label]) for label in self._labels}
        if len(self._labels) < shape.ways:
            raise FewtagError(self._too_few_labels(pool, supports.sum(0), usable))
        if shape.sampler == "queries-first":
            self._queries = np.flatnonzero(may_query & (self._usable.sum(1) >= 2))
            if len(self._queries) < shape.n_query:
                raise FewtagError(
                    f"An episode needs {shape.n_query} query images with two labels, and there "
                    f"are {len(self._queries)}. Use --sampler labels-first."
                )
        else:
            self._queries_of = {
                label: np.flatnonzero(may_query & self.present[:, label]) for label in self._labels
            }
            rarest = min(self._labels, key=lambda label: len(self._queries_of[label]))
            if len(self._queries_of[rarest]) < shape.n_query:
                raise FewtagError(
                    f"{pool.labels[rarest]!r} has {len(self._queries_of[rarest])} images that may "
                    f"be queried, and an episode needs {shape.n_query}. Ask for fewer --queries."
                )

    def __getitem__(self, index: int) -> Episode:
        random = np.random.default_rng([self.seed, index])
        draw = self._queries_first if self.shape.sampler == "queries-first" else self._labels_first
        labels, query = draw(random)
        random.shuffle(labels)
        kept = random.permutation(len(labels)) <= random.integers(len(labels))
        taken = list(query)
        for label in labels:
            taken += _draw(random, self._supports[label], self.shape.shots, taken)
        return Episode(np.array(labels), np.array(taken[len(query) :]), np.array(query), kept)

    def _queries_first(self, random: np.random.Generator) -> tuple[list[int], list[int]]:
        query = _draw(random, self._queries, self.shape.n_query, [])
        pairs = (_draw(random, np.flatnonzero(self._usable[image]), 2, []) for image in query)
        labels = list(dict.fromkeys(label for pair in pairs for label in pair))
        for source in (np.flatnonzero(self._usable[query].any(0)), self._labels):
            labels += _draw(random, source, self.shape.ways - len(labels), labels)
        return labels, query

    def _labels_first(self, random: np.random.Generator) -> tuple[list[int], list[int]]:
        labels = _draw(random, self._labels, self.shape.ways, [])
        query: list[int] = []
        for label in random.choice(labels, self.shape.n_query):
            query += _draw(random, self._queries_of[label], 1, query)
        return labels, query

    def _too_few_labels(self, pool: LabelTable, counts: Indices, usable: Mask) -> str:
        shape = self.shape
        start = f"{shape.ways}-way {shape.shots}-shot needs {shape.ways} labels"
        if usable.all():
            return f"{start}, and this part of the split has {len(usable)}. Ask for fewer --ways."
        nearest = int(np.where(usable, -1, counts).argmax())
        return (
            f"{start} with {shape.shots + shape.n_query} images each, and {usable.sum()} have "
            f"them: {pool.labels[nearest]!r} has {counts[nearest]}. Lower --ways or --shots."
        )


def usable_supports(pool: LabelTable, shape: Shape) -> tuple[Mask, Mask]:
    """Which image may support which label (images, labels), and the labels that have enough.

    A label must keep its shots even if every query shows it.
    """
    supports = pool.present
    if shape.supports == "multi":
        supports &= supports.sum(1, keepdims=True) >= 2
    return supports, supports.sum(0) >= shape.shots + shape.n_query


def _draw(random: np.random.Generator, source: Indices, count: int, taken: list[int]) -> list[int]:
    """Up to `count` of `source`, none of them in `taken`."""
    drawn = random.choice(source, min(count + len(taken), len(source)), replace=False)
    avoid = set(taken)
    return [item for item in drawn.tolist() if item not in avoid][:count]


class PairSampler:
    """For LaSO: an episode is a batch of pairs that share a label, as its support and its query."""

    def __init__(self, pool: LabelTable, seed: int, pairs: int = PAIRS_PER_BATCH) -> None:
        self.seed, self.pairs, self.present = seed, pairs, pool.present
        paired = self.present.sum(0) >= 2
        self.left_out = [pool.labels[column] for column in np.flatnonzero(~paired)]
        self._shared = self.present & paired
        self._firsts = np.flatnonzero(self._shared.any(1))
        self._images = [np.flatnonzero(column) for column in self.present.T]
        if not len(self._firsts):
            raise FewtagError(
                "No two of these images share a label. Add images, or change --split."
            )

    def __getitem__(self, index: int) -> Episode:
        random = np.random.default_rng([self.seed, index])
        firsts, seconds = random.choice(self._firsts, self.pairs), []
        for first in firsts:
            label = random.choice(np.flatnonzero(self._shared[first]))
            seconds += _draw(random, self._images[label], 1, [first])
        return Episode(np.zeros(0, np.intp), firsts, np.array(seconds), np.zeros(0, bool))
