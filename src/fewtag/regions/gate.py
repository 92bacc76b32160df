"""The gate: a cascade in which the whole picture says which of its tiles are worth encoding.

A thing that is too small to tell apart in the whole picture still shows there as something. So a
linear probe on the smallest windows, here called cells, learns where the tiles find any label.
"""

from dataclasses import dataclass

import numpy as np

from fewtag._common.arrays import Floats, Mask, sigmoid, unit
from fewtag.core.task import FOLDS
from fewtag.encoders.features import Features, Layout
from fewtag.regions.bags import Views
from fewtag.regions.competition import CEILING
from fewtag.regions.marks import shared_area
from fewtag.regions.settings import Settings
from fewtag.regions.windows import project, reciprocal_root, standardised


@dataclass(frozen=True, eq=False)
class Gate:
    """direction: (dim,), the probe. shares: (cells, tiles), what a cell counts for each tile.

    cut: (1,), the promise from which a tile is encoded. A picture's best tile always is.
    rate: (1,), how many tiles of a picture that came to in fitting.
    """

    direction: Floats
    shares: Floats
    cut: Floats
    rate: Floats

    def chosen(self, wholes: Features) -> Mask:
        """(pictures, tiles)."""
        return passing(self.promise(cells_of(wholes)), self.cut)

    def promise(self, cells: Floats) -> Floats:
        """(pictures, tiles), from `cells` (pictures, cells, dim)."""
        return np.exp((cells @ self.direction).clip(max=CEILING)) @ self.shares


def passing(promise: Floats, cut: Floats) -> Mask:
    """(pictures, tiles), as `promise` is."""
    return promise >= promise.max(1, keepdims=True).clip(max=cut)


def cells_of(wholes: Features) -> Floats:
    """(pictures, cells, dim), centred in each picture: the question is where to look."""
    cells = unit(wholes.regions[:, wholes.layout.runs[-1].start - 1 :].astype(np.float32))
    return cells - cells.mean(1, keepdims=True)


def fit_gate(
    wholes: Features, tiles: Views, found: Floats, settings: Settings
) -> tuple[Gate, Floats]:
    """A gate that chooses every tile, and its promise (pictures, tiles) out of fold.

    found: (pictures, cells, labels), the best response of the tiles' windows in each cell.
    """
    best = standardised(found, found.max(1)).max(2)
    targets = sigmoid(settings.gate_slope * (best - settings.gate_centre))
    cover, cells = _cover(wholes.layout, tiles), cells_of(wholes)
    folds = np.arange(len(cells)) % FOLDS
    rows = [cells[folds == fold].reshape(-1, cells.shape[2]) for fold in range(FOLDS)]
    grams = [one.T @ one for one in rows]
    moments = np.einsum("pc,pcd->pd", targets, cells)

    def fitted(gram: Floats, seen: Mask) -> Gate:
        penalty = settings.gate_penalty * gram.diagonal().mean() + 1e-9
        gram = gram + penalty * np.eye(len(gram), dtype=np.float32)
        direction = np.linalg.solve(gram, moments[seen].sum(0))
        direction *= reciprocal_root(project(cells, direction[:, None])[seen].var())
        # Things keep to some places, as with a fixed camera.
        usual = (targets[seen].mean(0) @ cover + 1e-9) ** settings.gate_place_weight
        return Gate(direction, cover * usual, np.zeros(1, np.float32), np.full(1, len(tiles), "f4"))

    gram, promise = np.sum(grams, 0), np.empty((len(cells), len(tiles)), np.float32)
    for fold, own in enumerate(grams):
        promise[folds == fold] = fitted(gram - own, folds != fold).promise(cells[folds == fold])
    return fitted(gram, folds >= 0), promise


def _cover(layout: Layout, tiles: Views) -> Floats:
    """(cells, tiles): the share of each tile that lies in each cell."""
    cells = layout.boxes[layout.runs[-1], None]
    frames = np.array([tile.frame for tile in tiles], np.float32)
    areas = shared_area(cells, frames)
    return areas / areas.sum(0).clip(1e-9)
