"""Telling from its shape which format a .json file is in."""

from pathlib import Path
from typing import Any

import msgspec
from msgspec import Raw

from fewtag._common.errors import listing
from fewtag.formats.jsonl import is_lines
from fewtag.formats.tables.grid import is_file_name
from fewtag.formats.text import NoLabelsError, read_json
from fewtag.formats.tools import label_studio

_SAMPLE = 20
_OUTLINE: Any = dict[str, Raw] | list[Raw] | str | float | bool | None


def format_of_json(path: Path) -> str:
    if is_lines(path):
        return "jsonl"
    document = read_json(path, _OUTLINE, "a label file")
    if isinstance(document, list):
        first = [msgspec.json.decode(one) for one in document[:_SAMPLE]]
        if all(isinstance(one, dict) for one in first):
            return "label-studio" if label_studio.is_export(first) else "jsonl"
        seen = f"a list that starts with {str(first[0])[:60]}"
    elif isinstance(document, dict):
        if kind := _of_object(document):
            return kind
        seen = f"an object with the keys {listing(map(repr, document)) or 'left out'}"
        if any(key.startswith("_via_") or _has(document[key], "regions") for key in document):
            seen += ", as VIA writes. Export COCO from VIA"
    else:
        seen = "a single value"
    raise NoLabelsError(
        f"{path} holds {seen}. fewtag reads COCO, labelme, Label Studio, FiftyOne's labels.json, "
        'a list of records, and {"a.jpg": ["cat"]}.'
    )


def _of_object(document: dict[str, Raw]) -> str | None:
    keys = list(document)[:_SAMPLE]
    if {"shapes", "imagePath"} <= set(document):
        return "labelme"
    if "categories" in document and not {"images", "annotations"}.isdisjoint(document):
        return "coco"
    if "annotations" in document and _has(document["annotations"], "labelId", "label_id"):
        return "imaterialist"
    if {"classes", "labels"} >= set(document) >= {"labels"} and _starts(document["labels"], b"{"):
        return "fiftyone"
    if any(_has(document[key], "regions") for key in keys):
        return None
    if any(map(is_file_name, keys)):
        return "jsonl"
    lists = [msgspec.json.decode(document[key]) for key in keys if _starts(document[key], b"[")]
    names = [name for one in lists for name in one[:_SAMPLE]]
    by_label = names and len(lists) == len(keys) and all(map(is_file_name, names))
    return "jsonl" if by_label else None


def _starts(value: Raw, mark: bytes) -> bool:
    return bytes(memoryview(value)[:1]) == mark


def _has(value: Raw, *keys: str) -> bool:
    head = bytes(memoryview(value)[:2000])
    return any(f'"{key}"'.encode() in head for key in keys)
