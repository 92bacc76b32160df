"""Boxes, from every format that has them to fractions of the upright picture, and out again."""

import json
import random
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from pictures import put
from PIL import Image, ImageOps

from fewtag import FewtagError
from fewtag._common.progress import silent
from fewtag.formats.destination import SUFFIXES, Destination
from fewtag.formats.reading import AUTOMATIC
from fewtag.labels.names import Vocabulary
from fewtag.labels.table import Answer, LabelTable, Row
from fewtag.tagging.examples import read_examples

# In a picture of 200 x 100: the pixels 20, 20 to 100, 60, and the point 50, 75.
BOX, POINT = (0.1, 0.2, 0.5, 0.6), (0.25, 0.75, 0.25, 0.75)


def coco(bbox, **size):
    return {
        "images": [{"id": 1, "file_name": "a.png", **size}],
        "categories": [{"id": 1, "name": "cat"}],
        "annotations": [{"image_id": 1, "category_id": 1, "bbox": bbox}],
    }


def voc(size):
    corners = "<xmin>20</xmin><ymin>20</ymin><xmax>100.0</xmax><ymax>60</ymax>"
    thing = f"<object><name>cat</name><bndbox>{corners}</bndbox></object>"
    return f"<annotation>{size}{thing}</annotation>"


def cvat(shape):
    image = f'<image name="a.png" width="200" height="100"><{shape} label="cat"/></image>'
    return {"t.xml": f"<annotations>{image}</annotations>"}


def studio(kind, **value):
    part = {"value": value | {kind: ["cat"]}, "original_width": 200, "original_height": 100}
    return {"t.json": [{"data": {"image": "a.png"}, "annotations": [{"result": [part]}]}]}


def labelme(kind, *points):
    shapes = [{"label": "cat", "points": points, "shape_type": kind}]
    return {
        "a.json": {"shapes": shapes, "imagePath": "a.png", "imageWidth": 200, "imageHeight": 100}
    }


def table(headings, cells):
    return {"t.csv": f"image,label,{headings}\na.png,cat,{cells}\n"}


@pytest.fixture
def picture(tmp_path):
    Image.new("RGB", (200, 100)).save(tmp_path / "a.png")
    return tmp_path / "a.png"


def boxes_of(examples):
    (row,) = read_examples(examples, [], AUTOMATIC, silent).table.rows
    return row.boxes


