"""Which classes train, which validate and which are novel."""

import functools
import json
import re
from collections import Counter
from dataclasses import dataclass
from importlib.resources import files
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np

from fewtag._common.errors import FewtagError, listing
from fewtag.formats.text import read_json_object
from fewtag.labels.names import label_key
from fewtag.labels.table import LabelTable

OPEN_MIC = ("openmic-p1-p2", "openmic-p2-p3", "openmic-p3-p4", "openmic-p4-p1")
_LISTED = ("coco-simon", "coco-laso", "imaterialist")
NAMED = (*_LISTED, *OPEN_MIC)
_PARTS = ("train", "validation", "test")
_SEEDED = re.compile(r"seeded(?:-(\d+))?")


@dataclass(frozen=True)
class Split:
    """Three disjoint lists of labels."""

    name: str
    train: list[str]
    validation: list[str]
    test: list[str]


@functools.cache
def published() -> dict[str, Any]:
    """The papers' splits."""
    return json.loads(files("fewtag.training").joinpath("splits.json").read_bytes())


def choose_split(name: str, table: LabelTable) -> Split:
    labels = sorted(table.labels, key=label_key)
    if name in _LISTED:
        return Split(name, *(published()[name].get(part, []) for part in _PARTS))
    if name in OPEN_MIC:
        places = [published()["openmic"][part] for part in name.split("-")[1:]]
        train, test = ([one for one in labels if one.split("/")[0] in part] for part in places)
        return Split(name, train, [], test)
    if name == "all":
        return Split(name, labels, [], [])
    if seeded := _SEEDED.fullmatch(name):
        order = np.random.default_rng(int(seeded[1] or 0)).permutation(len(labels))
        # The shares of the paper's 50/10/20.
        parts = np.split(order, [round(len(labels) * 5 / 8), round(len(labels) * 6 / 8)])
        return Split(name, *([labels[at] for at in sorted(part)] for part in parts))
    if Path(name).is_file():
        return _read_split(Path(name), table)
    choices = ", ".join([*NAMED, "seeded", "seeded-N", "all"])
    raise FewtagError(f"There is no split {name!r}. Give a JSON file, or one of {choices}.")


def by_exhibition(table: LabelTable) -> LabelTable:
    """Open MIC: name each label `exhibition/label`, as exhibitions may number theirs alike."""
    exhibitions = {code for part in published()["openmic"].values() for code in part}
    listed = []
    for row, present in zip(table.rows, table.present, strict=True):
        named = exhibitions.intersection(re.split("[^a-z]+", row.reference.casefold()))
        if len(named) != 1:
            raise FewtagError(
                f"{row.origin}: the path {row.reference} must name exactly one Open MIC "
                f"exhibition of {', '.join(sorted(exhibitions))}."
            )
        listed.append((row, [f"{min(named)}/{name}" for name in compress(table.labels, present)]))
    return LabelTable.from_lists(listed)


def _read_split(path: Path, table: LabelTable) -> Split:
    document = {key.casefold(): value for key, value in read_json_object(path).items()}
    if not set(document) <= set(_PARTS) or not all(isinstance(v, list) for v in document.values()):
        raise FewtagError(
            f'{path} is not a split. Write {{"train": [...], "validation": [...], "test": [...]}}.'
        )
    parts = [
        list(dict.fromkeys(table.labels[table.vocabulary.column(str(name))] for name in names))
        for names in (document.get(part, []) for part in _PARTS)
    ]
    uses = Counter(name for part in parts for name in part)
    if repeated := [name for name in uses if uses[name] > 1]:
        raise FewtagError(f"{path} puts {listing(repeated)} in two parts. Keep each label in one.")
    return Split(path.name, *parts)
