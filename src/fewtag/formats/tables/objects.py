"""Labels given as Python objects: a dict, pairs, a DataFrame or a Hugging Face `Dataset`."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from fewtag._common.errors import FewtagError
from fewtag.formats.boxes import SIDEWAYS_ORIENTATIONS, Size, listed_boxes, with_either, with_pixels
from fewtag.formats.reading import Reading
from fewtag.formats.references import row_at
from fewtag.formats.tables import arrow
from fewtag.formats.tables.cells import is_file_name
from fewtag.formats.tables.lists import numbers_to_names, unpacked
from fewtag.formats.tables.shapes import table_from
from fewtag.formats.tables.sheet import Sheet
from fewtag.formats.text import unique_keys
from fewtag.images.find import walk_images
from fewtag.images.headers import orientation
from fewtag.images.packed import holds_pictures
from fewtag.images.pictures import Picture, as_source, is_one_image, name_of
from fewtag.labels.names import split_label_list
from fewtag.labels.table import Answer, ImageAnswers, LabelTable, Row

_NAME = "the examples"
_BOXES = "{'cat': (x0, y0, x1, y1), 'dog': (x, y)}"


class _PictureNames:
    """Gives every picture a name for its row, and keeps those that are only in memory."""

    def __init__(self) -> None:
        self.pictures: dict[Path, Picture] = {}
        self.sizes: dict[Path, Size | None] = {}

    def reference(self, image: Any) -> str:
        """Return the text that stands for a picture."""
        source = as_source(image, len(self.pictures))
        if isinstance(source, Picture):
            path = Path.cwd() / source.name
            self.pictures[path] = source
            self.sizes[path] = _size(image)
        return str(name_of(source))

    def row(self, image: Any, place: str) -> Row:
        """Return the row for a picture. `place` says in messages where it was given."""
        return row_at(Path.cwd(), f"{_NAME}, {place}", self.reference(image))


def read_objects(examples: Any, reading: Reading) -> tuple[LabelTable, dict[Path, Picture]]:
    """Return the table, and the pictures in memory under the names that its rows give them."""
    names = _PictureNames()
    if holds_pictures(examples):
        table = table_from(arrow.sheet_of(examples, Path.cwd(), names.reference), reading)
    elif hasattr(examples, "to_dict") and hasattr(examples, "columns"):
        table = table_from(_sheet_of_frame(examples, names), reading)
    elif isinstance(examples, Mapping) and not any(map(_is_file, examples)):
        table = _from_images_by_label(examples, names)
    else:
        table = _from_pairs(examples, names, reading)

    # A large picture in memory is kept smaller than it was, so it cannot be measured later.
    rows = []
    for row in table.rows:
        size = names.sizes.get(row.image)
        rows.append(with_pixels(replace(row, pixel_boxes=()), row.pixel_boxes, size))
    return replace(table, rows=rows), names.pictures


def _sheet_of_frame(frame: Any, names: _PictureNames) -> Sheet:
    unique_keys([(heading, None) for heading in frame.columns], "The DataFrame")
    index_is_row_number = frame.index.dtype.kind in "iu" and frame.index.name is None
    if not index_is_row_number:
        frame = frame.reset_index(names=frame.index.name or "image")
    frame = frame.astype(object)
    records = frame.where(frame.notna(), None).to_dict("records")
    for record in records:
        for heading, value in record.items():
            # pandas keeps a Hugging Face picture as an object with its bytes or its path.
            if isinstance(value, dict) and {"bytes", "path"} <= set(value):
                value = value["bytes"] or value["path"]
            is_in_memory = is_one_image(value) and not isinstance(value, str | os.PathLike)
            record[heading] = names.reference(value) if is_in_memory else value
    return Sheet.of_objects(_NAME, Path.cwd(), enumerate(records), "row")


def _from_images_by_label(examples: Mapping[Any, Any], names: _PictureNames) -> LabelTable:
    """{label: images} says as much as a folder per label does."""
    listed = []
    for label, images in examples.items():
        for image in _each_image(images):
            listed.append((names.row(image, f"label {label!r}"), [str(label)]))
    return LabelTable.from_lists(listed, others=Answer.UNFILED, labels=map(str, examples))


def _from_pairs(examples: Any, names: _PictureNames, reading: Reading) -> LabelTable:
    pairs = examples.items() if isinstance(examples, Mapping) else examples
    entries = []
    try:
        for number, (image, labels) in enumerate(pairs):
            row = names.row(image, f"item {number}")
            if isinstance(labels, Mapping):
                entries.append(_from_answers(row, labels))
            else:
                entries.append(ImageAnswers(row, _label_list(labels, row)))
    except (TypeError, ValueError) as error:
        raise FewtagError(
            "Give the examples as paths of label files, a DataFrame, {image: labels}, "
            "{label: images} or (image, labels) pairs."
        ) from error

    lists = [list(entry.yes) for entry in entries]
    class_names = split_label_list(reading.names or "")
    lists = numbers_to_names(lists, lambda index: entries[index].row.origin, class_names)
    named_entries = [replace(entry, yes=yes) for entry, yes in zip(entries, lists, strict=True)]
    return LabelTable.from_entries(named_entries)


def _label_list(labels: Any, row: Row) -> list[str]:
    """Return the names in a label, a class number, a text of labels, a list or an array."""
    if isinstance(labels, str):
        labels = unpacked(labels, row.origin)
    if hasattr(labels, "tolist"):
        labels = labels.tolist()
    if isinstance(labels, str):
        labels = labels.split(";")
    elif isinstance(labels, int):
        labels = [labels]
    names = []
    for label in labels:
        if not isinstance(label, str | int | float | np.generic):
            raise FewtagError(f"{row.origin} has labels that are no names. Give boxes as {_BOXES}.")
        if str(label).strip():
            names.append(str(label))
    return names


def _from_answers(row: Row, answers: Mapping[Any, Any]) -> ImageAnswers:
    """Return what {label: True, False, None or boxes} says. The other labels are unknown."""
    labels: dict[bool | None, list[str]] = {True: [], False: [], None: []}
    for label, answer in answers.items():
        try:
            array = np.array(answer, object)
            if array.ndim == 0:
                labels[array.item()].append(str(label))
                continue
            boxes = listed_boxes(array) if len(array) else []
        except (KeyError, TypeError, ValueError) as error:
            raise FewtagError(
                f"{row.origin} has the answer {answer!r}. Give True, False or None, or a "
                f"place as in {_BOXES}."
            ) from error
        row = with_either(row, [(str(label), box) for box in boxes])
        labels[bool(boxes)].append(str(label))
    return ImageAnswers(row, labels[True], labels[False], labels[None], Answer.UNKNOWN)


def _size(image: Any) -> Size | None:
    """Return the upright width and height of a PIL image or an array."""
    if isinstance(image, np.ndarray):
        return image.shape[1], image.shape[0]
    if not isinstance(image, Image.Image):
        return None
    if orientation(image) in SIDEWAYS_ORIENTATIONS:
        return image.height, image.width
    return image.size


def _is_file(key: object) -> bool:
    return isinstance(key, os.PathLike) or is_file_name(str(key))


def _each_image(images: Any) -> Iterator[Any]:
    """Yield the pictures of an image, a folder, or a list of either."""
    if is_one_image(images):
        images = [images]
    for image in images:
        if isinstance(image, str | os.PathLike) and Path(image).is_dir():
            yield from walk_images(Path(image))
        else:
            yield image
