"""What every encoder offers."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from fewtag._common.arrays import Floats
from fewtag._common.errors import FewtagError
from fewtag._common.extras import require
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

    Two encoders are the same if their fingerprints are, whatever they are called. `name` and
    `revision` say where to find it again.
    """

    name: str
    fingerprint: str
    revision: str | None = None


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
        """`pixels`: (images, 3, side, side). Raises `MemoryError` if the batch is too large."""

    def encode_texts(self, texts: list[str]) -> Floats:
        """(texts, dim), in the space of the image vectors. Only where `reads_text` is true."""
        raise TypeError(f"{self.identity.name} has no text side")

    def build_network(self) -> "nn.Module":
        """A new module from normalised (images, 3, side, side) to (images, 1, dim)."""
        raise TypeError(f"{self.identity.name} cannot be trained")

    def checked(self, vectors: Floats) -> Floats:
        """Its own `vectors`, unless they would make a score that is not a number."""
        if not np.isfinite(vectors).all():
            raise FewtagError(
                f"The encoder {self.identity.name} gives values that are not numbers. "
                "Its weights are damaged: fetch or train it again."
            )
        return vectors


class TorchEncoder(Encoder):
    """An encoder that runs `build_network` on PyTorch, which is imported only then."""

    windows_across: tuple[int, ...] = ()
    """Windows along a side, at each scale. The network takes it as its second argument."""
    half: bool = False

    @cached_property
    def network(self) -> "nn.Module":
        return self.build_network().to(self.device).eval()

    def encode_images(self, pixels: Pixels) -> Features:
        require("torch", f"The encoder {self.identity.name}")
        from fewtag.encoders.forward import forward

        return Features.of(self.checked(forward(self, pixels)), self.layout)

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "network"}
