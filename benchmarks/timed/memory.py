"""The peak of memory on large made-up inputs."""

import json
import random
import sys
from pathlib import Path

import numpy as np
from PIL import Image

from fewtag.cli.console import print_table
from timed.bench import Bench, Cost, measure, measure_fewtag

_TINY_ENCODER = Path(__file__).parents[2] / "tests/tiny/siglip"
_FILE_COUNTS = (2_000, 20_000)
_FILES_PER_FOLDER = 1_000
# Examples and labels.
_FITS = ((5_000, 200), (50, 2_000))
# The size of COCO's train2017.
_COCO_IMAGES = 118_287
_COCO_BOXES = 860_001
_COCO_CATEGORIES = 80
_READ_LABELS = """
import pathlib, sys
from fewtag.formats.registry import read_labels
read_labels(pathlib.Path(sys.argv[1]))
"""


def on_large_inputs(bench: Bench) -> None:
    """Print the cost of many files, of many examples or labels, and of a large COCO file."""
    costs = {}
    for count in map(bench.count, _FILE_COUNTS):
        costs[f"tag {count:,} files with a tiny encoder"] = _tag_many_files(bench, count)
    for example_count, label_count in _FITS:
        counts = (bench.count(example_count), bench.count(label_count))
        costs["fit {:,} examples of {:,} labels".format(*counts)] = _fit_many(bench, *counts)
    path = bench.new_path(".json")
    _write_coco(path, bench.count(_COCO_IMAGES), bench.count(_COCO_BOXES))
    title = f"read a COCO file of {path.stat().st_size / 1e6:.0f} MB"
    costs[title] = measure(sys.executable, "-c", _READ_LABELS, path)

    rows = []
    for title, cost in costs.items():
        rows.append([title, f"{cost.processor_seconds:.0f} s", f"{cost.megabytes:,.0f} MB"])
    print_table(["Work", "processor time", "peak"], rows)


def _tag_many_files(bench: Bench, count: int) -> Cost:
    """The encoder is tiny and random, so that what is measured is everything around it."""
    folder = bench.new_path()
    generator = np.random.default_rng(0)
    for number in range(count):
        path = folder / f"{number // _FILES_PER_FOLDER}/{number}.bmp"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(generator.integers(256, size=(16, 16, 3), dtype=np.uint8)).save(path)
    table = bench.table({folder / "0/0.bmp": ["a"], folder / "0/1.bmp": ["b"]})
    return bench.tag(
        folder, "--examples", table, "--encoder", _TINY_ENCODER, cache=bench.new_path()
    )


def _fit_many(bench: Bench, example_count: int, label_count: int) -> Cost:
    """The pictures are real, and their labels are drawn at random."""
    paths = sorted((bench.data / "coco").rglob("*.jpg"))[:example_count]
    generator = random.Random(0)
    examples: dict[Path, list[str]] = {path: [] for path in paths}
    for number in range(2 * max(example_count, label_count)):
        examples[generator.choice(paths)].append(f"K{number % label_count}")
    folder = bench.folder("coco", 2_000)
    out = bench.new_path(".fewtag")
    return measure_fewtag("fit", bench.table(examples), "--images", folder, "--out", out)


def _write_coco(path: Path, image_count: int, box_count: int) -> None:
    """Write it a piece at a time, with an outline for each box as the real file has."""
    generator = random.Random(0)
    outline = [[round(generator.uniform(0, 640), 2) for _ in range(54)]]
    categories = [{"id": number, "name": f"類 {number}"} for number in range(_COCO_CATEGORIES)]
    with path.open("w") as file:
        file.write(f'{{"categories": {json.dumps(categories)}, "images": [')
        for number in range(image_count):
            image = {"id": number, "file_name": f"{number:012}.jpg", "width": 640, "height": 480}
            file.write(("," if number else "") + json.dumps(image))
        file.write('], "annotations": [')
        for number in range(box_count):
            annotation = {
                "segmentation": outline,
                "image_id": generator.randrange(image_count),
                "category_id": generator.randrange(_COCO_CATEGORIES),
                "id": number,
                "bbox": [round(generator.uniform(1, 200), 2) for _ in range(4)],
                "iscrowd": 0,
            }
            file.write(("," if number else "") + json.dumps(annotation))
        file.write("]}")