@pytest.mark.parametrize(
    ("files", "box"),
    [
        ({"t.json": coco([20, 20, 80, 40], width=200, height=100)}, BOX),
        ({"t.json": coco([40, 40, "160", "80.0"], width=400, height=200)}, BOX),
        ({"t.json": coco([20, 20, 80, 40])}, BOX),
        ({"t.json": coco([-5, 20, 300, 40], width=0, height=0)}, (0, 0.2, 1, 0.6)),
        ({"a.xml": voc("<size><width>200</width><height>100</height></size>")}, BOX),
        ({"a.xml": voc("")}, BOX),
        ({"classes.txt": "cat", "a.txt": "0 .3 .4 .4 .4"}, BOX),
        ({"classes.txt": "cat", "a.txt": "0 .3 .4 .4 .4 0.97"}, BOX),
        ({"classes.txt": "cat", "a.txt": "0 .1 .6 .3 .2 .5 .5"}, BOX),
        ({"d.yaml": "names: [cat]\nkpt_shape: [2, 2]", "a.txt": "0 .3 .4 .4 .4 0 0 .2 .3"}, BOX),
        (cvat('box xtl="20" ytl="20" xbr="100" ybr="60"'), BOX),
        (cvat('box xtl="40" ytl="0" xbr="80" ybr="80" rotation="90"'), BOX),
        (cvat('polygon points="20,60;60,20;100,50"'), BOX),
        (cvat('ellipse cx="60" cy="40" rx="40" ry="20"'), BOX),
        (cvat('mask rle="0, 3200" left="20" top="20" width="80" height="40"'), BOX),
        (cvat('points points="50,75"'), POINT),
        (studio("rectanglelabels", x=10, y=20, width=40, height=40), BOX),
        (studio("rectanglelabels", x=50, y=20, width=20, height=80, rotation=90), BOX),
        (studio("polygonlabels", points=[[10, 60], [30, 20], [50, 50]]), BOX),
        (studio("ellipselabels", x=30, y=40, radiusX=20, radiusY=20), BOX),
        (studio("keypointlabels", x=25, y=75, width=0.3), POINT),
        (labelme("rectangle", [100, 60], [20, 20]), BOX),
        (labelme("polygon", [20, 60], [60, 20], [100, 50]), BOX),
        (labelme("circle", [60, 40], [60, 60]), (0.2, 0.2, 0.4, 0.6)),
        (labelme("point", [50, 75]), POINT),
        (
            {"t.json": {"labels": {"a": [{"label": "cat", "bounding_box": [0.1, 0.2, 0.4, 0.4]}]}}},
            BOX,
        ),
        (table("x0,y0,x1,y1", "0.1,0.2,0.5,0.6"), BOX),
        (table("X1,Y1,X2,Y2", "20,20,100,60"), BOX),
        (table("width,height,xmin,ymin,xmax,ymax,truncated", "400,200,40,40,200,120,0"), BOX),
        (table("x,y,width,height", "20,20,80,40"), BOX),
        (table("bbox_x,bbox_y,bbox_width,bbox_height,width,height", "10,10,40,20,100,50"), BOX),
        (table("x_center,y_center,w,h", ".3,.4,.4,.4"), BOX),
        (table("x,y", "50,75"), POINT),
        ({"t.csv": "Bild;Klasse;left;top;right;bottom\na.png;cat;0,1;0,2;0,5;0,6\n"}, BOX),
        ({"t.jsonl": '{"image": "a.png", "labels": ["cat"], "boxes": {"Cat": [50, 75]}}'}, POINT),
    ],
)
def test_every_format_gives_fractions(picture, files, box):
    ((name, found),) = boxes_of(put(picture.parent, files) / next(iter(files)))
    assert (name, found) == ("cat", pytest.approx(box))


def test_python_objects_give_boxes_and_points(picture):
    large = Image.new("RGB", (5000, 2500))
    corners = {"x0": [500], "y0": [500], "x1": [2500], "y1": [1500]}
    for examples in (
        {picture: {"cat": BOX}},
        {picture: {"cat": [np.array([20, 20, 100, 60])], "dog": False}},
        [(large, {"cat": (500, 500, 2500, 1500)})],
        pd.DataFrame({"image": [large], "label": ["cat"], **corners}),
    ):
        assert boxes_of(examples) == (("cat", BOX),)
    assert boxes_of({picture: {"cat": [BOX, (50, 75)]}}) == (("cat", BOX), ("cat", POINT))
    for wrong in ({"cat": (1, 2, 3)}, {"cat": "left"}, [("cat", BOX)]):
        with pytest.raises(FewtagError, match=r"item 0 has .*x0, y0, x1, y1"):
            boxes_of({picture: wrong})


def test_rows_and_copies_of_a_picture_pool_their_boxes(picture):
    rows = "a.png,cat,20,20,100,60\nb.png,CAT,50,75,50,75\na.png,dog,,,,\na.png,cat,20,20,100,60\n"
    put(
        picture.parent, {"b.png": picture.read_bytes(), "t.csv": f"image,label,x0,y0,x1,y1\n{rows}"}
    )
    found = read_examples(picture.parent / "t.csv", [], AUTOMATIC, silent).table
    assert found.present.tolist() == [[True, True]]
    assert found.rows[0].boxes == (("cat", BOX), ("cat", POINT))
    assert found.only_labels(["dog"]).rows[0].boxes == ()


