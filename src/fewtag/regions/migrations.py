"""Bringing what older files hold of the default method up to date."""

import numpy as np

from fewtag._common.arrays import Arrays, Floats, nest, unnest
from fewtag.encoders.views import WHOLE
from fewtag.regions.bags import views_to_array
from fewtag.regions.calibrator_features import FEATURES
from fewtag.regions.correction import Correction
from fewtag.regions.state import to_state

_NO_LABEL_UP_TO_2 = 1.5
# The calibrator's inputs in checkpoints of version 3, in their order.
_FEATURES_OF_3 = [
    "quantile 0.03",
    "quantile 0.15",
    "quantile 0.35",
    "quantile 0.5",
    "quantile 0.65",
    "quantile 0.8",
    "quantile 0.9",
    "quantile 0.96",
    "quantile 0.99",
    "quantile 1.0",
    "skew",
    "Otsu's cut",
    "smallness",
    "share from the folder",
    "yes: any",
    "yes: count",
    "yes: mean",
    "yes: spread",
    "yes: log share above",
    "no: any",
    "no: count",
    "no: mean",
    "no: spread",
    "no: log share above",
    "firm no: any",
    "firm no: count",
    "firm no: mean",
    "firm no: spread",
    "firm no: log share above",
    "yes: only one",
    "yes: lowest",
    "no: highest",
    "out-of-fold AUC",
    "the fixed rule's cut",
    "the cut of Lee and Liu",
    "mixture: log odds",
    "mixture: upper mean",
    "mixture: log variance",
    "mixture: crossing",
    "softmax weight",
    "cut if exclusive",
    "name: readable",
    "name: posterior",
    "name: cosine at depth 0.0",
    "name: margin at depth 0.0",
    "name: cosine at depth 0.03",
    "name: margin at depth 0.03",
    "name: cosine at depth 0.1",
    "name: margin at depth 0.1",
    "name: cosine at depth 0.3",
    "name: margin at depth 0.3",
    "name: cosine at depth 0.7",
    "name: margin at depth 0.7",
    "name: cosine at best",
    "name: margin at best",
    "name: cosine in the examples",
    "name: margin in the examples",
    "names: mean margin at the top",
    "yes: distance to the folder",
    "yes: distance to the best ranked",
    "yes: median distance",
]
# Those that are no longer measured, each with the most similar of today's.
_STAND_INS = {
    "quantile 0.03": "quantile 0.15",
    "quantile 0.35": "quantile 0.5",
    "quantile 0.65": "quantile 0.8",
    "quantile 0.9": "quantile 0.96",
    "quantile 0.99": "quantile 1.0",
    "yes: any": "yes: count",
    "no: any": "no: count",
    "firm no: any": "firm no: count",
    "yes: median distance": "yes: distance to the folder",
    "name: cosine at best": "name: cosine from 0.0",
    "name: cosine at depth 0.0": "name: cosine from 0.0",
    "name: cosine at depth 0.03": "name: cosine from 0.02",
    "name: cosine at depth 0.1": "name: cosine from 0.08",
    "name: cosine at depth 0.3": "name: cosine from 0.25",
    "name: cosine at depth 0.7": "name: cosine from 0.6",
    "name: margin at best": "name: margin at depth 0.0",
    "name: margin at depth 0.03": "name: whole margin from 0.02",
    "name: margin at depth 0.1": "name: whole margin from 0.08",
    "name: margin at depth 0.3": "name: whole margin from 0.25",
    "name: margin at depth 0.7": "name: whole margin from 0.6",
}


def upgrade_state(version: int, state: Arrays) -> Arrays:
    """Return a fitted model's state, from that in a tagger of version 1 to 3."""
    if version <= 2:
        state = _state_of_version_3(version, state)
    return _state_of_version_4(state)


def upgrade_weights(weights: Arrays, current_calibrator: Arrays) -> Arrays:
    """Return the concept bank and the calibrator that a checkpoint of any version holds.

    Checkpoints up to version 2 keep their words. Their networks scored another model.
    """
    upgraded = {}
    for key, array in weights.items():
        if key.startswith(("concepts.", "calibrator.")):
            upgraded[key] = array
    for key, array in unnest("lexicon", weights).items():
        if "." not in key:
            upgraded[f"concepts.{key}"] = array
    if len(upgraded.get("calibrator.mean", ())) == len(_FEATURES_OF_3):
        old = unnest("calibrator", upgraded)
        upgraded |= nest("calibrator", _first_layer_of_version_4(old, current_calibrator))
    return upgraded


