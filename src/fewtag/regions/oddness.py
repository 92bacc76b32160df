"""Oddness: how unlike the sound pictures a picture's oddest patches are.

A patch's distance is to the nearest of a sample of sound patches, as in AnomalyDINO (Damm et al.
2025). With an encoder that has no patches, its smallest windows serve.
"""

from dataclasses import dataclass

import numpy as np

from fewtag._common.arrays import Floats, Indices, Mask, unit
from fewtag.encoders.features import Features
from fewtag.encoders.views import Pictures, View
from fewtag.regions.windows import slices

ODDEST_PATCHES = 4
REFERENCE_PATCHES = 1_024
LEAST_DISTANCE = 1e-3
# All patches meet this much of the reference, and this many of the oddest then meet all of it.
_FIRST_REFERENCES = 128
_FIRST_PATCHES = 16
_PICTURES_AT_ONCE = 16


@dataclass(frozen=True)
class Reference:
    """patches: (count, dim), of unit length. owners: (count,), the picture that each is from."""

    patches: Floats
    owners: Indices

    @classmethod
    def sample(cls, bags: Features, rows: Indices) -> "Reference":
        """Return patches from all of the pictures in `rows`, and from all places in them."""
        places = _patches(bags[:1]).shape[1]
        count = min(REFERENCE_PATCHES, len(rows) * places)
        chosen = np.random.default_rng(0).choice(len(rows) * places, count, replace=False)
        owners = rows[chosen // places]
        patches = _patches(bags)[owners, chosen % places]
        return cls(unit(patches.astype(np.float32)), owners)

    def held_out_oddness(self, bags: Features, is_copy: Mask) -> Floats:
        """Return each picture's oddness (pictures,), without the patches of its near copies.

        is_copy: (pictures, owners).
        """
        values = np.empty(len(bags), np.float32)
        for row, patches in enumerate(_patches(bags)):
            is_foreign = ~is_copy[row, self.owners]
            reference = self.patches[is_foreign] if is_foreign.any() else self.patches
            values[row], _ = _oddness(patches, reference)
        return values


def oddness_of(pictures: Pictures, view: View, reference: Floats) -> tuple[Floats, Floats]:
    """Return the oddness (pictures,), and a box (pictures, 4) around the oddest patch.

    reference: (count, dim), sound patches of that view.
    """
    values = np.empty(len(pictures), np.float32)
    boxes = np.empty((len(pictures), 4), np.float32)
    for rows in slices(len(pictures), _PICTURES_AT_ONCE):
        bags = pictures[rows].features(view)
        patch_boxes = bags.layout.boxes[bags.layout.runs[-1]]
        for row, patches in enumerate(_patches(bags), rows.start):
            values[row], oddest = _oddness(patches, reference)
            boxes[row] = patch_boxes[oddest]
    sizes = boxes[:, 2:] - boxes[:, :2]
    with_neighbours = boxes + np.concatenate([-sizes, sizes], 1)
    return values, with_neighbours.clip(0, 1)


def _oddness(patches: np.ndarray, reference: Floats) -> tuple[float, int]:
    """Return the log of the mean of the largest distances, and the patch with the very largest.

    patches: (patches, dim), of one picture. One that is near to a part of the reference cannot be
    among the oddest, and is spared the rest: the pruning rule of Bay and Schwabacher (2003).
    """
    vectors = unit(patches.astype(np.float32))
    distances = _to_nearest(vectors, reference[:_FIRST_REFERENCES])
    oddest_so_far = vectors[distances.argsort()[-_FIRST_PATCHES:]]
    distance_to_beat = _largest(_to_nearest(oddest_so_far, reference)).min()
    may_be_oddest = distances >= distance_to_beat
    distances[may_be_oddest] = _to_nearest(vectors[may_be_oddest], reference)
    mean_distance = max(_largest(distances).mean(), LEAST_DISTANCE)
    return np.log(mean_distance), int(distances.argmax())


def _largest(distances: Floats) -> Floats:
    return np.sort(distances)[-ODDEST_PATCHES:]


def _to_nearest(patches: Floats, reference: Floats) -> Floats:
    """Return (patches,): the cosine distance to the nearest of `reference`. Both are unit."""
    return 1 - (reference @ patches.T).max(0)


def _patches(bags: Features) -> np.ndarray:
    """Return (pictures, patches, dim): the smallest windows, at any length."""
    if not bags.layout.regions:
        return bags.whole[:, None]
    return bags.regions[:, bags.layout.runs[-1].start - 1 :]
