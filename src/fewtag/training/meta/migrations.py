"""Resuming the calibrator's training from a training state of version 2."""

from fewtag._common.arrays import Arrays
from fewtag.regions.migrations import with_current_features


def upgrade_snapshot(arrays: Arrays, calibrator: Arrays) -> Arrays:
    """Return the snapshot with today's features. `calibrator` has been upgraded already."""
    inputs = arrays.get("replay.inputs")
    if inputs is None or inputs.shape[1] == len(calibrator["mean"]):
        return arrays
    upgraded = dict(arrays)
    upgraded["replay.inputs"] = with_current_features(inputs.T, calibrator["mean"][:, None]).T
    # The optimiser's moments of the first layer have a row for each feature too.
    for key, array in arrays.items():
        if key.startswith("moments.") and array.ndim == 2 and len(array) == inputs.shape[1]:
            upgraded[key] = with_current_features(array, 0)
    return upgraded