def _first_layer_of_version_4(old: Arrays, current: Arrays) -> Arrays:
    """A stand-in takes over an old feature's weights. New features are standardised as today."""
    weight = with_current_features(old["0.weight"], 0)
    for feature, stand_in in _STAND_INS.items():
        weight[FEATURES.index(stand_in)] += old["0.weight"][_FEATURES_OF_3.index(feature)]
    return {
        "mean": with_current_features(old["mean"], current["mean"]),
        "spread": with_current_features(old["spread"], current["spread"]),
        "0.weight": weight,
    }


def with_current_features(rows: Floats, fill: float | Floats) -> Floats:
    """Return `rows` (features of version 3, ...) with a row for each of today's features.

    The new features get `fill`.
    """
    upgraded = np.empty((len(FEATURES), *rows.shape[1:]), rows.dtype)
    upgraded[:] = fill
    for place, feature in enumerate(FEATURES):
        if feature in _FEATURES_OF_3:
            upgraded[place] = rows[_FEATURES_OF_3.index(feature)]
    return upgraded


def _state_of_version_4(old: Arrays) -> Arrays:
    """Up to version 3, a scorer whitened each window, and had a direction for the whole picture."""
    state = dict(old)
    count = len({key.partition(".")[0] for key in unnest("scorers", old)})
    correction = Correction.zero([old[f"scorers.{number}.probe"] for number in range(count)])
    for number in range(count):
        prefix = f"scorers.{number}"
        directions = state.pop(f"{prefix}.whitening.directions")
        shrinkage = state.pop(f"{prefix}.whitening.shrinkage")
        text, visual = state[f"{prefix}.probe"]
        whitened_visual = visual - (visual @ directions * shrinkage) @ directions.T
        state[f"{prefix}.probe"] = np.stack([text, whitened_visual])
        state[f"{prefix}.discounted"] = directions * np.sqrt(1 - (1 - shrinkage) ** 2)
        state[f"{prefix}.centres"] = state.pop(f"{prefix}.whitening.centres")
        on_whole = state.pop(f"{prefix}.whole") * old["calibration.slope"][:, None]
        correction.directions[number][0] = on_whole
    return state | nest("correction", to_state(correction))


def _state_of_version_3(version: int, learned: Arrays) -> Arrays:
    """Versions 1 and 2 had one view, and cut at 0.5."""
    old = unnest("method", learned)
    calibration = unnest("calibration", learned)
    state = nest("calibration", {"cut": np.full_like(calibration["centre"], 0.5)} | calibration)

    # Each scale had its centre once for every window.
    starts_a_scale = np.concatenate([[True], np.diff(old["centres"], axis=0).any(1)])
    scales = len(old["size_weights" if version > 1 else "name_weights"])
    centres = np.broadcast_to(old["centres"][starts_a_scale], (scales, old["centres"].shape[1]))
    scorers = [old] if version > 1 else _scorers_of_version_1(old | {"centres": centres})
    for number, scorer in enumerate(scorers):
        arrays = {
            "view_table": views_to_array((WHOLE,)),
            "whitening.centres": centres,
            "whitening.directions": old["directions"],
            "whitening.shrinkage": old["damping"],
            "probe": scorer["probe"],
            "competition.rivals": scorer["rivals"],
            "competition.strength": scorer["rivalry"].reshape(1),
            "competition.no_label": np.full(1, _NO_LABEL_UP_TO_2, np.float32),
            "scale_weights": scorer["size_weights"],
            "whole": scorer["whole"],
            "offsets": scorer["offsets"],
        }
        state |= nest(f"scorers.{number}", arrays)
    return state


def _scorers_of_version_1(old: Arrays) -> list[Arrays]:
    """Version 1 pooled names and regions apart, with no competition, and names uncentred."""
    names = old["names"]
    zeros = np.zeros_like(names)
    no_competition = {"rivals": zeros @ zeros.T, "rivalry": np.zeros(1, np.float32)}
    by_name = {
        "probe": np.stack([names, zeros]),
        "size_weights": old["name_weights"],
        "whole": zeros,
        "offsets": (old["centres"] @ names.T * old["name_weights"]).sum(0),
    }
    by_region = {"probe": np.stack([zeros, old["regions"]]), "size_weights": old["region_weights"]}
    return [no_competition | by_name, old | no_competition | by_region]
