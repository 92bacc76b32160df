"""The calibrator: a small network, trained on episodes, that gives each label its Platt scaling
and its cut. It sees `calibrator_features`, never a picture, so it carries over to new labels.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from fewtag._common.arrays import Arrays, Floats
from fewtag.core.thresholds import Calibration

LAYERS = 3
_CUTS = (0.15, 0.6)


def calibrate(weights: Arrays, inputs: Floats, background: Floats) -> Calibration:
    """`inputs` is (labels, features), and `background` holds the scores (images, labels)."""
    centre, slope, cut = forward(weights, inputs, np)
    mean, spread = background.mean(0), background.std(0).clip(1e-6)
    return Calibration(mean + centre * spread, slope / spread, cut)


def inputs_of(features: Mapping[str, Floats]) -> Floats:
    """(labels, features). Far-off values are drawn in."""
    return np.arcsinh(np.stack(list(features.values()), 1)).astype(np.float32)


def forward(weights: Mapping[str, Any], inputs: Any, library: Any) -> tuple[Any, Any, Any]:
    """The centre, slope and cut, each (..., labels), for standard scores.

    `library` is NumPy, or in training PyTorch, so that one definition serves both.
    """
    values = (inputs - weights["mean"]) / weights["spread"]
    for layer in range(LAYERS):
        values = values @ weights[f"{layer}.weight"] + weights[f"{layer}.bias"]
        if layer < LAYERS - 1:
            values = values * (1 + library.tanh(values / 2)) / 2  # SiLU
    low, high = _CUTS
    centre = library.sinh(1.2 + 3 * library.tanh(values[..., 0] / 3))
    slope = library.exp(0.5 + 2 * library.tanh(values[..., 1] / 2))
    return centre, slope, low + (high - low) * (1 + library.tanh(values[..., 2])) / 2
