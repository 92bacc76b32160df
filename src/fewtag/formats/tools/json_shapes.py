"""Telling from its shape which format a .json file is in."""

from pathlib import Path
from typing import Any

import msgspec
from msgspec import Raw

from fewtag._common.errors import FewtagError, listing
from fewtag.formats.jsonl import is_lines
from fewtag.formats.tables.cells import is_file_name
from fewtag.formats.text import NoLabelsError, read_json
from fewtag.formats.tools import label_studio_exports

_SAMPLE = 20
# Only the top level is parsed, which is quick however large the file is.
_TOP_LEVEL: Any = dict[str, Raw] | list[Raw] | str | float | bool | None


def format_of_json(path: Path) -> str:
    """Return the name of the format. The error for an unknown shape says what the file holds."""
    if is_lines(path):
        return "jsonl"
    document = read_json(path, _TOP_LEVEL, "a label file", check_keys=False)
    if isinstance(document, list):
        items = [msgspec.json.decode(item) for item in document[:_SAMPLE]]
        if not all(isinstance(item, dict) for item in items):
            raise _unknown_shape(path, f"a list that starts with {str(items[0])[:60]}")
        return "label-studio" if label_studio_exports.are_tasks(items) else "jsonl"
    if not isinstance(document, dict):
        raise _unknown_shape(path, "a single value")

    kind = _format_of_object(document)
    if kind:
        return kind
    description = f"an object with the keys {listing(map(repr, document)) or 'left out'}"
    if _is_from_via(document):
        description += ", as VIA writes. Export COCO from VIA"
    raise _unknown_shape(path, description)


def _format_of_object(document: dict[str, Raw]) -> str | None:
    keys = set(document)
    if {"shapes", "imagePath"} <= keys:
        return "labelme"
    if "categories" in keys and ("images" in keys or "annotations" in keys):
        return "coco"
    if "annotations" in keys and _mentions(document["annotations"], "labelId", "label_id"):
        return "imaterialist"
    if keys in ({"labels"}, {"classes", "labels"}) and _first_byte(document["labels"]) == b"{":
        return "fiftyone"
    if _is_from_via(document):
        return None
    first_keys = list(document)[:_SAMPLE]
    if any(map(is_file_name, first_keys)):
        return "jsonl"

    # What is left is {label: images}.
    items = []
    for key in first_keys:
        if _first_byte(document[key]) != b"[":
            return None
        items += msgspec.json.decode(document[key])[:_SAMPLE]
    return "jsonl" if items and all(map(is_file_name, items)) else None


def _is_from_via(document: dict[str, Raw]) -> bool:
    """Return whether the VGG Image Annotator wrote it."""
    for key in list(document)[:_SAMPLE]:
        if key.startswith("_via_") or _mentions(document[key], "regions"):
            return True
    return False


def _first_byte(value: Raw) -> bytes:
    return bytes(memoryview(value)[:1])


def _mentions(value: Raw, *keys: str) -> bool:
    """Return whether one of the keys stands near the start of a value."""
    start = bytes(memoryview(value)[:2000])
    return any(f'"{key}"'.encode() in start for key in keys)


def _unknown_shape(path: Path, description: str) -> FewtagError:
    return NoLabelsError(
        f"{path} holds {description}. fewtag reads COCO, labelme, Label Studio, FiftyOne's "
        'labels.json, a list of records, and {"a.jpg": ["cat"]}.'
    )
