"""benchmarks/rebuild.py, on publishers' own files where there are some, and on their layouts."""

import csv
import importlib
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageOps

from fewtag.formats.registry import read_labels

BENCHMARKS = Path(__file__).parents[1] / "benchmarks"
SETS = ["coco", "aerial", "fashion", "steel", "magnets", "cartons", "signs"]


@pytest.fixture
def rebuild(monkeypatch):
    monkeypatch.syspath_prepend(BENCHMARKS)
    return importlib.import_module("rebuild")


def shipped(name):
    return json.loads((BENCHMARKS / "sets" / f"{name}.json").read_text())


def rows(path):
    return list(csv.DictReader(path.read_text().splitlines())) if path.exists() else []


def pixels(path):
    with Image.open(path) as image:
        return np.asarray(image.convert("RGB"), float)


@pytest.mark.parametrize("name", SETS)
def test_the_shipped_lists_are_those_of_the_sets(rebuild, data, name, monkeypatch):
    monkeypatch.setattr(rebuild, "_BY_LOOK", ())
    listed = shipped(name)
    listed.pop("hashes", None)
    assert rebuild.make_manifest(name, data / name) == listed


def test_uc_merced_pictures_are_found_by_their_look(rebuild, data, tmp_path):
    said = rebuild.build("aerial", shipped("aerial"), data / "formats/ucmerced", tmp_path / "set")
    assert "16 of 1599" in said
    known = rows(data / "aerial/labels.csv")
    for row in rows(tmp_path / "set/labels.csv"):
        assert row in known
        built, ours = (pixels(root / row["image"]) for root in (tmp_path / "set", data / "aerial"))
        assert np.abs(built - ours).mean() < 1


def test_cocos_own_files_give_a_set_with_its_draws(rebuild, data, tmp_path):
    """The excerpt is of val2017, which the shipped list does not use, so it gets its own list."""
    table = read_labels(data / "formats/coco")
    cells = [";".join(np.array(table.labels)[shown]) for shown in table.present]
    listed = {
        "ids": " ".join(row.image.stem.lstrip("0") for row in table.rows),
        "queries": "0" * 50 + "1" * 29,
        "checksum": rebuild._checksum(cells),
        "labels": ["chair", "person"],
        "draws": {"1shot-0": " ".join(map(str, range(50)))},
    }
    out = tmp_path / "set"
    assert "labels match" in rebuild.build("coco", listed, data / "formats/coco", out)
    assert rebuild.make_manifest("coco", out) == listed
    assert {pixels(path).shape for path in out.rglob("*.jpg")} == {(256, 256, 3)}
    with pytest.raises(SystemExit, match="exists"):
        rebuild.build("coco", listed, data / "formats/coco", out)
    assert "DIFFER" in rebuild.build(
        "coco", listed | {"checksum": ""}, data / "formats/coco", tmp_path / "other"
    )


def place(source, target):
    target.parent.mkdir(parents=True, exist_ok=True)
    if target.suffix == ".jpg":
        shutil.copyfile(source, target)
    else:
        Image.open(source).save(target)


def lay_out(name, source, row, boxes, root):
    """One picture of a set, back in its publisher's layout. `boxes` are in pixels."""
    stem, labels = source.stem, row["labels"].split(";")
    if name == "fashion":
        (root / "images").mkdir(parents=True, exist_ok=True)
        number = len(list((root / "images").iterdir()))
        photo = ImageOps.pad(Image.open(source), (450, 600), color="white")
        photo.save(root / f"images/{number}.jpg")
        with (root / "styles.csv").open("a") as file:
            print("id,articleType,baseColour\n" * (number == 0), end="", file=file)
            print(number, *map(str.title, labels), sep=",", file=file)
    elif name == "steel":
        place(source, root / f"IMAGES/{stem}.jpg")
        form = "<object><name>{}</name><bndbox><xmin>{}</xmin><ymin>{}</ymin>"
        form += "<xmax>{}</xmax><ymax>{}</ymax></bndbox></object>"
        things = "".join(form.format(*box) for box in boxes)
        (root / "ANNOTATIONS").mkdir(exist_ok=True)
        (root / f"ANNOTATIONS/{stem}.xml").write_text(f"<annotation>{things}</annotation>")
    elif name == "magnets":
        target = root / f"MT_{labels[0].title() or 'Free'}/Imgs/{stem.split('_', 1)[1]}.jpg"
        place(source, target)
        mask = Image.new("L", Image.open(source).size)
        for _, *edges in boxes:
            mask.paste(255, edges)
        mask.save(target.with_suffix(".png"))
    elif name == "cartons":
        part, file = stem.split("_", 1)
        place(source, root / f"dataset/{part}/Packages/Milk/{labels[0]}/{file}.jpg")
    else:
        place(source, root / f"{stem}.ppm")
        with (root / "gt.txt").open("a") as table, (root / "ReadMe.txt").open("a") as about:
            for at, (label, *edges) in enumerate(boxes):
                print(f"{stem}.ppm", *edges, f"{stem}{at}", sep=";", file=table)
                print(f"{stem}{at} = {label} (other)", file=about)


@pytest.mark.parametrize("name", SETS[2:])
def test_pictures_put_back_in_the_publishers_layout_return(rebuild, data, name, tmp_path):
    wanted = rows(data / name / "labels.csv")[3::80]
    boxes = rows(data / name / "boxes.csv")
    for row in wanted:
        source = data / name / row["image"]
        size = Image.open(source).size * 2
        own = [
            (label, *(round(float(edge) * side) for edge, side in zip(edges, size, strict=True)))
            for image, label, *edges in map(dict.values, boxes)
            if image == row["image"]
        ]
        lay_out(name, source, row, own, tmp_path / "download")
    rebuild.build(name, shipped(name), tmp_path / "download", tmp_path / "set")
    assert rows(tmp_path / "set/labels.csv") == wanted

    def as_numbers(found):
        return sorted((image, label, *map(float, edges)) for image, label, *edges in found)

    images = {row["image"] for row in wanted}
    built = as_numbers(map(dict.values, rows(tmp_path / "set/boxes.csv")))
    ours = as_numbers(box.values() for box in boxes if box["image"] in images)
    assert built == [pytest.approx(box, abs=1.1e-4) for box in ours]  # The last digit may differ.
