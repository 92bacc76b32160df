"""Bringing the contents of older stored files up to date."""

from typing import Any

import torch

from fewtag._common.storage import Tensors, nest, unnest


def upgrade_tagger(header: dict[str, Any], tensors: Tensors) -> tuple[dict[str, Any], Tensors]:
    if header["version"] > 1:
        return header, tensors
    if header["design"]["method"] == "regions":
        old = unnest("learned.method", tensors)
        kept = {key: one for key, one in tensors.items() if not key.startswith("learned.method.")}
        tensors = kept | nest("learned.method", _regions_from_version_1(old))
    return header | {"groups": {}}, tensors


def _regions_from_version_1(old: Tensors) -> Tensors:
    """Names and regions were pooled apart and had no rivals: two channels for each label."""
    names, regions, zeros = old["names"], old["regions"], torch.zeros_like(old["names"])
    # Names met the windows before centring. Each window size has one centre, in a run of rows.
    centres = old["centres"].unique_consecutive(dim=0).expand(len(old["name_weights"]), -1)
    return {key: old[key] for key in ("centres", "directions", "damping", "whole")} | {
        "probe": torch.stack([torch.cat([names, zeros]), torch.cat([zeros, regions])]),
        "rivals": torch.zeros(2 * len(names), 2 * len(names)),
        "rivalry": torch.tensor(0.0),
        "size_weights": torch.cat([old["name_weights"], old["region_weights"]], 1),
        "offsets": old["offsets"] + (centres @ names.T * old["name_weights"]).sum(0),
    }
