"""Penalised linear models with weighted examples, one for each label."""

import numpy as np

from fewtag._common.arrays import Floats, logit, sigmoid

# The constant input. The larger it is, the less the penalty holds the intercept back.
_INTERCEPT = 2.0
_MOST_ITERATIONS = 40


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
    from scipy.optimize import minimize  # A saved tagger should not wait for this import.

    padded = np.pad(inputs, [(0, 0), (0, 1)], constant_values=_INTERCEPT)
    left, lengths, right = np.linalg.svd(padded, full_matrices=False)
    # In the span of the inputs, with each axis scaled to its curvature, few steps are needed.
    steps = (1 / np.sqrt(lengths**2 / 4 + penalty))[:, None]
    axes, known = left * lengths, weights.sum(1, keepdims=True)
    rate = ((targets * weights).sum(1, keepdims=True) + 0.5) / (known + 1)
    start = logits - (logits * weights).sum(1, keepdims=True) / known.clip(1e-6) + logit(rate)
    shape = (len(weights), len(lengths), targets.shape[1])

    def loss(flat: Floats) -> tuple[float, Floats]:
        point = flat.reshape(shape).astype(inputs.dtype) * steps
        odds = start + axes @ point
        value = (weights * (np.logaddexp(0, odds) - targets * odds)).sum(dtype=np.float64)
        slope = axes.T @ ((sigmoid(odds) - targets) * weights) + penalty * point
        return value + penalty * (point**2).sum() / 2, (slope * steps).ravel().astype(np.float64)

    options = {"maxiter": _MOST_ITERATIONS, "maxcor": 5, "ftol": 1e-6}
    found = minimize(loss, np.zeros(np.prod(shape)), jac=True, method="L-BFGS-B", options=options)
    return (found.x.reshape(shape).astype(inputs.dtype) * steps).swapaxes(1, 2) @ right[:, :-1]
