"""Label Studio: its JSON and JSON-MIN exports in, and tasks with predictions out."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlsplit

from lxml import etree

from fewtag._common.errors import FewtagError, first_line, listing
from fewtag._common.files import replacing
from fewtag.formats.grid import is_file_name, role_of
from fewtag.formats.markup import xml_text
from fewtag.formats.reading import Reading
from fewtag.formats.text import read_json, reference_to, row_at, writing
from fewtag.labels.names import label_key
from fewtag.labels.results import Result
from fewtag.labels.table import Answer, Entry, LabelTable

_EXPORT_FIELDS = ("id", "annotator", "annotation_id", "created_at", "updated_at", "lead_time")
_CONTROL = "tags"


def is_export(tasks: list[dict[str, Any]]) -> bool:
    return any(isinstance(task.get("data"), dict) or "annotation_id" in task for task in tasks)


def read_table(path: Path, reading: Reading) -> LabelTable:
    """Predictions are not truth. Where annotations of a task differ, the label is unknown."""
    tasks = read_json(path, list[dict[str, Any]], "a Label Studio export")
    entries, folder = [], path.resolve().parent
    try:
        fields = _label_fields(tasks, path, reading)
        for number, task in enumerate(tasks, 1):
            origin = f"{path}, task {task.get('id', number)}"
            data = task["data"] if isinstance(task.get("data"), dict) else task
            if data is task:
                opinions = [[name for key in fields for name in _minimal(task.get(key))]]
                opinions = opinions if task.get("annotation_id") else []
            else:
                done = [
                    one for one in task.get("annotations") or [] if not one.get("was_cancelled")
                ]
                opinions = [
                    [name for part in one["result"] for name in _chosen(part.get("value", {}))]
                    for one in done
                ]
            if opinions:
                entries.append((row_at(folder, origin, _image(data, origin, reading)), opinions))
    except (AttributeError, KeyError, TypeError) as error:
        raise FewtagError(f"{path} is no Label Studio export (at {first_line(error)}).") from error
    if not entries:
        raise FewtagError(f"{path} has no annotations, and predictions are not truth. Submit some.")
    by_image: dict[Path, Any] = {}
    for row, opinions in entries:
        by_image.setdefault(row.image, (row, []))[1].extend(opinions)
    return LabelTable.from_entries(_agreed(*one) for one in by_image.values())


def config_path(path: Path) -> Path:
    return path.with_suffix(".config.xml")


def write_results(path: Path, labels: Sequence[str], results: Iterable[Result]) -> None:
    """Converted labels become annotations. Whatever has scores becomes a prediction."""
    view = etree.Element("View")
    etree.SubElement(view, "Image", name="image", value="$image")
    choices = etree.SubElement(view, "Choices", name=_CONTROL, toName="image", choice="multiple")
    for name in labels:
        if name.startswith("$"):
            raise FewtagError(
                f"Label Studio would take the label {name!r} for a variable. Rename it."
            )
        etree.SubElement(choices, "Choice", value=xml_text(name))
    folder = path.resolve().parent
    with writing(path) as file:
        file.write("[")
        for number, result in enumerate(one for one in results if not one.error):
            file.write(",\n" if number else "\n")
            file.write(json.dumps(_task(result, folder), ensure_ascii=False))
        file.write("\n]\n")
    with replacing(config_path(path)) as scratch:
        scratch.write_bytes(etree.tostring(view, encoding="utf-8", pretty_print=True))


def _task(result: Result, folder: Path) -> dict[str, Any]:
    place = quote(reference_to(result.image, folder).lstrip("/"), errors="surrogateescape")
    choice = {"from_name": _CONTROL, "to_name": "image", "type": "choices"}
    answer: dict[str, Any] = {
        "result": [choice | {"value": {"choices": result.labels}}] * bool(result.labels)
    }
    task = {"data": {"image": f"/data/local-files/?d={place}"}}
    if result.source == "given" and not result.scores:
        return task | {"annotations": [answer]}
    # Sorting by this score puts the least certain images first.
    certainty = min((max(score, 1 - score) for score in result.scores.values()), default=1.0)
    return task | {"predictions": [answer | {"model_version": "fewtag", "score": certainty}]}


def _agreed(row: Any, opinions: list[list[str]]) -> Entry:
    shared = set.intersection(*({label_key(name) for name in names} for names in opinions))
    named = [name for names in opinions for name in names]
    yes = [name for name in named if label_key(name) in shared]
    return Entry(row, yes, unknown=named, others=Answer.NO)


def _image(data: dict[str, Any], origin: str, reading: Reading) -> str:
    texts = {key: value for key, value in data.items() if isinstance(value, str)}
    keys = [key for key in texts if key == reading.image] or [
        key for key in texts if role_of(key) == "image"
    ]
    keys = keys or [
        key for key in texts if is_file_name(urlsplit(texts[key]).path) or is_file_name(texts[key])
    ]
    if len(keys) != 1:
        raise FewtagError(f"{origin}: which field is the image? Add --read image=FIELD.")
    return texts[keys[0]]


def _chosen(value: dict[str, Any]) -> list[str]:
    """Choices, the labels of shapes, and the leaves of a taxonomy."""
    names = [
        one for key in value if key == "choices" or key.endswith("labels") for one in value[key]
    ]
    return [*map(str, names), *(str(branch[-1]) for branch in value.get("taxonomy", []))]


def _minimal(value: Any) -> list[str]:
    """JSON-MIN writes one choice as a text, several as an object, and shapes as a list."""
    parts = value if isinstance(value, list) else [] if value is None else [value]
    return [
        name for one in parts for name in (_chosen(one) if isinstance(one, dict) else [str(one)])
    ]


def _label_fields(tasks: list[dict[str, Any]], path: Path, reading: Reading) -> list[str]:
    """In JSON-MIN, answers stand beside the task's own data with nothing to tell them apart."""
    if reading.labels:
        return reading.labels.split(",")
    flat = [task for task in tasks if "annotation_id" in task]
    fields = dict.fromkeys(key for task in flat for key in task if key not in _EXPORT_FIELDS)
    rest = [key for key in fields if key != reading.image and role_of(key) != "image"]
    rest = [key for key in rest if not any(is_file_name(str(task.get(key))) for task in flat)]
    certain = [key for key in rest if any(isinstance(task.get(key), dict | list) for task in flat)]
    rest = [
        key
        for key in rest
        if key in certain or any(isinstance(task.get(key), str) for task in flat)
    ]
    if len(rest) > 1 and rest != certain:
        raise FewtagError(
            f"Which of {listing(rest)} in {path} hold labels? Add --read labels=FIELD,FIELD."
        )
    return rest
