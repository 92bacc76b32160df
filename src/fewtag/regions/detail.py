"""Deciding whether to look closer. Tiles multiply the cost, so they need evidence."""

import numpy as np

from fewtag._common.arrays import Floats
from fewtag._common.errors import FewtagError
from fewtag.core.checks import out_of_fold_auc
from fewtag.core.task import MAX_DETAIL, Task
from fewtag.encoders.views import WHOLE, View
from fewtag.regions.bags import Views, bags_of, tile_views
from fewtag.regions.folder import PreparedFolder
from fewtag.regions.margins import exemplars, name_margins
from fewtag.regions.scorer import Fit
from fewtag.regions.stacking import rank_likelihood, total

_SIZES_READ = 32
_ANY_TILE = View("main", (0.0, 0.0, 0.5, 0.5))


def choose_tiles(task: Task, folder: PreparedFolder, whole: Fit) -> Views:
    """No views mean no tiles. `whole` is the fit on whole pictures."""
    tiles = () if task.detail == 1 else _wanted(task, folder, whole)
    if task.detail not in (None, 1) and not tiles:
        raise FewtagError(
            "--detail needs the files of the examples, and some pictures without every label. "
            "Fit from the examples' files, with --images."
        )
    return tiles


def _wanted(task: Task, folder: PreparedFolder, whole: Fit) -> Views:
    settings, sources = folder.settings, (folder.background.folder, task.examples)
    sizes = np.concatenate([one[:_SIZES_READ].sizes() for one in sources])
    if not sizes.size or not sizes.all():
        return ()
    width, height = np.median(sizes, 0).tolist()
    longer = max(width, height)

    def tiles(detail: float) -> Views:
        return tile_views(round(detail), width, height, settings.tile_overlap)

    # An update has no tiles but those that the tagger kept.
    if task.detail or not folder.offers(task, _ANY_TILE):
        options = map(tiles, [task.detail] if task.detail else range(2, MAX_DETAIL + 1))
        return next((one for one in options if all(folder.offers(task, v) for v in one)), ())
    if longer < settings.smallest_to_tile:
        return ()
    finest = float(np.clip(longer // settings.pixels_per_tile, 2, MAX_DETAIL))
    if len(sides := _box_sides(task) * (width * height) ** 0.5 / longer):
        # The labels with the smallest things decide.
        if (small := np.quantile(sides, 0.25)) < settings.small_box:
            return tiles(np.clip(settings.box_in_tile / small, 2, finest))
        if len(sides) == task.answers.shape[1]:
            return ()
    return tiles(finest) if _trial_pays(task, folder, whole, tiles(finest)) else ()


def _box_sides(task: Task) -> Floats:
    """For each label that has boxes, the median of the root of their area."""
    sides: dict[int, list[float]] = {}
    for _, label, (x0, y0, x1, y1) in task.marks:
        if area := (x1 - x0) * (y1 - y0):
            sides.setdefault(label, []).append(area**0.5)
    return np.array([np.median(one) for one in sides.values()])


def _trial_pays(task: Task, folder: PreparedFolder, whole: Fit, tiles: Views) -> bool:
    """Nothing is tried where whole pictures already do well."""
    settings, shots = folder.settings, task.present.sum(0)
    named = np.zeros_like(shots, bool) if task.names is None else task.names.prior > 0
    judged, before = (shots > 1) | (named & (shots > 0)), total([whole], task)
    if judged.any() and out_of_fold_auc(before)[judged].mean() >= settings.good_enough:
        return False
    if task.names and named.any() and _names_gain(task, task.names.vectors, folder, whole, tiles):
        return True
    held_out = rank_likelihood(before, settings)
    too_costly = len(task.examples) * len(tiles) > settings.most_trial_tiles
    if too_costly or len(held_out) < settings.tile_trial // 2:
        return False
    after = total([folder.fit(task, tiles, 2 * settings.tile_trial)[0]], task)
    return bool((rank_likelihood(after, settings) - held_out).mean() >= settings.tile_rank_gain)


def _names_gain(
    task: Task, names: Floats, folder: PreparedFolder, whole: Fit, tiles: Views
) -> bool:
    """Whether `names` (labels, dim) stand out better in tiles: of the positives, or else of the
    best-ranked pictures. A few pictures go first, so that a folder of large things pays little.
    """
    settings, pictures = folder.settings, folder.background.distinct
    named = (names**2).sum(1) > 0
    if (named & task.taught).any():
        pictures, named = task.examples, named & task.taught
        rows = exemplars(task.present[:, named].astype(np.float32), settings.tile_trial)
    else:
        rows = np.argsort(-whole.background[: len(pictures), named], 0)[: settings.tile_trial]
    # Each label's first choice comes before any label's second.
    chosen = np.array(list(dict.fromkeys(rows.ravel().tolist())), np.intp)[: settings.tile_trial]

    def margins(count: int, views: Views) -> Floats:
        every = np.tile(np.arange(len(chosen[:count]))[:, None], named.sum())
        bags = bags_of(pictures[chosen[:count]], views)
        return name_margins(bags, every, names[named], folder.bank)[1]

    def gain(count: int) -> float:
        return float(np.quantile(margins(count, tiles) - before[:count], 0.75))

    if not len(chosen):
        return False
    before = margins(len(chosen), (WHOLE,))
    if np.median(before.max(0)) >= settings.clearly_seen:
        return False
    first, second = settings.tile_margin_gains
    return gain(settings.tile_trial // 4) >= first and gain(len(chosen)) >= second
