"""The calibrator in training: its memory of episodes, its loss and its optimiser."""

from collections.abc import Iterable, Mapping
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from fewtag._common.arrays import Arrays, nest, unnest
from fewtag.regions.calibrator import LAYERS, forward
from fewtag.training.meta.episodes import Played
from fewtag.training.tensors import to_arrays, to_tensors

_HIDDEN = 48
_REMEMBERED_IMAGES = 384
_LABELS_PER_UPDATE = 128
# With less noise, the network learns to recognise its few training domains.
_INPUT_NOISE = 0.3
_WEIGHT_DECAY = 0.7
_TAG_SHARPNESS = 6.0
_CROSS_ENTROPY_WEIGHT = 2.5
_INVENTION_WEIGHT = 0.09


class CalibratorLearner:
    """Playing an episode costs far more than an update, so updates replay remembered labels."""

    def __init__(self, weights: Arrays) -> None:
        self.weights = to_tensors(weights)
        trained = [one.requires_grad_() for key, one in self.weights.items() if "." in key]
        self.optimiser = torch.optim.AdamW(trained, weight_decay=_WEIGHT_DECAY)
        self.memory: dict[str, Tensor] = {}

    @classmethod
    def untrained(cls, episodes: list[Played], random: np.random.Generator) -> "CalibratorLearner":
        """Its inputs are standardised over `episodes`, which it remembers."""
        inputs = np.concatenate([one.inputs for one in episodes])
        weights = {"mean": inputs.mean(0), "spread": inputs.std(0).clip(0.3)}
        sizes = [inputs.shape[1], *[_HIDDEN] * (LAYERS - 1), 3]
        for layer, shape in enumerate(pairwise(sizes)):
            scale = shape[0] ** -0.5 * (layer < LAYERS - 1)
            weights[f"{layer}.weight"] = scale * random.standard_normal(shape, np.float32)
            weights[f"{layer}.bias"] = np.zeros(shape[1], np.float32)
        learner = cls(weights)
        learner.remember(episodes)
        return learner

    def remember(self, episodes: Iterable[Played]) -> None:
        parts = [self.memory] if self.memory else []
        for one in episodes:
            # The folder is in random order. A short one is repeated.
            images = np.arange(_REMEMBERED_IMAGES) % len(one.scores)
            # Or the labels of a few large episodes would drown the rest.
            share = np.full(len(one.inputs), len(one.inputs) ** -0.5, np.float32)
            scores, truth = one.scores[images].T.astype(np.float32), one.truth[images].T
            arrays: Arrays = {
                "inputs": one.inputs,
                "scores": scores,
                "truth": truth,
                "share": share,
            }
            parts.append(to_tensors(arrays))
        self.memory = {key: torch.cat([one[key] for one in parts]) for key in next(iter(parts), {})}

    def update(self, rate: float, generator: torch.Generator) -> float:
        """One step on remembered labels. Returns its loss."""
        memory = self.memory
        rows = torch.multinomial(memory["share"], _LABELS_PER_UPDATE, True, generator=generator)
        noise = torch.randn(len(rows), len(self.weights["mean"]), generator=generator)
        inputs = memory["inputs"][rows] + _INPUT_NOISE * self.weights["spread"] * noise
        loss = calibration_loss(self.weights, inputs, memory["scores"][rows], memory["truth"][rows])
        self.optimiser.param_groups[0]["lr"] = rate
        self.optimiser.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(self.optimiser.param_groups[0]["params"], 0.5)
        self.optimiser.step()
        return loss.item()

    def snapshot(self) -> Arrays:
        arrays = nest("replay", to_arrays(self.memory))
        for index, moments in self.optimiser.state_dict()["state"].items():
            arrays |= nest(f"moments.{index}", to_arrays(moments))
        return arrays

    def restore(self, arrays: Arrays) -> None:
        self.memory, moments = (to_tensors(unnest(key, arrays)) for key in ("replay", "moments"))
        state = {int(at): unnest(at, moments) for at in {key.split(".")[0] for key in moments}}
        self.optimiser.load_state_dict(self.optimiser.state_dict() | {"state": state})


def calibration_loss(
    weights: Mapping[str, Tensor], inputs: Tensor, scores: Tensor, truth: Tensor
) -> Tensor:
    """Cross-entropy, a smooth F1, and where a label is absent the log of its wrong tags.

    inputs: (labels, features). scores and truth, which is bool: (labels, images).
    """
    centre, slope, cut = (one[:, None] for one in forward(weights, inputs, torch))
    odds = 8 * ((scores - centre) * slope / 8).asinh()
    tagged = (_TAG_SHARPNESS * (scores - centre - cut.logit() / slope)).sigmoid()
    count, shown = tagged.sum(1), truth.sum(1)
    f1 = 2 * (tagged * truth).sum(1) / (count + shown + 1e-6)
    errors = torch.where(shown > 0, 1 - f1, _INVENTION_WEIGHT * count.log1p())
    return (
        _CROSS_ENTROPY_WEIGHT * binary_cross_entropy_with_logits(odds, truth.float())
        + errors.mean()
    )
