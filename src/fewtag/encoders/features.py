"""What an encoder says about a batch of images."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from fewtag._common.arrays import Floats, Rows, unit


@dataclass(frozen=True, eq=False)
class Layout:
    """Where an image's vectors lie. Window 0 is the whole view, and the regions follow.

    boxes: (1 + regions, 4), x0, y0, x1, y1 as fractions of the upright picture.
    scales: (1 + regions,), 0 for the whole view, then rising as the windows get smaller.
    """

    boxes: Floats
    scales: NDArray[np.intp]

    @classmethod
    def whole_only(cls) -> "Layout":
        """Return the layout of an encoder without regions."""
        return cls(np.array([[0, 0, 1, 1]], np.float32), np.zeros(1, np.intp))

    @property
    def regions(self) -> int:
        """Return the number of regions."""
        return len(self.scales) - 1

    @cached_property
    def runs(self) -> list[slice]:
        """Return the windows of each scale."""
        edges = np.searchsorted(self.scales, np.arange(self.scales[-1] + 2))
        return [slice(int(start), int(stop)) for start, stop in pairwise(edges)]

    def within(self, frame: Sequence[float]) -> "Layout":
        """Return the same windows, for a view of the part `frame` (x0, y0, x1, y1) of a picture."""
        start, stop = np.array(frame, np.float32).reshape(2, 2)
        return Layout(np.tile(start, 2) + self.boxes * np.tile(stop - start, 2), self.scales)


@dataclass(frozen=True, eq=False)
class Features:
    """Vectors of whole images and of their regions.

    whole: (images, dim), as the network gives it.
    regions: (images, regions, dim). Only a region's direction is kept.
    """

    whole: Floats
    regions: NDArray[np.int8]
    layout: Layout

    @classmethod
    def of(cls, vectors: Floats, layout: Layout) -> "Features":
        """Return the features of `vectors` (images, 1 + regions, dim)."""
        regions = vectors[:, 1:]
        largest = np.maximum(np.abs(regions).max(-1, keepdims=True), 1e-12)
        rounded = np.rint(regions / largest * 127).astype(np.int8)
        return cls(vectors[:, 0].astype(np.float32), rounded, layout)

    @classmethod
    def of_wholes(cls, whole: Floats) -> "Features":
        """Return the features of `whole` (images, dim), with no regions."""
        return cls(whole, np.zeros((len(whole), 0, whole.shape[1]), np.int8), Layout.whole_only())

    @classmethod
    def zeros(cls, count: int, dim: int, layout: Layout) -> "Features":
        """Return blank features of `count` images, for `set_row` to fill."""
        whole = np.zeros((count, dim), np.float32)
        return cls(whole, np.zeros((count, layout.regions, dim), np.int8), layout)

    @classmethod
    def empty(cls, dim: int, layout: Layout) -> "Features":
        """Return the features of no images."""
        return cls.zeros(0, dim, layout)

    @classmethod
    def concat(cls, parts: Sequence["Features"]) -> "Features":
        """Return the images of all `parts`, which share one layout."""
        whole = np.concatenate([part.whole for part in parts])
        return cls(whole, np.concatenate([part.regions for part in parts]), parts[0].layout)

    @classmethod
    def from_bytes(cls, images: Sequence[bytes], dim: int, layout: Layout) -> "Features":
        """Return the features of `images`, each as `to_bytes` gave it."""
        features = cls.zeros(len(images), dim, layout)
        for row, data in enumerate(images):
            features.set_row(row, data)
        return features

    def __len__(self) -> int:
        return len(self.whole)

    def __getitem__(self, images: Rows) -> "Features":
        return Features(self.whole[images], self.regions[images], self.layout)

    def blocks(self, size: int = 64) -> Iterator["Features"]:
        """Yield consecutive parts, small enough to hold as floats. There is always one."""
        for start in range(0, max(len(self), 1), size):
            yield self[start : start + size]

    def unit_vectors(self) -> Floats:
        """Return (images, 1 + regions, dim): the whole image and its regions, each of length 1."""
        return unit(np.concatenate([self.whole[:, None], self.regions], 1))

    def to_bytes(self) -> bytes:
        """Return the form in which the cache keeps one image's features."""
        return self.whole.astype("<f4").tobytes() + self.regions.tobytes()

    def set_row(self, row: int, data: bytes) -> None:
        """Overwrite one image with what `to_bytes` gave."""
        dim = self.whole.shape[1]
        self.whole[row] = np.frombuffer(data, "<f4", dim)
        self.regions[row] = np.frombuffer(data, np.int8, offset=4 * dim).reshape(-1, dim)
