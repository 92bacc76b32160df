"""Annotation tools' formats, the writers, and `fewtag convert`."""

import csv
import json
import os
import random
import socket
from xml.etree import ElementTree

import numpy as np
import pytest
from pictures import contents, paint, put, write_table
from PIL import Image

from fewtag import FewtagError, Result
from fewtag.formats.boxes import measured
from fewtag.formats.destination import KINDS, SUFFIXES, Destination
from fewtag.formats.locate import folder_of, locate_images
from fewtag.formats.reading import Reading
from fewtag.formats.registry import read_labels, read_results
from fewtag.labels.names import Vocabulary
from fewtag.labels.table import Answer, LabelTable, Row
from fewtag.training.datasets import open_dataset

AWKWARD = [
    "=1+1",
    "<b>",
    "&lt",
    "'=x",
    "@a",
    'say "hi"',
    "猫",
    "007",
    "no",
    "a b",
    "a",
    "b",
    "[]",
    "['a' 'b']",
    "(1)",
    "Käfer",
]


def located(path, **hints):
    return locate_images(read_labels(path, Reading.of(hints)), folder_of(path))


def answers(table):
    return {
        (row.image.name, label): Answer(answer)
        for row, said in zip(table.rows, table.answers, strict=True)
        for label, answer in zip(table.labels, said, strict=True)
    }


def by_pycocotools(path):
    from pycocotools.coco import COCO

    coco = COCO(path)
    return {
        image["file_name"]: {
            coco.cats[one["category_id"]]["name"] for one in coco.imgToAnns[number]
        }
        for number, image in coco.imgs.items()
    }


def test_coco_from_roboflow_agrees_with_pycocotools(tmp_path):
    document = {
        "categories": [
            {"id": 5, "name": "pets", "supercategory": "none"},
            {"id": 0, "name": "cat", "supercategory": "pets"},
            {"id": 9_000_000, "name": "dog", "supercategory": "pets"},
        ],
        "images": [{"id": number, "file_name": f"{number}.jpg"} for number in (0, 7)],
        "annotations": [
            {"id": n, "image_id": 0, "category_id": c} for n, c in enumerate([0, 9_000_000, 0])
        ],
    }
    file = "valid/_annotations.coco.json"
    table = located(put(tmp_path, {file: document, "valid/0.jpg": "", "valid/7.jpg": ""}))
    assert contents(table) == by_pycocotools(tmp_path / file)
    assert (table.labels, table.answers[1].tolist()) == (["cat", "dog"], [Answer.NO] * 2)
    with pytest.raises(FewtagError, match="CVAT's COCO export drops tags"):
        located(put(tmp_path, {file: document | {"annotations": []}}))


def test_voc_goes_by_stem_and_leaves_out_parts_and_difficult_objects(tmp_path):
    person = "<object><name>person</name><part><name>hand</name></part></object>"
    hard = "<object><name>{}</name><difficult>1</difficult></object>"
    body = f"<filename>old.jpg</filename>{person}{hard.format('person')}{hard.format('dog')}"
    files = {
        "Annotations/a.xml": f"<annotation>{body}</annotation>",
        "Annotations/b.xml": "<annotation/>",
    }
    put(tmp_path, files | {"JPEGImages/a.png": "", "JPEGImages/b.jpg": ""})
    for source in (tmp_path, tmp_path / "Annotations"):
        assert answers(located(source)) == {
            ("a.png", "person"): Answer.YES,
            ("a.png", "dog"): Answer.UNKNOWN,
            ("b.jpg", "person"): Answer.NO,
            ("b.jpg", "dog"): Answer.NO,
        }


@pytest.mark.parametrize(
    "names",
    [
        {"data.yaml": "download: touch ran\nnames: [no, 010]\n"},
        {"d.yml": "names:\n  0: no\n  1: 010\n"},
        {"classes.txt": "no\r\n010\r\n"},
    ],
)
def test_yolo(tmp_path, names):
    images = {f"images/train/{name}.jpg": "" for name in "abc"}
    put(
        tmp_path,
        names
        | images
        | {"labels/train/a.txt": "1 .1 .1 .2 .2 .3 .3\n\n", "labels/train/b.txt": ""},
    )
    table = located(tmp_path)
    assert table.labels == ["no", "010"]
    assert table.answers.tolist() == [
        [Answer.NO, Answer.YES],
        [Answer.NO] * 2,
        [Answer.UNKNOWN] * 2,
    ]
    with pytest.raises(FewtagError, match=r"b\.txt uses the class 2"):
        located(put(tmp_path, {"labels/train/b.txt": "2 .1 .1 .2 .2"}))


