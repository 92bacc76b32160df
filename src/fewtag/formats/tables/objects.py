"""Labels given as Python objects: a dict, pairs, a DataFrame or a Hugging Face `Dataset`."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from fewtag._common.errors import FewtagError
from fewtag.formats.boxes import Size, listed_boxes, with_either, with_pixels
from fewtag.formats.reading import Reading
from fewtag.formats.tables import arrow
from fewtag.formats.tables.grid import Grid, is_file_name
from fewtag.formats.tables.shapes import table_from
from fewtag.formats.tables.structure import by_names, unpacked
from fewtag.formats.text import row_at
from fewtag.images.find import walk_images
from fewtag.images.headers import orientation
from fewtag.images.packed import holds_pictures
from fewtag.images.pictures import Picture, as_source, is_one_image, name_of
from fewtag.labels.names import split_label_list
from fewtag.labels.table import Answer, ImageAnswers, LabelTable, Row

_NAME = "the examples"
_BOXES = "{'cat': (x0, y0, x1, y1), 'dog': (x, y)}"


def read_objects(examples: Any, reading: Reading) -> tuple[LabelTable, dict[Path, Picture]]:
    """The table, and the pictures in memory under the names that its rows give them."""
    pictures: dict[Path, Picture] = {}
    sizes: dict[Path, Size | None] = {}

    def reference(image: Any) -> str:
        if isinstance(source := as_source(image, len(pictures)), Picture):
            pictures[Path.cwd() / source.name] = source
            sizes[Path.cwd() / source.name] = _size(image)
        return str(name_of(source))

    def row(image: Any, place: object) -> Row:
        return row_at(Path.cwd(), f"{_NAME}, {place}", reference(image))

    if holds_pictures(examples):
        table = table_from(arrow.grid_of(examples, Path.cwd(), reference), reading)
    elif hasattr(examples, "to_dict") and hasattr(examples, "columns"):
        numbered = examples.index.dtype.kind in "iu" and examples.index.name is None
        frame = (
            examples if numbered else examples.reset_index(names=examples.index.name or "image")
        ).astype(object)
        records = [
            {
                key: reference(one) if _in_memory(one := _bare(cell)) else one
                for key, cell in record.items()
            }
            for record in frame.where(frame.notna(), None).to_dict("records")
        ]
        table = table_from(Grid.of_objects(_NAME, Path.cwd(), enumerate(records), "row"), reading)
    elif isinstance(examples, Mapping) and not any(map(_is_file, examples)):
        listed = (
            (row(image, f"label {label!r}"), [str(label)])
            for label, images in examples.items()
            for image in _images(images)
        )
        table = LabelTable.from_lists(listed, others=Answer.UNFILED, labels=map(str, examples))
    else:
        pairs = examples.items() if isinstance(examples, Mapping) else examples
        try:
            entries = [
                _entry(row(image, f"item {at}"), said) for at, (image, said) in enumerate(pairs)
            ]
        except (TypeError, ValueError) as error:
            raise FewtagError(
                "Give the examples as paths of label files, a DataFrame, {image: labels}, "
                "{label: images} or (image, labels) pairs."
            ) from error
        lists = [list(entry.yes) for entry in entries]
        lists = by_names(
            lists, lambda at: entries[at].row.origin, split_label_list(reading.names or "")
        )
        table = LabelTable.from_entries(
            replace(entry, yes=yes) for entry, yes in zip(entries, lists, strict=True)
        )
    # A large picture in memory is kept smaller than it was, so it cannot be measured later.
    rows = [
        with_pixels(replace(one, pixel_boxes=()), one.pixel_boxes, sizes.get(one.image))
        for one in table.rows
    ]
    return replace(table, rows=rows), pictures


def _size(image: Any) -> Size | None:
    if isinstance(image, Image.Image):
        return (image.height, image.width) if orientation(image) >= 5 else image.size
    return (image.shape[1], image.shape[0]) if isinstance(image, np.ndarray) else None


def _bare(cell: Any) -> Any:
    """pandas keeps a Hugging Face picture as an object with its bytes or its path."""
    is_packed = isinstance(cell, dict) and {"bytes", "path"} <= set(cell)
    return cell["bytes"] or cell["path"] if is_packed else cell


def _in_memory(value: Any) -> bool:
    return is_one_image(value) and not isinstance(value, str | os.PathLike)


def _is_file(key: object) -> bool:
    return isinstance(key, os.PathLike) or is_file_name(str(key))


def _images(images: Any) -> Iterable[Any]:
    for one in [images] if is_one_image(images) else images:
        is_folder = isinstance(one, str | os.PathLike) and Path(one).is_dir()
        yield from walk_images(Path(one)) if is_folder else [one]


def _entry(row: Row, said: Any) -> ImageAnswers:
    """`said` is a label, several, or {label: True, False, None or boxes} with the rest unknown."""
    if not isinstance(said, Mapping):
        said = unpacked(said, row.origin) if isinstance(said, str) else said
        said = said.tolist() if hasattr(said, "tolist") else said
        names = (
            said.split(";") if isinstance(said, str) else [said] if isinstance(said, int) else said
        )
        if not all(isinstance(name, str | int | float | np.generic) for name in names):
            raise FewtagError(f"{row.origin} has labels that are no names. Give boxes as {_BOXES}.")
        return ImageAnswers(row, [str(name) for name in names if str(name).strip()])
    answers: dict[bool | None, list[str]] = {True: [], False: [], None: []}
    for label, answer in said.items():
        try:
            if np.ndim(answer := np.array(answer, object)) == 0:
                answers[answer.item()].append(str(label))
                continue
            boxes = [(str(label), box) for box in listed_boxes(answer)] if len(answer) else []
        except (KeyError, TypeError, ValueError) as error:
            raise FewtagError(
                f"{row.origin} has the answer {said[label]!r}. Give True, False or None, or a "
                f"place as in {_BOXES}."
            ) from error
        row = with_either(row, boxes)
        answers[bool(boxes)].append(str(label))
    return ImageAnswers(row, answers[True], answers[False], answers[None], Answer.UNKNOWN)
