"""labelme: one JSON file per image."""

import math
import os
from pathlib import Path, PureWindowsPath

from msgspec import Struct

from fewtag._common.errors import FewtagError
from fewtag._common.files import real
from fewtag.formats.boxes import around, size_of, with_pixels
from fewtag.formats.splits import split_of_folder
from fewtag.formats.text import read_json, row_at
from fewtag.images.find import is_clutter
from fewtag.labels.results import Box
from fewtag.labels.table import Answer, ImageAnswers, LabelTable


class _Shape(Struct):
    label: str
    points: list[tuple[float, float]]
    shape_type: str | None = None


class _Document(Struct):
    shapes: list[_Shape]
    imagePath: str
    flags: dict[str, bool] | None = None
    imageWidth: float | None = None
    imageHeight: float | None = None


def annotation_files(folder: Path) -> list[Path]:
    """The JSON files in `folder` and below it."""
    found = []
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not is_clutter(name)]
        found += [Path(parent, one) for one in names if one.lower().endswith(".json")]
    return sorted(one for one in found if not is_clutter(one.name) and is_annotation(one))


def is_annotation(path: Path) -> bool:
    """labelme writes `shapes` before the picture's bytes, and after nothing but its flags."""
    with path.open("rb") as file:
        head = file.read(100_000)
    return b'"shapes"' in head and (b'"imagePath"' in head or b'"points"' in head)


def read_table(path: Path) -> LabelTable:
    """`path` is a folder of the files, or one of them. Shapes and flags both count."""
    files = annotation_files(path) if path.is_dir() else [path]
    return LabelTable.from_entries(map(_entry, files))


def _entry(file: Path) -> ImageAnswers:
    document, folder = read_json(file, _Document, "a labelme file"), real(file.parent)
    # Like the file name inside a VOC file, `imagePath` is stale once a pair has been renamed.
    written = PureWindowsPath(document.imagePath)
    twin = file.stem + written.suffix
    name = twin if (folder / twin).exists() else document.imagePath
    row = row_at(folder, str(file), name, split_of_folder(folder))
    row = row.anywhere([*row.endings, written.name, file.stem])
    if not all(shape.points for shape in document.shapes):
        raise FewtagError(f"{file} has a shape without points. Delete it.")
    boxes = [(shape.label, _box(shape)) for shape in document.shapes]
    row = with_pixels(row, boxes, size_of(document.imageWidth, document.imageHeight))
    # labelme's own examples start their lists with `__ignore__` and `_background_`.
    flags = {name: on for name, on in (document.flags or {}).items() if not _is_stand_in(name)}
    yes = [name for name, _ in boxes if not _is_stand_in(name)] + [x for x in flags if flags[x]]
    return ImageAnswers(row, yes, [name for name in flags if name not in yes], others=Answer.NO)


def _box(shape: _Shape) -> Box:
    if shape.shape_type == "circle":
        (x, y), radius = shape.points[0], math.dist(shape.points[0], shape.points[-1])
        return x - radius, y - radius, x + radius, y + radius
    return around(number for point in shape.points for number in point)


def _is_stand_in(name: str) -> bool:
    return name in ("__ignore__", "_background_")