def test_label_studio_exports_and_no_fetching(tmp_path, monkeypatch):
    def said(*choices, **more):
        return {"result": [{"value": {"choices": list(choices)}}], **more}

    monkeypatch.setattr(socket, "socket", None)
    upload, address = "/data/upload/3/0a1b2c3d-a.jpg", "https://photos.invalid/x/my%20b.jpg?key=1"
    full = [
        {
            "data": {"image": upload},
            "annotations": [said("cat", "dog"), said("eel", was_cancelled=True)],
        },
        {"data": {"image": address}, "annotations": [said("dog")], "predictions": [said("cat")]},
        {"data": {"image": "c.jpg"}, "annotations": [], "predictions": [said("cat")]},
    ]
    short = [
        {"image": upload, "annotation_id": 1, "id": 1, "pet": {"choices": ["cat", "dog"]}},
        {"image": address, "annotation_id": 2, "id": 2, "pet": "dog", "lead_time": 1.5},
    ]
    put(tmp_path, {"full.json": full, "min.json": short, "p/a.jpg": "", "p/my b.jpg": ""})
    for name in ("full.json", "min.json"):
        assert contents(located(tmp_path / name)) == {"a.jpg": {"cat", "dog"}, "my b.jpg": {"dog"}}
    full[1]["annotations"].append(said("cat", "dog"))
    table = located(put(tmp_path, {"full.json": full}) / "full.json")
    assert answers(table)["my b.jpg", "cat"] == Answer.UNKNOWN


def test_cvat_counts_tags_and_shapes(tmp_path):
    images = '<image name="a.jpg"><tag label="cat"/><!-- x --><box label="dog"/></image>'
    images += '<image name="b.jpg"/>'
    put(
        tmp_path,
        {
            "annotations.xml": f"<annotations>{images}</annotations>",
            "images/a.jpg": "",
            "images/b.jpg": "",
        },
    )
    assert contents(located(tmp_path)) == {"a.jpg": {"cat", "dog"}, "b.jpg": set()}


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        (
            "t.xml",
            '<!DOCTYPE a [<!ENTITY e "cat">]><annotations><image name="&e;"/></annotations>',
            "DOCTYPE",
        ),
        ("t.xml", '<!DOCTYPE a [<!ENTITY e "cat">]><annotations/>'.encode("utf-16"), "DOCTYPE"),
        ("t.xml", "<a>" * 100_000, "Cannot read"),
        ("t.json", '{"categories":' + "[" * 100_000, "nested too deeply"),
        ("t.jsonl", "[" * 100_000, "line 1"),
        ("t.yaml", "names: " + "[" * 2_000, "not valid YAML"),
        ("t.yaml", "nc: 1\nnames: a: b", "line 2 is not valid YAML"),
        ("t.json", '{"images": 3, "categories": []}', "not a COCO"),
    ],
    ids=range(8),
)
def test_hostile_or_broken_files_are_refused(tmp_path, name, content, cause):
    with pytest.raises(FewtagError, match=cause):
        read_labels(put(tmp_path, {name: content}) / name)


def test_a_file_past_the_size_limit_is_not_opened(tmp_path):
    for name in ("t.json", "t.csv", "t.xml", "t.jsonl", "t.parquet"):
        (tmp_path / name).touch()
        os.truncate(tmp_path / name, 10**9 + 1)
        with pytest.raises(FewtagError, match="over the limit of 1 GB"):
            read_labels(tmp_path / name)


@pytest.mark.parametrize(
    ("name", "split"),
    {
        "instances_trainval": "train",
        "festival": "train",
        "contest": "train",
        "instances_valminusminival2014": "train",
        "instances_val2017": "test",
        "instances_minival2014": "test",
        "pets-Test": "test",
    }.items(),
)
def test_a_files_name_gives_its_split_by_whole_words(tmp_path, name, split):
    coco = {
        "images": [{"id": 1, "file_name": "a.jpg"}],
        "categories": [{"id": 1, "name": "cat"}],
        "annotations": [{"image_id": 1, "category_id": 1}],
    }
    for document in (coco, {"annotations": [{"imageId": 1, "labelId": [1]}]}):
        file = put(tmp_path, {f"{name}.json": document}) / f"{name}.json"
        assert read_labels(file).rows[0].split == split


