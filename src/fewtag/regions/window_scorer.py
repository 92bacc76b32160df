"""Fitting a scorer of windows: the labels' probes meet each other and the folder."""

import numpy as np

from fewtag._common.arrays import Floats, softmax
from fewtag._common.storage import checksum
from fewtag.core.task import Names, Task
from fewtag.encoders.features import Features
from fewtag.regions.bags import PATCHES, bags_of, views_to_array
from fewtag.regions.competition import Competition, label_competition
from fewtag.regions.folder import UsualBags
from fewtag.regions.label_probes import Probes, fit_probes
from fewtag.regions.scorer import Scorer, ScorerFit
from fewtag.regions.settings import Settings
from fewtag.regions.standardising import reciprocal_spread, standardiser
from fewtag.regions.statistics import Statistics
from fewtag.regions.tasks import for_probes
from fewtag.regions.windows import Windows, best_by_scale, blocks_of, slices

_PICTURES_AT_ONCE = 32


def fit_window_scorer(task: Task, usual: UsualBags) -> tuple[ScorerFit, Floats]:
    """Return a scorer in the views of `usual`, and the chance (labels,) that each name is right."""
    statistics = usual.statistics
    settings = statistics.settings
    examples = bags_of(task.examples, usual.views)
    names = task.names
    if names is None or usual.views == (PATCHES,):
        names = Names.of_codes(task.answers.shape[1], examples.whole.shape[1])
    teaching = for_probes(task, names.prior > 0)
    probes = fit_probes(teaching, examples, names, usual)
    competition = label_competition(teaching, examples, probes.probe, statistics)
    shots = teaching.present.sum(0, dtype=np.float32)

    # Answers about named labels change none of these, so the folder is not gone through again.
    inputs = {"probe": probes.probe, "rivals": competition.rivals, "shots": shots}
    key = checksum(repr(settings), inputs | {"boxes": probes.boxes_by_scale})
    first, scorer, background = usual.last_scorers.get(
        key, lambda: _scorers(probes, competition, shots, usual)
    )
    # The examples are scored before the pseudo-labels are added, which have seen every answer.
    held_out, asked_vectors = _held_out(task, examples, probes, competition, statistics)
    out_of_fold = first.weigh(held_out)
    return ScorerFit(scorer, out_of_fold, background, asked_vectors), probes.name_posterior


def _scorers(
    probes: Probes, competition: Competition, shots: Floats, usual: UsualBags
) -> tuple[Scorer, Scorer, Floats]:
    """Return a scorer without the pseudo-labels, one with them, and its scores of `usual`."""
    statistics = usual.statistics
    settings = statistics.settings
    first, scores = _standard_scorer(probes.probe, probes.boxes_by_scale, competition, usual)
    prototype = _pseudo_label_prototype(scores, probes.probe, competition, statistics)
    # Pseudo-labels count for less in a small folder, and fade as examples are added.
    ampleness = min(len(scores) / settings.ample_folder, 1)
    share = settings.pseudo_label_weight * ampleness / shots.clip(1)[:, None]
    probe = statistics.unit_spread(probes.probe + share * statistics.visual_probe(prototype))
    return first, *_standard_scorer(probe, probes.boxes_by_scale, competition, usual)


def _standard_scorer(
    probe: Floats, boxes_by_scale: Floats, competition: Competition, usual: UsualBags
) -> tuple[Scorer, Floats]:
    """Return a scorer whose scores (pictures, labels) of `usual` are standard, and those."""
    statistics = usual.statistics
    by_scale = _best_windows(statistics.windows, probe, competition)
    weights, offsets = _scale_weights(by_scale, boxes_by_scale, statistics.settings)
    scorer = Scorer(
        view_table=views_to_array(usual.views),
        centres=statistics.centres,
        discounted=np.zeros((probe.shape[2], 0), np.float32),
        probe=probe,
        competition=competition,
        scale_weights=weights,
        offsets=offsets,
    )
    return scorer, scorer.weigh(by_scale)


def _best_windows(windows: Windows, probe: Floats, competition: Competition) -> Floats:
    """Return (pictures, scales, labels): the best window of each scale."""
    best = []
    for rows in slices(len(windows), _PICTURES_AT_ONCE):
        maps = competition.apply(windows[rows].maps(probe))
        best.append(best_by_scale(maps, windows.layout))
    return np.concatenate(best)


def _scale_weights(by_scale: Floats, boxes: Floats, settings: Settings) -> tuple[Floats, Floats]:
    """Return weights (scales, labels) and offsets (labels,) that give standard scores.

    Small windows count most, or else the scale of a label's `boxes` (scales, labels).
    """
    steps = np.linspace(0, 1, by_scale.shape[1], dtype=np.float32)
    usual_shares = settings.small_window_weight ** steps[:, None]
    usual_shares /= usual_shares.sum()
    box_shares = boxes / boxes.sum(0).clip(1e-6)
    shares = (1 - settings.box_scale_weight) * usual_shares + settings.box_scale_weight * box_shares
    weights = shares * reciprocal_spread(by_scale.var(0))
    factor, offsets = standardiser((by_scale * weights).sum(1))
    return weights * factor, offsets


def _pseudo_label_prototype(
    scores: Floats, probe: Floats, competition: Competition, statistics: Statistics
) -> Floats:
    """Return (labels, dim), whitened: the best windows of the background's best pictures.

    scores: (pictures, labels). A picture's weight falls with its rank, so that the prototype
    hardly changes when one more picture joins the folder.
    """
    settings = statistics.settings
    count = max(int(settings.pseudo_label_share * len(scores)), 1)
    best = np.argsort(-scores, 0, kind="stable")[:count]
    weights = np.zeros_like(scores)
    np.put_along_axis(weights, best, np.linspace(1, 1 / count, count)[:, None], 0)
    weights[:, scores.std(0) == 0] = 0

    chosen = np.unique(best)
    prototype = np.zeros_like(probe[0])
    for part in slices(len(chosen), _PICTURES_AT_ONCE):
        windows = statistics.windows[chosen[part]]
        maps = competition.apply(windows.maps(probe))
        attention = softmax(settings.visual_attention * maps, 1) * weights[chosen[part], None]
        prototype += np.tensordot(attention / windows.lengths, windows.centred, ((0, 1), (0, 1)))
    return statistics.whiten(prototype)


def _held_out(
    task: Task, examples: Features, probes: Probes, competition: Competition, statistics: Statistics
) -> tuple[Floats, Floats]:
    """Return the examples' best windows (examples, scales, labels), and `asked_vectors`.

    Both come from probes that have not seen the example's answer.
    """
    best = []
    wholes = []
    attended = []
    for rows in blocks_of(examples):
        windows = statistics.windows_of(examples[rows])
        maps = competition.apply(probes.held_out_maps(windows, rows.start))
        best.append(best_by_scale(maps, windows.layout))
        asked_rows, asked_labels = np.nonzero(task.asked_answers[rows])
        attention = softmax(maps[asked_rows, :, asked_labels], 1)
        wholes.append(windows.wholes[asked_rows])
        attended.append(windows[asked_rows].pooled(attention[..., None])[:, 0])
    return np.concatenate(best), np.stack([np.concatenate(wholes), np.concatenate(attended)])
