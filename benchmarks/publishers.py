"""Readers of the benchmark sets' downloads, each laid out as its publisher ships it."""

import csv
import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

import numpy as np
from PIL import Image
from scipy import ndimage


class PixelBox(NamedTuple):
    """Where a picture shows a label, in pixels."""

    label: str
    x0: float
    y0: float
    x1: float
    y1: float


@dataclass(frozen=True)
class Original:
    """One of a publisher's pictures. `key` is its id there."""

    key: str
    path: Path
    labels: list[str]
    boxes: list[PixelBox] = field(default_factory=list)

    @classmethod
    def from_boxes(cls, path: Path, boxes: list[PixelBox]) -> "Original":
        """Return a picture whose labels are those of its boxes."""
        labels = sorted({box.label for box in boxes})
        return cls(path.stem, path, labels, boxes)


def coco(root: Path) -> Iterator[Original]:
    """Yield MS-COCO 2017's pictures, with their labels in the order of the categories."""
    for file in sorted(root.glob("annotations/instances_*2017.json")):
        document = json.loads(file.read_bytes())
        label_of_category = {entry["id"]: entry["name"] for entry in document["categories"]}
        boxes_of_image: dict[int, list[PixelBox]] = {}
        for annotation in sorted(document["annotations"], key=lambda entry: entry["category_id"]):
            x, y, width, height = annotation["bbox"]
            label = label_of_category[annotation["category_id"]]
            box = PixelBox(label, x, y, x + width, y + height)
            boxes_of_image.setdefault(annotation["image_id"], []).append(box)

        folder = root / file.stem.removeprefix("instances_")
        for image in document["images"]:
            boxes = boxes_of_image.get(image["id"], [])
            labels = list(dict.fromkeys(box.label for box in boxes))
            yield Original(str(image["id"]), folder / image["file_name"], labels, boxes)


def aerial(root: Path) -> Iterator[Original]:
    """Yield UC Merced's pictures, with the labels of Chaudhuri et al."""
    path_of_stem = {path.stem: path for path in root.rglob("*.tif")}
    for table in root.rglob("LandUse_Multilabeled.txt"):
        header, *rows = csv.reader(table.read_text().splitlines(), delimiter="\t")
        names = [name.replace("-", " ") for name in header[1:]]
        for stem, *cells in rows:
            if stem in path_of_stem:
                labels = [name for name, cell in zip(names, cells, strict=True) if cell == "1"]
                yield Original(stem, path_of_stem[stem], labels)


def fashion(root: Path) -> Iterator[Original]:
    """Yield the catalogue's photos, each with its article type and its colour."""
    table = root / "styles.csv"
    if not table.is_file():
        return
    for row in csv.DictReader(table.read_text("utf-8").splitlines()):
        labels = [row["articleType"].lower(), row["baseColour"].lower()]
        yield Original(row["id"], root / "images" / f"{row['id']}.jpg", labels)


def steel(root: Path) -> Iterator[Original]:
    """Yield NEU-DET's pictures, whose boxes are in Pascal VOC files."""
    path_of_stem = {path.stem: path for path in root.rglob("*.jpg")}
    for file in root.rglob("*.xml"):
        if file.stem not in path_of_stem:
            continue
        boxes = []
        for defect in ElementTree.parse(file).iter("object"):
            tags = ("xmin", "ymin", "xmax", "ymax")
            edges = [float(defect.findtext(f"bndbox/{tag}", "")) for tag in tags]
            boxes.append(PixelBox(defect.findtext("name", ""), *edges))
        yield Original.from_boxes(path_of_stem[file.stem], boxes)


def magnets(root: Path) -> Iterator[Original]:
    """Yield the magnetic tiles, with a box around each connected part of a flaw's mask."""
    for path in root.rglob("MT_*/Imgs/*.jpg"):
        label = path.parent.parent.name.removeprefix("MT_").lower()
        if label == "free":
            yield Original(path.stem, path, [])
            continue
        with Image.open(path.with_suffix(".png")) as mask:
            is_flaw = np.asarray(mask.convert("L")) > 127
        numbered_parts, _ = ndimage.label(is_flaw)
        boxes = []
        for rows, columns in ndimage.find_objects(numbered_parts):
            boxes.append(PixelBox(label, columns.start, rows.start, columns.stop, rows.stop))
        yield Original(path.stem, path, [label], boxes)


def cartons(root: Path) -> Iterator[Original]:
    """Yield the Grocery Store Dataset's packages, each labelled by its folder."""
    for part in ("train", "test"):
        for path in root.rglob(f"{part}/Packages/*/*/*.jpg"):
            yield Original(f"{part}_{path.stem}", path, [path.parent.name])


def signs(root: Path) -> Iterator[Original]:
    """Yield GTSDB's road scenes."""
    for table in root.rglob("gt.txt"):
        # The read-me names the classes, in lines such as "14 = stop (other)".
        read_me = table.with_name("ReadMe.txt").read_text("latin-1")
        label_of_number = dict(re.findall(r"^(\d+) = (.+) \(\w+\)\s*$", read_me, re.MULTILINE))
        boxes_of_file: dict[str, list[PixelBox]] = {}
        for file_name, *edges, number in csv.reader(table.read_text().split(), delimiter=";"):
            box = PixelBox(label_of_number[number], *map(float, edges))
            boxes_of_file.setdefault(file_name, []).append(box)
        for path in table.parent.glob("*.ppm"):
            yield Original.from_boxes(path, boxes_of_file.get(path.name, []))


READERS: dict[str, Callable[[Path], Iterator[Original]]] = {
    "coco": coco,
    "aerial": aerial,
    "fashion": fashion,
    "steel": steel,
    "magnets": magnets,
    "cartons": cartons,
    "signs": signs,
}
