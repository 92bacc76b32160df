"""Penalised linear models with weighted examples, one for each label."""

import numpy as np

from fewtag._common.arrays import Floats, logit

# The constant input. The larger it is, the less the penalty holds the intercept back.
_INTERCEPT = 2.0
_MOST_ITERATIONS = 100
_SETTLED = 1e-3


def ridge(inputs: Floats, targets: Floats, weights: Floats, penalty: float) -> Floats:
    """The direction (labels, dim) that best gives each label's targets.

    inputs: (examples, labels, dim). targets, weights: (examples, labels).
    """
    directions = np.zeros(inputs.shape[1:], inputs.dtype)
    for label, used in enumerate(weights.T > 0):
        roots = np.sqrt(weights[used, label])
        rows = inputs[used, label] * roots[:, None]
        gram = rows @ rows.T + penalty * np.eye(len(rows))
        directions[label] = np.linalg.solve(gram, targets[used, label] * roots) @ rows
    return directions


def logistic_correction(
    inputs: Floats, targets: Floats, weights: Floats, logits: Floats, penalty: float
) -> Floats:
    """Directions (problems, labels, dim) that correct `logits`, by penalised logistic regression.

    inputs: (examples, dim); targets, logits: (examples, labels).
    weights: (problems, examples, labels).
    """
    if not weights.any():
        return np.zeros((len(weights), targets.shape[1], inputs.shape[1]), inputs.dtype)
    padded = np.pad(inputs, [(0, 0), (0, 1)], constant_values=_INTERCEPT)
    left, lengths, right = np.linalg.svd(padded, full_matrices=False)
    # In the span of the inputs, with each axis scaled by its largest curvature, few steps do.
    curvatures = (lengths**2 / 4 * weights.max() + penalty)[:, None]
    axes, known = left * lengths, weights.sum(1, keepdims=True)
    rate = ((targets * weights).sum(1, keepdims=True) + 0.5) / (known + 1)
    start = logits - (logits * weights).sum(1, keepdims=True) / known.clip(1e-6) + logit(rate)
    point = ahead = np.zeros((len(weights), len(lengths), targets.shape[1]), inputs.dtype)
    since_restart = np.zeros_like(point[:, :1])
    # Nesterov's descent, with restarts. Importing SciPy's optimiser takes longer than all of it.
    for _ in range(_MOST_ITERATIONS):
        errors = (1 + np.tanh((start + axes @ ahead) / 2)) / 2 - targets
        step = (axes.T @ (errors * weights) + penalty * ahead) / curvatures
        moved = ahead - step - point
        point = point + moved
        if np.abs(step * lengths[:, None]).max() < _SETTLED:
            break
        downhill = (step * curvatures * moved).sum(1, keepdims=True) < 0
        since_restart = (since_restart + 1) * downhill
        ahead = point + moved * since_restart / (since_restart + 3)
    return point.swapaxes(1, 2) @ right[:, :-1]
