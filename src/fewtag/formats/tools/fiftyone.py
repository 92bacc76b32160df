"""FiftyOne's `labels.json`, of classifications or of detections."""

from pathlib import Path

from msgspec import Struct

from fewtag._common.errors import FewtagError, listing
from fewtag._common.files import real
from fewtag.formats.boxes import with_fractions
from fewtag.formats.references import row_at
from fewtag.formats.splits import split_of_folder
from fewtag.formats.text import read_json
from fewtag.images.find import walk_images
from fewtag.labels.table import Answer, ImageAnswers, LabelTable, Row


class _Label(Struct):
    label: int | str | None
    bounding_box: tuple[float, float, float, float] | None = None


_Annotation = int | str | _Label | list[int | str | _Label] | None


class _Document(Struct):
    labels: dict[str, _Annotation]
    classes: list[str] | None = None


def read_table(path: Path) -> LabelTable:
    """Return the labels. The pictures are in `data/` under their keys, or as the manifest says."""
    document = read_json(path, _Document, "FiftyOne's labels.json")
    folder = real(path.parent)
    split = split_of_folder(folder)
    files_of_key = _files_by_key(folder)
    classes = document.classes or []
    entries = []
    for key, annotation in document.labels.items():
        origin = f"{path}, key {key}"
        files = files_of_key.get(key, [key])
        if len(files) > 1:
            raise FewtagError(f"{origin} could be {listing(files)}. Move all but one away.")
        row = row_at(folder, origin, files[0], split)
        entries.append(_image_answers(row, annotation, classes))
    return LabelTable.from_entries(entries, classes)


def _image_answers(row: Row, annotation: _Annotation, classes: list[str]) -> ImageAnswers:
    if annotation is None:
        return ImageAnswers(row, [], others=Answer.UNKNOWN)
    names = []
    boxes = []
    for item in annotation if isinstance(annotation, list) else [annotation]:
        label = item if isinstance(item, _Label) else _Label(item)
        if label.label is None:
            continue
        name = _name(label.label, classes, row)
        names.append(name)
        if label.bounding_box:
            x, y, width, height = label.bounding_box
            boxes.append((name, (x, y, x + width, y + height)))
    # Whoever draws boxes draws them all. A list of classes is only what was noticed.
    return ImageAnswers(with_fractions(row, boxes), names, others=Answer.NO if boxes else None)


def _name(label: int | str, classes: list[str], row: Row) -> str:
    if isinstance(label, str) and label.isdecimal() and classes and label not in classes:
        label = int(label)
    if isinstance(label, str) or not classes:
        return str(label)
    if not 0 <= label < len(classes):
        raise FewtagError(f"{row.origin} uses the class {label}, which is not listed. Add it.")
    return classes[label]


def _files_by_key(folder: Path) -> dict[str, list[str]]:
    """Return the files that each key may mean. A key is a path in `data/` without its suffix."""
    manifest = folder / "data.json"
    if manifest.is_file():
        file_of_key = read_json(manifest, dict[str, str], "FiftyOne's manifest")
        return {key: [file] for key, file in file_of_key.items()}
    files_of_key: dict[str, list[str]] = {}
    data = folder / "data"
    if data.is_dir():
        for image in walk_images(data):
            key = image.relative_to(data).with_suffix("").as_posix()
            files_of_key.setdefault(key, []).append(image.relative_to(folder).as_posix())
    return files_of_key