@pytest.mark.parametrize(
    ("place", "settings"),
    [
        ("pets.yaml", "path: pets\ntrain: images/train\nval: images/val"),
        ("pets.yaml", "Path: Pets\nTrain: IMAGES/Train\nVAL: [Images\\val]"),
        ("pets.yaml", "train: pets/images/train\nval: pets/val.txt"),
        ("pets.yaml", "path: pets"),
        ("pets.yaml", "path: /content/drive/pets\ntrain: images/train\nval: images/val\ntest:"),
        ("pets/data.yaml", "path: ../datasets/pets\ntrain: images/train\nval: images/val"),
        ("pets/data.yaml", "train: ../images/train\nval: ../images/val\ntest: ../images/test"),
        ("pets/data.yaml", "train: /content/x/images/train\nval: C:\\x\\images\\val"),
    ],
)
def test_yolo_follows_its_settings_and_leaves_other_sets_alone(tmp_path, place, settings):
    box = " .5 .5 .2 .2"
    files = {"pets/Images/train/a.jpg": "", "pets/Labels/train/a.TXT": "0" + box}
    files |= {"pets/Images/val/b.jpg": "", "pets/Labels/val/b.txt": "1" + box}
    files |= {"pets/val.txt": "./Images/val/b.jpg\n", place: f"{settings}\nnames: [cat, dog]\n"}
    for other in ("cars/", ""):
        files |= {f"{other}images/train/c.jpg": "", f"{other}labels/train/c.txt": "0" + box}
    table = located(put(tmp_path, files) / place)
    assert contents(table) == {"a.jpg": {"cat"}, "b.jpg": {"dog"}}
    assert {row.image.name: row.split for row in table.rows}["b.jpg"] == "validation"


def test_yolo_never_takes_another_set_for_one_that_is_missing(tmp_path):
    put(tmp_path, {"images/train/c.jpg": "", "labels/train/c.txt": "0 .5 .5 .2 .2"})
    for settings in ("path: pets\ntrain: images/train", "train: pets/images/train"):
        with pytest.raises(FewtagError, match=r"has '(path|train): pets"):
            located(put(tmp_path, {"pets.yaml": f"{settings}\nnames: [cat]"}))
    other = {"cars/classes.txt": "car", "cars/d.jpg": "", "cars/d.txt": "0 .5 .5 .2 .2"}
    assert contents(located(put(tmp_path, other | {"pets.yaml": "names: [cat]"}))) == {
        "c.jpg": {"cat"}
    }


def test_label_studio_keeps_each_answer_with_its_question(tmp_path):
    said = {
        "a.jpg": {"blurry": "Yes", "damaged": "No", "front": "ok", "back": "dent", "pet": "cat"},
        "b.jpg": {"blurry": "No", "front": "dent"},
    }
    full = [
        {
            "data": {"image": name},
            "annotations": [
                {"result": [{"from_name": key, "value": {"choices": [one[key]]}} for key in one]}
            ],
        }
        for name, one in said.items()
    ]
    short = [{"image": name, "annotation_id": 1, **one} for name, one in said.items()]
    put(tmp_path, {"full.json": full, "min.json": short, "a.jpg": "", "b.jpg": ""})
    for name, hints in (("full.json", {}), ("min.json", {"labels": ",".join(said["a.jpg"])})):
        table = located(tmp_path / name, **hints)
        assert contents(table) == {
            "a.jpg": {"blurry", "front: ok", "back: dent", "cat"},
            "b.jpg": {"front: dent"},
        }
        assert answers(table)["a.jpg", "damaged"] == answers(table)["b.jpg", "blurry"] == Answer.NO
        assert answers(table)["b.jpg", "damaged"] == Answer.UNKNOWN
    short = [{"image": "a.jpg", "annotation_id": 1, "blurry": "Ja", "damaged": "Nein"}]
    assert located(put(tmp_path, {"min.json": short}) / "min.json").labels == ["blurry", "damaged"]


