"""The size of an N-way K-shot episode, and the way in which it is drawn."""

from dataclasses import dataclass
from typing import Literal

from fewtag._common.errors import FewtagError


@dataclass(frozen=True)
class Shape:
    """The episodes to draw.

    ways: labels in an episode. shots: support images for each label.
    queries: query images in an episode; half the ways unless given.
    sampler: whether the queries are drawn first and decide the labels, or the other way round.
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
        """Return the number of query images in an episode."""
        if self.queries is None:
            return self.ways // 2
        return self.queries
