"""COCO annotation files."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from msgspec import Struct

from fewtag._common.errors import FewtagError
from fewtag.formats.grid import cell_of
from fewtag.formats.reading import Reading
from fewtag.formats.text import read_json, row_at, split_of_folder
from fewtag.labels.table import Answer, LabelTable

_Id = int | float | str


class _Image(Struct):
    id: _Id
    file_name: str
    width: float | None = None
    height: float | None = None


class _Category(Struct):
    id: _Id
    name: str | int
    supercategory: str | None = None


class _Annotation(Struct):
    image_id: _Id
    category_id: _Id
    iscrowd: float | bool | None = 0
    bbox: tuple[float, ...] | None = None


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
    found, boxes = defaultdict(set), defaultdict(list)
    for one in document.annotations:
        if (category := cell_of(one.category_id)) not in names:
            raise FewtagError(f"{path} uses the category {category} but does not list it. Add it.")
        if reading.crowds or not one.iscrowd:
            found[cell_of(one.image_id)].add(names[category])
        if one.bbox:
            boxes[cell_of(one.image_id)].append((names[category], one.bbox))
    # Roboflow adds a parent category that nothing is annotated with.
    parents = {one.supercategory for one in document.categories if one.supercategory != one.name}
    unused_parents = parents.difference(*found.values())

    here, part = path.resolve().parent, path.stem.removeprefix("instances_")
    places = (here.parent / part, here.parent / "images" / part, here / part, here / "data")
    first = document.images[0].file_name if document.images else ""
    folder = next(
        (one for one in (*places, here.parent / "images") if (one / first).exists()), here
    )
    folder = here if first and (here / first).exists() else folder
    # COCO keeps its test labels back, so its validation file is what is tested on.
    split = split_of_folder(here) or ("test" if "val" in path.stem.casefold() else "train")
    listed = (
        (
            replace(
                row_at(folder, f"{path}, image {one.id}", one.file_name, split),
                boxes=tuple(
                    (
                        name,
                        (x / one.width, y / one.height, (x + w) / one.width, (y + h) / one.height),
                    )
                    for name, (x, y, w, h) in boxes[cell_of(one.id)]
                    if one.width and one.height
                ),
            ),
            list(found[cell_of(one.id)]),
        )
        for one in document.images
    )
    labels = [name for name in names.values() if name not in unused_parents]
    return LabelTable.from_lists(listed, others=Answer.NO, labels=labels)
