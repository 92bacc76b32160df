"""CVAT for images 1.1."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from lxml import etree

from fewtag._common.errors import FewtagError, first_line
from fewtag._common.files import real
from fewtag.formats.boxes import around, size_of, turned, with_pixels
from fewtag.formats.reading import Reading
from fewtag.formats.splits import split_of_folder
from fewtag.formats.tables.headings import role_of
from fewtag.formats.tables.marks import mark_of
from fewtag.formats.tables.questions import Form
from fewtag.formats.text import reference_to, row_at
from fewtag.formats.tools.handover import Item, items_of_results, items_of_table
from fewtag.formats.tools.markup import Element, read_xml, xml_text
from fewtag.labels.results import Box, Result
from fewtag.labels.table import LabelTable

# Where a name fits no frame of its task, CVAT takes the id for a frame's number. No task has these.
_FIRST_ID = 1_000_000_000
_LISTED = "labels"


def read_table(path: Path, reading: Reading) -> LabelTable:
    """Tags, their attributes and shapes count. The parts and attributes of a shape do not."""
    root, here = read_xml(path), real(path.parent)
    if root.tag != "annotations" or root.find("track") is not None:
        raise FewtagError(f"{path} is not in the format 'CVAT for images 1.1'. Export that.")
    declared = [one for one in root.iterfind("meta/*/labels/label") if not one.findtext("parent")]
    chosen = {
        (label.findtext("name"), attribute.findtext("name"))
        for label in declared
        for attribute in label.iterfind("attributes/attribute")
        if attribute.findtext("input_type") in ("select", "radio")
    }
    replies = [_replies(image, chosen, reading) for image in root.iterchildren("image")]
    form = Form((reply for said in replies for reply in said), reading)
    entries, home = [], here / root.findtext("meta/folder", "")
    for image, said in zip(root.iterchildren("image"), replies, strict=True):
        name, subset = image.get("name", ""), image.get("subset", "")
        places = (home, here, here / "images", here / "images" / subset)
        folder = next((one for one in places if os.path.lexists(one / name)), home)
        origin = f"{path}, line {image.sourceline}"
        row = row_at(folder, origin, name, split_of_folder(Path(subset)))
        try:
            shapes = [one for one in image.iterchildren("*") if one.get("label")]
            boxes = [(one.get("label"), box) for one in shapes if (box := _box(one))]
            row = with_pixels(row, boxes, size_of(image.get("width"), image.get("height")))
        except (KeyError, ValueError) as error:
            raise FewtagError(f"{origin} has a broken shape ({first_line(error)}).") from error
        entries.append(form.entry(row, said))
    return LabelTable.from_entries(entries, [one.findtext("name", "") for one in declared])


def write_results(path: Path, labels: Sequence[str], results: Iterable[Result]) -> None:
    _write(path, labels, list(items_of_results(results)))


def write_table(path: Path, table: LabelTable) -> None:
    _write(path, table.labels, list(items_of_table(table)))


def _replies(
    image: Element, chosen: set[tuple[str, str]], reading: Reading
) -> list[tuple[str, str]]:
    """`chosen` holds the attributes, with their labels, whose values come from a list."""
    replies = []
    for child in image.iterchildren("*"):
        label, answers = child.get("label"), []
        for one in child.iterchildren("attribute") if child.tag == "tag" else ():
            name, value = one.get("name", ""), (one.text or "").strip()
            is_mark = not value.isdigit() and mark_of(value, reading) in ("yes", "no")
            if is_mark and "answer" in (role_of(name), role_of(name, lesser=True)):
                label, name = None, label
            if is_mark or ((label, name) in chosen and value not in ("", "__undefined__")):
                answers.append((name, value))
        replies += [(_LISTED, label)] * bool(label) + answers
    return replies


def _box(shape: Element) -> Box | None:
    def numbers(*keys: str) -> list[float]:
        return [float(shape.attrib[key]) for key in keys]

    if shape.get("xtl"):
        box = around(numbers("xtl", "ytl", "xbr", "ybr"))
    elif shape.get("points"):
        box = around(shape.get("points").replace(";", ",").split(","))
    elif shape.tag == "ellipse":
        x, y, across, down = numbers("cx", "cy", "rx", "ry")
        box = x - across, y - down, x + across, y + down
    elif shape.tag == "mask":
        x, y, width, height = numbers("left", "top", "width", "height")
        box = x, y, x + width, y + height
    else:
        return None
    centre = (box[0] + box[2]) / 2, (box[1] + box[3]) / 2
    return turned(box, float(shape.get("rotation", 0)), centre)


def _write(path: Path, labels: Sequence[str], items: list[Item]) -> None:
    """A task that is made of one folder's pictures calls them by their paths within that folder."""
    places = [real(item.image.parent) / item.image.name for item in items]
    home = Path(os.path.commonpath([one.parent for one in places] or [path.parent.absolute()]))
    boxed = {name for item in items for name, _ in item.boxes}
    root = etree.Element("annotations")
    etree.SubElement(root, "version").text = "1.1"
    meta = etree.SubElement(root, "meta")
    declared = etree.SubElement(etree.SubElement(meta, "task"), "labels")
    for name in labels:
        label, kind = etree.SubElement(declared, "label"), "any" if name in boxed else "tag"
        for key, text in (("name", xml_text(name)), ("type", kind), ("attributes", "")):
            etree.SubElement(label, key).text = text
    etree.SubElement(meta, "folder").text = xml_text(reference_to(home, real(path).parent))
    frames: dict[Path, Path] = {}
    for item, place in zip(items, places, strict=True):
        if (other := frames.setdefault(place.with_suffix(""), place)) != place:
            raise FewtagError(f"CVAT cannot tell {other} from {place.name}. Rename one of them.")
        name = xml_text(place.relative_to(home).as_posix())
        _fill(etree.SubElement(root, "image", id=str(_FIRST_ID + len(root)), name=name), item)
    path.write_bytes(
        etree.tostring(root, encoding="utf-8", xml_declaration=True, pretty_print=True)
    )


def _fill(image: Element, item: Item) -> None:
    source = "manual" if item.is_final else "auto"
    for name in item.labels:
        etree.SubElement(image, "tag", label=name, source=source)
    if item.size:
        width, height = item.size
        image.attrib.update({"width": str(round(width)), "height": str(round(height))})
        for name, box in item.boxes:
            x0, y0, x1, y1 = (
                f"{one * side:.2f}" for one, side in zip(box, item.size * 2, strict=True)
            )
            corners = {"xtl": x0, "ytl": y0, "xbr": x1, "ybr": y1}
            kind, place = (
                ("box", corners) if box[:2] != box[2:] else ("points", {"points": f"{x0},{y0}"})
            )
            etree.SubElement(image, kind, label=name, source=source, occluded="0", **place)