@pytest.mark.parametrize(
    ("values", "labels"),
    [
        ([{"choices": [one]} for one in ("Yes", "No", "Partly")], ["q: Yes", "q: No", "q: Partly"]),
        ([{"choices": [one]} for one in ("Yes", "Unsure")], ["q"]),
        (
            [{"taxonomy": [["Animal", "Jaguar"], ["Car", "Jaguar"], ["Plant", "Oak"]]}],
            ["Animal: Jaguar", "Car: Jaguar", "Oak"],
        ),
    ],
)
def test_label_studio_names_an_answer_that_is_unclear_alone(tmp_path, values, labels):
    tasks = [
        {
            "data": {"image": f"{at}.jpg"},
            "annotations": [{"result": [{"from_name": "q", "value": value}]}],
        }
        for at, value in enumerate(values)
    ]
    assert read_labels(put(tmp_path, {"t.json": tasks}) / "t.json").labels == labels


def test_cvat_keeps_each_answer_with_its_question(tmp_path):
    def tag(label, name, value):
        return f'<tag label="{label}"><attribute name="{name}">{value}</attribute></tag>'

    images = f'<image name="a.jpg">{tag("damaged", "answer", "no")}{tag("cat", "wet", "true")}'
    images += f'</image><image name="b.jpg">{tag("damaged", "answer", "yes")}</image>'
    table = read_labels(put(tmp_path, {"t.xml": f"<annotations>{images}</annotations>"}) / "t.xml")
    assert contents(table) == {"a.jpg": {"cat", "wet"}, "b.jpg": {"damaged"}}


def test_labelme_in_a_folder_with_renamed_pairs_and_flags(tmp_path):
    shape = {"label": "cat", "points": [[1, 1], [5, 5]], "shape_type": "rectangle"}
    flags = {"__ignore__": False, "blurry": True, "dark": False}
    files = {
        "set/a.json": {"flags": {}, "shapes": [shape], "imagePath": "old.jpg", "imageData": None},
        "set/notes/b.json": {"flags": flags, "shapes": [], "imagePath": "..\\b.jpg"},
    }
    put(tmp_path, files | {f"set/{name}.jpg": "" for name in ("a", "b", "open")})
    for source in (tmp_path, tmp_path / "set"):
        assert contents(located(source)) == {"a.jpg": {"cat"}, "b.jpg": {"blurry"}}
    assert contents(located(tmp_path / "set/a.json")) == {"a.jpg": {"cat"}}


@pytest.mark.parametrize(
    "written",
    [
        # The forms that FiftyOne 1.22's exporter of classifications writes.
        '{"classes": ["cat","dog"],"labels": {"a": [0,1],"b": 1,"c": null}}',
        '{"classes": null,"labels": {"a": ["cat","dog"],"b": ["dog"],"c": null}}',
        '{"classes": null,"labels": {"a": [{"label": "cat"},{"label": "dog","confidence": 0.9}],'
        '"b": {"label": "dog"},"c": null}}',
    ],
)
def test_fiftyone(tmp_path, written):
    put(tmp_path, {"labels.json": written} | {f"data/{name}.jpg": "" for name in "abc"})
    assert contents(table := located(tmp_path)) == {
        "a.jpg": {"cat", "dog"},
        "b.jpg": {"dog"},
        "c.jpg": set(),
    }
    assert answers(table)["c.jpg", "cat"] == Answer.UNKNOWN


def test_cvat_gets_the_names_of_its_task_and_no_frame_number_to_fall_back_on(tmp_path):
    names = ["a.jpg", "deep/a.jpg"]
    put(tmp_path, {f"photos/{name}": name for name in names} | {"out/a.jpg": "another"})
    results = [Result(tmp_path / "photos" / name, ["cat"], {"cat": 0.9}) for name in names]
    (destination := Destination.choose(tmp_path / "out/t.xml", None)).write(["cat"], results)
    images = ElementTree.parse(tmp_path / "out/t.xml").findall("image")
    assert [one.get("name") for one in images] == names
    numbers = {int(one.get("id")) for one in images}
    assert (len(numbers), min(numbers) >= 10**9) == (2, True)
    assert [row.image.read_text() for row in located(tmp_path / "out/t.xml").rows] == names
    with pytest.raises(FewtagError, match=r"cannot tell .*a\.jpg from a\.png"):
        destination.write(["cat"], [*results, Result(tmp_path / "photos/a.png")])


