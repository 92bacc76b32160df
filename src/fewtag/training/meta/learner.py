"""The calibrator in training: its memory of episodes, its loss and its optimiser."""

from collections.abc import Iterable, Mapping
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from fewtag._common.arrays import Arrays, nest, unnest
from fewtag.core.thresholds import TAIL
from fewtag.regions.calibrator import LAYERS, OUTPUTS, forward
from fewtag.regions.calibrator_features import FEATURES
from fewtag.training.meta.episodes import Episode
from fewtag.training.tensors import to_arrays, to_tensors

_HIDDEN = 64
_REMEMBERED_IMAGES = 384
_LABELS_PER_UPDATE = 256
# With less noise, the network learns to recognise its few training domains.
_INPUT_NOISE = 0.09
# An encoder with no concept bank reads names, but has none of these measures of them.
_SHARE_WITHOUT_BANK = 0.06
_NEEDS_BANK = torch.tensor(
    [name.startswith("name") and name != "name: posterior" for name in FEATURES]
)
_LEAST_SPREAD = 0.3
_WEIGHT_DECAY = 0.1
_LARGEST_GRADIENT = 0.5
_TAG_SHARPNESS = 6.0
_INVENTION_WEIGHT = 0.07
_FLOODING_WEIGHT = 0.3


class CalibratorLearner:
    """Playing an episode costs far more than an update, so updates replay remembered labels."""

    def __init__(self, weights: Arrays) -> None:
        self.weights = to_tensors(weights)
        # The layers' keys have a dot. The inputs' mean and spread are not trained.
        self._trained = [tensor for key, tensor in self.weights.items() if "." in key]
        for tensor in self._trained:
            tensor.requires_grad_()
        self.optimiser = torch.optim.AdamW(self._trained, weight_decay=_WEIGHT_DECAY)
        self.memory: dict[str, Tensor] = {}

    @classmethod
    def untrained(cls, episodes: list[Episode], random: np.random.Generator) -> "CalibratorLearner":
        """Return a new network whose inputs are standardised over `episodes`. It remembers them."""
        inputs = np.concatenate([episode.inputs for episode in episodes])
        weights = {"mean": inputs.mean(0), "spread": inputs.std(0).clip(_LEAST_SPREAD)}
        sizes = [inputs.shape[1], *[_HIDDEN] * (LAYERS - 1), OUTPUTS]
        for layer, (fan_in, fan_out) in enumerate(pairwise(sizes)):
            scale = 0 if layer == LAYERS - 1 else fan_in**-0.5
            weights[f"{layer}.weight"] = scale * random.standard_normal((fan_in, fan_out), "f4")
            weights[f"{layer}.bias"] = np.zeros(fan_out, np.float32)
        learner = cls(weights)
        learner.remember(episodes)
        return learner

    def remember(self, episodes: Iterable[Episode]) -> None:
        """Add each label of the episodes to the memory."""
        parts = [self.memory] if self.memory else []
        for episode in episodes:
            labels = len(episode.inputs)
            # The folder is in random order. A short one is repeated.
            images = np.arange(_REMEMBERED_IMAGES) % len(episode.scores)
            arrays: Arrays = {
                "inputs": episode.inputs,
                "scores": episode.scores[images].T.astype(np.float32),
                "truth": episode.truth[images].T,
                # Or the labels of a few large episodes would drown the rest.
                "share": np.full(labels, labels**-0.25, np.float32),
            }
            parts.append(to_tensors(arrays))
        self.memory = {key: torch.cat([part[key] for part in parts]) for key in parts[0]}

    def update(self, rate: float, generator: torch.Generator) -> float:
        """Take one step on remembered labels, and return its loss."""
        memory = self.memory
        rows = torch.multinomial(memory["share"], _LABELS_PER_UPDATE, True, generator=generator)
        noise = torch.randn(len(rows), len(self.weights["mean"]), generator=generator)
        lacks_bank = torch.rand(len(rows), 1, generator=generator) < _SHARE_WITHOUT_BANK
        inputs = memory["inputs"][rows].masked_fill(lacks_bank & _NEEDS_BANK, 0)
        inputs += _INPUT_NOISE * self.weights["spread"] * noise
        loss = calibration_loss(self.weights, inputs, memory["scores"][rows], memory["truth"][rows])
        self.optimiser.param_groups[0]["lr"] = rate
        self.optimiser.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(self._trained, _LARGEST_GRADIENT)
        self.optimiser.step()
        return loss.item()

    def snapshot(self) -> Arrays:
        """Return the memory and the optimiser's moments."""
        arrays = nest("replay", to_arrays(self.memory))
        for index, moments in self.optimiser.state_dict()["state"].items():
            arrays |= nest(f"moments.{index}", to_arrays(moments))
        return arrays

    def restore(self, arrays: Arrays) -> None:
        """Go on from a `snapshot`."""
        self.memory = to_tensors(unnest("replay", arrays))
        moments = to_tensors(unnest("moments", arrays))
        indices = {key.partition(".")[0] for key in moments}
        state = {int(index): unnest(index, moments) for index in indices}
        self.optimiser.load_state_dict(self.optimiser.state_dict() | {"state": state})


def calibration_loss(
    weights: Mapping[str, Tensor], inputs: Tensor, scores: Tensor, truth: Tensor
) -> Tensor:
    """Return cross-entropy plus a smooth 1 - F1 or, for an absent label, a cost of its tags.

    inputs: (labels, features). scores and truth, which is bool: (labels, images).
    """
    centre, slope, cut = (output[:, None] for output in forward(weights, inputs, torch))
    log_odds = TAIL * ((scores - centre) * slope / TAIL).asinh()
    cross_entropy = binary_cross_entropy_with_logits(log_odds, truth.float())

    threshold = centre + cut.logit() / slope
    tagged = (_TAG_SHARPNESS * (scores - threshold)).sigmoid()
    tags = tagged.sum(1)
    positives = truth.sum(1)
    f1 = 2 * (tagged * truth).sum(1) / (tags + positives + 1e-6)
    # The log minds the first few wrong tags, and the share minds a whole album of them.
    invented = _INVENTION_WEIGHT * tags.log1p() + _FLOODING_WEIGHT * tagged.mean(1)
    errors = torch.where(positives > 0, 1 - f1, invented)
    return cross_entropy + errors.mean()
