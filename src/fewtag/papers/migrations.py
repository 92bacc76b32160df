"""Bringing what earlier releases stored of the papers' methods up to date.

These go by what is missing, and not by a file's version: an old tagger that was opened and saved
again has a new version number, but may hold the old arrays.
"""

from collections.abc import Sequence

import numpy as np

from fewtag._common.arrays import Arrays, nest, unnest

# The relation and propagation networks of checkpoints 1 and 2 lack this weight.
_LATER_WEIGHT = "log_frequency_weight"
_OLD_PROPAGATION_STATE = {"centre", "nodes", "values"}


def upgrade_weights(weights: Arrays, initial_weights: Arrays) -> Arrays:
    """Return a method's stored `weights`, with the initial value of one that came later."""
    if _LATER_WEIGHT in initial_weights and _LATER_WEIGHT not in weights:
        return weights | {_LATER_WEIGHT: initial_weights[_LATER_WEIGHT]}
    return weights


def upgrade_fitted_state(state: Arrays) -> Arrays:
    """Return the state of a fitted model, with what taggers 1 and 2 left unsaid."""
    state = dict(state)
    if "calibration.cut" not in state:
        state["calibration.cut"] = np.full_like(state["calibration.centre"], 0.5)
    if set(unnest("method", state)) == _OLD_PROPAGATION_STATE:
        # Its values were no square roots, so its scores must not be squared.
        state["method.power"] = np.ones((), np.float32)
    return state


def upgrade_snapshot(snapshot: Arrays, parameter_names: Sequence[str]) -> Arrays:
    """Return a learner's snapshot with Adam's moments under their parameters' names.

    Training state 1 numbered them: the method's own first, then each count's, then the encoder's.
    """
    names = [name for name in parameter_names if name != f"method.{_LATER_WEIGHT}"]
    names.sort(key=_position_in_version_1)
    snapshot = dict(snapshot)
    for number, name in enumerate(names):
        moments = unnest(f"adam.{number}", snapshot)
        snapshot |= nest(f"moments.{name}", moments)
    return snapshot


def _position_in_version_1(parameter_name: str) -> int:
    for position, prefix in enumerate(["method.count.", "method.open_count.", "network."], 1):
        if parameter_name.startswith(prefix):
            return position
    return 0
