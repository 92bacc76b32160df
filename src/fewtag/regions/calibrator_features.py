"""What the calibrator knows of each label. Scores are standardised over the background.

Their order is that of the network's inputs, so a change here needs the network trained again.
"""

from dataclasses import replace
from typing import TypeAlias

import numpy as np

from fewtag._common.arrays import Floats, Indices, logit, sigmoid, unit, weighted_mean
from fewtag.core.checks import out_of_fold_auc
from fewtag.core.task import Task
from fewtag.core.thresholds import Evidence, calibrate_by_rule, otsu_cut
from fewtag.regions.bags import bags_of
from fewtag.regions.folder import PreparedFolder
from fewtag.regions.margins import exemplars, name_margins
from fewtag.regions.scorers import ChosenScorers
from fewtag.regions.stacking import total
from fewtag.regions.windows import standardised

Named: TypeAlias = dict[str, Floats]
_QUANTILES = (0.03, 0.15, 0.35, 0.5, 0.65, 0.8, 0.9, 0.96, 0.99, 1.0)
# The name is looked for in a few pictures from each of these places down the ranking.
_DEPTHS = (0.0, 0.03, 0.1, 0.3, 0.7)
_PER_DEPTH = 4
# Below the top, more pictures make the mean steadier.
_AROUND_DEPTH = 12
# Cosines vary by hundredths; this brings them to the range of the other features.
_COSINE_SCALE = 30
_MIXTURE_ROUNDS = 25
_EXAMPLE_AS_IMAGES = 3
_USUAL_POSITIVE = 2.5


def label_features(task: Task, folder: PreparedFolder, scorers: ChosenScorers) -> Named:
    """Each is (labels,)."""
    raw = total(scorers.fits, task)
    evidence = replace(
        raw,
        out_of_fold=standardised(raw.out_of_fold, raw.background),
        background=standardised(raw.background, raw.background),
    )
    ranking = np.argsort(-evidence.background, 0, kind="stable")
    features = (
        _of_background(evidence.background, len(folder.background.distinct))
        | _of_answers(evidence)
        | _of_mixture(evidence)
        | _of_other_labels(evidence.background, scorers.softmax_weight)
        | _of_name(task, folder, scorers, ranking)
        | _of_likeness(task, scorers, ranking)
    )
    return {name: np.broadcast_to(one, len(ranking.T)) for name, one in features.items()}


def _of_background(scores: Floats, in_folder: int) -> Named:
    quantiles = zip(_QUANTILES, np.quantile(scores, _QUANTILES, 0), strict=True)
    return {f"quantile {share}": value for share, value in quantiles} | {
        "skew": (scores**3).mean(0),
        "Otsu's cut": otsu_cut(scores),
        "smallness": np.array(4 / np.sqrt(max(len(scores), 16))),
        "share from the folder": np.array(min(in_folder / len(scores), 1)),
    }


def _of_answers(evidence: Evidence) -> Named:
    scores, usual, present = evidence.out_of_fold, evidence.background, evidence.present
    firm, features = (evidence.absent == 1).astype(np.float32), Named()
    ordered, above = np.sort(usual, 0), np.zeros_like(scores)
    for label, column in enumerate(ordered.T):
        above[:, label] = 1 - column.searchsorted(scores[:, label]) / len(column)
    for kind, weights in {"yes": present, "no": evidence.absent, "firm no": firm}.items():
        count, mean = weights.sum(0), weighted_mean(scores, weights)
        features |= {
            f"{kind}: any": (count > 0).astype(np.float32),
            f"{kind}: count": count / (count + 3),
            f"{kind}: mean": mean,
            f"{kind}: spread": np.sqrt(weighted_mean((scores - mean) ** 2, weights)),
            f"{kind}: log share above": weighted_mean(np.log(above + 0.005), weights),
        }
    shots = present.sum(0)
    return features | {
        "yes: only one": (shots == 1).astype(np.float32),
        "yes: lowest": np.where(shots > 0, scores.min(0, where=present > 0, initial=np.inf), 0),
        "no: highest": scores.max(0, where=evidence.absent > 0, initial=0),
        "out-of-fold AUC": 4 * (out_of_fold_auc(evidence) - 0.5),
        "the fixed rule's cut": calibrate_by_rule(evidence).centre,
        "the cut of Lee and Liu": _positive_unlabelled_cut(evidence) * (shots > 0),
    }


def _positive_unlabelled_cut(evidence: Evidence) -> Floats:
    """(labels,): where squared recall over the share tagged peaks, as F1 does (Lee, Liu 2003)."""
    shares = np.geomspace(0.01, 0.9, 20)
    cuts = np.quantile(evidence.background, 1 - shares, 0)
    found = (sigmoid(4 * (evidence.out_of_fold - cut)) for cut in cuts)
    recall = np.stack([weighted_mean(one, evidence.present) for one in found])
    return weighted_mean(cuts, (recall**2 / shares[:, None]) ** 4 + 1e-9)


