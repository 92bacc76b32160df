"""labelme: one JSON file per image."""

import math
import os
from itertools import chain
from pathlib import Path, PureWindowsPath

from msgspec import Struct

from fewtag._common.errors import FewtagError
from fewtag._common.files import real
from fewtag.formats.boxes import around, centred, size_of, with_pixels
from fewtag.formats.references import row_at
from fewtag.formats.splits import split_of_folder
from fewtag.formats.text import read_json
from fewtag.images.find import is_clutter
from fewtag.labels.results import Box
from fewtag.labels.table import Answer, ImageAnswers, LabelTable, Row

# labelme's own examples start their lists of labels with these.
_PLACEHOLDERS = ("__ignore__", "_background_")
_BYTES_BEFORE_SHAPES = 100_000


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
    """Return labelme's files in `folder` and below it."""
    files = []
    for parent, folder_names, file_names in os.walk(folder):
        folder_names[:] = [name for name in folder_names if not is_clutter(name)]
        for name in file_names:
            file = Path(parent, name)
            if file.suffix.lower() == ".json" and not is_clutter(name) and _is_annotation(file):
                files.append(file)
    return sorted(files)


def read_table(path: Path) -> LabelTable:
    """Return the shapes and flags in a folder of labelme's files, or in one of them."""
    files = annotation_files(path) if path.is_dir() else [path]
    return LabelTable.from_entries(map(_image_answers, files))


def _is_annotation(path: Path) -> bool:
    """labelme writes `shapes` before the picture's bytes, and after nothing but its flags."""
    with path.open("rb") as file:
        start = file.read(_BYTES_BEFORE_SHAPES)
    return b'"shapes"' in start and (b'"imagePath"' in start or b'"points"' in start)


def _image_answers(file: Path) -> ImageAnswers:
    document = read_json(file, _Document, "a labelme file")
    boxes = []
    for shape in document.shapes:
        if not shape.points:
            raise FewtagError(f"{file} has a shape without points. Delete it.")
        if shape.label not in _PLACEHOLDERS:
            boxes.append((shape.label, _box(shape)))
    size = size_of(document.imageWidth, document.imageHeight)
    row = with_pixels(_row(file, document.imagePath), boxes, size)

    yes = [label for label, _ in boxes]
    no = []
    for label, is_set in (document.flags or {}).items():
        if label in _PLACEHOLDERS or label in yes:
            continue
        if is_set:
            yes.append(label)
        else:
            no.append(label)
    return ImageAnswers(row, yes, no, others=Answer.NO)


def _row(file: Path, image_path: str) -> Row:
    """Like the file name inside a VOC file, `imagePath` is stale once a pair has been renamed."""
    folder = real(file.parent)
    written = PureWindowsPath(image_path)
    namesake = file.stem + written.suffix
    reference = namesake if (folder / namesake).exists() else image_path
    row = row_at(folder, str(file), reference, split_of_folder(folder))
    return row.anywhere([*row.endings, written.name, file.stem])


def _box(shape: _Shape) -> Box:
    if shape.shape_type != "circle":
        return around(chain.from_iterable(shape.points))
    # A circle is its centre, and a point on its edge.
    x, y = shape.points[0]
    diameter = 2 * math.dist(shape.points[0], shape.points[-1])
    return centred(x, y, diameter, diameter)
