"""Reading Label Studio's exports: JSON, JSON-MIN, and CSV, which is JSON-MIN as a table."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from fewtag._common.errors import FewtagError, first_line, listing
from fewtag._common.files import real
from fewtag.formats.boxes import around, centred, turned, with_fractions
from fewtag.formats.reading import Reading
from fewtag.formats.references import row_at
from fewtag.formats.tables.answer_names import Questionnaire
from fewtag.formats.tables.cells import is_file_name
from fewtag.formats.tables.files import read_sheet
from fewtag.formats.tables.headings import role_of, says_notes, squeezed
from fewtag.formats.tables.lists import literal
from fewtag.formats.tables.marks import are_answers
from fewtag.formats.text import read_json
from fewtag.labels.names import label_key
from fewtag.labels.results import Box
from fewtag.labels.table import Answer, ImageAnswers, LabelTable, Row

_Task = dict[str, Any]
_ALWAYS_EXPORTED = ("annotation_id", "annotator", "lead_time")
_EXPORT_FIELDS = (*_ALWAYS_EXPORTED, "id", "created_at", "updated_at", "agreement")
_HEADER_BYTES = 10_000


class _Reply(NamedTuple):
    """One answer to one control. `box` is in percent of the picture."""

    question: str
    answer: str
    box: Box | None = None


_Annotation = list[_Reply]


def are_tasks(records: list[dict[str, Any]]) -> bool:
    """Return whether the records of a JSON list are Label Studio's."""
    return any(_is_full(record) or "annotation_id" in record for record in records)


def is_csv_export(path: Path) -> bool:
    """Return whether a table starts with the headings that Label Studio gives every export."""
    if path.suffix.lower() not in (".csv", ".tsv"):
        return False
    with path.open("rb") as file:
        # UTF-16 puts a zero beside each of these letters.
        start = squeezed(file.read(_HEADER_BYTES).decode("latin-1").replace("\0", ""))
    return all(squeezed(heading) in start for heading in _ALWAYS_EXPORTED)


def read_table(path: Path, reading: Reading) -> LabelTable:
    """Return the annotations. Where those of a task differ, the label is unknown."""
    if path.suffix.lower() == ".json":
        tasks = read_json(path, list[_Task], "a Label Studio export")
    else:
        tasks = _tasks_in_table(path, reading)
    fields = _label_fields(tasks, path, reading)
    folder = real(path.parent)

    rows: dict[Path, Row] = {}
    annotations_of_image: dict[Path, list[_Annotation]] = {}
    replies = []
    for number, task in enumerate(tasks, 1):
        origin = f"{path}, task {task.get('id', number)}"
        annotations = _annotations(task, fields, origin)
        if not annotations:
            continue
        row = row_at(folder, origin, _image(task, origin, reading))
        rows.setdefault(row.image, row)
        annotations_of_image.setdefault(row.image, []).extend(annotations)
        replies += _without_boxes(list(chain.from_iterable(annotations)))
    if not rows:
        raise FewtagError(f"{path} has no annotations, and predictions are not truth. Submit some.")

    questionnaire = Questionnaire(replies, reading)
    entries = []
    for image, row in rows.items():
        entries.append(_agreed(questionnaire, row, annotations_of_image[image]))
    table = LabelTable.from_entries(entries)
    return replace(table, fields=questionnaire.group_fields()).tidied()


def _is_full(task: _Task) -> bool:
    """Return whether a task is of the JSON export, and not of JSON-MIN."""
    return isinstance(task.get("data"), dict)


def _tasks_in_table(path: Path, reading: Reading) -> list[_Task]:
    """Return the rows of a CSV export as the tasks of JSON-MIN."""
    sheet = read_sheet(path, reading)
    export_fields = {squeezed(field): field for field in _EXPORT_FIELDS}
    keys = [export_fields.get(squeezed(heading), heading) for heading in sheet.headings]
    tasks = []
    for index, (_, cells) in enumerate(sheet.rows):
        task: _Task = {}
        for key, cell in zip(keys, cells, strict=True):
            text = str(cell)
            if text.startswith(("{", "[")):
                task[key] = literal(text)
                if task[key] is None:
                    raise FewtagError(f"{sheet.origin(index)} has broken JSON under {key!r}.")
            elif text and key:
                task[key] = text
        tasks.append(task)
    return tasks


def _label_fields(tasks: list[_Task], path: Path, reading: Reading) -> list[str]:
    """Return the controls to read. For the JSON export none are named, which means all.

    In JSON-MIN, answers stand beside the task's own data, with nothing to tell them apart.
    """
    if reading.labels:
        return [field.strip() for field in reading.labels.split(",")]
    values_of_key: dict[str, list[Any]] = {}
    for task in tasks:
        if "annotation_id" not in task:
            continue
        for key, value in task.items():
            if key not in _EXPORT_FIELDS and isinstance(value, str | dict | list):
                values_of_key.setdefault(key, []).append(value)

    groups = [squeezed(group) for group in (*reading.groups, *reading.known_groups)]
    fields = []
    notes = []
    may_be_data = False
    for key, values in values_of_key.items():
        texts = [value for value in values if isinstance(value, str)]
        if key == reading.image or role_of(key) == "image" or any(map(is_file_name, texts)):
            continue
        is_free_text = texts == values and not are_answers(texts, reading)
        if is_free_text and squeezed(key) not in groups:
            if says_notes(key):
                notes.append(key)
                continue
            may_be_data = True
        fields.append(key)
    if len(fields) > 1 and may_be_data:
        raise FewtagError(
            f"Which of {listing(fields)} in {path} hold labels? Add --read labels=FIELD,FIELD."
        )
    return fields or notes


