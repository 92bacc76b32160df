"""Bringing what older files hold of the default method up to date."""

import numpy as np

from fewtag._common.arrays import Arrays, nest, unnest
from fewtag.encoders.views import WHOLE
from fewtag.regions.bags import views_to_array

_NO_LABEL = 1.5


def upgrade_state(version: int, learned: Arrays) -> Arrays:
    """A fitted model's state, from the `learned` arrays of a tagger of version 1 to 3."""
    if version == 3:
        return learned
    old, calibration = unnest("method", learned), unnest("calibration", learned)
    state = nest("calibration", {"cut": np.full_like(calibration["centre"], 0.5)} | calibration)
    # Each scale had its centre once for every window.
    firsts = np.concatenate([[True], np.diff(old["centres"], axis=0).any(1)])
    scales = len(old["size_weights" if version > 1 else "name_weights"])
    centres = np.broadcast_to(old["centres"][firsts], (scales, old["centres"].shape[1]))
    for number, one in enumerate(
        [old] if version > 1 else _two_scorers(old | {"centres": centres})
    ):
        state |= nest(
            f"scorers.{number}",
            {
                "view_table": views_to_array((WHOLE,)),
                "whitening.centres": centres,
                "whitening.directions": old["directions"],
                "whitening.shrinkage": old["damping"],
                "probe": one["probe"],
                "competition.rivals": one["rivals"],
                "competition.strength": one["rivalry"].reshape(1),
                "competition.no_label": np.full(1, _NO_LABEL, np.float32),
                "scale_weights": one["size_weights"],
                "whole": one["whole"],
                "offsets": one["offsets"],
            },
        )
    return state


def upgrade_weights(weights: Arrays) -> Arrays:
    """Checkpoints up to version 2 keep their words. Their networks scored another model."""
    kept = {key: weights[key] for key in weights if key.startswith(("concepts.", "calibrator."))}
    words = {key: one for key, one in unnest("lexicon", weights).items() if "." not in key}
    return kept | nest("concepts", words)


def _two_scorers(old: Arrays) -> list[Arrays]:
    """Version 1 pooled names and regions apart, with no competition, and names uncentred."""
    names, zeros = old["names"], np.zeros_like(old["names"])
    alone = {"rivals": zeros @ zeros.T, "rivalry": np.zeros(1, np.float32)}
    by_name = {
        "probe": np.stack([names, zeros]),
        "size_weights": old["name_weights"],
        "whole": zeros,
        "offsets": (old["centres"] @ names.T * old["name_weights"]).sum(0),
    }
    by_region = {"probe": np.stack([zeros, old["regions"]]), "size_weights": old["region_weights"]}
    return [alone | by_name, old | alone | by_region]
