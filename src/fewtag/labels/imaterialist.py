"""The annotation files of iMaterialist Fashion 2018."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from fewtag.labels.table import LabelTable, Row


def table_from(
    document: dict[str, Any], path: Path, split: str, names: Mapping[str, str]
) -> LabelTable:
    """Images are `<id>.jpg`, in a folder named like the file or beside it. No address is fetched.

    `names` maps label ids to names; any other label is called by its id.
    """
    beside = path.resolve().with_suffix("")
    folder = beside if beside.is_dir() else beside.parent
    listed = []
    for annotation in document["annotations"]:
        # The data set's README and its files spell the keys differently.
        image = annotation["imageId" if "imageId" in annotation else "image_id"]
        labels = annotation["labelId" if "labelId" in annotation else "label_id"]
        row = Row(folder / f"{image}.jpg", f"{path}, image {image}", f"{image}.jpg", split)
        listed.append((row, [names.get(str(label), str(label)) for label in labels]))
    return LabelTable.from_lists(listed)