def test_a_data_set_may_list_more_than_it_holds(run, shop, tiny, tmp_path):
    paint(tmp_path / "set/Images/x/a.tif", ["red"], np.random.default_rng(0))
    put(tmp_path, {"set/all.txt": "IMAGE\\LABEL\tred\tK1\na\t1\t0\nb\t0\t1\nc\t0\t1\n"})
    options = ("--encoder", tiny, "--images", shop.photos, "--out", tmp_path / "t")
    said = run("fit", tmp_path / "set", *options).err
    assert "Left out 2 images" in said
    assert "Left out K1" in said
    assert "missing=skip" in run("fit", tmp_path / "set/all.txt", *options, code=1).err
    run("fit", tmp_path / "set/all.txt", *options, "--read", "missing=skip")


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("seed", range(6))
def test_what_is_written_reads_back(tmp_path, kind, seed):
    generator = random.Random(seed)
    labels = generator.sample(AWKWARD, generator.randint(2, len(AWKWARD)))
    names = [
        f"{generator.choice([*AWKWARD, 'a;b', '%20', ' ', '#?'])}{number}.jpg"
        for number in range(8)
    ]
    put(tmp_path, dict.fromkeys(names, ""))
    kinds = [Answer.YES, Answer.NO] + [Answer.UNKNOWN, Answer.UNLISTED] * (kind in ("csv", "jsonl"))
    said = np.array([generator.choices(kinds, k=len(labels)) for _ in names], np.uint8)
    said[generator.randrange(len(names))] = Answer.YES
    table = LabelTable([Row(tmp_path / name, "", name) for name in names], Vocabulary(labels), said)
    out = None if kind in ("xmp", "txt") else tmp_path / f"out{SUFFIXES.get(kind, '')}"
    Destination.choose(out, kind).write_table(table)
    back = located(out or tmp_path)
    if kind in SUFFIXES:
        assert answers(back) == answers(table)
    else:
        assert contents(back) == {name: tags for name, tags in contents(table).items() if tags}


@pytest.mark.parametrize(("kind", "label"), [("links", "../x"), ("links", ".."), ("txt", "a,b")])
def test_a_label_that_a_format_cannot_hold_is_refused_by_name(tmp_path, kind, label):
    destination = Destination.choose(tmp_path / "out" if kind == "links" else None, kind)
    with pytest.raises(FewtagError, match=repr(label).replace("|", r"\|")):
        destination.write([label], [Result(put(tmp_path, {"a.jpg": ""}) / "a.jpg", [label])])
    assert list(tmp_path.iterdir()) == [tmp_path / "a.jpg"]


def test_links_keep_pictures_of_one_name_apart(run, tmp_path):
    put(
        tmp_path,
        {"x/1.jpg": "x", "y/1.jpg": "y", "t.csv": "image,labels\nx/1.jpg,cat\ny/1.jpg,cat\n"},
    )
    command = ("convert", tmp_path / "t.csv", "--to", "links", "--out", tmp_path / "out")
    run(*command)
    assert sorted(one.read_text() for one in (tmp_path / "out/cat").iterdir()) == ["x", "y"]


def test_label_studio_output_is_valid_for_its_sdk(run, shop, tiny, tmp_path):
    from label_studio_sdk.label_interface import LabelInterface

    rows = [
        (path, ";".join(labels).replace("red", "<b>"))
        for path, labels in list(shop.truth.items())[:8]
    ]
    examples, out = write_table(tmp_path / "e.csv", rows), tmp_path / "tasks.json"
    run("tag", shop.photos, "--examples", examples, "--encoder", tiny, "--out", out)
    interface, tasks = (
        LabelInterface((tmp_path / "tasks.config.xml").read_text()),
        json.loads(out.read_text()),
    )
    interface.validate()
    assert len(tasks) == 48
    assert all(interface.validate_task({"data": task["data"]}) for task in tasks)
    assert all(interface.validate_prediction(task["predictions"][0]) for task in tasks)
    tasks[1]["predictions"][0]["result"][0]["value"]["choices"] = ["other"]
    assert not interface.validate_prediction(tasks[1]["predictions"][0])
    assert "predictions are not truth" in run("convert", out, code=1).err


