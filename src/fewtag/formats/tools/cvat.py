"""CVAT for images 1.1."""

import os
from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path

from lxml import etree

from fewtag._common.errors import FewtagError, first_line
from fewtag._common.files import real
from fewtag.formats.boxes import Size, around, centred, size_of, turned, with_pixels
from fewtag.formats.reading import Reading
from fewtag.formats.references import reference_to, row_at
from fewtag.formats.splits import split_of_folder
from fewtag.formats.tables.answer_names import Questionnaire
from fewtag.formats.tables.headings import role_of
from fewtag.formats.tables.marks import mark_of
from fewtag.formats.tools.handover import TaggedImage, images_of_results, images_of_table
from fewtag.formats.tools.markup import Element, read_xml, xml_text
from fewtag.labels.results import Box, Result
from fewtag.labels.table import LabelTable, Row

# Where a name fits no frame of its task, CVAT takes the id for a frame's number. No task has these.
_FIRST_ID = 1_000_000_000


def read_table(path: Path, reading: Reading) -> LabelTable:
    """Return the tags, their attributes and the shapes, but not a shape's parts or attributes."""
    root = read_xml(path)
    if root.tag != "annotations" or root.find("track") is not None:
        raise FewtagError(f"{path} is not in the format 'CVAT for images 1.1'. Export that.")
    labels = []
    choice_attributes = set()
    for label in root.iterfind("meta/*/labels/label"):
        if label.findtext("parent"):
            continue
        labels.append(label.findtext("name", ""))
        for attribute in label.iterfind("attributes/attribute"):
            if attribute.findtext("input_type") in ("select", "radio"):
                choice_attributes.add((labels[-1], attribute.findtext("name")))

    images = list(root.iterchildren("image"))
    replies = [_replies(image, choice_attributes, reading) for image in images]
    questionnaire = Questionnaire(chain.from_iterable(replies), reading)
    stated_folder = root.findtext("meta/folder", "")
    entries = []
    for image, image_replies in zip(images, replies, strict=True):
        row = _row(image, path, stated_folder)
        entries.append(questionnaire.image_answers(row, image_replies))
    return LabelTable.from_entries(entries, labels)


def write_results(path: Path, labels: Sequence[str], results: Iterable[Result]) -> None:
    """Write the tags of results, as CVAT imports them."""
    _write(path, labels, list(images_of_results(results)))


def write_table(path: Path, table: LabelTable) -> None:
    """Write a label table with its boxes, as CVAT imports them."""
    _write(path, table.labels, list(images_of_table(table)))


def _row(image: Element, path: Path, stated_folder: str) -> Row:
    """Return an image's row, with its boxes."""
    name = image.get("name", "")
    subset = image.get("subset", "")
    here = real(path.parent)
    folders = [here / stated_folder, here, here / "images", here / "images" / subset]
    folders_with_it = [folder for folder in folders if os.path.lexists(folder / name)]
    folder = (folders_with_it or folders)[0]
    origin = f"{path}, line {image.sourceline}"
    row = row_at(folder, origin, name, split_of_folder(Path(subset)))
    try:
        boxes = []
        for shape in image.iterchildren("*"):
            box = _box(shape) if shape.get("label") else None
            if box:
                boxes.append((shape.get("label"), box))
        return with_pixels(row, boxes, size_of(image.get("width"), image.get("height")))
    except (KeyError, ValueError) as error:
        raise FewtagError(f"{origin} has a broken shape ({first_line(error)}).") from error


def _replies(
    image: Element, choice_attributes: set[tuple[str, str]], reading: Reading
) -> list[tuple[str, str]]:
    """Return pairs of a question and its answer. A plain label answers the question `labels`.

    `choice_attributes` has the label and the name of each attribute whose values come from a list.
    """
    replies = []
    for annotation in image.iterchildren("*"):
        label = annotation.get("label")
        attributes = annotation.findall("attribute") if annotation.tag == "tag" else []
        attribute_replies = []
        label_applies = bool(label)
        for attribute in attributes:
            name = attribute.get("name", "")
            value = (attribute.text or "").strip()
            is_yes_or_no = not value.isdigit() and mark_of(value, reading) in ("yes", "no")
            is_choice = (label, name) in choice_attributes and value not in ("", "__undefined__")
            if is_yes_or_no and "answer" in (role_of(name), role_of(name, lesser=True)):
                # The tag `damaged` with `answer: no` asks a question, and does not apply.
                attribute_replies.append((label, value))
                label_applies = False
            elif is_yes_or_no or is_choice:
                attribute_replies.append((name, value))
        if label_applies:
            replies.append(("labels", label))
        replies += attribute_replies
    return replies


