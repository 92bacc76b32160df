"""The gate: a cascade in which the whole picture says which of its tiles are worth encoding.

A thing that is too small to tell apart in the whole picture still shows there as something. So a
linear probe on the smallest windows, here called cells, learns where the tiles find any label.
"""

from dataclasses import dataclass

import numpy as np

from fewtag._common.arrays import Floats, Indices, Mask, sigmoid, softmax, unit
from fewtag.core.task import FOLDS
from fewtag.encoders.features import Features, Layout
from fewtag.regions.bags import Views
from fewtag.regions.settings import Settings
from fewtag.regions.windows import project, reciprocal_root, standardised


@dataclass(frozen=True, eq=False)
class Gate:
    """direction: (dim,), the probe. shares: (cells, tiles), what a cell counts for each tile.

    count: (1,), how many tiles of a picture are encoded.
    """

    direction: Floats
    shares: Floats
    count: Indices

    def chosen(self, wholes: Features) -> Mask:
        """(pictures, tiles)."""
        return self.ranks(cells_of(wholes)) < self.count

    def ranks(self, cells: Floats) -> Indices:
        """(pictures, tiles), 0 for the most promising, from `cells` (pictures, cells, dim)."""
        promise = softmax(cells @ self.direction, 1) @ self.shares
        return np.argsort(-promise, 1, kind="stable").argsort(1)


def cells_of(wholes: Features) -> Floats:
    """(pictures, cells, dim), of unit length."""
    return unit(wholes.regions[:, wholes.layout.runs[-1].start - 1 :].astype(np.float32))


def fit_gate(
    wholes: Features, tiles: Views, found: Floats, settings: Settings
) -> tuple[Gate, Indices]:
    """A gate that chooses every tile, and the ranks (pictures, tiles) that it gives out of fold.

    found: (pictures, cells, labels), the best response of the tiles' windows in each cell.
    """
    best = standardised(found, found.max(1)).max(2)
    targets = sigmoid(settings.gate_slope * (best - settings.gate_centre))
    cover = _cover(wholes.layout, tiles)
    # Each picture is centred: the question is where to look, and not whether.
    cells = cells_of(wholes)
    cells -= cells.mean(1, keepdims=True)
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
        return Gate(direction, cover * usual, np.array([len(tiles)]))

    gram, ranks = np.sum(grams, 0), np.empty((len(cells), len(tiles)), np.intp)
    for fold, own in enumerate(grams):
        ranks[folds == fold] = fitted(gram - own, folds != fold).ranks(cells[folds == fold])
    return fitted(gram, folds >= 0), ranks


def _cover(layout: Layout, tiles: Views) -> Floats:
    """(cells, tiles): the share of each tile that lies in each cell."""
    cells = layout.boxes[layout.runs[-1], None]
    frames = np.array([tile.frame for tile in tiles], np.float32)
    sides = np.minimum(cells[..., 2:], frames[:, 2:]) - np.maximum(cells[..., :2], frames[:, :2])
    areas = sides.clip(0).prod(-1)
    return areas / areas.sum(0).clip(1e-9)
