"""The calibrator: a small network that gives each label its Platt scaling and its cut.

It is trained on episodes. It sees `calibrator_features`, never a picture, so it carries over to
new labels.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from fewtag._common.arrays import Arrays, Floats
from fewtag.core.thresholds import Calibration

LAYERS = 3
OUTPUTS = 3
_LOWEST_CUT = 0.15
_HIGHEST_CUT = 0.6


def calibrate(weights: Arrays, features: Floats) -> Calibration:
    """Return each label's calibration of standard scores, from `features` (labels, features)."""
    return Calibration(*forward(weights, features, np))


def forward(weights: Mapping[str, Any], inputs: Any, library: Any) -> tuple[Any, Any, Any]:
    """Return the centre, slope and cut, each (labels,), for standard scores.

    `library` is NumPy, or in training PyTorch, so that one definition serves both.
    """

    def sigmoid(values: Any) -> Any:
        return (1 + library.tanh(values / 2)) / 2

    values = (inputs - weights["mean"]) / weights["spread"]
    for layer in range(LAYERS):
        values = values @ weights[f"{layer}.weight"] + weights[f"{layer}.bias"]
        if layer < LAYERS - 1:
            values = values * sigmoid(values)  # SiLU
    # Each output is bounded, and at 0 gives a sensible guess.
    centre = library.sinh(1.2 + 3 * library.tanh(values[..., 0] / 3))
    slope = library.exp(0.5 + 2 * library.tanh(values[..., 1] / 2))
    cut = _LOWEST_CUT + (_HIGHEST_CUT - _LOWEST_CUT) * sigmoid(2 * values[..., 2])
    return centre, slope, cut