@pytest.mark.parametrize("turn", range(1, 9))
def test_boxes_lie_on_the_upright_picture(tmp_path, turn):
    stored, exif = Image.new("L", (200, 100)), Image.Exif()
    stored.paste(255, (20, 20, 100, 60))
    exif[0x0112] = turn
    stored.save(tmp_path / "a.png", exif=exif)
    shown = ImageOps.exif_transpose(Image.open(tmp_path / "a.png"))
    x0, y0, x1, y1 = shown.getbbox()
    upright = [x0, y0, x1 - x0, y1 - y0]
    documents = [coco(upright), coco(upright, width=shown.width, height=shown.height)]
    # Only a size that lies on its side shows that a tool ignored the orientation.
    documents += [coco([20, 20, 80, 40], width=200, height=100)] * (turn >= 5)
    for document in documents:
        ((_, box),) = boxes_of(put(tmp_path, {"t.json": document}) / "t.json")
        assert np.multiply(box, shown.size * 2) == pytest.approx(shown.getbbox())


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        (table("x0,y0,x1,y1", "900,20,990,60"), "line 2: a box of 'cat' lies outside a.png"),
        (table("x0,y0,x1,y1", "1,2,3,4\na.png,cat,1,,3,4"), "line 3 has '' under 'y0'"),
        (table("x0,y0,x1,y1", '90,20,"1,500",60'), "may be a thousands separator"),
        (table("x0,y0,x1,y1", "90,20,1 500,60"), "line 2 has '1 500' under 'x1'"),
        (table("boxes", "left"), "line 2 has boxes that are not like"),
        ({"classes.txt": "cat", "a.txt": "0 .3 .4"}, "a.txt has '.3 .4', which is no box"),
        ({"classes.txt": "cat", "a.txt": "0 60 40 80 40"}, "lies outside"),
        ({"t.json": coco([1, 2])}, "image 1 has a size or a 'bbox'"),
        (cvat('box xtl="20"'), "line 1 has a broken shape"),
    ],
)
def test_a_wrong_box_is_named(picture, files, cause):
    with pytest.raises(FewtagError, match=cause):
        boxes_of(put(picture.parent, files) / next(iter(files)))


@pytest.mark.parametrize("kind", SUFFIXES)
@pytest.mark.parametrize("seed", range(3))
def test_boxes_that_are_written_read_back(tmp_path, kind, seed):
    generator, labels, rows = random.Random(seed), ["a, b", "猫", "=x"], []
    said = np.array([generator.choices([Answer.YES, Answer.NO], k=3) for _ in range(5)], np.uint8)
    for number, answers in enumerate(said):
        Image.new("L", (100 + number, 200)).save(image := tmp_path / f"{number}.png")
        boxes = []
        for name in np.array(labels)[answers == Answer.YES].tolist():
            for _ in range(generator.randrange(3)):
                (x0, x1), (y0, y1) = (sorted(generator.random() for _ in "01") for _ in "xy")
                boxes.append((name, generator.choice([(x0, y0, x1, y1), (x0, y0, x0, y0)])))
        rows.append(replace(Row(image, "", image.name), boxes=tuple(boxes)))
    out = tmp_path / f"out{SUFFIXES[kind]}"
    Destination.choose(out, kind).write_table(LabelTable(rows, Vocabulary(labels), said))
    back = read_examples(out, [], AUTOMATIC, silent).table
    for row, again in zip(rows, back.rows, strict=True):
        assert again.boxes == tuple((name, pytest.approx(box, abs=1e-4)) for name, box in row.boxes)


def test_convert_hands_label_studio_boxes_that_its_sdk_accepts(run, picture):
    from label_studio_sdk.label_interface import LabelInterface

    put(picture.parent, table("x0,y0,x1,y1", "20,20,100,60\na.png,dog,50,75,50,75"))
    run("convert", picture.with_name("t.csv"), "--out", out := picture.with_name("t.json"))
    interface = LabelInterface(out.with_suffix(".config.xml").read_text())
    interface.validate()
    ((annotation,),) = (task["annotations"] for task in json.loads(out.read_text()))
    assert len(annotation["result"]) == 3
    assert all(interface.validate_region(part) for part in annotation["result"])
    assert boxes_of(out) == (("cat", BOX), ("dog", POINT))
