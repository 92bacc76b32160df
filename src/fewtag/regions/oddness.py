"""Oddness: how unlike the sound pictures a picture's oddest patches are.

A patch's distance is to the nearest of a sample of sound patches, as in AnomalyDINO (Damm et al.
2025). With an encoder that has no patches, its smallest windows serve.
"""

from dataclasses import dataclass

import numpy as np

from fewtag._common.arrays import Floats, Indices, Mask, unit
from fewtag.encoders.features import Features

ODDEST_PATCHES = 4
REFERENCE_PATCHES = 1_024
LEAST_DISTANCE = 1e-3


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
        for row in range(len(bags)):
            is_foreign = ~is_copy[row, self.owners]
            patches = self.patches[is_foreign] if is_foreign.any() else self.patches
            values[row] = oddness(patch_distances(bags[row : row + 1], patches))[0]
        return values


def patch_distances(bags: Features, reference: Floats) -> Floats:
    """Return (pictures, patches): the cosine distance to the nearest `reference` (count, dim)."""
    patches = _patches(bags)
    distances = np.empty(patches.shape[:2], np.float32)
    for row, vectors in enumerate(patches):
        distances[row] = 1 - (unit(vectors.astype(np.float32)) @ reference.T).max(1)
    return distances


def oddness(distances: Floats) -> Floats:
    """Return (pictures,): the log of the mean of the largest `distances` (pictures, patches)."""
    largest = np.sort(distances, 1)[:, -ODDEST_PATCHES:]
    return np.log(largest.mean(1).clip(LEAST_DISTANCE))


def oddest_boxes(distances: Floats, bags: Features) -> Floats:
    """Return (pictures, 4): the oddest patch together with its neighbours."""
    boxes = bags.layout.boxes[bags.layout.runs[-1]][distances.argmax(1)]
    sizes = boxes[:, 2:] - boxes[:, :2]
    return (boxes + np.concatenate([-sizes, sizes], 1)).clip(0, 1)


def _patches(bags: Features) -> np.ndarray:
    """Return (pictures, patches, dim): the smallest windows, at any length."""
    if not bags.layout.regions:
        return bags.whole[:, None]
    return bags.regions[:, bags.layout.runs[-1].start - 1 :]