def _box(shape: Element) -> Box | None:
    """Return the box around a shape, in pixels, or None for a tag."""

    def numbers(*keys: str) -> list[float]:
        return [float(shape.attrib[key]) for key in keys]

    if shape.get("xtl"):
        box = around(numbers("xtl", "ytl", "xbr", "ybr"))
    elif shape.get("points"):
        box = around(shape.get("points").replace(";", ",").split(","))
    elif shape.tag == "ellipse":
        x, y, radius_x, radius_y = numbers("cx", "cy", "rx", "ry")
        box = centred(x, y, 2 * radius_x, 2 * radius_y)
    elif shape.tag == "mask":
        x, y, width, height = numbers("left", "top", "width", "height")
        box = (x, y, x + width, y + height)
    else:
        return None
    x0, y0, x1, y1 = box
    centre = ((x0 + x1) / 2, (y0 + y1) / 2)
    return turned(box, float(shape.get("rotation", 0)), centre)


def _write(path: Path, labels: Sequence[str], images: list[TaggedImage]) -> None:
    """A task that is made of one folder's pictures calls them by their paths within that folder."""
    files = [real(tagged.image.parent) / tagged.image.name for tagged in images]
    task_folder = _common_folder(files)
    root = etree.Element("annotations")
    etree.SubElement(root, "version").text = "1.1"
    meta = etree.SubElement(root, "meta")
    _declare_labels(etree.SubElement(meta, "task"), labels, images)
    if task_folder:
        stated_folder = reference_to(task_folder, real(path).parent)
        etree.SubElement(meta, "folder").text = xml_text(stated_folder)

    file_of_frame: dict[Path, Path] = {}
    for number, (tagged, file) in enumerate(zip(images, files, strict=True), _FIRST_ID):
        # CVAT ignores suffixes.
        other_file = file_of_frame.setdefault(file.with_suffix(""), file)
        if other_file != file:
            raise FewtagError(
                f"CVAT cannot tell {other_file} from {file.name}. Rename one of them."
            )
        name = file.relative_to(task_folder) if task_folder else file
        element = etree.SubElement(root, "image", id=str(number), name=xml_text(name.as_posix()))
        _add_annotations(element, tagged)
    xml = etree.tostring(root, encoding="utf-8", xml_declaration=True, pretty_print=True)
    path.write_bytes(xml)


def _common_folder(files: list[Path]) -> Path | None:
    """Return the deepest folder that holds all the files. Files on two drives have none."""
    try:
        return Path(os.path.commonpath([file.parent for file in files]))
    except ValueError:
        return None


def _declare_labels(task: Element, labels: Sequence[str], images: list[TaggedImage]) -> None:
    labels_with_boxes: set[str] = set()
    for tagged in images:
        labels_with_boxes.update(label for label, _ in tagged.boxes)
    declarations = etree.SubElement(task, "labels")
    for label in labels:
        declaration = etree.SubElement(declarations, "label")
        etree.SubElement(declaration, "name").text = xml_text(label)
        etree.SubElement(declaration, "type").text = "any" if label in labels_with_boxes else "tag"
        etree.SubElement(declaration, "attributes").text = ""


def _add_annotations(element: Element, tagged: TaggedImage) -> None:
    source = "manual" if tagged.is_final else "auto"
    for label in tagged.labels:
        etree.SubElement(element, "tag", label=label, source=source)
    if tagged.size is None:
        return
    width, height = tagged.size
    element.set("width", str(round(width)))
    element.set("height", str(round(height)))
    for label, box in tagged.boxes:
        kind, place = _shape_of(box, tagged.size)
        etree.SubElement(element, kind, label=label, source=source, occluded="0", **place)


def _shape_of(box: Box, size: Size) -> tuple[str, dict[str, str]]:
    """Return the element's name for a box or a point, and its place in pixels."""
    width, height = size
    left = f"{box[0] * width:.2f}"
    top = f"{box[1] * height:.2f}"
    if box[:2] == box[2:]:
        return "points", {"points": f"{left},{top}"}
    right = f"{box[2] * width:.2f}"
    bottom = f"{box[3] * height:.2f}"
    return "box", {"xtl": left, "ytl": top, "xbr": right, "ybr": bottom}
