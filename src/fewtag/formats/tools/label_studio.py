"""Label Studio: its JSON and JSON-MIN exports in, and tasks with predictions out."""

import json
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

from lxml import etree

from fewtag._common.errors import FewtagError, first_line, listing
from fewtag._common.files import real
from fewtag.formats.boxes import around, turned, with_fractions
from fewtag.formats.reading import Reading
from fewtag.formats.tables.grid import is_file_name
from fewtag.formats.tables.headings import role_of
from fewtag.formats.tables.marks import are_answers
from fewtag.formats.tables.questions import Form
from fewtag.formats.text import read_json, reference_to, row_at, writing
from fewtag.formats.tools.handover import Item, items_of_results, items_of_table
from fewtag.formats.tools.markup import xml_text
from fewtag.labels.names import label_key
from fewtag.labels.results import Box, Result
from fewtag.labels.table import Answer, ImageAnswers, LabelTable, Row

_EXPORT_FIELDS = ("id", "annotator", "annotation_id", "created_at", "updated_at", "lead_time")
_CONTROLS = {"Choices": "tags", "RectangleLabels": "box_labels", "KeyPointLabels": "point_labels"}


class _Reply(NamedTuple):
    """One answer to one control. `box` is in per cent."""

    question: str
    answer: str
    box: Box | None = None


def is_export(tasks: list[dict[str, Any]]) -> bool:
    return any(isinstance(task.get("data"), dict) or "annotation_id" in task for task in tasks)


def read_table(path: Path, reading: Reading) -> LabelTable:
    """Predictions are not truth. Where annotations of a task differ, the label is unknown."""
    tasks = read_json(path, list[dict[str, Any]], "a Label Studio export")
    by_image: dict[Path, tuple[Row, list[list[_Reply]]]] = {}
    folder, fields = real(path.parent), _label_fields(tasks, path, reading)
    for number, task in enumerate(tasks, 1):
        origin = f"{path}, task {task.get('id', number)}"
        data = task["data"] if isinstance(task.get("data"), dict) else task
        try:
            opinions = _minimal(task, fields) if data is task else _full(task, fields)
        except (AttributeError, LookupError, TypeError, ValueError) as error:
            raise FewtagError(
                f"{origin} is no Label Studio task (at {first_line(error)})."
            ) from error
        if opinions:
            row = row_at(folder, origin, _image(data, origin, reading))
            by_image.setdefault(row.image, (row, []))[1].extend(opinions)
    if not by_image:
        raise FewtagError(f"{path} has no annotations, and predictions are not truth. Submit some.")
    replies = (one[:2] for _, opinions in by_image.values() for said in opinions for one in said)
    form = Form(replies, reading)
    return LabelTable.from_entries(_agreed(form, *one) for one in by_image.values())


def config_path(path: Path) -> Path:
    return path.with_suffix(".config.xml")


def write_results(path: Path, labels: Sequence[str], results: Iterable[Result]) -> None:
    _write(path, labels, items_of_results(results), ["Choices"])


def write_table(path: Path, table: LabelTable) -> None:
    shapes = {_control_of(box) for row in table.rows for _, box in row.boxes}
    _write(path, table.labels, items_of_table(table), ["Choices", *sorted(shapes)])


def _write(path: Path, labels: Sequence[str], items: Iterable[Item], controls: list[str]) -> None:
    if variables := [name for name in labels if name.startswith("$")]:
        raise FewtagError(
            f"Label Studio would take the label {variables[0]!r} for a variable. Rename it."
        )
    view = etree.Element("View")
    etree.SubElement(view, "Image", name="image", value="$image")
    for kind in controls:
        control = etree.SubElement(view, kind, name=_CONTROLS[kind], toName="image")
        control.set("choice", "multiple" if kind == "Choices" else "single")
        for name in labels:
            etree.SubElement(
                control, "Choice" if kind == "Choices" else "Label", value=xml_text(name)
            )
    folder = real(path).parent
    with writing(path) as file:
        file.write("[")
        for number, item in enumerate(items):
            file.write(",\n" if number else "\n")
            file.write(json.dumps(_task(item, folder), ensure_ascii=False))
        file.write("\n]\n")
    config_path(path).write_bytes(etree.tostring(view, encoding="utf-8", pretty_print=True))


def _control_of(box: Box) -> str:
    return "KeyPointLabels" if box[:2] == box[2:] else "RectangleLabels"


def _task(item: Item, folder: Path) -> dict[str, Any]:
    """What people finished becomes an annotation, and all else a prediction."""
    values: list[tuple[str, dict[str, Any]]] = [("Choices", {"choices": item.labels})]
    values *= bool(item.labels)
    for name, box in item.boxes:
        kind, (x0, y0, x1, y1) = _control_of(box), (100 * number for number in box)
        place = {"width": x1 - x0, "height": y1 - y0} if box[:2] != box[2:] else {"width": 1}
        values.append((kind, {"x": x0, "y": y0, **place, kind.lower(): [name]}))
    parts = [
        {"from_name": _CONTROLS[kind], "to_name": "image", "type": kind.lower(), "value": value}
        for kind, value in values
    ]
    path = quote(reference_to(item.image, folder).lstrip("/"), errors="surrogateescape")
    task = {"data": {"image": f"/data/local-files/?d={path}"}}
    if item.is_final:
        return task | {"annotations": [{"result": parts}]}
    # Sorting by this score puts the least certain images first.
    prediction = {"result": parts, "model_version": "fewtag", "score": item.certainty}
    return task | {"predictions": [prediction]}


