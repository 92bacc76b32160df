"""What a scorer sees in pictures, reduced to what deciding needs.

Going through every window is the costly part of scoring. An answer about a named label leaves the
probes as they were, so the review page uses the same summary again.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain

import numpy as np

from fewtag._common.arrays import Floats
from fewtag.regions.locator import Locator
from fewtag.regions.scorer import Responses, Scorer
from fewtag.regions.windows import slices

# In the pooled vectors of one summary: 128 MB.
_MOST_NUMBERS = 32_000_000


@dataclass(frozen=True, eq=False)
class Summary:
    """by_scale: (pictures, scales, labels), the best window of each scale.

    boxes: (pictures, labels, 4). pooled: (pictures, 1 + labels, dim), as `Responses` gives it.
    Either is None unless it was asked for.
    """

    by_scale: Floats
    boxes: Floats | None
    pooled: Floats | None

    @classmethod
    def of(
        cls, blocks: Iterable[Responses], count: int, with_boxes: bool, with_pooled: bool
    ) -> "Summary":
        """Return the summary of `count` pictures, from at least one block of them."""
        blocks = iter(blocks)
        first = next(blocks)
        _, scales, labels = first.by_scale.shape
        dim = first.windows.wholes.shape[1]
        locator = Locator(first.windows.layout)
        by_scale = np.empty((count, scales, labels), np.float32)
        boxes = np.empty((count, labels, 4), np.float32) if with_boxes else None
        pooled = np.empty((count, 1 + labels, dim), np.float32) if with_pooled else None

        start = 0
        for responses in chain([first], blocks):
            rows = slice(start, start + len(responses.scores))
            start = rows.stop
            by_scale[rows] = responses.by_scale
            if boxes is not None:
                boxes[rows] = locator.boxes(responses)
            if pooled is not None:
                pooled[rows] = responses.pooled()
        return cls(by_scale, boxes, pooled)


def summary_slices(count: int, scorer: Scorer) -> list[slice]:
    """Return slices of `count` pictures, each few enough for its summary to be kept."""
    _, labels, dim = scorer.probe.shape
    return slices(count, _MOST_NUMBERS // (labels * dim))
