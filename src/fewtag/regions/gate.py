"""The gate: a cascade in which the whole picture says which of its tiles are worth encoding.

A thing that is too small to tell apart in the whole picture still shows there as something. So a
linear probe on the smallest windows, here called cells, learns where the tiles find any label.
"""

from dataclasses import dataclass

import numpy as np

from fewtag._common.arrays import Floats, Mask, sigmoid, unit
from fewtag.core.task import FOLDS
from fewtag.encoders.features import Features, Layout
from fewtag.regions.bags import ViewSet
from fewtag.regions.boxes import shared_area
from fewtag.regions.competition import CEILING
from fewtag.regions.settings import Settings
from fewtag.regions.standardising import reciprocal_spread, standardised


@dataclass(frozen=True, eq=False)
class Gate:
    """direction: (dim,), the probe. shares: (cells, tiles), what a cell counts for each tile.

    cut: (1,), the tile score from which a tile is encoded. A picture's best tile always is.
    rate: (1,), how many tiles of a picture that came to in fitting.
    """

    direction: Floats
    shares: Floats
    cut: Floats
    rate: Floats

    def chosen(self, wholes: Features) -> Mask:
        """Return (pictures, tiles): the tiles to encode."""
        return _passing(_tile_scores(_cells(wholes), self.direction, self.shares), self.cut)


def fit_gate(
    wholes: Features, tiles: ViewSet, responses: Floats, settings: Settings
) -> tuple[Gate, Mask]:
    """Return a gate, and the tiles (pictures, tiles) that it chooses out of fold.

    responses: (pictures, cells, labels), the best response of the tiles' windows in each cell.
    """
    best = standardised(responses, responses.max(1)).max(2)
    targets = sigmoid(2 * (best - settings.gate_centre))
    cover = _cover(wholes.layout, tiles)
    cells = _cells(wholes)
    dim = cells.shape[2]
    moments = np.einsum("pc,pcd->pd", targets, cells)
    fold_of_picture = np.arange(len(cells)) % FOLDS
    scatters = []
    for fold in range(FOLDS):
        rows = cells[fold_of_picture == fold].reshape(-1, dim)
        scatters.append(rows.T @ rows)
    scatter = np.sum(scatters, 0)

    def regress(scatter: Floats, used: Mask) -> tuple[Floats, Floats]:
        penalty = settings.gate_penalty * scatter.diagonal().mean() + 1e-9
        penalised = scatter + penalty * np.eye(dim, dtype=np.float32)
        direction = np.linalg.solve(penalised, moments[used].sum(0))
        direction *= reciprocal_spread((cells @ direction)[used].var())
        # Things keep to some places, as with a fixed camera.
        usual_places = np.sqrt(targets[used].mean(0) @ cover + 1e-9)
        return direction, cover * usual_places

    held_out = np.empty((len(cells), len(tiles)), np.float32)
    for fold in range(FOLDS):
        in_fold = fold_of_picture == fold
        direction, shares = regress(scatter - scatters[fold], ~in_fold)
        held_out[in_fold] = _tile_scores(cells[in_fold], direction, shares)
    cut = np.full(1, np.quantile(held_out, 1 - settings.tile_share), np.float32)
    chosen = _passing(held_out, cut)
    rate = np.full(1, chosen.sum(1).mean(), np.float32)
    direction, shares = regress(scatter, np.ones(len(cells), bool))
    return Gate(direction, shares, cut, rate), chosen


def _tile_scores(cells: Floats, direction: Floats, shares: Floats) -> Floats:
    """Return (pictures, tiles), from `cells` (pictures, cells, dim)."""
    return np.exp((cells @ direction).clip(max=CEILING)) @ shares


def _passing(tile_scores: Floats, cut: Floats) -> Mask:
    """Return (pictures, tiles): those that pass the cut, and each picture's best."""
    return tile_scores >= np.minimum(tile_scores.max(1, keepdims=True), cut)


def _cells(wholes: Features) -> Floats:
    """Return (pictures, cells, dim), centred in each picture: the question is where to look."""
    first_region = wholes.layout.runs[-1].start - 1
    cells = unit(wholes.regions[:, first_region:].astype(np.float32))
    return cells - cells.mean(1, keepdims=True)


def _cover(layout: Layout, tiles: ViewSet) -> Floats:
    """Return (cells, tiles): the share of each tile that lies in each cell."""
    cells = layout.boxes[layout.runs[-1], None]
    frames = np.array([tile.frame for tile in tiles], np.float32)
    areas = shared_area(cells, frames)
    return areas / areas.sum(0).clip(1e-9)
