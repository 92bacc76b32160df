"""Bringing what older taggers and checkpoints hold up to date."""

from typing import Any

import numpy as np

from fewtag._common.arrays import Arrays, nest, unnest
from fewtag.labels.table import Answer
from fewtag.regions.migrations import upgrade_state
from fewtag.tagging.long_pictures import PartShape

_DOUBT_FROM_UP_TO_3 = 0.2


def upgrade_tagger(header: dict[str, Any], arrays: Arrays) -> tuple[dict[str, Any], Arrays]:
    """Return the header and arrays of a tagger of any version, as this release writes them."""
    version = header["version"]
    if version <= 2:
        header, arrays = _with_scorers(header, arrays)
    if version <= 3:
        header, arrays = _with_kinds_of_answers(header, arrays)
        example_sizes = arrays.get("examples.sizes", np.zeros((0, 2), np.intp))
        header["picture_shape"] = PartShape.of(example_sizes)
        if header["design"]["method"] == "regions":
            arrays = _with_current_states(version, len(header["scorers"]), arrays)
    return header, arrays


def upgrade_model(arrays: Arrays) -> Arrays:
    """Return the arrays with the label count inside the method. Up to version 2 it lay beside."""
    beside = _without("method.", unnest("model", arrays))
    return arrays | nest("model.method", beside)


def _with_scorers(header: dict[str, Any], arrays: Arrays) -> tuple[dict[str, Any], Arrays]:
    """Versions 1 and 2 held one fitted model, and no features to update it from."""
    learned = unnest("learned", arrays)
    given = {key: learned.pop(key) for key in ("given.digests", "given.answers")}
    # They have no checksum. A cut-off download or a failing disk most often leaves zeros.
    finite = all(np.isfinite(array).all() for array in arrays.values())
    if not (finite and given["given.digests"].any(1).all() and learned["calibration.slope"].all()):
        raise ValueError("it holds impossible numbers")

    columns = {label: column for column, label in enumerate(header["labels"])}
    defaults: dict[str, Any] = {
        "groups": {},
        "at_most_one": {},
        "marks": [],
        "views": [],
        "detail": None,
        "date": None,
        "release": None,
        "scorers": [{"columns": columns, "checks": header["checks"]}],
    }
    weights = _without("learned.", arrays)
    return defaults | header, weights | given | nest("scorers.0", learned)


def _with_kinds_of_answers(header: dict[str, Any], arrays: Arrays) -> tuple[dict[str, Any], Arrays]:
    """Up to version 3, every answer counted as volunteered, and no label was the unusual one."""
    shape = (len(arrays["given.digests"]), len(header["labels"]))
    answers = arrays["given.answers"].reshape(shape)
    added: Arrays = {
        "given.asked": np.zeros(shape, bool),
        "given.unlabelled": (answers == Answer.NO).all(1),
    }
    defaults = {"unusual": None, "false_rejects": None, "doubt_from": _DOUBT_FROM_UP_TO_3}
    return defaults | header, arrays | added


def _with_current_states(version: int, scorers: int, arrays: Arrays) -> Arrays:
    upgraded = _without("scorers.", arrays)
    for number in range(scorers):
        state = unnest(f"scorers.{number}", arrays)
        upgraded |= nest(f"scorers.{number}", upgrade_state(version, state))
    return upgraded


def _without(prefix: str, arrays: Arrays) -> Arrays:
    return {key: array for key, array in arrays.items() if not key.startswith(prefix)}
