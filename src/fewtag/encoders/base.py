"""What every encoder offers."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from fewtag._common.arrays import Floats
from fewtag._common.errors import FewtagError
from fewtag.encoders.features import Features, Layout
from fewtag.encoders.preprocessing import Pixels, Preprocessing

if TYPE_CHECKING:
    from torch import nn

DEFAULT_ENCODER = "google/siglip2-base-patch16-224"
DEFAULT_FINGERPRINT = "ffc8ae6cf364bc1ac7ecad4d40cec0a44ab27f6390ae8b3cc30be1a37d1479e0"
CONV4 = "conv4"
PATCH_ENCODER = "facebook/dinov2-with-registers-small"


@dataclass(frozen=True)
class Identity:
    """Which encoder made a set of features.

    Two encoders have the same weights if their fingerprints are equal, whatever they are called.
    `name` and `revision` say where to find them again. `fast` is `--fast`: the same weights on a
    smaller picture, so that whatever was made for those weights still serves.
    """

    name: str
    fingerprint: str
    revision: str | None = None
    fast: bool = False


class Encoder(ABC):
    """A network with its preprocessing. The weights are loaded when they are first needed."""

    identity: Identity
    cache_tag: str
    """Changes with everything that changes the features."""
    preprocessing: Preprocessing
    device: str
    dim: int
    grid: int = 0
    """The side of the feature map that a vector flattens, or 0 for a pooled vector."""
    layout: Layout = Layout.whole_only()
    reads_text: bool = False
    one_by_one: bool = False
    """Whether it is fastest on single images, from as many threads as there are cores."""

    @abstractmethod
    def encode_images(self, pixels: Pixels) -> Features:
        """Return the features of `pixels` (images, 3, side, side).

        Raises `MemoryError` if the batch is too large.
        """

    def encode_texts(self, texts: list[str]) -> Floats:
        """Return (texts, dim), in the space of the image vectors. It needs `reads_text`."""
        raise TypeError(f"{self.identity.name} has no text side")

    def build_network(self) -> "nn.Module":
        """Return a new module from normalised (images, 3, side, side) to (images, 1, dim)."""
        raise TypeError(f"{self.identity.name} cannot be trained")

    def checked(self, vectors: Floats) -> Floats:
        """Return its own `vectors`, unless they would make a score that is not a number."""
        if not np.isfinite(vectors).all():
            raise FewtagError(
                f"The encoder {self.identity.name} gives values that are not numbers. "
                "Its weights are damaged: fetch or train it again."
            )
        return vectors
