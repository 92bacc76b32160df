"""Deciding whether to look closer. Tiles multiply the cost, so they need evidence."""

import numpy as np

from fewtag._common.arrays import Floats
from fewtag._common.errors import FewtagError
from fewtag.core.checks import out_of_fold_auc
from fewtag.core.task import MAX_DETAIL, Task
from fewtag.encoders.views import WHOLE, Pictures, View
from fewtag.regions.bags import ViewSet, bags_of, tile_views
from fewtag.regions.boxes import area
from fewtag.regions.folder import PreparedFolder
from fewtag.regions.margins import distinct_in_order, first_positives, name_margins
from fewtag.regions.scorer import ScorerFit
from fewtag.regions.stacking import summed

_SIZES_READ = 32
_TRIAL_PICTURES = 12
_FIRST_TRIAL_PICTURES = 3
# The encoder squashes a picture to a square, which from this shape on loses what it shows.
_LONG_FROM = 3
_ANY_TILE = View("main", (0.0, 0.0, 0.5, 0.5))


def choose_tiles(task: Task, folder: PreparedFolder, whole: ScorerFit) -> ViewSet:
    """Return the tiles to look at, or none. `whole` is the fit on whole pictures."""
    if task.detail == 1:
        return ()
    size = _usual_size(task, folder)
    tiles: ViewSet = ()
    if size is not None:
        if task.detail or not folder.offers(task, _ANY_TILE):
            tiles = _tiles_at_hand(task, folder, size)
        else:
            tiles = _tiles_that_pay(task, folder, whole, size)
    if task.detail and not tiles:
        raise FewtagError(
            "Tiles need the files of the examples, and some pictures without every label. "
            "Fit from the examples' files, with a folder of images."
        )
    return tiles


def are_long(task: Task, folder: PreparedFolder) -> bool:
    """Return whether the pictures are strips, which get tiles whatever they show."""
    size = _usual_size(task, folder)
    return size is not None and max(size) >= _LONG_FROM * min(size)


def _usual_size(task: Task, folder: PreparedFolder) -> tuple[float, float] | None:
    """Return the median width and height, or None where a size is unknown."""
    sources = (folder.background.folder, task.examples)
    sizes = np.concatenate([pictures[:_SIZES_READ].sizes() for pictures in sources])
    if not sizes.size or not sizes.all():
        return None
    width, height = np.median(sizes, 0).tolist()
    return width, height


def _tiles_at_hand(task: Task, folder: PreparedFolder, size: tuple[float, float]) -> ViewSet:
    """Return the tiles that were asked for or, in an update, those that the tagger kept."""
    details = [task.detail] if task.detail else range(2, MAX_DETAIL + 1)
    for detail in details:
        tiles = tile_views(detail, *size, folder.settings.tile_overlap)
        if all(folder.offers(task, tile) for tile in tiles):
            return tiles
    return ()


def _tiles_that_pay(
    task: Task, folder: PreparedFolder, whole: ScorerFit, size: tuple[float, float]
) -> ViewSet:
    """Return tiles for long pictures, for small boxes, or for names that stand out in them."""
    settings = folder.settings
    longer = max(size)
    if are_long(task, folder):
        detail = min(round(longer / min(size)), MAX_DETAIL)
        return tile_views(detail, *size, settings.tile_overlap)
    finest = min(round(longer / settings.pixels_per_tile), MAX_DETAIL)
    if finest < 2:
        return ()

    box_sides = _box_sides(task) * np.sqrt(size[0] * size[1]) / longer
    if len(box_sides):
        # The labels with the smallest things decide. In a tile, those should span two patches.
        small_side = np.quantile(box_sides, 0.25)
        if small_side < settings.small_box:
            detail = round(min(2 * settings.small_box / small_side, finest))
            return tile_views(detail, *size, settings.tile_overlap)
        if len(box_sides) == task.answers.shape[1]:
            return ()
    tiles = tile_views(finest, *size, settings.tile_overlap)
    return tiles if _names_gain(task, folder, whole, tiles) else ()


def _box_sides(task: Task) -> Floats:
    """Return, for each label that has boxes, the median of the root of their area."""
    sides: dict[int, list[float]] = {}
    for mark in task.marks:
        box_area = float(area(np.array(mark.box)))
        if box_area:
            sides.setdefault(mark.label, []).append(box_area**0.5)
    return np.array([np.median(of_label) for of_label in sides.values()])


def _names_gain(task: Task, folder: PreparedFolder, whole: ScorerFit, tiles: ViewSet) -> bool:
    """Return whether the names stand out better in `tiles`, where whole pictures do poorly."""
    settings = folder.settings
    if task.names is None or not task.names.prior.any():
        return False
    is_named = task.names.prior > 0
    separation = out_of_fold_auc(summed([whole], task))[task.taught]
    if len(separation) and separation.mean() >= settings.good_enough:
        return False

    # The trial is on the positives, or else on the best-ranked pictures.
    if (is_named & task.taught).any():
        is_named &= task.taught
        pictures = task.examples
        rows = first_positives(task.present[:, is_named], _TRIAL_PICTURES)
    else:
        pictures = folder.background.distinct
        rows = np.argsort(-whole.background[: len(pictures), is_named], 0)[:_TRIAL_PICTURES]
    trial = pictures[distinct_in_order(rows)[:_TRIAL_PICTURES]]
    if not len(trial):
        return False
    names = task.names.vectors[is_named]

    def margins(pictures: Pictures, views: ViewSet) -> Floats:
        every_row = np.tile(np.arange(len(pictures))[:, None], len(names))
        return name_margins(bags_of(pictures, views), every_row, names, folder.bank)[1]

    def gain(count: int) -> float:
        return float(np.quantile(margins(trial[:count], tiles) - before[:count], 0.75))

    before = margins(trial, (WHOLE,))
    if np.median(before.max(0)) >= settings.clearly_seen:
        return False
    # A few pictures go first, with a lower bar, so that a folder of large things pays little.
    if gain(_FIRST_TRIAL_PICTURES) < settings.tile_margin_gain * 2 / 3:
        return False
    return gain(len(trial)) >= settings.tile_margin_gain
