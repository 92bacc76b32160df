"""What every encoder offers."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor, nn

from fewtag._common.errors import FewtagError, first_line
from fewtag.encoders.features import Features
from fewtag.encoders.preprocessing import Preprocessing

DEFAULT_ENCODER = "google/siglip2-base-patch16-224"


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
    device: torch.device
    dim: int
    grid: int = 0
    """The side of the feature map that a vector flattens, or 0 for a pooled vector."""
    levels: tuple[int, ...] = ()
    reads_text: bool = False
    one_by_one: bool = False
    """Whether it is fastest on single images, from as many threads as there are cores."""
    half: bool = False

    @abstractmethod
    def build_network(self) -> nn.Module:
        """A new module from (images, 3, side, side) and levels to (images, 1 + regions, dim)."""

    @cached_property
    def network(self) -> nn.Module:
        return self.build_network().to(self.device).eval()

    @torch.no_grad()
    def encode_images(self, pixels: Tensor) -> Features:
        """`pixels`: (images, 3, side, side), uint8. Lets `torch.OutOfMemoryError` through."""
        if self.device.type == "cuda":
            pixels = pixels.pin_memory()
        inputs = self.preprocessing.normalise(
            pixels.to(self.device, non_blocking=pixels.is_pinned())
        )
        network = self.network
        try:
            with torch.autocast(self.device.type, torch.float16, enabled=self.half):
                vectors = network(inputs, self.levels).float()
            if self.half and (overflowed := ~vectors.isfinite().flatten(1).all(1)).any():
                vectors[overflowed] = network(inputs[overflowed], self.levels)
        except torch.OutOfMemoryError:
            raise
        except (AttributeError, RuntimeError, TypeError, ValueError) as error:
            raise FewtagError(
                f"The encoder {self.identity.name} failed on {self.device} ({first_line(error)}). "
                "Try --device cpu, or another --encoder."
            ) from error
        features = Features.of(vectors[:, 0], vectors[:, 1:], self.levels)
        return Features(features.whole.cpu(), features.regions.cpu(), self.levels)

    def encode_texts(self, texts: list[str]) -> Tensor:
        """(texts, dim), in the space of the image vectors. Only where `reads_text` is true."""
        raise TypeError(f"{self.identity.name} has no text side")