def _agreed(form: Form, row: Row, opinions: list[list[_Reply]]) -> ImageAnswers:
    boxes = [(form.label(*one[:2]), one.box) for said in opinions for one in said if one.box]
    row = with_fractions(row, boxes, (100, 100))
    first, *rest = entries = [form.entry(row, [one[:2] for one in said]) for said in opinions]
    yes = [x for x in first.yes if all(label_key(x) in map(label_key, one.yes) for one in rest)]
    no = [name for name in first.no if all(name in one.no for one in rest)]
    unknown = [name for one in entries for name in (*one.yes, *one.unknown)]
    return ImageAnswers(row, yes, no, unknown, Answer.NO)


def _image(data: dict[str, Any], origin: str, reading: Reading) -> str:
    texts = {key: value for key, value in data.items() if isinstance(value, str)}
    keys = [key for key in texts if key == reading.image] or [
        key for key in texts if role_of(key) == "image"
    ]
    keys = keys or [key for key in texts if is_file_name(texts[key])]
    if len(keys) != 1:
        raise FewtagError(f"{origin}: which field is the image? Add --read image=FIELD.")
    return texts[keys[0]]


def _full(task: dict[str, Any], fields: list[str]) -> list[list[_Reply]]:
    return [
        [
            reply
            for part in one["result"]
            if not fields or part.get("from_name") in fields
            for reply in _replies(
                str(part.get("from_name") or "labels"), part.get("value", {}), part
            )
        ]
        for one in task.get("annotations") or []
        if not one.get("was_cancelled")
    ]


def _minimal(task: dict[str, Any], fields: list[str]) -> list[list[_Reply]]:
    """JSON-MIN writes one choice as a text, several as an object, and shapes as a list."""
    replies: list[_Reply] = []
    for key in fields:
        value = task.get(key)
        for one in value if isinstance(value, list) else [] if value is None else [value]:
            replies += _replies(key, one, one) if isinstance(one, dict) else [_Reply(key, str(one))]
    return [replies] if task.get("annotation_id") else []


def _replies(question: str, value: dict[str, Any], sizes: dict[str, Any]) -> Iterator[_Reply]:
    """Choices, the labels of shapes, and the leaves of a taxonomy, which answer their parent."""
    box = _box(value, sizes)
    yield from (_Reply(question, str(one), box) for one in value.get("choices", []))
    for *parents, leaf in value.get("taxonomy", []):
        yield _Reply(str(parents[-1]) if parents else question, str(leaf), box)
    for key in value:
        if key.endswith("labels"):
            yield from (_Reply("labels", str(one), box) for one in value[key])


def _box(value: dict[str, Any], sizes: dict[str, Any]) -> Box | None:
    if "points" in value:
        return around(number for point in value["points"] for number in point)
    if "x" not in value:
        return None
    x, y, across, down = (float(value.get(key, 0)) for key in ("x", "y", "radiusX", "radiusY"))
    box = x - across, y - down, x + across, y + down
    if "height" in value:  # A point has a width too, which is only that of its dot.
        box = x, y, x + value["width"], y + value["height"]
    # A shape turns about (x, y), and in pixels, where a per cent is not as long each way.
    stretch = sizes.get("original_width", 1) / (sizes.get("original_height") or 1) or 1
    x0, y0, x1, y1 = turned(
        (box[0] * stretch, box[1], box[2] * stretch, box[3]),
        value.get("rotation") or 0,
        (x * stretch, y),
    )
    return x0 / stretch, y0, x1 / stretch, y1


def _label_fields(tasks: list[dict[str, Any]], path: Path, reading: Reading) -> list[str]:
    """In JSON-MIN, answers stand beside the task's own data with nothing to tell them apart."""
    if reading.labels:
        return [field.strip() for field in reading.labels.split(",")]
    flat = [task for task in tasks if "annotation_id" in task]
    keys = dict.fromkeys(key for task in flat for key in task if key not in _EXPORT_FIELDS)
    fields, doubtful = [], False
    for key in keys:
        values = [task[key] for task in flat if isinstance(task.get(key), str | dict | list)]
        texts = [value for value in values if isinstance(value, str)]
        is_image = key == reading.image or role_of(key) == "image" or any(map(is_file_name, texts))
        if values and not is_image:
            fields.append(key)
            doubtful |= texts == values and not are_answers(texts, reading)
    if len(fields) > 1 and doubtful:
        raise FewtagError(
            f"Which of {listing(fields)} in {path} hold labels? Add --read labels=FIELD,FIELD."
        )
    return fields
