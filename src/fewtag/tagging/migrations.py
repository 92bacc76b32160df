"""Bringing the contents of older taggers up to date."""

from typing import Any

import numpy as np

from fewtag._common.arrays import Arrays, nest, unnest
from fewtag.regions.migrations import upgrade_state


def upgrade_tagger(header: dict[str, Any], arrays: Arrays) -> tuple[dict[str, Any], Arrays]:
    """Versions 1 and 2 held one fitted model, and no features to update it from."""
    if header["version"] >= 3:
        return header, arrays
    learned = unnest("learned", arrays)
    given = {key: learned.pop(key) for key in ("given.digests", "given.answers")}
    # They have no checksum. A cut-off download or a failing disk most often leaves zeros.
    finite = all(np.isfinite(array).all() for array in arrays.values())
    if not (finite and given["given.digests"].any(1).all() and learned["calibration.slope"].all()):
        raise ValueError("it holds impossible numbers")
    if header["design"]["method"] == "regions":
        learned = upgrade_state(header["version"], learned)
    columns = {label: column for column, label in enumerate(header["labels"])}
    added: dict[str, Any] = {"groups": {}, "at_most_one": {}, "marks": [], "views": []}
    added |= dict.fromkeys(("detail", "date", "release"))
    added["scorers"] = [{"columns": columns, "checks": header["checks"]}]
    weights = {key: array for key, array in arrays.items() if not key.startswith("learned.")}
    return added | header, weights | given | nest("scorers.0", learned)
