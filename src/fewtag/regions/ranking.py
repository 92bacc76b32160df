"""Working out which scorers a task needs. The sum of their scores ranks the pictures."""

import logging
from dataclasses import dataclass

import numpy as np

from fewtag._common.arrays import Floats
from fewtag.core.task import Task
from fewtag.core.thresholds import Evidence
from fewtag.encoders.download import DownloadError
from fewtag.encoders.views import WHOLE
from fewtag.regions.bags import PATCHES, ViewSet
from fewtag.regions.folder import TRIAL_PICTURES, PreparedFolder
from fewtag.regions.margins import first_positives, name_margins
from fewtag.regions.scorer import ScorerFit
from fewtag.regions.softmax import fit_softmax, softmax_suitability
from fewtag.regions.stacking import blend, stacking_share, summed
from fewtag.regions.tiling import are_long, choose_tiles
from fewtag.regions.window_scorer import fit_window_scorer

log = logging.getLogger(__name__)
_POSITIVES_LOOKED_AT = 3


@dataclass(frozen=True)
class Ranking:
    """fits: their scores add up, and the first says where the evidence lies.

    evidence: that sum. name_posterior: (labels,), the chance that each name is right.
    named_in: the views in which the names were looked for.
    suits_patches: whether the pictures are all alike and words miss the labels, as on a line.
    """

    fits: list[ScorerFit]
    evidence: Evidence
    name_posterior: Floats
    named_in: ViewSet
    softmax_share: float
    suits_patches: bool


def fit_ranking(task: Task, folder: PreparedFolder) -> Ranking:
    """Return the scorer of whole views, with those of tiles, patches and a softmax if they pay."""
    settings = folder.settings
    whole, name_posterior = fit_window_scorer(task, folder.usual(task))
    fits = [whole]

    tiles = choose_tiles(task, folder, whole)
    if tiles:
        tiled, name_posterior = fit_window_scorer(task, folder.usual(task, tiles))
        share = stacking_share(fits, tiled, settings.added_scorer_share, task, settings)
        every_label = np.ones_like(task.taught)
        others, tiled = blend(fits, tiled, max(share, 0.5), every_label)
        fits = [tiled, *others]

    # Tiles for small things are costly enough without a second encoder.
    suits_patches = False
    if not tiles or are_long(task, folder):
        prior = settings.added_scorer_share * _patch_suitability(task, folder, name_posterior)
        try:
            if prior >= 2 * settings.least_share:
                fits = _with_patches(fits, prior, task, folder)
                suits_patches = True
        except DownloadError:
            log.warning("Fitting without the second encoder, which could not be downloaded.")

    softmax_share = 0.0
    statistics = folder.usual(task).statistics
    prior = settings.added_scorer_share * softmax_suitability(task, statistics)
    if prior:
        regression = fit_softmax(task, statistics)
        softmax_share = stacking_share(fits, regression, prior, task, settings)
        if softmax_share:
            others, regression = blend(fits, regression, softmax_share, task.taught)
            fits = [*others, regression]
    named_in = tiles or (WHOLE,)
    return Ranking(fits, summed(fits, task), name_posterior, named_in, softmax_share, suits_patches)


def _with_patches(
    fits: list[ScorerFit], prior: float, task: Task, folder: PreparedFolder
) -> list[ScorerFit]:
    """Return `fits`, led by a scorer of patches if that earns a share."""
    settings = folder.settings
    # A trial on a few pictures comes first, so that the folder is spared if patches do not help.
    if folder.wants_a_trial(task):
        trial, _ = fit_window_scorer(task, folder.usual(task, (PATCHES,), TRIAL_PICTURES))
        if stacking_share(fits, trial, prior, task, settings) < 2 * settings.least_share:
            return fits
    patches, _ = fit_window_scorer(task, folder.usual(task, (PATCHES,)))
    share = stacking_share(fits, patches, prior, task, settings)
    if not share:
        return fits
    others, patches = blend(fits, patches, share, task.taught)
    return [patches, *others]


def _patch_suitability(task: Task, folder: PreparedFolder, name_posterior: Floats) -> float:
    """Return the share of the labels that words miss, or 0 unless the pictures are all alike."""
    if not task.taught.any() or not folder.offers(task, PATCHES):
        return 0.0
    if folder.usual(task).likeness < folder.settings.alike_from:
        return 0.0
    if task.names is None:
        return 1.0
    rows = first_positives(task.present, _POSITIVES_LOOKED_AT)
    _, margins = name_margins(task.examples.features(), rows, task.names.vectors, folder.bank)
    is_recognised = task.taught & (margins.mean(0) > 0)
    return float(1 - name_posterior[is_recognised].sum() / task.taught.sum())
