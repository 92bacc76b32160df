"""Labels given as Python objects: a dict, pairs, or a DataFrame."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from fewtag._common.errors import FewtagError
from fewtag.formats.grid import Grid, is_file_name
from fewtag.formats.reading import Reading
from fewtag.formats.shapes import table_from
from fewtag.formats.text import row_at
from fewtag.images.find import walk_images
from fewtag.images.pictures import Picture, as_source, is_one_image, name_of
from fewtag.labels.table import Answer, Entry, LabelTable, Row

_NAME = "the examples"


def read_objects(examples: Any, reading: Reading) -> tuple[LabelTable, dict[Path, Picture]]:
    """The table, and the pictures in memory under the names that its rows give them."""
    pictures: dict[Path, Picture] = {}

    def reference(image: Any) -> str:
        if isinstance(source := as_source(image, len(pictures)), Picture):
            pictures[Path.cwd() / source.name] = source
        return str(name_of(source))

    def row(image: Any, place: object) -> Row:
        return row_at(Path.cwd(), f"{_NAME}, {place}", reference(image))

    if hasattr(examples, "to_dict") and hasattr(examples, "columns"):
        numbered = examples.index.dtype.kind in "iu" and examples.index.name is None
        frame = (
            examples if numbered else examples.reset_index(names=examples.index.name or "image")
        ).astype(object)
        records = [
            {key: reference(one) if _in_memory(one) else one for key, one in record.items()}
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
                "Give the examples as a path, a DataFrame, {image: labels}, {label: images} "
                "or (image, labels) pairs."
            ) from error
        table = LabelTable.from_entries(entries)
    return table, pictures


def _in_memory(value: Any) -> bool:
    return is_one_image(value) and not isinstance(value, str | os.PathLike)


def _is_file(key: object) -> bool:
    return isinstance(key, os.PathLike) or is_file_name(str(key))


def _images(images: Any) -> Iterable[Any]:
    for one in [images] if is_one_image(images) else images:
        is_folder = isinstance(one, str | os.PathLike) and Path(one).is_dir()
        yield from walk_images(Path(one)) if is_folder else [one]


def _entry(row: Row, said: Any) -> Entry:
    """`said` is a label, several, or {label: True, False or None} with the rest unknown."""
    if isinstance(said, Mapping):
        if strange := [one for one in said.values() if one not in (True, False, None)]:
            raise FewtagError(
                f"{row.origin} has the answer {strange[0]!r}. Give True, False or None."
            )
        yes, no, unknown = (
            [str(key) for key in said if said[key] == one] for one in (True, False, None)
        )
        return Entry(row, yes, no, unknown, Answer.UNKNOWN)
    names = said.split(";") if isinstance(said, str) else [said] if isinstance(said, int) else said
    return Entry(row, [str(name) for name in names if str(name).strip()])