def test_convert_shows_what_it_understood_and_keeps_scores(run, tmp_path):
    results = [Result(tmp_path / "a.jpg", ["cat"], {"cat": 0.75, "dog": 0.125})]
    results.append(Result(tmp_path / "b.jpg", source="error", error="the file is empty"))
    Destination.choose(tmp_path / "t.csv", None).write(["cat", "dog"], results)
    run("convert", tmp_path / "t.csv", "--out", tmp_path / "t.jsonl")
    run("convert", tmp_path / "t.jsonl", "--out", tmp_path / "again.csv")
    assert [result for _, result in read_results(tmp_path / "again.csv")] == results
    shown = run(
        "convert", put(tmp_path, {"m/t.csv": "image,cat,dog\na.jpg,1,?\nb.jpg,0,0\n"}) / "m"
    )
    assert "(one column per label): 2 images (1 with no label), 2 labels" in shown.err
    assert "| dog   | 0   | 1  | 1 " in shown.out
    assert (
        "is an input" in run("convert", tmp_path / "m", "--out", tmp_path / "m/t.csv", code=1).err
    )


def test_unknown_answers_count_in_no_metric_and_no_episode(run, tmp_path):
    put(
        tmp_path, {"truth.csv": "image,cat,dog\na.jpg,1,0\nb.jpg,?,1\n", "a.jpg": "a", "b.jpg": "b"}
    )
    write_table(tmp_path / "tags.csv", [("a.jpg", "cat"), ("b.jpg", "cat;dog")])
    assert (
        "| cat   | 1         | 100.0"
        in run("evaluate", tmp_path / "tags.csv", "--truth", tmp_path / "truth.csv").out
    )
    assert contents(open_dataset([tmp_path / "truth.csv"], "all").table) == {"a.jpg": {"cat"}}


def test_publishers_files_agree_with_independent_readers(data):
    import yaml

    published = data / "formats"
    (file,) = published.glob("coco/annotations/*.json")
    assert contents(located(published / "coco")) == by_pycocotools(file)
    assert contents(located(published / "voc")) == {
        f"{file.stem}.jpg": {
            one.findtext("name") for one in ElementTree.parse(file).findall("object[difficult='0']")
        }
        for file in published.glob("voc/Annotations/*.xml")
    }
    names = yaml.safe_load((published / "yolo/config.yaml").read_text())["names"]
    assert contents(located(published / "yolo")) == {
        f"{file.stem}.jpg": {names[number] for number in np.loadtxt(file, ndmin=2)[:, 0]}
        for file in published.glob("yolo/labels/*/*.txt")
    }
    (file,) = published.glob("ucmerced/*.txt")
    rows = csv.DictReader(file.read_text().splitlines(), delimiter="\t")
    wanted = {row["IMAGE\\LABEL"]: {key for key in row if row[key] == "1"} for row in rows}
    assert contents(read_labels(published / "ucmerced")) == wanted


def test_publishers_boxes_agree_with_independent_readers(data):
    from pycocotools.coco import COCO

    def in_pixels(source):
        for row in measured(located(source)).rows:
            size = Image.open(row.image).size
            yield row.image, [(name, np.multiply(box, size * 2)) for name, box in row.boxes]

    def alike(boxes):
        return [(name, pytest.approx(box, abs=0.05)) for name, box in boxes]

    coco = COCO(data / "formats/coco/annotations/instances_val2017.json")
    for image, boxes in in_pixels(data / "formats/coco"):
        assert boxes == alike(
            (coco.cats[one["category_id"]]["name"], [x, y, x + width, y + height])
            for one in coco.imgToAnns[int(image.stem)]
            for x, y, width, height in [one["bbox"]]
        )
    for image, boxes in in_pixels(data / "formats/voc"):
        things = ElementTree.parse(data / f"formats/voc/Annotations/{image.stem}.xml")
        keys = [f"bndbox/{key}" for key in ("xmin", "ymin", "xmax", "ymax")]
        assert boxes == alike(
            (one.findtext("name"), [float(one.findtext(key)) for key in keys])
            for one in things.findall("object[difficult='0']")
        )
    with (data / "signs/boxes.csv").open() as file:
        wanted = {
            (image, name, *map(float, box)) for image, name, *box in list(csv.reader(file))[1:]
        }
    rows = read_labels(data / "signs/boxes.csv").rows
    assert {(row.reference, name, *box) for row in rows for name, box in row.boxes} == wanted
