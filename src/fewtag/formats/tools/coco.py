"""COCO annotation files."""

import os
from pathlib import Path

from msgspec import Struct

from fewtag._common.errors import FewtagError, first_line
from fewtag._common.files import real
from fewtag.formats.boxes import around, size_of, with_pixels
from fewtag.formats.reading import Reading
from fewtag.formats.references import row_at
from fewtag.formats.splits import split_of_folder, split_of_published
from fewtag.formats.tables.cells import Cell, cell_of
from fewtag.formats.text import read_json
from fewtag.labels.table import Answer, LabelTable, Row

# Exporters write one id as 7, 7.0 or "7". `cell_of` makes them equal.
_Id = int | float | str
_Numbers = tuple[float | str, ...] | None
_LabelledNumbers = list[tuple[str, _Numbers]]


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
    """Return the table in which an image has the categories of its annotations, and no others."""
    document = read_json(path, _Document, "a COCO annotation file")
    if not document.annotations:
        raise FewtagError(
            f"{path} has no annotations. CVAT's COCO export drops tags: if it came from there, "
            "export 'CVAT for images 1.1'."
        )
    _names_by_id(path, [(image.id, image.file_name) for image in document.images])
    names = _names_by_id(path, [(category.id, category.name) for category in document.categories])

    annotations_of_image: dict[Cell, _LabelledNumbers] = {}
    used_labels = set()
    for annotation in document.annotations:
        category = cell_of(annotation.category_id)
        if category not in names:
            raise FewtagError(f"{path} uses the category {category} but does not list it. Add it.")
        if reading.crowds or not annotation.iscrowd:
            annotations = annotations_of_image.setdefault(cell_of(annotation.image_id), [])
            annotations.append((names[category], annotation.bbox))
            used_labels.add(names[category])
    # They take hundreds of megabytes in a large file.
    document.annotations.clear()

    folder = _image_folder(path, document.images)
    split = split_of_folder(real(path.parent)) or split_of_published(path)
    # Some exporters list a picture again for each of its annotations.
    listed: dict[str, tuple[Row, list[str]]] = {}
    for image in document.images:
        row = row_at(folder, f"{path}, image {image.id}", image.file_name, split)
        key = os.path.normpath(row.image)
        row, labels = listed.get(key, (row, []))
        annotations = annotations_of_image.get(cell_of(image.id), [])
        labels += [label for label, _ in annotations]
        listed[key] = (_with_boxes(row, image, annotations), labels)

    # Roboflow adds a parent category that nothing is annotated with.
    parents = set()
    for declared in document.categories:
        if declared.supercategory != declared.name:
            parents.add(declared.supercategory)
    labels = [name for name in names.values() if name in used_labels or name not in parents]
    return LabelTable.from_lists(listed.values(), others=Answer.NO, labels=labels)


def _names_by_id(path: Path, pairs: list[tuple[_Id, str | int]]) -> dict[Cell, str]:
    """Return the name of each id. Two names for one, as pasting two files gives, are refused."""
    names: dict[Cell, str] = {}
    for identifier, name in pairs:
        first_name = names.setdefault(cell_of(identifier), str(name))
        if first_name != str(name):
            raise FewtagError(
                f"{path} gives the id {identifier} to both {first_name!r} and {name!r}. "
                "Give each its own."
            )
    return names


def _image_folder(path: Path, images: list[_Image]) -> Path:
    """Return the first of the usual places that holds the first image."""
    here = real(path.parent)
    subset = path.stem.removeprefix("instances_")
    candidates = [
        here,
        here.parent / subset,
        here.parent / "images" / subset,
        here / subset,
        here / "data",
        here.parent / "images",
    ]
    for folder in candidates:
        if images and os.path.lexists(folder / images[0].file_name):
            return folder
    return here


def _with_boxes(row: Row, image: _Image, annotations: _LabelledNumbers) -> Row:
    boxes = []
    try:
        for label, bbox in annotations:
            # A tool that has only tags writes a box of zeros.
            if bbox and any(bbox):
                x, y, width, height = map(float, bbox[:4])
                boxes.append((label, around([x, y, x + width, y + height])))
        return with_pixels(row, boxes, size_of(image.width, image.height))
    except ValueError as error:
        raise FewtagError(
            f"{row.origin} has a size or a 'bbox' that is not of numbers ({first_line(error)})."
        ) from error
