"""CelebA's attribute and partition files: the publisher's text, or the CSV copies."""

import os
from pathlib import Path

from fewtag._common.errors import FewtagError
from fewtag.formats.text import read_text
from fewtag.labels.table import Answer, LabelTable, Row

ATTRIBUTES = "list_attr_celeba"
_PARTITIONS = {"0": "train", "1": "validation", "2": "test"}
_IMAGE_FOLDERS = ("img_align_celeba/img_align_celeba", "img_align_celeba", "Img/img_align_celeba")


def read_table(path: Path) -> LabelTable:
    """The partition file and the images lie beside `path`, or in the publisher's folders."""
    here, name = path.resolve().parent, f"list_eval_partition{path.suffix}"
    partition = next(filter(os.path.isfile, [here / name, here.parent / "Eval" / name]), None)
    if partition is None:
        raise FewtagError(f"There is no {name} beside {path}. Put it there.")
    splits = {cells[0]: _PARTITIONS.get(cells[-1]) for _, cells in _lines(partition)}
    places = [root / folder for root in (here, here.parent) for folder in _IMAGE_FOLDERS]
    folder = next(filter(os.path.isdir, places), here)

    lines = [(number, cells) for number, cells in _lines(path) if len(cells) > 1]
    if len(lines) < 2:
        raise FewtagError(f"{path} lists no images. Fetch it again.")
    # The publisher's header has no heading over the file names; the CSV's has.
    names = lines[0][1][1 - len(lines[1][1]) :]
    listed = []
    for number, (image, *marks) in lines[1:]:
        origin = f"{path}, line {number}"
        if len(marks) != len(names) or not set(marks) <= {"1", "-1"}:
            raise FewtagError(f"{origin} does not hold {len(names)} marks of 1 or -1. Correct it.")
        if not (split := splits.get(image)):
            raise FewtagError(f"{partition} gives no 0, 1 or 2 for {image}. Add its line.")
        present = [name for name, mark in zip(names, marks, strict=True) if mark == "1"]
        listed.append((Row(folder / image, origin, image, split), present))
    return LabelTable.from_lists(listed, others=Answer.NO, labels=names)


def _lines(path: Path) -> list[tuple[int, list[str]]]:
    lines = read_text(path).replace(",", " ").replace(";", " ").splitlines()
    return [(number, line.split()) for number, line in enumerate(lines, 1) if line.strip()]
