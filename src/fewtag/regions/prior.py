"""The prior: log odds from the names, the examples and the folder.

Where a label has no name, asked answers too show its probe what it looks like. Only volunteered
ones reach the calibrator, which has learned how people choose examples, and would misread others.
"""

from dataclasses import dataclass, replace

import numpy as np

from fewtag._common.arrays import Arrays, Floats
from fewtag.core.checks import FEWEST_TO_JUDGE
from fewtag.core.task import Task
from fewtag.core.thresholds import Calibration, Evidence
from fewtag.regions.calibrator import calibrate
from fewtag.regions.calibrator_features import label_features
from fewtag.regions.folder import PreparedFolder
from fewtag.regions.inspection_fit import fit_inspection
from fewtag.regions.model import RegionsModel
from fewtag.regions.ranking import Ranking, fit_ranking
from fewtag.regions.settings import Settings
from fewtag.regions.skipping import safe_gate
from fewtag.regions.tasks import fingerprint, only_volunteered

# For a code that has no volunteered example: a vague guess, which asked answers soon outweigh.
_VAGUE = Calibration(centre=np.array(1.5, "f4"), slope=np.array(1, "f4"), cut=np.array(0.5, "f4"))


@dataclass(frozen=True)
class Prior:
    """A model with no correction and no operations, and its log odds.

    examples: (examples, labels), each without its own answer. usual: (pictures, labels).
    """

    model: RegionsModel
    ranking: Ranking
    examples: Floats
    usual: Floats


def fit_prior(task: Task, folder: PreparedFolder, calibrator: Arrays) -> Prior:
    """Return the calibrated ranking, with a gate and an inspection where they apply."""
    volunteered = only_volunteered(task)
    # Answering a question changes nothing here, so the review page does this once.
    ranking, features = folder.last_volunteered_fit.get(
        fingerprint(volunteered), lambda: ranking_and_features(volunteered, folder)
    )
    if task.asked_answers.any():
        ranking = fit_ranking(task, folder)
    evidence = ranking.evidence
    calibration = _of_raw_scores(_calibrate(calibrator, features, volunteered), evidence.background)
    calibration = _above_clear_noes(calibration, evidence, task)
    if len(folder.background.distinct):
        calibration = _wary_of_rare_names(calibration, evidence, task, folder.settings)
    examples = calibration.log_odds(evidence.out_of_fold)
    usual = calibration.log_odds(evidence.background)

    scorers = [fit.scorer for fit in ranking.fits]
    model = RegionsModel(scorers, calibration, safe_gate(scorers, calibration, task, folder))
    if task.unusual is None and not ranking.suits_patches:
        return Prior(model, ranking, examples, usual)
    inspected = fit_inspection(task, folder, examples, usual)
    if inspected is None:
        return Prior(model, ranking, examples, usual)

    inspection, of_examples, of_usual = inspected
    # Its log odds are 0 where the budget of false rejects puts the cut.
    cuts = np.where(inspection.flaws | inspection.unusual, 0.5, calibration.cut)
    model = replace(model, calibration=replace(calibration, cut=cuts), inspection=inspection)
    examples = inspection.apply(of_examples.log_odds, of_examples.oddness)
    return Prior(model, ranking, examples, inspection.apply(of_usual.log_odds, of_usual.oddness))


def ranking_and_features(task: Task, folder: PreparedFolder) -> tuple[Ranking, Floats]:
    """Return the ranking, and what the calibrator knows of each label."""
    ranking = fit_ranking(task, folder)
    return ranking, label_features(task, folder, ranking)


def _calibrate(calibrator: Arrays, features: Floats, task: Task) -> Calibration:
    """Return the calibration of standard scores."""
    learned = calibrate(calibrator, features)
    is_known = task.taught if task.names is None else task.taught | (task.names.prior > 0)
    return Calibration(
        centre=np.where(is_known, learned.centre, _VAGUE.centre),
        slope=np.where(is_known, learned.slope, _VAGUE.slope),
        cut=np.where(is_known, learned.cut, _VAGUE.cut),
    )


def _above_clear_noes(calibration: Calibration, evidence: Evidence, task: Task) -> Calibration:
    """Return the calibration with no cut below a held-out no that every held-out yes outscores.

    A label that fills its folder gets a low cut, and only the noes show how low is too low.
    """
    scores = evidence.out_of_fold
    yes = task.present & task.volunteered
    no = (task.absent > 0) & task.volunteered
    lowest_yes = scores.min(0, where=yes, initial=np.inf)
    highest_no = scores.max(0, where=no, initial=-np.inf)
    # A lone no is often the lowest by chance.
    has_enough = np.minimum(yes.sum(0), no.sum(0)) >= FEWEST_TO_JUDGE
    is_clear = has_enough & (lowest_yes > highest_no)
    at_the_cut = calibration.centre + calibration.cut_log_odds / calibration.slope
    too_low_by = np.where(is_clear, highest_no - at_the_cut, 0).clip(0)
    return replace(calibration, centre=calibration.centre + too_low_by)


def _wary_of_rare_names(
    calibration: Calibration, evidence: Evidence, task: Task, settings: Settings
) -> Calibration:
    """Return the calibration with no low cut for a name that has no yes and matches few pictures.

    A low cut serves F1 only if the thing is there at all, and such a name may well be absent.
    """
    is_tagged = calibration.probabilities(evidence.background) >= calibration.cut
    may_be_absent = ~task.taught & (is_tagged.mean(0) < settings.rare_below)
    least_cuts = np.where(may_be_absent, settings.least_cut_of_a_rare_name, 0).astype(np.float32)
    return replace(calibration, cut=np.maximum(calibration.cut, least_cuts))


def _of_raw_scores(standard: Calibration, usual: Floats) -> Calibration:
    """Return the same calibration for scores that are distributed as `usual` (pictures, labels)."""
    spread = usual.std(0).clip(1e-6)
    centre = usual.mean(0) + standard.centre * spread
    return Calibration(centre, standard.slope / spread, standard.cut)
