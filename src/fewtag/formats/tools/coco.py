"""COCO annotation files."""

import os
from collections import defaultdict
from pathlib import Path

from msgspec import Struct

from fewtag._common.errors import FewtagError, first_line
from fewtag._common.files import real
from fewtag.formats.boxes import around, size_of, with_pixels
from fewtag.formats.reading import Reading
from fewtag.formats.splits import split_of_folder, split_of_published
from fewtag.formats.tables.grid import cell_of
from fewtag.formats.text import read_json, row_at
from fewtag.labels.table import Answer, LabelTable, Row

_Id = int | float | str
_Numbers = tuple[float | str, ...] | None


class _Image(Struct):
    id: _Id
    file_name: str
    width: float | str | None = None
    height: float | str | None = None


class _Category(Struct):
    id: _Id
    name: str | int
    supercategory: str | None = None


class _Annotation(Struct, gc=False):
    image_id: _Id
    category_id: _Id
    iscrowd: float | bool | None = 0
    bbox: _Numbers = None


class _Document(Struct):
    images: list[_Image]
    categories: list[_Category]
    annotations: list[_Annotation]


def read_table(path: Path, reading: Reading) -> LabelTable:
    """An image has the categories of its annotations, and no others."""
    document = read_json(path, _Document, "a COCO annotation file")
    if not document.annotations:
        raise FewtagError(
            f"{path} has no annotations. CVAT's COCO export drops tags: if it came from there, "
            "export 'CVAT for images 1.1'."
        )
    names = {cell_of(one.id): str(one.name) for one in document.categories}
    found = defaultdict(list)
    for one in document.annotations:
        if (category := cell_of(one.category_id)) not in names:
            raise FewtagError(f"{path} uses the category {category} but does not list it. Add it.")
        if reading.crowds or not one.iscrowd:
            found[cell_of(one.image_id)].append((names[category], one.bbox))
    document.annotations.clear()
    # Roboflow adds a parent category that nothing is annotated with.
    parents = {one.supercategory for one in document.categories if one.supercategory != one.name}
    unused_parents = parents.difference(name for said in found.values() for name, _ in said)

    here, part = real(path.parent), path.stem.removeprefix("instances_")
    places = (here.parent / part, here.parent / "images" / part, here / part, here / "data")
    first = document.images[0].file_name if document.images else ""
    folder = next(
        (one for one in (*places, here.parent / "images") if (one / first).exists()), here
    )
    folder = here if first and (here / first).exists() else folder
    split = split_of_folder(here) or split_of_published(path)
    # Some exporters list a picture again for each of its annotations.
    listed: dict[str, tuple[Row, list[str]]] = {}
    for image in document.images:
        row = row_at(folder, f"{path}, image {image.id}", image.file_name, split)
        row, earlier = listed.get(os.path.normpath(row.image), (row, []))
        said = found[cell_of(image.id)]
        shown = list(dict.fromkeys([*earlier, *(name for name, _ in said)]))
        listed[os.path.normpath(row.image)] = _with_boxes(row, image, said), shown
    labels = [name for name in names.values() if name not in unused_parents]
    return LabelTable.from_lists(listed.values(), others=Answer.NO, labels=labels)


def _with_boxes(row: Row, image: _Image, said: list[tuple[str, _Numbers]]) -> Row:
    """A tool that has only tags writes a box of zeros."""
    try:
        numbers = [(name, tuple(map(float, bbox[:4]))) for name, bbox in said if bbox and any(bbox)]
        boxes = [(name, around((x, y, x + w, y + h))) for name, (x, y, w, h) in numbers]
        return with_pixels(row, boxes, size_of(image.width, image.height))
    except ValueError as error:
        raise FewtagError(
            f"{row.origin} has a size or a 'bbox' that is not of numbers ({first_line(error)})."
        ) from error
