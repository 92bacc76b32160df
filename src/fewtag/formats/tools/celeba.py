"""CelebA's attribute and partition files: the publisher's text, or the CSV copies."""

from pathlib import Path

from fewtag._common.errors import FewtagError
from fewtag._common.files import real
from fewtag.formats.text import read_text
from fewtag.labels.table import Answer, LabelTable, Row

ATTRIBUTES = "list_attr_celeba"
_SPLIT_OF_PARTITION = {"0": "train", "1": "validation", "2": "test"}
_IMAGE_FOLDERS = ("img_align_celeba/img_align_celeba", "img_align_celeba", "Img/img_align_celeba")


def read_table(path: Path) -> LabelTable:
    """Return the attributes. The other files lie beside `path`, or in the publisher's folders."""
    partition_file = _partition_file(path)
    split_of_image = {}
    for _, cells in _lines(partition_file):
        split_of_image[cells[0]] = _SPLIT_OF_PARTITION.get(cells[-1])
    lines = _lines(path)
    if len(lines) < 2:
        raise FewtagError(f"{path} lists no images. Fetch it again.")
    # The publisher's header has no heading over the file names. The CSV's has.
    _, headings = lines[0]
    _, first_row = lines[1]
    label_count = len(first_row) - 1
    labels = headings[-label_count:]

    folder = _image_folder(real(path).parent)
    listed = []
    for number, (image, *marks) in lines[1:]:
        origin = f"{path}, line {number}"
        if len(marks) != len(labels) or not set(marks) <= {"1", "-1"}:
            raise FewtagError(f"{origin} does not hold {len(labels)} marks of 1 or -1. Correct it.")
        split = split_of_image.get(image)
        if not split:
            raise FewtagError(f"{partition_file} gives no 0, 1 or 2 for {image}. Add its line.")
        present = [label for label, mark in zip(labels, marks, strict=True) if mark == "1"]
        listed.append((Row(folder / image, origin, image, split), present))
    return LabelTable.from_lists(listed, others=Answer.NO, labels=labels)


def _partition_file(path: Path) -> Path:
    name = f"list_eval_partition{path.suffix}"
    here = real(path).parent
    for file in (here / name, here.parent / "Eval" / name):
        if file.is_file():
            return file
    raise FewtagError(f"There is no {name} beside {path}. Put it there.")


def _image_folder(here: Path) -> Path:
    for root in (here, here.parent):
        for name in _IMAGE_FOLDERS:
            if (root / name).is_dir():
                return root / name
    return here


def _lines(path: Path) -> list[tuple[int, list[str]]]:
    """Return the number and the cells of each line that has several, unlike the count on top."""
    text = read_text(path).replace(",", " ").replace(";", " ").replace('"', "")
    lines = []
    for number, line in enumerate(text.splitlines(), 1):
        cells = line.split()
        if len(cells) > 1:
            lines.append((number, cells))
    return lines
