"""Deciding whether tiles may be skipped: only if every label's ranking survives it."""

import numpy as np

from fewtag._common.arrays import Floats, Mask, weighted_mean
from fewtag.core.task import Task
from fewtag.core.thresholds import Calibration
from fewtag.encoders.features import Features, Layout
from fewtag.encoders.views import WHOLE
from fewtag.regions.bags import ViewSet, bags_of, tile_of_windows
from fewtag.regions.folder import PreparedFolder
from fewtag.regions.gate import Gate, fit_gate
from fewtag.regions.margins import distinct_in_order, first_positives
from fewtag.regions.scorer import Scorer
from fewtag.regions.windows import best_by_scale, blocks_of

_POSITIVES_PER_LABEL = 3
_MOST_EXAMPLES = 200
_FEWEST_PICTURES = 50


def safe_gate(
    scorers: list[Scorer], calibration: Calibration, task: Task, folder: PreparedFolder
) -> Gate | None:
    """Return a gate for the first scorer's tiles, or None. A detail that was asked for is kept."""
    tiled, *others = scorers
    if len(tiled.views) == 1 or task.detail or not task.examples.features().layout.regions:
        return None
    if any(scorer.views != (WHOLE,) for scorer in others):
        return None
    wholes, bags = _pictures(task, folder, tiled.views)
    if len(wholes) < _FEWEST_PICTURES:
        return None

    blocks = [tiled.score(tiled.windows_of(bags[rows])).maps for rows in blocks_of(bags)]
    maps = np.concatenate(blocks)
    rest = sum(scorer.score(scorer.windows_of(wholes)).scores for scorer in others)

    def scores_from(maps: Floats) -> Floats:
        return rest + tiled.weigh(best_by_scale(maps, bags.layout))

    chances = calibration.probabilities(scores_from(maps))
    # Of a label that was never seen, nothing says that the gate would notice it.
    if not (task.taught | (chances >= calibration.cut).any(0)).all():
        return None

    responses = _best_in_cells(maps, wholes.layout, bags.layout)
    gate, chosen = fit_gate(wholes, tiled.views, responses, folder.settings)
    encoded = encoded_windows(chosen, wholes.layout)
    gated_scores = scores_from(np.where(encoded[..., None], maps, -np.inf))
    # Chances that are all too low would hide a label's loss, so its best count as certain.
    sharpened = (chances / chances.max(0).clip(1e-9)) ** 2
    lost = expected_precision(sharpened, chances) - expected_precision(sharpened, gated_scores)
    return gate if lost.max() <= folder.settings.most_lost_by_a_label else None


def encoded_windows(chosen: Mask, view: Layout) -> Mask:
    """Return (pictures, windows): the whole picture, and the windows of the `chosen` tiles."""
    tile_of_window = tile_of_windows(view, chosen.shape[1])
    return chosen[:, tile_of_window] | (tile_of_window < 0)


def expected_precision(chances: Floats, scores: Floats) -> Floats:
    """Return (labels,): the average precision of `scores`, if tags are true by their `chances`.

    Both are (pictures, labels).
    """
    ranked = np.take_along_axis(chances, np.argsort(-scores, 0, kind="stable"), 0)
    hits_before = ranked.cumsum(0) - ranked
    precisions = (hits_before + 1) / np.arange(1, len(ranked) + 1)[:, None]
    return weighted_mean(precisions, ranked)


def _pictures(task: Task, folder: PreparedFolder, tiles: ViewSet) -> tuple[Features, Features]:
    """Return the whole views and the bags of tiles, of the background and of some examples.

    The examples vouch for labels that the folder lacks. No picture is there twice.
    """
    usual_bags = folder.usual(task, tiles).bags
    usual_wholes = folder.usual(task).bags[: len(usual_bags)]
    rows = first_positives(task.present[:, task.taught], _POSITIVES_PER_LABEL)
    examples = task.examples[distinct_in_order(rows)[:_MOST_EXAMPLES]]
    wholes = Features.concat([usual_wholes, examples.features()])
    bags = Features.concat([usual_bags, bags_of(examples, tiles)])
    _, distinct = np.unique(wholes.whole, axis=0, return_index=True)
    return wholes[distinct], bags[distinct]


def _best_in_cells(maps: Floats, whole: Layout, bag: Layout) -> Floats:
    """Return (pictures, cells, labels): the best smallest window whose centre is in each cell."""
    smallest = maps[:, bag.runs[-1]]
    centres = bag.boxes[bag.runs[-1]].reshape(-1, 2, 2).mean(1)
    best = []
    for cell in whole.boxes[whole.runs[-1]]:
        inside = ((cell[:2] <= centres) & (centres <= cell[2:])).all(1)
        best.append(smallest[:, inside].max(1))
    return np.stack(best, 1)
