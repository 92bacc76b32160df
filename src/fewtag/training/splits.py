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

PARTS = ("train", "validation", "test")
OPEN_MIC = ("openmic-p1-p2", "openmic-p2-p3", "openmic-p3-p4", "openmic-p4-p1")
_LISTS_OF_CLASSES = ("coco-simon", "coco-laso", "imaterialist")
PUBLISHED_SPLITS = (*_LISTS_OF_CLASSES, *OPEN_MIC)
# As in the 50/10/20 split of Simon et al. 2022.
_TRAINING_SHARE = 5 / 8
_VALIDATION_SHARE = 1 / 8


@dataclass(frozen=True)
class Split:
    """Three disjoint lists of labels."""

    name: str
    train: list[str]
    validation: list[str]
    test: list[str]


@functools.cache
def published() -> dict[str, Any]:
    """Return the papers' lists of classes, and the exhibitions in each part of Open MIC."""
    return json.loads(files("fewtag.training").joinpath("splits.json").read_bytes())


def choose_split(name: str, table: LabelTable) -> Split:
    """Return the split of the table's labels that `--split` names."""
    labels = sorted(table.labels, key=label_key)
    if name in _LISTS_OF_CLASSES:
        classes = published()[name]
        return Split(name, classes["train"], classes.get("validation", []), classes["test"])
    if name in OPEN_MIC:
        _, training_part, test_part = name.split("-")
        training_labels = _labels_in_part(labels, training_part)
        return Split(name, training_labels, [], _labels_in_part(labels, test_part))
    if name == "all":
        return Split(name, labels, [], [])
    seeded = re.fullmatch(r"seeded(?:-(\d+))?", name)
    if seeded:
        return _random_split(name, labels, seed=int(seeded[1] or 0))
    if Path(name).is_file():
        return _read_split(Path(name), table)
    choices = ", ".join([*PUBLISHED_SPLITS, "seeded", "seeded-N", "all"])
    raise FewtagError(f"There is no split {name!r}. Give a JSON file, or one of {choices}.")


def prefix_with_exhibition(table: LabelTable) -> LabelTable:
    """Name each label of Open MIC `exhibition/label`, as exhibitions may number theirs alike."""
    exhibitions: set[str] = set()
    for part in published()["openmic"].values():
        exhibitions.update(part)

    labelled_rows = []
    for row, present in zip(table.rows, table.present, strict=True):
        words_of_path = re.split("[^a-z]+", row.reference.casefold())
        named = exhibitions.intersection(words_of_path)
        if len(named) != 1:
            raise FewtagError(
                f"{row.origin}: the path {row.reference} must name exactly one Open MIC "
                f"exhibition of {', '.join(sorted(exhibitions))}."
            )
        exhibition = named.pop()
        labels = [f"{exhibition}/{label}" for label in compress(table.labels, present)]
        labelled_rows.append((row, labels))
    return LabelTable.from_lists(labelled_rows)


def _labels_in_part(labels: list[str], part: str) -> list[str]:
    """Return the labels whose exhibition belongs to a part of Open MIC, such as "p1"."""
    exhibitions = published()["openmic"][part]
    return [label for label in labels if label.split("/")[0] in exhibitions]


def _random_split(name: str, labels: list[str], seed: int) -> Split:
    order = np.random.default_rng(seed).permutation(len(labels))
    end_of_training = round(len(labels) * _TRAINING_SHARE)
    end_of_validation = round(len(labels) * (_TRAINING_SHARE + _VALIDATION_SHARE))
    parts = []
    for indices in np.split(order, [end_of_training, end_of_validation]):
        parts.append([labels[index] for index in sorted(indices)])
    return Split(name, *parts)


def _read_split(path: Path, table: LabelTable) -> Split:
    parts: dict[str, list[str]] = {part: [] for part in PARTS}
    for key, names in read_json_object(path).items():
        if key.casefold() not in PARTS or not isinstance(names, list):
            raise FewtagError(
                f"{path} is not a split. "
                'Write {"train": [...], "validation": [...], "test": [...]}.'
            )
        # The table's own spelling, so that two spellings of a label count as one.
        labels = [table.labels[table.vocabulary.column(str(name))] for name in names]
        parts[key.casefold()] = list(dict.fromkeys(labels))

    uses = Counter(parts["train"] + parts["validation"] + parts["test"])
    repeated = [label for label in uses if uses[label] > 1]
    if repeated:
        raise FewtagError(f"{path} puts {listing(repeated)} in two parts. Keep each label in one.")
    return Split(path.name, **parts)
