"""What a checkpoint says about its own training."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from fewtag.model import CHECKPOINT
from fewtag.research.splits import Split
from fewtag.storage import Tensors, digests_to_tensor, tensor_to_digests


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

    def pack(self) -> tuple[dict[str, Any], Tensors]:
        header = {"run": self.run, "split": asdict(self.split), "episode": self.episode}
        return header, {"trained_on": digests_to_tensor(self.trained_on)}

    @classmethod
    def read(cls, checkpoint: Path) -> "Record":
        with CHECKPOINT.open(checkpoint) as (header, tensors):
            trained_on = tensor_to_digests(tensors["trained_on"])
            return cls(header["run"], Split(**header["split"]), header["episode"], trained_on)
