"""Writing Label Studio's tasks, with predictions or annotations, and their labelling config."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

from lxml import etree

from fewtag._common.errors import FewtagError
from fewtag._common.files import real
from fewtag.formats.references import References, references_in
from fewtag.formats.text import writing
from fewtag.formats.tools.handover import TaggedImage, images_of_results, images_of_table
from fewtag.formats.tools.markup import xml_text
from fewtag.labels.results import Box, Result
from fewtag.labels.table import LabelTable

_CONTROL_NAMES = {
    "Choices": "tags",
    "RectangleLabels": "box_labels",
    "KeyPointLabels": "point_labels",
}


def config_path(path: Path) -> Path:
    """Return where the labelling config for the tasks in `path` goes."""
    return path.with_suffix(".config.xml")


def write_results(path: Path, labels: Sequence[str], results: Iterable[Result]) -> None:
    """Write the tags of results as predictions."""
    config = _config(labels, shape_controls=[])
    _write(path, images_of_results(results), config)


def write_table(path: Path, table: LabelTable) -> None:
    """Write a label table with its boxes, as annotations."""
    shape_controls: set[str] = set()
    for row in table.rows:
        shape_controls.update(_control_for(box) for _, box in row.boxes)
    config = _config(table.labels, sorted(shape_controls))
    _write(path, images_of_table(table), config)


def _write(path: Path, images: Iterable[TaggedImage], config: bytes) -> None:
    references = references_in(real(path).parent)
    with writing(path) as file:
        file.write("[")
        for number, tagged in enumerate(images):
            file.write(",\n" if number else "\n")
            file.write(json.dumps(_task(tagged, references), ensure_ascii=False))
        file.write("\n]\n")
    config_path(path).write_bytes(config)


def _config(labels: Sequence[str], shape_controls: list[str]) -> bytes:
    """Return the XML that offers every label as a choice, and for each kind of shape."""
    for label in labels:
        if label.startswith("$"):
            raise FewtagError(
                f"Label Studio would take the label {label!r} for a variable. Rename it."
            )
    view = etree.Element("View")
    etree.SubElement(view, "Image", name="image", value="$image")
    for control in ("Choices", *shape_controls):
        is_shape = control in shape_controls
        element = etree.SubElement(view, control, name=_CONTROL_NAMES[control], toName="image")
        element.set("choice", "single" if is_shape else "multiple")
        for label in labels:
            etree.SubElement(element, "Label" if is_shape else "Choice", value=xml_text(label))
    return etree.tostring(view, encoding="utf-8", pretty_print=True)


def _control_for(box: Box) -> str:
    return "KeyPointLabels" if box[:2] == box[2:] else "RectangleLabels"


def _task(tagged: TaggedImage, references: References) -> dict[str, Any]:
    """What people finished becomes an annotation, and all else a prediction."""
    regions = []
    if tagged.labels:
        regions.append(_region("Choices", {"choices": tagged.labels}))
    for label, box in tagged.boxes:
        regions.append(_shape_region(label, box))
    path = quote(references(tagged.image).lstrip("/"), errors="surrogateescape")
    data = {"image": f"/data/local-files/?d={path}"}
    if tagged.is_final:
        return {"data": data, "annotations": [{"result": regions}]}
    # Sorting by this score puts the least certain images first.
    prediction = {"result": regions, "model_version": "fewtag", "score": tagged.certainty}
    return {"data": data, "predictions": [prediction]}


def _shape_region(label: str, box: Box) -> dict[str, Any]:
    """Label Studio counts in percent of the picture."""
    x0, y0, x1, y1 = (100 * number for number in box)
    control = _control_for(box)
    if control == "KeyPointLabels":
        return _region(control, {"x": x0, "y": y0, "width": 1, "keypointlabels": [label]})
    value = {"x": x0, "y": y0, "width": x1 - x0, "height": y1 - y0, "rectanglelabels": [label]}
    return _region(control, value)


def _region(control: str, value: dict[str, Any]) -> dict[str, Any]:
    name = _CONTROL_NAMES[control]
    return {"from_name": name, "to_name": "image", "type": control.lower(), "value": value}
