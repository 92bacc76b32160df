"""Readers of the benchmark sets' downloads, each laid out as its publisher ships it."""

import csv
import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
from PIL import Image
from scipy import ndimage

Box = tuple[str, float, float, float, float]
"""A label with x0, y0, x1, y1, in pixels."""


@dataclass(frozen=True)
class Original:
    """One of a publisher's pictures. `key` is its id there."""

    key: str
    path: Path
    labels: list[str]
    boxes: list[Box] = field(default_factory=list)

    @classmethod
    def boxed(cls, path: Path, boxes: list[Box]) -> "Original":
        return cls(path.stem, path, sorted({box[0] for box in boxes}), boxes)


def coco(root: Path) -> Iterator[Original]:
    for file in sorted(root.glob("annotations/instances_*2017.json")):
        document = json.loads(file.read_bytes())
        names = {category["id"]: category["name"] for category in document["categories"]}
        boxes: dict[int, list[Box]] = {image["id"]: [] for image in document["images"]}
        for thing in sorted(document["annotations"], key=lambda thing: thing["category_id"]):
            x, y, width, height = thing["bbox"]
            label = names[thing["category_id"]]
            boxes[thing["image_id"]].append((label, x, y, x + width, y + height))
        folder = root / file.stem.removeprefix("instances_")
        for image in document["images"]:
            own = boxes[image["id"]]
            labels = list(dict.fromkeys(box[0] for box in own))
            yield Original(str(image["id"]), folder / image["file_name"], labels, own)


def aerial(root: Path) -> Iterator[Original]:
    paths = {path.stem: path for path in root.rglob("*.tif")}
    for table in root.rglob("LandUse_Multilabeled.txt"):
        (_, *names), *rows = csv.reader(table.read_text().splitlines(), delimiter="\t")
        for stem, *cells in rows:
            shown = [name for name, cell in zip(names, cells, strict=True) if cell == "1"]
            if stem in paths:
                yield Original(stem, paths[stem], [name.replace("-", " ") for name in shown])


def fashion(root: Path) -> Iterator[Original]:
    for table in root.glob("styles.csv"):
        for row in csv.DictReader(table.read_text("utf-8").splitlines()):
            labels = [row[column].lower() for column in ("articleType", "baseColour")]
            yield Original(row["id"], root / "images" / f"{row['id']}.jpg", labels)


def steel(root: Path) -> Iterator[Original]:
    paths = {path.stem: path for path in root.rglob("*.jpg")}
    for file in root.rglob("*.xml"):
        boxes: list[Box] = []
        for thing in ElementTree.parse(file).iter("object"):
            x0, y0, x1, y1 = (
                float(thing.findtext(f"bndbox/{edge}", ""))
                for edge in ("xmin", "ymin", "xmax", "ymax")
            )
            boxes.append((thing.findtext("name", ""), x0, y0, x1, y1))
        if file.stem in paths:
            yield Original.boxed(paths[file.stem], boxes)


def magnets(root: Path) -> Iterator[Original]:
    """A box is drawn around each connected part of a mask."""
    for path in root.rglob("MT_*/Imgs/*.jpg"):
        label = path.parent.parent.name.removeprefix("MT_").lower()
        if label == "free":
            yield Original(path.stem, path, [])
            continue
        with Image.open(path.with_suffix(".png")) as mask:
            parts = ndimage.find_objects(ndimage.label(np.asarray(mask.convert("L")) > 127)[0])
        boxes = [(label, x.start, y.start, x.stop, y.stop) for y, x in parts]
        yield Original(path.stem, path, [label], boxes)


def cartons(root: Path) -> Iterator[Original]:
    for part in ("train", "test"):
        for path in root.rglob(f"{part}/Packages/*/*/*.jpg"):
            yield Original(f"{part}_{path.stem}", path, [path.parent.name])


def signs(root: Path) -> Iterator[Original]:
    for table in root.rglob("gt.txt"):
        # The read-me names the classes, in lines such as "14 = stop (other)".
        about = table.with_name("ReadMe.txt").read_text("latin-1")
        names = dict(re.findall(r"^(\d+) = (.+) \(\w+\)\s*$", about, re.MULTILINE))
        boxes: dict[str, list[Box]] = {path.name: [] for path in table.parent.glob("*.ppm")}
        for name, *edges, number in csv.reader(table.read_text().split(), delimiter=";"):
            x0, y0, x1, y1 = map(float, edges)
            if name in boxes:
                boxes[name].append((names[number], x0, y0, x1, y1))
        yield from (Original.boxed(table.with_name(name), boxes[name]) for name in boxes)


READERS: dict[str, Callable[[Path], Iterator[Original]]] = {
    reader.__name__: reader for reader in (coco, aerial, fashion, steel, magnets, cartons, signs)
}
