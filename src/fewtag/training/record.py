"""What a checkpoint says about its own training."""

import logging
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from fewtag._common.arrays import Arrays, Mask
from fewtag._common.errors import FewtagError
from fewtag._common.storage import array_to_digests, digests_to_array
from fewtag.labels.table import LabelTable
from fewtag.tagging.model import CHECKPOINT
from fewtag.training.splits import Split

log = logging.getLogger(__name__)
# A few copies of training pictures are common in public sets. More mean the wrong rows.
_MAX_TRAINED_SHARE = 0.05


@dataclass(frozen=True)
class TrainingRecord:
    """How a checkpoint was trained, so that a benchmark never tests it on what it has seen.

    run: the recipe and a digest of the data, which together decide the result.
    episode: how far training had come at the weights that were kept.
    trained_on: the content digests of the training and validation images.
    """

    run: dict[str, Any]
    split: Split
    episode: int
    trained_on: list[str]

    def may_query(self, pool: LabelTable, digests: list[str]) -> Mask:
        """Return which images of `pool` training never saw (images,). Refuse if it saw many."""
        trained_on = set(self.trained_on)
        is_seen = np.array([digest in trained_on for digest in digests], bool)
        is_test_row = np.array([row.split == "test" for row in pool.rows], bool)
        seen_test_rows = (is_seen & is_test_row).sum()
        if is_seen.all() or seen_test_rows > _MAX_TRAINED_SHARE * is_test_row.sum():
            raise FewtagError(
                f"The checkpoint was trained on {is_seen.sum()} of these {len(is_seen)} images. "
                "Test on rows that training did not see."
            )
        if is_seen.any():
            log.warning(
                "The checkpoint was trained on %d of these images: none is a query.", is_seen.sum()
            )
        return ~is_seen

    def pack(self) -> tuple[dict[str, Any], Arrays]:
        """Return the header entries and arrays that a checkpoint stores."""
        header = {"run": self.run, "split": asdict(self.split), "episode": self.episode}
        return header, {"trained_on": digests_to_array(self.trained_on)}

    @classmethod
    def read(cls, checkpoint: Path) -> Self:
        """Return the record in a checkpoint."""
        with CHECKPOINT.open(checkpoint) as (header, arrays):
            return cls(
                run=header["run"],
                split=Split(**header["split"]),
                episode=header["episode"],
                trained_on=array_to_digests(arrays["trained_on"]),
            )
