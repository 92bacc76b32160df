"""Refinement: the labels' probes meet each other and the folder, and become one scorer."""

import numpy as np

from fewtag._common.arrays import Floats, sigmoid, softmax
from fewtag.core.task import Task
from fewtag.encoders.features import Features
from fewtag.regions.bags import Views, views_to_array
from fewtag.regions.competition import Competition, label_competition
from fewtag.regions.linear import logistic_correction
from fewtag.regions.probes import Probes
from fewtag.regions.scorer import Fit, Scorer
from fewtag.regions.settings import Settings
from fewtag.regions.statistics import Statistics
from fewtag.regions.windows import Windows, parts, reciprocal_root, standard

_IMAGES_AT_ONCE = 32
_CELLS_AT_ONCE = 200_000
_LAST_PSEUDO_LABEL = 0.2


def refine(
    task: Task, views: Views, examples: Features, probes: Probes, statistics: Statistics
) -> Fit:
    settings, folder = statistics.settings, statistics.windows
    shots = task.present.sum(0, dtype=np.float32).clip(1)
    competition = label_competition(task, examples, probes.probe, statistics)
    by_scale = competition.best_windows(folder, probes.probe)
    weights, offsets = scale_weights(by_scale, probes.boxes_by_scale, settings)
    # Before the pseudo-labels, which have seen every answer.
    out_of_fold, wholes = _out_of_fold(task, examples, probes, statistics, competition, weights)
    out_of_fold += offsets

    ample = min(len(folder) / settings.ample_folder, 1)
    scores = (by_scale * weights).sum(1)
    prototype = pseudo_label_prototype(folder, probes.probe, competition, scores, settings)
    share = settings.pseudo_label_weight * ample / shots[:, None]
    probe = probes.probe + share * statistics.visual_probe(prototype)
    probe *= statistics.scale(probe)
    by_scale = competition.best_windows(folder, probe)
    weights, offsets = scale_weights(by_scale, probes.boxes_by_scale, settings)
    scores = (by_scale * weights).sum(1) + offsets

    wholes *= statistics.whole_scale
    correction, out_of_fold = whole_image_correction(task, wholes, out_of_fold, settings)
    likely = sigmoid(settings.self_training_slope * (scores - settings.self_training_centre))
    self_training = settings.self_training_weight * ample / np.sqrt(shots)
    whole = correction * statistics.whole_scale + self_training[:, None] * statistics.regress(
        likely
    )
    rest = 1 / (1 + self_training)
    scorer = Scorer(
        views_to_array(views),
        statistics.whitening,
        probe,
        competition,
        weights * rest,
        whole * rest[:, None],
        offsets * rest,
    )
    return Fit(scorer, out_of_fold, scores * rest + folder.wholes @ scorer.whole.T)


def scale_weights(by_scale: Floats, boxes: Floats, settings: Settings) -> tuple[Floats, Floats]:
    """Weights (scales, labels) and offsets (labels,) that standardise the sum over `by_scale`."""
    shares = settings.small_window_weight ** np.linspace(0, 1, by_scale.shape[1], dtype=np.float32)
    shares = (1 - settings.box_scale_weight) * shares[
        :, None
    ] / shares.sum() + settings.box_scale_weight * boxes / boxes.sum(0).clip(1e-6)
    weights = reciprocal_root(by_scale.var(0)) * shares
    factor, offsets = standard((by_scale * weights).sum(1))
    return weights * factor, offsets


def pseudo_label_prototype(
    folder: Windows, probe: Floats, competition: Competition, scores: Floats, settings: Settings
) -> Floats:
    """(labels, dim): the best windows of the images that `scores` (images, labels) ranks first."""
    count = max(int(settings.pseudo_label_share * len(scores)), 1)
    best, weights = np.argsort(-scores, 0, kind="stable")[:count], np.zeros_like(scores)
    np.put_along_axis(weights, best, np.linspace(1, _LAST_PSEUDO_LABEL, count)[:, None], 0)
    weights *= scores.std(0) > 0
    chosen, total = np.unique(best), np.zeros_like(probe[0])
    for part in parts(len(chosen), _IMAGES_AT_ONCE):
        images = folder[chosen[part]]
        maps = competition.apply(images.maps(probe))
        attention = softmax(settings.pseudo_label_attention * maps, 1) * weights[chosen[part], None]
        total += np.tensordot(attention / images.lengths, images.centred, ((0, 1), (0, 1)))
    return folder.whitening.apply(total)


def whole_image_correction(
    task: Task, wholes: Floats, out_of_fold: Floats, settings: Settings
) -> tuple[Floats, Floats]:
    """Directions (labels, dim) that learn what the windows get wrong, and `out_of_fold` with them.

    `wholes` is (examples, dim). This matters more as examples are added.
    """
    directions, corrected = [], []
    for labels in parts(task.answers.shape[1], _CELLS_AT_ONCE // max(len(wholes), 1_000)):
        present, folds, scores = (
            task.present[:, labels],
            task.used_folds[..., labels],
            out_of_fold[:, labels],
        )
        # With no negative, it would only learn to prefer pictures that resemble the positives.
        weights = task.weights[:, labels] * (present.any(0) & task.absent[:, labels].any(0))
        found = logistic_correction(
            wholes,
            present.astype(np.float32),
            np.concatenate([weights[None], weights * ~folds]),
            settings.logit_scale * scores,
            settings.correction_penalty,
        )
        found /= settings.logit_scale
        directions.append(found[0])
        corrected.append(scores + (wholes @ found[1:].swapaxes(1, 2) * folds).sum(0))
    return np.concatenate(directions), np.concatenate(corrected, 1)


def _out_of_fold(
    task: Task,
    examples: Features,
    probes: Probes,
    statistics: Statistics,
    competition: Competition,
    weights: Floats,
) -> tuple[Floats, Floats]:
    """Scores (examples, labels), and the centred whole images (examples, dim)."""
    scores, wholes = np.zeros(task.answers.shape, np.float32), np.empty_like(examples.whole)
    for rows in parts(len(examples), _IMAGES_AT_ONCE):
        images = statistics.whitening.windows(examples[rows])
        wholes[rows] = images.wholes
        for fold, probe in zip(task.used_folds, probes.by_fold, strict=True):
            scores[rows] += fold[rows] * (competition.best_windows(images, probe) * weights).sum(1)
    return scores, wholes
