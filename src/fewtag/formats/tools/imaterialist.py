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
    """Return the labels of the images `<id>.jpg`, in a folder named like the file or beside it.

    No address is fetched. A label outside the paper's split is called by its id.
    """
    names = json.loads(files("fewtag.formats.tools").joinpath("imaterialist.json").read_bytes())
    document = read_json(path, _Document, "an iMaterialist annotation file")
    namesake = path.resolve().with_suffix("")
    folder = namesake if namesake.is_dir() else namesake.parent
    split = split_of_published(path)
    listed = []
    for annotation in document.annotations:
        image_id = annotation.image_id if annotation.imageId is None else annotation.imageId
        label_ids = annotation.label_id if annotation.labelId is None else annotation.labelId
        if image_id is None or label_ids is None:
            raise FewtagError(f"{path} has an annotation without an image or labels.")
        file_name = f"{image_id}.jpg"
        row = Row(folder / file_name, f"{path}, image {image_id}", file_name, split)
        labels = [names.get(str(label_id), str(label_id)) for label_id in label_ids]
        listed.append((row, labels))
    return LabelTable.from_lists(listed)
