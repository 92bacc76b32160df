"""The learned decision: from a label's scores to probabilities, and to its cut.

Like the neural label count, it is a small network trained on episodes. It reads the examples'
held-out scores and the folder's distribution, and corrects the rule in `thresholds`. An image's
count is how many of its labels pass their cuts, which may be none.
"""

import math

import torch
from torch import Tensor, nn

from fewtag.decisions import thresholds
from fewtag.decisions.reliability import separation
from fewtag.decisions.thresholds import Evidence
from fewtag.networks import small_network
from fewtag.storage import Tensors

_QUANTILES = (0.05, 0.16, 0.5, 0.84, 0.95, 0.99)
CLUES = 17 + len(_QUANTILES)
_HIDDEN = 64


class Decision(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.network = small_network(CLUES, _HIDDEN, 3)

    def forward(self, clues: Tensor) -> Tensors:
        """(labels, clues) to `centre`, `slope` and `cut`, each (labels,), for standard scores."""
        shift, stretch, cut = self.network(clues.asinh()).T
        slope = (clues[:, 1] + 3 * (stretch / 3).tanh()).exp()
        # The best cut for F1 is half the F1 that it reaches, so never above 0.5.
        return {
            "centre": clues[:, 0] + shift / slope.clamp_max(1),
            "slope": slope,
            "cut": _cut(cut),
        }

    def calibrate(self, evidence: Evidence, trust: Tensor) -> Tensors:
        """As `thresholds.calibrate`, with each label's `cut`. `trust` in the names is (labels,)."""
        mean, spread = standard(evidence.background)
        found = self(clues_of(evidence, trust))
        return found | {"centre": mean + found["centre"] * spread, "slope": found["slope"] / spread}


def _cut(raw: Tensor) -> Tensor:
    return 0.15 + 0.35 * (raw + 1).sigmoid()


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
    clues = [
        rule["centre"],
        rule["slope"].log().clamp(-2, 3),
        thresholds.histogram_cut(background),
        *_moments(held_out, evidence.present),
        *_moments(held_out, evidence.absent),
        *_moments(generic, torch.ones_like(generic)),
        torch.full_like(mean, float(len(generic) > 0)),
        (shots == 0).float(),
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
