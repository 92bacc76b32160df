"""What an encoder says about a batch of images."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize


@dataclass(frozen=True)
class Features:
    """Vectors of whole images and of their regions.

    whole: (images, dim), float32, as the network gives it.
    regions: (images, regions, dim), int8. Only a region's direction is kept.
    levels: how many regions there are of each window size, largest windows first.
    """

    whole: Tensor
    regions: Tensor
    levels: tuple[int, ...] = ()

    @classmethod
    def of(
        cls, whole: Tensor, regions: Tensor | None = None, levels: tuple[int, ...] = ()
    ) -> "Features":
        """From float vectors: `whole` (images, dim) and `regions` (images, regions, dim)."""
        if regions is None:
            regions = whole.new_zeros(len(whole), 0, whole.shape[1])
        largest = regions.abs().amax(-1, keepdim=True).clamp_min(1e-12)
        return cls(whole.float(), (regions / largest * 127).round().to(torch.int8), levels)

    @classmethod
    def empty(cls, dim: int, levels: tuple[int, ...]) -> "Features":
        return cls.of(torch.zeros(0, dim), torch.zeros(0, sum(levels), dim), levels)

    @classmethod
    def concat(cls, parts: Sequence["Features"]) -> "Features":
        whole = torch.cat([part.whole for part in parts])
        return cls(whole, torch.cat([part.regions for part in parts]), parts[0].levels)

    def __len__(self) -> int:
        return len(self.whole)

    def __getitem__(self, images: Tensor | slice) -> "Features":
        return Features(self.whole[images], self.regions[images], self.levels)

    def blocks(self, size: int = 64) -> list["Features"]:
        """Consecutive parts, small enough to hold as floats."""
        return [self[start : start + size] for start in range(0, max(len(self), 1), size)]

    def unit_vectors(self) -> Tensor:
        """(images, 1 + regions, dim): the whole image, then its regions, each of length 1."""
        vectors = self.whole.new_empty(len(self), 1 + sum(self.levels), self.whole.shape[1])
        vectors[:, 0], vectors[:, 1:] = self.whole, self.regions
        return normalize(vectors, dim=-1, out=vectors)

    def to_bytes(self) -> bytes:
        """One image's features."""
        return self.whole.numpy().astype("<f4").tobytes() + self.regions.numpy().tobytes()

    @classmethod
    def from_bytes(cls, images: Sequence[bytes], levels: tuple[int, ...], dim: int) -> "Features":
        whole = np.empty((len(images), dim), np.float32)
        regions = np.empty((len(images), sum(levels), dim), np.int8)
        for row, data in enumerate(images):
            whole[row] = np.frombuffer(data, "<f4", dim)
            regions[row] = np.frombuffer(data, np.int8, offset=4 * dim).reshape(-1, dim)
        return cls(torch.from_numpy(whole), torch.from_numpy(regions), levels)
