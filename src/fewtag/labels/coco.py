"""COCO annotation files, `instances_*.json`."""

from collections import defaultdict
from pathlib import Path
from typing import Any

from fewtag.labels.table import Answer, LabelTable, Row


def table_from(document: dict[str, Any], path: Path, split: str, crowds: bool) -> LabelTable:
    """An image has the categories of its annotations; crowd annotations count if `crowds`."""
    names = {category["id"]: category["name"] for category in document["categories"]}
    found = defaultdict(list)
    for annotation in document["annotations"]:
        if crowds or not annotation.get("iscrowd"):
            found[annotation["image_id"]].append(names[annotation["category_id"]])
    here, part = path.resolve().parent, path.stem.removeprefix("instances_")
    folders = (here.parent / part, here.parent / "images" / part, here / part)
    folder = next((folder for folder in folders if folder.is_dir()), here)
    listed = (
        (
            Row(
                folder / image["file_name"],
                f"{path}, image {image['id']}",
                image["file_name"],
                split,
            ),
            found[image["id"]],
        )
        for image in document["images"]
    )
    return LabelTable.from_lists(listed, others=Answer.NO, labels=names.values())
