"""Deciding how many tiles a picture needs: the fewest with which the surest tags survive."""

from dataclasses import replace

import numpy as np

from fewtag._common.arrays import Floats, Indices
from fewtag.core.task import Task
from fewtag.encoders.features import Features, Layout
from fewtag.encoders.views import WHOLE
from fewtag.regions.bags import Views, bags_of, tile_of_windows
from fewtag.regions.folder import PreparedFolder
from fewtag.regions.gate import fit_gate
from fewtag.regions.margins import exemplars
from fewtag.regions.model import RegionsModel
from fewtag.regions.settings import Settings
from fewtag.regions.windows import best_by_scale

_EXEMPLARS = 3
_MOST_EXAMPLES = 200
_PICTURES_AT_ONCE = 8


def with_gate(model: RegionsModel, task: Task, folder: PreparedFolder) -> RegionsModel:
    """`model`, skipping tiles if that is shown to be safe. A detail that was asked for is kept."""
    (tiled, *others), settings = model.scorers, folder.settings
    if len(tiled.views) == 1 or task.detail or not task.examples.features().layout.regions:
        return model
    wholes, bags = _pictures(task, folder, tiled.views)
    if len(wholes) < settings.fewest_for_gate:
        return model
    tile_of = tile_of_windows(wholes.layout, len(tiled.views))
    cell_of = _cell_of_windows(wholes.layout, bags.layout)
    scores, by_tile, by_cell = [], [], []
    for block in bags.blocks(_PICTURES_AT_ONCE):
        found = tiled.score(block)
        scores.append(found.scores)
        by_tile.append(_best_by_tile(found.maps, bags.layout, tile_of))
        by_cell.append(_best_by_cell(found.maps[:, bags.layout.runs[-1]], cell_of))
    total = np.concatenate(scores) + sum(one.score(wholes).scores for one in others)
    gate, ranks = fit_gate(wholes, tiled.views, np.concatenate(by_cell), settings)
    best = np.take_along_axis(np.concatenate(by_tile), ranks.argsort(1)[..., None, None], 1)
    so_far = (np.maximum.accumulate(best, 1) * tiled.scale_weights[1:]).sum(2)
    chances = model.calibration.probabilities(total[:, None] + so_far - so_far[:, -1:])
    count = _fewest_tiles(chances, settings)
    if count == len(tiled.views):
        return model
    return replace(model, gate=replace(gate, count=np.array([count])))


def _fewest_tiles(chances: Floats, settings: Settings) -> int:
    """`chances` is (pictures, tiles, labels): the scores with one tile, with two, and so on."""
    full = chances[:, -1:]
    sure = full**settings.gate_sureness
    weights = sure.sum(0)[0]
    lost = (sure * (1 - chances / full.clip(1e-9))).sum(0)
    # Labels count alike, as in mAP, except those that are hardly ever found.
    shares = lost / weights.clip(1)
    overall = shares.sum(1) / weights.clip(max=1).sum().clip(1e-9)
    safe = (overall <= settings.most_lost) & (shares.max(1) <= settings.most_lost_by_a_label)
    return int(safe.argmax()) + 1 if weights.sum() >= settings.fewest_sure_tags else len(safe)


def _pictures(task: Task, folder: PreparedFolder, tiles: Views) -> tuple[Features, Features]:
    """The whole views and the bags of tiles, of the background and of some of the examples.

    The examples vouch for labels that the folder lacks. No picture is there twice.
    """
    usual = folder.seen(task, tiles).bags
    rows = exemplars(task.present.astype(np.float32), _EXEMPLARS)[:, task.taught]
    chosen = list(dict.fromkeys(rows.ravel().tolist()))[:_MOST_EXAMPLES]
    examples = task.examples[np.array(chosen, np.intp)]
    wholes = Features.concat([folder.seen(task, (WHOLE,)).bags[: len(usual)], examples.features()])
    distinct = np.unique(wholes.whole, axis=0, return_index=True)[1]
    return wholes[distinct], Features.concat([usual, bags_of(examples, tiles)])[distinct]


def _cell_of_windows(whole: Layout, bag: Layout) -> Indices:
    """For each of the bag's smallest windows, the nearest of the whole view's."""
    cells, windows = (one.boxes[one.runs[-1]].reshape(-1, 2, 2).mean(1) for one in (whole, bag))
    return ((windows[:, None] - cells) ** 2).sum(-1).argmin(1)


def _best_by_tile(maps: Floats, layout: Layout, tile_of: Indices) -> Floats:
    """(pictures, windows, labels) to (pictures, tiles, the tiles' scales, labels)."""
    alone = (np.where(tile_of[:, None] == tile, maps, -np.inf) for tile in range(tile_of.max() + 1))
    return np.stack([best_by_scale(one, layout)[:, 1:] for one in alone], 1)


def _best_by_cell(maps: Floats, cell_of: Indices) -> Floats:
    """(pictures, windows, labels) to (pictures, cells, labels)."""
    return np.stack([maps[:, cell_of == cell].max(1) for cell in range(cell_of.max() + 1)], 1)
