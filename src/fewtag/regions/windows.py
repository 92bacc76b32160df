"""Pictures as bags of centred windows, and how a probe scores them.

A probe is (2, labels, dim): a text direction and a visual direction for each label. The text
direction meets a centred window as it is. The visual direction is made of other windows, and meets
the window at unit length, so that an odd window does not match everything.
"""

from dataclasses import dataclass

import numpy as np

from fewtag._common.arrays import Floats, Rows, squared_lengths
from fewtag.encoders.features import Features, Layout

# About 3 MB of floats, which stay in the processor's cache from one step to the next.
_WINDOWS_AT_ONCE = 1_024
TINY = 1e-12


@dataclass(frozen=True, eq=False)
class Windows:
    """centred: (pictures, windows, dim), each a unit vector less the mean one of its scale.

    lengths: (pictures, windows, 1), how far each window is from that mean.
    """

    centred: Floats
    lengths: Floats
    layout: Layout

    @classmethod
    def of(cls, bags: Features, centres: Floats) -> "Windows":
        """Return the windows of `bags` at the scales that `centres` (scales, dim) has."""
        layout = first_scales(bags.layout, len(centres))
        window_centres = centres[layout.scales]
        centred = np.empty((len(bags), *window_centres.shape), np.float32)
        lengths = np.empty((*centred.shape[:2], 1), np.float32)
        for rows in slices(len(bags), _WINDOWS_AT_ONCE // len(window_centres)):
            block = centred[rows]
            block[:, 0] = bags.whole[rows]
            block[:, 1:] = bags.regions[rows, : layout.regions]
            block *= 1 / _lengths(block)
            block -= window_centres
            lengths[rows] = _lengths(block)
        return cls(centred, lengths, layout)

    def __len__(self) -> int:
        return len(self.centred)

    def __getitem__(self, rows: Rows) -> "Windows":
        return Windows(self.centred[rows], self.lengths[rows], self.layout)

    def first_scales(self, count: int) -> "Windows":
        """Return the same pictures without the windows of smaller scales."""
        layout = first_scales(self.layout, count)
        stop = len(layout.scales)
        return Windows(self.centred[:, :stop], self.lengths[:, :stop], layout)

    @property
    def wholes(self) -> Floats:
        """Return (pictures, dim): the first window, which is the whole picture."""
        return self.centred[:, 0]

    def along(self, directions: Floats) -> Floats:
        """Return (pictures, windows, count): each window along `directions` (count, dim)."""
        return project(self.centred, directions.T)

    def maps(self, probe: Floats) -> Floats:
        """Return (pictures, windows, labels): how well each window matches each label."""
        by_text, by_sight = np.split(self.along(np.concatenate(probe)), 2, -1)
        return by_text + by_sight / self.lengths

    def pooled(self, attention: Floats) -> Floats:
        """Return (pictures, labels, dim): sums under `attention` (pictures, windows, labels)."""
        return attention.swapaxes(1, 2) @ self.centred


def first_scales(layout: Layout, count: int) -> Layout:
    """Return the layout without the windows of smaller scales."""
    stop = layout.runs[count - 1].stop
    return Layout(layout.boxes[:stop], layout.scales[:stop])


def best_by_scale(maps: Floats, layout: Layout) -> Floats:
    """Return (pictures, scales, labels): the best of `maps` (pictures, windows, labels)."""
    return np.stack([maps[:, run].max(1) for run in layout.runs], 1)


def project(vectors: Floats, matrix: Floats) -> Floats:
    """Return (..., dim) times (dim, count) as one product, not one for each picture."""
    leading_shape = vectors.shape[:-1]
    flat = vectors.reshape(int(np.prod(leading_shape)), vectors.shape[-1])
    return (flat @ matrix).reshape(*leading_shape, matrix.shape[1])


def slices(count: int, size: int) -> list[slice]:
    """Return consecutive slices of at most `size` that cover `count`. There is always one."""
    size = max(size, 1)
    return [slice(start, min(start + size, count)) for start in range(0, max(count, 1), size)]


def blocks_of(bags: Features) -> list[slice]:
    """Return slices of `bags` that are small enough to hold as floats."""
    return slices(len(bags), 2 * _WINDOWS_AT_ONCE // len(bags.layout.scales))


def _lengths(vectors: Floats) -> Floats:
    """Return (pictures, windows, 1) for `vectors` (pictures, windows, dim). None is 0."""
    return np.sqrt(squared_lengths(vectors).clip(TINY))
