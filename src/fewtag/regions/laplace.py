"""Bayesian logistic regression by Laplace's method, in the form of a Gaussian process.

The log odds of a yes are a prior's, plus features times weights that have a standard normal prior.
There are far fewer answers than features, so all work is on the kernel of the answers
(Rasmussen and Williams 2006, chapter 3).
"""

import numpy as np

from fewtag._common.arrays import Floats, Mask, sigmoid

_MOST_STEPS = 50
_LONGEST_STEP = 2.0
_SETTLED = 1e-3
_LEAST_CURVATURE = 1e-6


def fit_weights(features: Floats, prior: Floats, yes: Mask) -> tuple[Floats, Floats]:
    """Return the posterior's mode (features,), and each answer's log odds had it been left out.

    features: (answers, features). prior: (answers,), log odds. yes: (answers,).
    """
    kernel = (features @ features.T).astype(np.float64)
    coefficients = np.zeros(len(yes))
    for _ in range(_MOST_STEPS):
        shifts = kernel @ coefficients
        chances = sigmoid(prior + shifts)
        noise = 1 / curvature(chances)
        # Newton's step is a regression on these targets, each with its own noise.
        targets = shifts + (yes - chances) * noise
        inverse = np.linalg.inv(kernel + np.diag(noise))
        step = inverse @ targets - coefficients
        longest = np.abs(kernel @ step).max()
        coefficients += step * _LONGEST_STEP / max(longest, _LONGEST_STEP)
        if longest < _SETTLED:
            break
    # That regression has a closed form for leaving one out (the same book, equation 5.12).
    left_out = prior + targets - inverse @ targets / inverse.diagonal()
    return coefficients @ features, left_out


def curvature(chances: Floats) -> Floats:
    """Return how much an answer tells about its log odds: most where its chance is a half."""
    return (chances * (1 - chances)).clip(_LEAST_CURVATURE)


def posterior_covariance(kernel: Floats, answered: Mask, chances: Floats) -> Floats:
    """Return the covariance (pictures, pictures) of the log odds, once some are `answered`.

    answered, chances: (pictures,).
    """
    with_answered = kernel[:, answered]
    noise = np.diag(1 / curvature(chances[answered]))
    explained = with_answered @ np.linalg.solve(with_answered[answered] + noise, with_answered.T)
    return kernel - explained
