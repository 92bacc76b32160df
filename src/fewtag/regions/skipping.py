"""Deciding how many tiles to skip: as many as leave the ranking nearly as good as it was."""

from dataclasses import replace
from itertools import takewhile

import numpy as np

from fewtag._common.arrays import Floats, Indices, Mask, weighted_mean
from fewtag.core.task import Task
from fewtag.encoders.features import Features, Layout
from fewtag.encoders.views import WHOLE
from fewtag.regions.bags import Views, bags_of, tile_of_windows
from fewtag.regions.folder import PreparedFolder
from fewtag.regions.gate import fit_gate, passing
from fewtag.regions.margins import exemplars
from fewtag.regions.model import RegionsModel
from fewtag.regions.settings import Settings
from fewtag.regions.windows import best_by_scale

_EXEMPLARS = 3
_MOST_EXAMPLES = 200
_PICTURES_AT_ONCE = 8
_FEWEST_SKIPPED, _STEPS = 0.125, 22


def with_gate(model: RegionsModel, task: Task, folder: PreparedFolder) -> RegionsModel:
    """`model`, skipping tiles if that is shown to be safe. A detail that was asked for is kept."""
    (tiled, *others), settings = model.scorers, folder.settings
    if len(tiled.views) == 1 or task.detail or not task.examples.features().layout.regions:
        return model
    wholes, bags = _pictures(task, folder, tiled.views)
    if len(wholes) < settings.fewest_for_gate:
        return model
    tile_of = tile_of_windows(wholes.layout, len(tiled.views))
    in_cells = _windows_in_cells(wholes.layout, bags.layout)
    scores, by_tile, by_cell = [], [], []
    for block in bags.blocks(_PICTURES_AT_ONCE):
        found = tiled.score(block)
        scores.append(found.scores)
        by_tile.append(_best_by_tile(found.maps, bags.layout, tile_of))
        by_cell.append(_best_by_cell(found.maps[:, bags.layout.runs[-1]], in_cells))
    total = np.concatenate(scores) + sum(one.score(wholes).scores for one in others)
    chances = model.calibration.probabilities(total)
    # Of a label that was never seen, nothing says that the gate would notice it.
    if not (task.taught | (chances >= model.cuts).any(0)).all():
        return model
    gate, promise = fit_gate(wholes, tiled.views, np.concatenate(by_cell), settings)
    best = np.concatenate(by_tile)

    def gated(cut: Floats) -> Floats:
        chosen = passing(promise, cut)[..., None, None]
        missed = best.max(1) - best.max(1, where=chosen, initial=-np.inf)
        return total - (missed * tiled.scale_weights[1:]).sum(1)

    skipped = np.linspace(_FEWEST_SKIPPED, 1 - settings.least_tile_share, _STEPS)
    cuts = np.quantile(promise, skipped).astype(np.float32)[:, None]
    safe = list(takewhile(lambda cut: _ranks_as_well(gated(cut), total, chances, settings), cuts))
    if not safe or _misses_a_label(gated(cuts[-1]), total, chances, settings):
        return model
    rate = np.full(1, passing(promise, safe[-1]).sum(1).mean(), np.float32)
    return replace(model, gate=replace(gate, cut=safe[-1], rate=rate))


def expected_precision(chances: Floats, scores: Floats) -> Floats:
    """(labels,): the AP of `scores` if tags are true by their `chances`, both (images, labels)."""
    ranked = np.take_along_axis(chances, np.argsort(-scores, 0, kind="stable"), 0)
    precisions = (1 + ranked.cumsum(0) - ranked) / np.arange(1, len(ranked) + 1)[:, None]
    return weighted_mean(precisions, ranked)


def _ranks_as_well(gated: Floats, scores: Floats, chances: Floats, settings: Settings) -> bool:
    """Each is (images, labels). A poor ranking may lose more, since it also sheds wrong tags."""
    before = expected_precision(chances, scores)
    lost = before - expected_precision(chances, gated)
    # Labels count by their AP, so that hopeless ones make no room for losses of the others.
    return bool(before @ lost <= settings.most_added_error * before @ (1 - before))


def _misses_a_label(gated: Floats, scores: Floats, chances: Floats, settings: Settings) -> bool:
    """Whether some label's things do not show in the whole picture. Each is (images, labels)."""
    # Chances that are all too low would hide its loss, so its best count as certain.
    sharpened = (chances / chances.max(0).clip(1e-9)) ** 2
    lost = expected_precision(sharpened, scores) - expected_precision(sharpened, gated)
    return bool(lost.max() > settings.most_lost_by_a_label)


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


def _windows_in_cells(whole: Layout, bag: Layout) -> Mask:
    """(cells, windows): whether each of the bag's smallest windows has its centre in a cell."""
    cells = whole.boxes[whole.runs[-1], None]
    centres = bag.boxes[bag.runs[-1]].reshape(-1, 2, 2).mean(1)
    return np.all((cells[..., :2] <= centres) & (centres <= cells[..., 2:]), -1)


def _best_by_tile(maps: Floats, layout: Layout, tile_of: Indices) -> Floats:
    """(pictures, windows, labels) to (pictures, tiles, the tiles' scales, labels)."""
    alone = (np.where(tile_of[:, None] == tile, maps, -np.inf) for tile in range(tile_of.max() + 1))
    return np.stack([best_by_scale(one, layout)[:, 1:] for one in alone], 1)


def _best_by_cell(maps: Floats, in_cells: Mask) -> Floats:
    """(pictures, windows, labels) to (pictures, cells, labels)."""
    return np.stack([maps[:, inside].max(1) for inside in in_cells], 1)
