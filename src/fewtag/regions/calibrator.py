"""The calibrator: a small network that gives each label its probabilities and its cut."""

from dataclasses import replace

import numpy as np

from fewtag._common.arrays import Arrays, Floats, logit, sigmoid, weighted_mean
from fewtag.core.checks import FEWEST_TO_JUDGE, RELIABLE_FROM, out_of_fold_auc
from fewtag.core.thresholds import Calibration, Evidence, calibrate_by_rule, otsu_cut

_QUANTILES = (0.05, 0.16, 0.5, 0.84, 0.95, 0.99)
_LOWEST_CUT, _BLIND_CUT = 0.05, 0.6


def calibrate(weights: Arrays, evidence: Evidence, generic: Floats, named: Floats) -> Calibration:
    """`generic` is (images, labels), and `named`, the name posterior, (labels,)."""
    mean, spread = evidence.background.mean(0), evidence.background.std(0).clip(1e-6)
    scores, generic = (evidence.background - mean) / spread, (generic - mean) / spread
    evidence = replace(
        evidence, out_of_fold=(evidence.out_of_fold - mean) / spread, background=scores
    )
    rule, shots, auc = (
        calibrate_by_rule(evidence),
        evidence.present.sum(0),
        out_of_fold_auc(evidence),
    )
    bare, usual = shots == 0, _moments(generic, np.ones_like(generic))
    centre = rule.centre
    if len(generic):
        centre = np.where(
            bare, centre.clip(usual[0] + 2 * usual[1], usual[0] + 4.5 * usual[1]), centre
        )
    features = [
        centre,
        np.log(rule.slope).clip(-2, 3),
        otsu_cut(scores),
        *_moments(evidence.out_of_fold, evidence.present),
        *_moments(evidence.out_of_fold, evidence.absent),
        *_gaussian_mixture(evidence),
        *(one * bare for one in usual),
        bare * (len(generic) > 0),
        bare,
        1 / shots.clip(1),
        1 / np.sqrt(1 + evidence.absent.sum(0)),
        named,
        4 * (auc - 0.5),
        (scores**3).mean(0),
        np.full_like(mean, 4 / np.sqrt(max(len(scores), 16))),
        *np.quantile(scores, _QUANTILES, 0),
    ]
    values = np.arcsinh(np.stack(features, 1))
    for layer in (0, 2, 4):
        values = values @ weights[f"{layer}.weight"].T + weights[f"{layer}.bias"]
        values = values * sigmoid(values) if layer < 4 else values
    slope = np.exp(features[1] + 3 * np.tanh(values[:, 1] / 3))
    cut = _LOWEST_CUT + (0.5 - _LOWEST_CUT) * sigmoid(values[:, 2] + 1)
    found = Calibration(centre + values[:, 0] / slope.clip(max=1), slope, cut)
    cut = np.maximum(cut, found.probabilities(centre - 1))
    blind = ((RELIABLE_FROM - auc) * 4).clip(0, 1) * (shots >= FEWEST_TO_JUDGE)
    cut += blind * (_BLIND_CUT - cut).clip(0)
    return Calibration(mean + found.centre * spread, slope / spread, cut)


def _moments(scores: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """The weighted mean and spread, each (labels,), of (images, labels); zeros for no images."""
    mean = weighted_mean(scores, weights)
    return mean, np.sqrt(weighted_mean((scores - mean) ** 2, weights))


def _gaussian_mixture(evidence: Evidence) -> list[Floats]:
    """The upper component's log odds, both means, the log variance and their crossing."""
    scores, held_out = evidence.background, evidence.out_of_fold
    present, absent = 3 * evidence.present * (evidence.present.sum(0) > 1), 3 * evidence.absent
    upper = np.where(scores > 1.5, 0.92, 0.02)
    for _ in range(25):
        high = (upper * scores).sum(0) + (present * held_out).sum(0) + 2.5
        high = high / (upper.sum(0) + present.sum(0) + 1)
        low = ((1 - upper) * scores).sum(0) + (absent * held_out).sum(0)
        low = low / ((1 - upper).sum(0) + absent.sum(0) + 1e-6)
        squares = upper * (scores - high) ** 2 + (1 - upper) * (scores - low) ** 2
        variance = (squares.sum(0) + 0.5) / (len(scores) + 1)
        odds = logit((upper.sum(0) + 0.5) / (len(scores) + 1))
        upper = sigmoid(odds + (high - low) * (scores - (high + low) / 2) / variance)
    crossing = (high + low) / 2 - odds * variance / (high - low).clip(0.3)
    return [odds, high, low, np.log(variance), crossing]