def _image(task: _Task, origin: str, reading: Reading) -> str:
    data = task["data"] if _is_full(task) else task
    texts = {key: value for key, value in data.items() if isinstance(value, str)}
    if reading.image in texts:
        return texts[reading.image]
    keys = [key for key in texts if role_of(key) == "image"]
    keys = keys or [key for key in texts if is_file_name(texts[key])]
    if len(keys) != 1:
        raise FewtagError(f"{origin}: which field is the image? Add --read image=FIELD.")
    return texts[keys[0]]


def _annotations(task: _Task, fields: list[str], origin: str) -> list[_Annotation]:
    """Return what each annotator submitted for a task."""
    try:
        return (
            _full_annotations(task, fields) if _is_full(task) else _flat_annotations(task, fields)
        )
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise FewtagError(f"{origin} is no Label Studio task (at {first_line(error)}).") from error


def _full_annotations(task: _Task, fields: list[str]) -> list[_Annotation]:
    annotations = []
    for annotation in task.get("annotations") or []:
        if annotation.get("was_cancelled"):
            continue
        replies: _Annotation = []
        for region in annotation["result"]:
            question = str(region.get("from_name") or "labels")
            if not fields or question in fields:
                replies += _replies(question, region.get("value", {}), _aspect_ratio(region))
        annotations.append(replies)
    return annotations


def _flat_annotations(task: _Task, fields: list[str]) -> list[_Annotation]:
    """JSON-MIN writes one choice as a text, several as an object, and shapes as a list."""
    if not task.get("annotation_id"):
        return []
    replies: _Annotation = []
    for field in fields:
        value = task.get(field)
        for item in value if isinstance(value, list) else [value]:
            if isinstance(item, dict):
                replies += _replies(field, item, _aspect_ratio(item))
            elif item is not None:
                replies.append(_Reply(field, str(item)))
    return [replies]


def _replies(question: str, value: dict[str, Any], aspect_ratio: float) -> Iterator[_Reply]:
    """Yield choices, the labels of shapes, and a taxonomy's leaves, which answer their parent."""
    box = _box(value, aspect_ratio)
    for choice in value.get("choices", []):
        yield _Reply(question, str(choice), box)
    for *parents, leaf in value.get("taxonomy", []):
        yield _Reply(str(parents[-1]) if parents else question, str(leaf), box)
    for key, labels in value.items():
        if key.endswith("labels"):
            for label in labels:
                yield _Reply("labels", str(label), box)


def _aspect_ratio(region: dict[str, Any]) -> float:
    width = region.get("original_width") or 1
    height = region.get("original_height") or 1
    return width / height


def _box(value: dict[str, Any], aspect_ratio: float) -> Box | None:
    """Return the box around a shape, in percent, or None if it is no shape."""
    if "points" in value:
        return around(chain.from_iterable(value["points"]))
    if "x" not in value:
        return None
    x = float(value["x"])
    y = float(value.get("y", 0))
    if "height" in value:
        x0, y0, x1, y1 = around([x, y, x + value["width"], y + value["height"]])
    else:
        # An ellipse or a point. A point has a width too, which is only that of its dot.
        width = 2 * float(value.get("radiusX", 0))
        height = 2 * float(value.get("radiusY", 0))
        x0, y0, x1, y1 = centred(x, y, width, height)
    # A shape turns about (x, y) in pixels, where a percent is not as long each way.
    stretched = (x0 * aspect_ratio, y0, x1 * aspect_ratio, y1)
    x0, y0, x1, y1 = turned(stretched, value.get("rotation") or 0, (x * aspect_ratio, y))
    return x0 / aspect_ratio, y0, x1 / aspect_ratio, y1


def _without_boxes(replies: list[_Reply]) -> list[tuple[str, str]]:
    return [(reply.question, reply.answer) for reply in replies]


def _agreed(questionnaire: Questionnaire, row: Row, annotations: list[_Annotation]) -> ImageAnswers:
    """Return what all annotations of an image agree on."""
    boxes = []
    for reply in chain.from_iterable(annotations):
        if reply.box:
            boxes.append((questionnaire.label(reply.question, reply.answer), reply.box))
    row = with_fractions(row, boxes, size=(100, 100))

    opinions = [questionnaire.image_answers(row, _without_boxes(each)) for each in annotations]
    yes = opinions[0].yes
    no = opinions[0].no
    mentioned: list[str] = []
    for opinion in opinions:
        yes_keys = set(map(label_key, opinion.yes))
        yes = [label for label in yes if label_key(label) in yes_keys]
        no = [label for label in no if label in opinion.no]
        mentioned += [*opinion.yes, *opinion.unknown]
    return ImageAnswers(row, yes, no, unknown=mentioned, others=Answer.NO)
