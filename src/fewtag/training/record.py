"""What a checkpoint says about its own training."""

import logging
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from fewtag._common.arrays import Arrays, Mask
from fewtag._common.errors import FewtagError
from fewtag._common.storage import array_to_digests, digests_to_array
from fewtag.labels.table import LabelTable
from fewtag.tagging.model import CHECKPOINT
from fewtag.training.splits import Split

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Record:
    """
    run: the recipe and a digest of the data, which together decide the result.
    episode: how far training had come at the weights that were kept.
    trained_on: the content digests of the training and validation images.
    """

    run: dict[str, Any]
    split: Split
    episode: int
    trained_on: list[str]

    def may_query(self, pool: LabelTable, digests: list[str]) -> Mask:
        """(images,): those of `pool` that training never saw. Refuses a pool that it mostly did."""
        trained_on = set(self.trained_on)
        seen = np.array([digest in trained_on for digest in digests], bool)
        tested = np.array([row.split == "test" for row in pool.rows], bool)
        # A few copies of training pictures are common in public sets; many mean the wrong rows.
        if seen.all() or (seen & tested).sum() > tested.sum() / 20:
            raise FewtagError(
                f"The checkpoint was trained on {seen.sum()} of these {len(seen)} images. "
                "Test on rows that training did not see."
            )
        if seen.any():
            log.warning(
                "The checkpoint was trained on %d of these images: none is a query.", seen.sum()
            )
        return ~seen

    def pack(self) -> tuple[dict[str, Any], Arrays]:
        header = {"run": self.run, "split": asdict(self.split), "episode": self.episode}
        return header, {"trained_on": digests_to_array(self.trained_on)}

    @classmethod
    def read(cls, checkpoint: Path) -> "Record":
        with CHECKPOINT.open(checkpoint) as (header, arrays):
            trained_on = array_to_digests(arrays["trained_on"])
            return cls(header["run"], Split(**header["split"]), header["episode"], trained_on)
