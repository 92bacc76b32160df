"""Images as bags of windows, centred and partly whitened, and how a probe scores them.

A probe is (2, labels, dim). Its text direction meets a centred window as it is. Its visual
direction, which is made of other windows, meets the window whitened and at unit length.
"""

from dataclasses import dataclass

import numpy as np

from fewtag._common.arrays import Floats, Rows
from fewtag.encoders.features import Features, Layout

_WINDOWS_AT_ONCE = 1_024
_ROUNDING = 1e-7


@dataclass(frozen=True, eq=False)
class Whitening:
    """centres: (scales, dim), the mean unit vector of each scale's windows.

    directions: (dim, count), the strongest ones. shrinkage: (count,), the share that each loses.
    """

    centres: Floats
    directions: Floats
    shrinkage: Floats

    def apply(self, vectors: Floats) -> Floats:
        """(..., dim) to (..., dim)."""
        along = project(vectors, self.directions) * self.shrinkage
        return vectors - project(along, self.directions.T)

    def windows(self, images: Features) -> "Windows":
        layout, lost = images.layout, 1 - (1 - self.shrinkage) ** 2
        centres = self.centres[layout.scales]
        centred = np.empty((len(images), *centres.shape), images.whole.dtype)
        squares = np.empty(centred.shape[:2], centred.dtype)
        for rows in parts(len(images), _WINDOWS_AT_ONCE // len(centres)):
            part = np.subtract(images[rows].unit_vectors(), centres, out=centred[rows])
            along = project(part, self.directions) ** 2 @ lost
            squares[rows] = np.einsum("iwd,iwd->iw", part, part) - along
        return Windows(centred, np.sqrt(squares.clip(1e-12))[..., None], self, layout)


@dataclass(frozen=True, eq=False)
class Windows:
    """centred: (images, windows, dim). lengths: (images, windows, 1), once whitened."""

    centred: Floats
    lengths: Floats
    whitening: Whitening
    layout: Layout

    def __len__(self) -> int:
        return len(self.centred)

    def __getitem__(self, images: Rows) -> "Windows":
        return Windows(self.centred[images], self.lengths[images], self.whitening, self.layout)

    @property
    def wholes(self) -> Floats:
        """(images, dim): the first window, which is the whole image."""
        return self.centred[:, 0]

    def maps(self, probe: Floats) -> Floats:
        """(images, windows, labels): how well each window matches."""
        both = np.concatenate([probe[0], self.whitening.apply(probe[1])])
        text, visual = np.split(project(self.centred, both.T), 2, -1)
        return text + visual / self.lengths

    def pooled(self, attention: Floats) -> Floats:
        """(images, labels, dim): whitened unit windows under (images, windows, labels)."""
        return self.whitening.apply((attention / self.lengths).swapaxes(1, 2) @ self.centred)


class WindowProjection:
    """What `Windows` gives for fixed directions, from one product with the stored vectors.

    Scaling and centring act on the few columns of that product, and not on the vectors.
    """

    def __init__(self, whitening: Whitening, directions: Floats) -> None:
        """`directions` is (count, dim)."""
        lost = whitening.directions * np.sqrt(1 - (1 - whitening.shrinkage) ** 2)
        self._matrix = np.concatenate([directions.T, lost, whitening.centres.T], 1)
        self._of_centres = whitening.centres @ self._matrix
        self._edges = np.cumsum([len(directions), lost.shape[1]])

    def apply(self, images: Features) -> tuple[Floats, Floats]:
        """The centred windows along each direction (images, windows, count), and their lengths."""
        whole = images.whole[:, None]
        vectors = np.concatenate([whole, images.regions], 1, dtype=whole.dtype)
        norms = np.sqrt(np.einsum("iwd,iwd->iw", vectors, vectors))
        scales, windows = images.layout.scales, np.arange(norms.shape[1])
        products = project(vectors, self._matrix)
        products /= norms.clip(1e-12)[..., None]
        products -= self._of_centres[scales]
        wanted, lost, centres = np.split(products, self._edges, -1)
        # For a unit u and its centre c, |u - c|^2 = 1 - c.c - 2 (u - c).c
        squares = (norms > 0) - self._of_centres[scales, self._edges[1] + scales]
        squares -= 2 * centres[:, windows, scales] + np.einsum("iwk,iwk->iw", lost, lost)
        return wanted, np.sqrt(squares.clip(_ROUNDING))[..., None]


def best_by_scale(maps: Floats, layout: Layout) -> Floats:
    """(images, windows, labels) to (images, scales, labels): the best window of each scale."""
    return np.stack([maps[:, run].max(1) for run in layout.runs], 1)


def project(vectors: Floats, matrix: Floats) -> Floats:
    """(..., dim) times (dim, count), as one product: NumPy would make one for each image."""
    flat = vectors.reshape(int(np.prod(vectors.shape[:-1])), vectors.shape[-1])
    return (flat @ matrix).reshape(*vectors.shape[:-1], matrix.shape[1])


def parts(count: int, size: int) -> list[slice]:
    """Consecutive slices of about `size`. There is always one."""
    size = max(size, 1)
    return [slice(start, start + size) for start in range(0, max(count, 1), size)]


def standard(scores: Floats) -> tuple[Floats, Floats]:
    """The factor and the offset, each (labels,), that standardise `scores` (images, labels)."""
    factor = reciprocal_root(scores.var(0))
    return factor, -scores.mean(0) * factor


def standardised(scores: Floats, usual: Floats) -> Floats:
    """`scores` (images, ...), by the mean and spread of `usual` (others, ...)."""
    return (scores - usual.mean(0)) * reciprocal_root(usual.var(0))


def reciprocal_root(variance: Floats) -> Floats:
    """What standardises; 0 for something flat."""
    return (variance > 1e-14) / np.sqrt(np.maximum(variance, 1e-14))
