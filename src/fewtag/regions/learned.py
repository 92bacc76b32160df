"""The learned decision: from a label's scores to probabilities, and to its cut.

Like the neural label count, it is a small network trained on episodes. It reads the examples'
held-out scores and the folder's distribution, and corrects the rule in `thresholds`. An image's
count is how many of its labels pass their cuts, which may be none.
"""

import math

import torch
from torch import Tensor, nn

from fewtag._common.storage import Tensors
from fewtag.core import thresholds
from fewtag.core.checks import FEWEST_TO_JUDGE, RELIABLE_FROM, separation
from fewtag.core.thresholds import Evidence
from fewtag.regions.mixture import two_bells
from fewtag.regions.networks import small_network

_QUANTILES = (0.05, 0.16, 0.5, 0.84, 0.95, 0.99)
CLUES = 22 + len(_QUANTILES)
_HIDDEN = 64
_LOWEST_CUT, _BLIND_CUT = 0.05, 0.6
_RELIABLE_TO_BLIND = 0.25
# In spreads of the background.
_MOST_BELOW_RULE = 1.0


class Decision(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.network = small_network(CLUES, _HIDDEN, 3)

    def forward(self, clues: Tensor, noise: Tensor | float = 0.0) -> Tensors:
        """(labels, clues) to `centre`, `slope` and `cut`, each (labels,), for standard scores."""
        shift, stretch, cut = self.network(clues.asinh() + noise).T
        slope = (clues[:, 1] + 3 * (stretch / 3).tanh()).exp()
        # The best cut for F1 is half the F1 that it reaches, so never above 0.5.
        cut = _LOWEST_CUT + (0.5 - _LOWEST_CUT) * (cut + 1).sigmoid()
        return {
            "centre": clues[:, 0] + shift / slope.clamp_max(1),
            "slope": slope,
            "cut": cut,
        }

    def calibrate(self, evidence: Evidence, trust: Tensor) -> Tensors:
        """As `thresholds.calibrate`, with each label's `cut`. `trust` in the names is (labels,)."""
        mean, spread = standard(evidence.background)
        clues = clues_of(evidence, trust)
        found = self(clues)
        # Where the network is unsure, its chances are flat and the whole folder would pass.
        lowest = thresholds.probabilities(found, clues[:, 0] - _MOST_BELOW_RULE).float()
        cut = found["cut"].maximum(lowest)
        # F1 would have a label that the encoder cannot see tag half the folder.
        blind = ((RELIABLE_FROM - separation(evidence)) / _RELIABLE_TO_BLIND).clamp(0, 1)
        blind = blind * (evidence.present.sum(0) >= FEWEST_TO_JUDGE)
        return {
            "centre": mean + found["centre"] * spread,
            "slope": found["slope"] / spread,
            "cut": cut + blind * (_BLIND_CUT - cut).relu(),
        }


def standard(background: Tensor) -> tuple[Tensor, Tensor]:
    """The mean and spread, each (labels,), of scores (images, labels)."""
    spread, mean = torch.std_mean(background, 0, correction=0)
    return mean, spread.clamp_min(1e-6)


def clues_of(evidence: Evidence, trust: Tensor) -> Tensor:
    """(labels, clues), in standard scores of the background. The rule's answer comes first."""
    mean, spread = standard(evidence.background)
    held_out, background, generic = (
        (scores - mean) / spread
        for scores in (evidence.held_out, evidence.background, evidence.generic)
    )
    evidence = Evidence(held_out, evidence.present, evidence.absent, background, generic)
    rule, shots, negatives = (
        thresholds.calibrate(evidence),
        evidence.present.sum(0),
        evidence.absent.sum(0),
    )
    bare = (shots == 0).float()
    clues = [
        rule["centre"],
        rule["slope"].log().clamp(-2, 3),
        thresholds.histogram_cut(background),
        *_moments(held_out, evidence.present),
        *_moments(held_out, evidence.absent),
        *two_bells(evidence),
        # Generic photos resemble the training folders and few others: only a bare name uses them.
        *(one * bare for one in _moments(generic, torch.ones_like(generic))),
        bare * (len(generic) > 0),
        bare,
        1 / shots.clamp_min(1),
        1 / (1 + negatives).sqrt(),
        trust,
        4 * (separation(evidence) - 0.5),
        background.pow(3).mean(0),
        torch.full_like(mean, 4 / math.sqrt(max(len(background), 16))),
    ]
    return torch.cat([torch.stack(clues), background.quantile(torch.tensor(_QUANTILES), 0)]).T


def _moments(scores: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
    """The weighted mean and spread, each (labels,), of (images, labels); zeros for no images."""
    mean = thresholds.weighted_mean(scores, weights)
    return mean, thresholds.weighted_mean((scores - mean).square(), weights).sqrt()
