"""From the prior to the finished model: the readings of names, the asked answers, and the cuts."""

from dataclasses import dataclass, replace

import numpy as np

from fewtag._common.arrays import Floats, Mask
from fewtag.core.task import Task
from fewtag.core.thresholds import chances_of
from fewtag.regions.correction import Correction, CorrectionLearner
from fewtag.regions.expectations import FolderBeliefs, best_cut, check_label
from fewtag.regions.folder import PreparedFolder
from fewtag.regions.model import RegionsModel
from fewtag.regions.operations import answers_agree, parent_operations
from fewtag.regions.prior import Prior
from fewtag.regions.summary import summary_slices
from fewtag.regions.windows import slices

_PICTURES_AT_ONCE = 16


@dataclass(frozen=True)
class _Shifts:
    """What the correction's linear part adds to the log odds of the prior's pictures.

    examples: (examples, labels), each without its own answer. usual: (pictures, labels).
    """

    examples: Floats
    usual: Floats


def fit_posterior(
    task: Task, folder: PreparedFolder, prior: Prior, yeses: list[int]
) -> RegionsModel:
    """Return the finished model. `yeses` counts those that each of the user's labels was given."""
    model = _with_operations(prior, task)
    shifts = _Shifts(np.zeros_like(prior.examples), np.zeros_like(prior.usual))

    is_asked = task.asked_answers.any(0)
    if is_asked.any():
        learner = CorrectionLearner(task, prior.ranking.fits, folder, prior.examples, prior.usual)
        model = replace(model, correction=learner.correction)
        is_operation = np.zeros_like(is_asked)
        is_operation[[operation.label for operation in model.operations]] = True
        plain_labels = is_asked & ~is_operation
        if plain_labels.any():
            shifts = _learn(plain_labels, learner, model, task, folder, prior, shifts)
            learner.learn_exclusion(plain_labels, prior.examples + shifts.examples)
            beliefs = _beliefs(model, task, folder, prior, shifts)
            model = _with_best_cuts(model, plain_labels, beliefs)
        # An operation comes last, since it starts from its corrected parts.
        operations = is_asked & is_operation
        if operations.any():
            shifts = _learn(operations, learner, model, task, folder, prior, shifts)
            model = _with_best_cuts(model, operations, _beliefs(model, task, folder, prior, shifts))

    if task.names:
        parents = parent_operations(task.names.parents)
        model = replace(model, operations=[*model.operations, *parents])
    beliefs = _beliefs(model, task, folder, prior, shifts)
    cuts = model.calibration.cut
    checks = []
    for label, count in enumerate(yeses):
        checks.append(check_label(task, beliefs, label, cuts[label], count))
    return replace(model, checks=checks)


def _with_operations(prior: Prior, task: Task) -> RegionsModel:
    """Return the prior's model, with the readings of names that the answers allow."""
    calibration = prior.model.calibration
    margins = prior.examples - calibration.cut_log_odds
    cuts = calibration.cut.copy()
    operations = []
    for operation in task.names.operations if task.names else []:
        if answers_agree(operation, task, margins):
            operations.append(operation)
            cuts[operation.label] = 0.5
    return replace(prior.model, calibration=replace(calibration, cut=cuts), operations=operations)


def _learn(
    labels: Mask,
    learner: CorrectionLearner,
    model: RegionsModel,
    task: Task,
    folder: PreparedFolder,
    prior: Prior,
    earlier: _Shifts,
) -> _Shifts:
    """Correct the `labels` (labels,), and return the `earlier` shifts together with theirs."""
    before = model.log_odds(prior.examples, earlier.examples)
    held_out = {}
    for label in np.flatnonzero(labels).tolist():
        held_out[label] = learner.learn_label(label, before[:, label])

    correction = learner.correction
    blocks = []
    for rows in slices(len(task.examples), _PICTURES_AT_ONCE):
        pooled = dict(enumerate(model.pooled(task.examples[rows])))
        blocks.append(correction.linear_shifts(prior.examples[rows], pooled))
    examples = np.where(labels, np.concatenate(blocks), earlier.examples)
    for label, (answered_rows, shifts) in held_out.items():
        examples[answered_rows, label] = shifts
    return _Shifts(examples, _usual_shifts(correction, model, task, folder, prior.usual))


def _usual_shifts(
    correction: Correction, model: RegionsModel, task: Task, folder: PreparedFolder, prior: Floats
) -> Floats:
    """Return the linear shifts (pictures, labels) of the usual pictures, given their `prior`."""
    blocks = []
    for rows in summary_slices(len(prior), model.scorers[0]):
        pooled = {}
        for number in correction.used_scorers:
            scorer = model.scorers[number]
            pooled[number] = folder.usual(task, scorer.views).pooled(scorer, rows)
        blocks.append(correction.linear_shifts(prior[rows], pooled))
    return np.concatenate(blocks)


def _beliefs(
    model: RegionsModel, task: Task, folder: PreparedFolder, prior: Prior, shifts: _Shifts
) -> FolderBeliefs:
    examples = chances_of(model.log_odds(prior.examples, shifts.examples))
    usual = chances_of(model.log_odds(prior.usual, shifts.usual))
    return FolderBeliefs.of(task, folder, examples, usual)


def _with_best_cuts(model: RegionsModel, labels: Mask, beliefs: FolderBeliefs) -> RegionsModel:
    """Return the model with new cuts for the `labels` (labels,)."""
    cuts = model.calibration.cut.copy()
    for label in np.flatnonzero(labels).tolist():
        cuts[label] = best_cut(beliefs, label)
    return replace(model, calibration=replace(model.calibration, cut=cuts))
