"""What the calibrator knows of each label. Scores are standardised over the background.

After a change here, train the calibrator again with `benchmarks/calibrator.py`.
"""

from dataclasses import replace
from typing import TypeAlias

import numpy as np

from fewtag._common.arrays import Floats, Indices, unit, weighted_mean
from fewtag.core.checks import out_of_fold_auc
from fewtag.core.task import Task
from fewtag.core.thresholds import Evidence, calibrate_by_rule, otsu_cut
from fewtag.regions.folder import PreparedFolder
from fewtag.regions.name_features import NAME_FEATURES, name_features
from fewtag.regions.ranking import Ranking
from fewtag.regions.standardising import standardised

ByFeature: TypeAlias = dict[str, Floats]
_QUANTILES = (0.15, 0.5, 0.8, 0.96, 1.0)
_BEST_RANKED = 4
FEATURES = (
    *(f"quantile {share}" for share in _QUANTILES),
    "skew",
    "Otsu's cut",
    "smallness",
    "share from the folder",
    "yes: count",
    "yes: only one",
    "yes: mean",
    "yes: spread",
    "yes: lowest",
    "yes: log share above",
    "yes: distance to the folder",
    "yes: distance to the best ranked",
    "no: count",
    "no: mean",
    "no: highest",
    "firm no: count",
    "out-of-fold AUC",
    "the fixed rule's cut",
    "softmax weight",
    "cut if exclusive",
    *NAME_FEATURES,
)
"""The network's inputs, in their order."""


def label_features(task: Task, folder: PreparedFolder, ranking: Ranking) -> Floats:
    """Return (labels, features). Far-off values are drawn in."""
    usual = ranking.evidence.background
    evidence = replace(
        ranking.evidence,
        out_of_fold=standardised(ranking.evidence.out_of_fold, usual),
        background=standardised(usual, usual),
    )
    best_first = np.argsort(-evidence.background, 0, kind="stable")
    features = (
        _of_background(evidence.background, folder)
        | _of_answers(evidence)
        | _of_distances(task, folder, best_first)
        | _of_exclusiveness(evidence.background, ranking.softmax_share)
        | name_features(task, folder, ranking, best_first)
    )
    columns = [np.broadcast_to(features[name], usual.shape[1]) for name in FEATURES]
    return np.arcsinh(np.stack(columns, 1)).astype(np.float32)


def _of_background(scores: Floats, folder: PreparedFolder) -> ByFeature:
    """Return how common the label looks, and how much of a folder there is."""
    features = {
        "skew": (scores**3).mean(0),
        "Otsu's cut": otsu_cut(scores),
        "smallness": np.array(4 / np.sqrt(max(len(scores), 16))),
        "share from the folder": np.array(min(len(folder.background.distinct) / len(scores), 1)),
    }
    for share in _QUANTILES:
        features[f"quantile {share}"] = np.quantile(scores, share, 0)
    return features


def _of_answers(evidence: Evidence) -> ByFeature:
    """Return what is true at which scores, which also shows how the examples were chosen."""
    scores = evidence.out_of_fold
    present = evidence.present
    absent = evidence.absent
    shots = present.sum(0)
    mean_yes = weighted_mean(scores, present)
    lowest_yes = scores.min(0, where=present > 0, initial=np.inf)
    share_above = np.zeros_like(scores)
    for label, usual in enumerate(np.sort(evidence.background, 0).T):
        share_above[:, label] = 1 - usual.searchsorted(scores[:, label]) / len(usual)
    return {
        "yes: count": _levelling_off(shots),
        "yes: only one": (shots == 1).astype(np.float32),
        "yes: mean": mean_yes,
        "yes: spread": np.sqrt(weighted_mean((scores - mean_yes) ** 2, present)),
        "yes: lowest": np.where(shots > 0, lowest_yes, 0),
        "yes: log share above": weighted_mean(np.log(share_above + 0.005), present),
        "no: count": _levelling_off(absent.sum(0)),
        "no: mean": weighted_mean(scores, absent),
        "no: highest": scores.max(0, where=absent > 0, initial=0),
        "firm no: count": _levelling_off((absent == 1).sum(0)),
        "out-of-fold AUC": 4 * (out_of_fold_auc(evidence) - 0.5),
        "the fixed rule's cut": calibrate_by_rule(evidence).centre,
    }


def _of_distances(task: Task, folder: PreparedFolder, best_first: Indices) -> ByFeature:
    """Return whether the positives come from this folder, one like it, or somewhere else."""
    usual = unit(folder.usual(task).bags.whole[: len(best_first)])
    examples = unit(task.examples.features().whole)
    present = task.present.astype(np.float32)
    # In units of the folder's own spread, distances mean the same with any encoder.
    spread = max(1 - (usual.mean(0) ** 2).sum(), 1e-4)

    distances = 1 - examples @ usual.T
    # An example may lie in the folder, and says nothing of it by resembling itself.
    distances[distances < 1e-4] = 2
    to_nearest = np.log(distances.min(1, initial=2) / spread)
    to_positives = np.log((1 - usual @ unit(present.T @ examples).T).clip(1e-4) / spread)
    of_best_ranked = np.take_along_axis(to_positives, best_first[:_BEST_RANKED], 0)
    return {
        "yes: distance to the folder": weighted_mean(to_nearest[:, None], present),
        "yes: distance to the best ranked": np.where(task.taught, of_best_ranked.mean(0), 0),
    }


def _of_exclusiveness(scores: Floats, softmax_share: float) -> ByFeature:
    """Return the cut at which each label tags as many pictures as it comes first in."""
    wins = (scores == scores.max(1, keepdims=True)).sum(0).clip(max=len(scores) - 1)
    highest_first = -np.sort(-scores, 0)
    cuts = highest_first[wins, np.arange(len(wins))]
    return {"softmax weight": np.array(softmax_share), "cut if exclusive": softmax_share * cuts}


def _levelling_off(count: Floats) -> Floats:
    return count / (count + 3)