def _of_mixture(evidence: Evidence) -> Named:
    """Two Gaussians of one variance, by EM. Held-out examples anchor their means."""
    scores, held_out = evidence.background, evidence.out_of_fold
    present = _EXAMPLE_AS_IMAGES * evidence.present * (evidence.present.sum(0) > 1)
    absent = _EXAMPLE_AS_IMAGES * evidence.absent
    upper = sigmoid(4 * (scores - 1))
    for _ in range(_MIXTURE_ROUNDS):
        high = (upper * scores).sum(0) + (present * held_out).sum(0) + _USUAL_POSITIVE
        high = high / (upper.sum(0) + present.sum(0) + 1)
        low = ((1 - upper) * scores).sum(0) + (absent * held_out).sum(0)
        low = low / ((1 - upper).sum(0) + absent.sum(0) + 1e-6)
        squares = upper * (scores - high) ** 2 + (1 - upper) * (scores - low) ** 2
        variance = (squares.sum(0) + 0.5) / (len(scores) + 1)
        odds = logit((upper.sum(0) + 0.5) / (len(scores) + 1))
        upper = sigmoid(odds + (high - low) * (scores - (high + low) / 2) / variance)
    return {
        "mixture: log odds": odds,
        "mixture: upper mean": high,
        "mixture: log variance": np.log(variance),
        "mixture: crossing": (high + low) / 2 - odds * variance / (high - low).clip(0.3),
    }


def _of_other_labels(scores: Floats, softmax_weight: float) -> Named:
    first = (scores == scores.max(1, keepdims=True)).mean(0)
    rows = np.minimum((first * len(scores)).astype(np.intp), len(scores) - 1)
    at_that_share = -np.sort(-scores, 0)[rows, np.arange(len(first))]
    return {
        "softmax weight": np.array(softmax_weight),
        "cut if exclusive": at_that_share * softmax_weight,
    }


def _of_name(task: Task, folder: PreparedFolder, scorers: ChosenScorers, ranking: Indices) -> Named:
    """Evidence that does not depend on the folder. It is 0 for codes and without a concept bank."""
    names, bank = scorers.names, folder.bank
    starts = (np.array(_DEPTHS) * len(ranking)).astype(np.intp)
    places = (starts[:, None] + np.arange(_AROUND_DEPTH)).clip(max=len(ranking) - 1)
    places[0] = places[0, np.arange(_AROUND_DEPTH) % _PER_DEPTH]
    places[1:] = (places[1:] - (_AROUND_DEPTH - _PER_DEPTH) // 2).clip(0)
    bags = scorers.background
    found = name_margins(bags, ranking[places.ravel()], names.vectors, bank)
    by_depth = found.reshape(2, *places.shape, -1).mean(2).swapaxes(0, 1)
    places_looked = {f"at depth {depth}": one for depth, one in zip(_DEPTHS, by_depth, strict=True)}
    places_looked["at best"] = found.max(1)
    places_looked["in the examples"] = np.zeros_like(found[:, 0])
    if (taught := task.taught).any():
        rows = exemplars(task.present.astype(np.float32), _PER_DEPTH)
        used, rows = np.unique(rows, return_inverse=True)
        shown = bags_of(task.examples[used], scorers.named_in)
        in_examples = name_margins(shown, rows, names.vectors * taught[:, None], bank)
        places_looked["in the examples"] = in_examples.mean(1)
    readable = np.sign((names.vectors**2).sum(1) * len(bank.words))
    features = {"name: readable": readable, "name: posterior": names.prior}
    for place, (cosine, margin) in places_looked.items():
        features[f"name: cosine {place}"] = _COSINE_SCALE * (cosine - 0.08 * (cosine != 0))
        features[f"name: margin {place}"] = _COSINE_SCALE * margin
    others = by_depth[0, 1].sum() / max(readable.sum(), 1)
    return features | {"names: mean margin at the top": _COSINE_SCALE * others * readable}


def _of_likeness(task: Task, scorers: ChosenScorers, ranking: Indices) -> Named:
    """Whether the positives come from this folder, one like it, or somewhere else altogether."""
    usual = unit(scorers.background.whole[: len(ranking)])
    examples, present = unit(task.examples.features().whole), task.present.astype(np.float32)
    distances = 1 - examples @ usual.T
    # An example may lie in the folder, and says nothing of it by resembling itself.
    inside = distances < 1e-4
    # In units of the folder's own spread, so that they mean the same with any encoder.
    spread = max(1 - (usual.mean(0) ** 2).sum(), 1e-4)
    nearest = np.log(np.where(inside, 2, distances).min(1, initial=2) / spread)
    to_positives = np.log((1 - usual @ unit(present.T @ examples).T).clip(1e-4) / spread)
    by_rank = np.take_along_axis(to_positives, ranking, 0) * present.any(0)
    return {
        "yes: distance to the folder": weighted_mean(nearest[:, None], present),
        "yes: distance to the best ranked": by_rank[:_PER_DEPTH].mean(0),
        "yes: median distance": np.median(by_rank, 0),
    }
