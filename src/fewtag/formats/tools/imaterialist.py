"""The annotation files of iMaterialist Fashion 2018."""

import json
from importlib.resources import files
from pathlib import Path

from msgspec import Struct

from fewtag._common.errors import FewtagError
from fewtag.formats.splits import split_of_published
from fewtag.formats.text import read_json
from fewtag.labels.table import LabelTable, Row


class _Annotation(Struct):
    """The data set's README and its files spell the keys differently."""

    imageId: int | str | None = None
    image_id: int | str | None = None
    labelId: list[int | str] | None = None
    label_id: list[int | str] | None = None


class _Document(Struct):
    annotations: list[_Annotation]


def read_table(path: Path) -> LabelTable:
    """Images are `<id>.jpg`, in a folder named like the file or beside it. No address is fetched.

    A label outside the paper's split is called by its id.
    """
    names = json.loads(files("fewtag.formats.tools").joinpath("imaterialist.json").read_bytes())
    beside = path.resolve().with_suffix("")
    folder = beside if beside.is_dir() else beside.parent
    split = split_of_published(path)
    listed = []
    for one in read_json(path, _Document, "an iMaterialist annotation file").annotations:
        image = one.image_id if one.imageId is None else one.imageId
        labels = one.label_id if one.labelId is None else one.labelId
        if image is None or labels is None:
            raise FewtagError(f"{path} has an annotation without an image or labels.")
        row = Row(folder / f"{image}.jpg", f"{path}, image {image}", f"{image}.jpg", split)
        listed.append((row, [names.get(str(label), str(label)) for label in labels]))
    return LabelTable.from_lists(listed)
