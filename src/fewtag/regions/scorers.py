"""Working out, from the examples and the folder, which scorers a task needs."""

import logging
from dataclasses import dataclass

import numpy as np

from fewtag._common.arrays import unit
from fewtag.core.task import Names, Task
from fewtag.encoders.features import Features
from fewtag.encoders.views import WHOLE
from fewtag.encoders.download import DownloadError
from fewtag.regions.bags import PATCHES, Views
from fewtag.regions.detail import choose_tiles
from fewtag.regions.exclusive import fit_softmax, softmax_prior
from fewtag.regions.folder import PreparedFolder
from fewtag.regions.margins import exemplars, name_margins
from fewtag.regions.scorer import Fit
from fewtag.regions.stacking import blended, stacking_weight, standardised_fit

log = logging.getLogger(__name__)
_EXEMPLARS = 3


@dataclass(frozen=True)
class ChosenScorers:
    """fits: their scores add up, and the first says where the evidence lies.

    names: with their posterior. named_in: the views in which the names were looked for.
    background: the usual pictures, in those views.
    """

    fits: list[Fit]
    names: Names
    named_in: Views
    background: Features
    softmax_weight: float


def fit_scorers(task: Task, folder: PreparedFolder) -> ChosenScorers:
    settings, taught = folder.settings, task.taught
    named_in: Views = (WHOLE,)
    whole, names = folder.fit(task, named_in)
    fits = [standardised_fit(whole)]

    if tiles := choose_tiles(task, folder, whole):
        tiled, names = folder.fit(task, named_in := tiles)
        weight = stacking_weight(fits, tiled, settings.tile_prior, task, settings)
        *fits, tiled = blended(fits, tiled, max(weight, 0.5), np.ones_like(taught))
        fits.insert(0, tiled)

    if prior := _patch_prior(task, folder, names, bool(tiles)):
        try:
            fits = _with_patches(fits, prior, task, folder)
        except DownloadError:
            log.warning("Fitting without the second encoder, which could not be downloaded.")

    weight, statistics = 0.0, folder.seen(task, (WHOLE,)).statistics
    if prior := softmax_prior(task, statistics):
        regression = fit_softmax(task, statistics)
        if weight := stacking_weight(fits, regression, prior, task, settings):
            fits = blended(fits, regression, weight, taught)
    return ChosenScorers(fits, names, named_in, folder.seen(task, named_in).bags, weight)


def _with_patches(fits: list[Fit], prior: float, task: Task, folder: PreparedFolder) -> list[Fit]:
    """A trial on a few pictures comes first, so that the folder is spared if it earns no weight."""
    settings = folder.settings
    trial, _ = folder.fit(task, (PATCHES,), settings.patch_trial)
    if stacking_weight(fits, trial, prior, task, settings) < 2 * settings.least_weight:
        return fits
    patches, _ = folder.fit(task, (PATCHES,))
    if not (weight := stacking_weight(fits, patches, prior, task, settings)):
        return fits
    *others, patches = blended(fits, patches, weight, task.taught)
    return [patches, *others]


def _patch_prior(task: Task, folder: PreparedFolder, names: Names, tiled: bool) -> float:
    """The patch encoder is for pictures that are all alike, and for labels that words miss."""
    settings, taught = folder.settings, task.taught
    if tiled or not taught.any() or not folder.offers(task, PATCHES):
        return 0.0
    wholes = unit(folder.seen(task, (WHOLE,)).bags.whole)
    if (wholes.mean(0) ** 2).sum() < settings.alike_from:
        return 0.0
    rows = exemplars(task.present.astype(np.float32), _EXEMPLARS)
    margins = name_margins(task.examples.features(), rows, names.vectors, folder.bank)[1].mean(0)
    known = names.prior * (margins > settings.recognised_from)
    prior = settings.patch_prior * float(1 - known[taught].mean())
    return prior if prior >= 2 * settings.least_weight else 0.0
