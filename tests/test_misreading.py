"""Ordinary label files that a careless reader would get wrong in silence."""

# ruff: noqa: RUF001 (full-width punctuation is what is tested)

import csv
import io
import json
import logging
import ntpath
import os
import random
from functools import partial
from pathlib import Path

import pandas as pd
import pytest
from label_files import read_written
from pictures import contents, put

from fewtag import FewtagError, Result
from fewtag.formats import path_index
from fewtag.formats.destination import Destination
from fewtag.formats.locate import locate_images
from fewtag.formats.reading import AUTOMATIC
from fewtag.formats.registry import read_labels, read_results
from fewtag.formats.tables.objects import read_objects
from fewtag.labels.names import split_label_list
from fewtag.labels.table import Answer

YES, NO, UNKNOWN = Answer.YES, Answer.NO, Answer.UNKNOWN


@pytest.fixture
def read(tmp_path):
    return partial(read_written, tmp_path)


@pytest.mark.parametrize(
    "rows",
    [
        'a.jpg,cat,"blurry\nb.jpg,dog,\nc.jpg,dog,\n',
        'a.jpg,cat,"blurry\nb.jpg,dog,"dark\nc.jpg,dog,\n',
        'a.jpg,cat,"blurry\nb.jpg,dog,a nail of 5"\nc.jpg,dog,\n',
        'a.jpg,cat,"\nb.jpg,dog,"\nc.jpg,dog,\n',
        'a,cat,"blurry\nb,dog\n',
        'a,cat,"blurry\nb,dog,5"\nc,dog,\n',
        '"a.jpg,cat,\nb.jpg,dog,\n',
    ],
)
@pytest.mark.parametrize("delimiter", ",;\t")
def test_a_stray_quote_names_its_line(read, rows, delimiter):
    text = f"image,labels,notes\nz.jpg,cat,\n{rows}".replace(",", delimiter)
    with pytest.raises(FewtagError, match=r"line 3 has .*unclosed quote"):
        read(text)


@pytest.mark.parametrize(
    "text",
    [
        "image,cat,dog\na.jpg,1,0\nb.jpg,1,1\nTotal,2,1\n",
        "```csv\nimage,labels\na.jpg,cat\nb.jpg,cat;dog\n```\n",
        "a.jpg,cat\nb.jpg,cat,dog\nSumme,3\n",
    ],
)
def test_a_row_of_sums_or_a_fence_is_no_picture(read, text):
    assert contents(read(text)) == {"a.jpg": {"cat"}, "b.jpg": {"cat", "dog"}}


def test_a_label_that_is_refused_names_its_line(read):
    with pytest.raises(FewtagError, match=r"line 3: 'dog.* cannot be a label"):
        read("image,labels\na.jpg,cat\nb.jpg,dog\x01\n")


def test_a_note_of_several_lines_loses_no_row(read):
    rows = 'a.jpg,cat,"blurry,\nsmall, dark, and old\n\nsee b.jpg"\nb.jpg,"dog" ,5" nail\nc.jpg,,"x'
    table = read(f"image,labels,notes\n{rows}")
    assert contents(table) == {"a.jpg": {"cat"}, "b.jpg": {"dog"}, "c.jpg": set()}
    assert table.rows[1].origin.endswith("line 6")


@pytest.mark.parametrize(
    ("encoding", "header", "labels"),
    [
        ("cp932", "ファイル名,ラベル", ["キリン", "猫", "ねこ", "自動車"]),
        ("cp1251", "файл,метки", ["жираф", "кошка"]),
        ("cp1250", "plik,klasa", ["żyrafa", "słoń", "żółw"]),
        ("cp1252", "image,labels", ["piñata", "château", "naïve"]),
        ("cp1253", "αρχείο,ετικέτες", ["γάτα", "σκύλος", "ζέβρα"]),
        ("gbk", "文件名,标签", ["长颈鹿", "大象", "斑马"]),
        ("cp949", "파일,라벨", ["기린", "코끼리", "고양이"]),
    ],
)
def test_a_windows_code_page_gives_the_right_letters(read, caplog, encoding, header, labels):
    rows = "".join(f"{number}.jpg,{label}\r\n" for number, label in enumerate(labels))
    with caplog.at_level(logging.INFO, "fewtag"):
        table = read(f"{header}\r\n{rows}".encode(encoding), labels=header.split(",")[1])
    assert table.labels == labels
    assert "in code page" in caplog.text


def test_letters_far_down_a_long_file_count_too(read):
    text = "image,labels\n" + f"{'a' * 200}.jpg,cat\n" * 1_100 + "b.jpg,café\n"
    for encoding in ("utf-8", "cp1252"):
        assert read(text.encode(encoding)).labels == ["cat", "café"]


def test_the_user_settles_a_code_page_that_is_unclear(read):
    katakana = "ファイル名,ラベル\n0.jpg,キリン\n".encode("cp932")
    with pytest.raises(FewtagError, match=r"unclear which letters.*--read encoding=cp932"):
        read(katakana)
    assert read(katakana, encoding="cp932").labels == ["キリン"]
    # One letter alone fits several code pages.
    assert read("image,labels\na.jpg,Å\n".encode("cp1252"), encoding="cp1252").labels == ["Å"]
    assert read("image,labels\na.jpg,Å\n".encode("utf-8-sig"), encoding="cp932").labels == ["Å"]
    with pytest.raises(FewtagError, match="is not text in utf-8"):
        read(katakana, encoding="utf-8")
    with pytest.raises(FewtagError, match="no encoding 'japanese excel'"):
        read(katakana, encoding="japanese excel")


@pytest.mark.parametrize("heading", ["Confidence", "answer", "Score", "probability", "Value"])
def test_a_fraction_among_yeses_and_noes_is_asked_about(read, heading):
    text = f"ImageID,Source,LabelName,{heading}\n1,human,cat,1\n2,human,cat,0\n3,machine,cat,0.9\n"
    with pytest.raises(FewtagError, match=r"line 4 has '0.9'.*--read cut=0.5"):
        read(text)
    assert read(text, cut="0.5").answers.tolist() == [[YES], [NO], [YES]]
    assert read(text, cut="1").answers.tolist() == [[YES], [NO], [NO]]


@pytest.mark.parametrize(
    ("text", "cause", "hints"),
    [
        ("image,label,confidence\na.jpg,cat,0.9\nb.jpg,cat,0.1\n", "cut=0.5", {"cut": "0.5"}),
        ("image,label,confidence\na.jpg,cat,90\nb.jpg,cat,0\n", "cut=50", {"cut": "50"}),
        ("image;label;confidence\na.jpg;cat;0,9\nb.jpg;cat;0\n", "cut=0.5", {"cut": "0.5"}),
        ("image,cat\na.jpg,0.9\nb.jpg,0.1\n", "cut=0.5", {"cut": "0.5"}),
        ("image,label,checked\na.jpg,cat,1\nb.jpg,cat,0\n", "answer=COLUMN", {"answer": "checked"}),
        (
            "image,label,weight\na.jpg,cat,0.9\nb.jpg,cat,0\na.jpg,cat,1\n",
            "cut=0.5.*|answer=COLUMN",
            {"answer": "weight", "cut": "0.5"},
        ),
    ],
)
def test_no_column_of_scores_turns_a_no_into_a_yes(read, text, cause, hints):
    with pytest.raises(FewtagError, match=cause):
        read(text)
    table = read(text, **hints)
    assert (table.labels, table.answers.tolist()) == (["cat"], [[YES], [NO]])


def test_a_rating_or_a_measurement_is_still_left_out(read):
    text = "image,labels,score,sharpness\na.jpg,cat,4,0.25\nb.jpg,dog,5,0.75\n"
    assert contents(read(text)) == {"a.jpg": {"cat"}, "b.jpg": {"dog"}}


@pytest.mark.parametrize(
    ("text", "label"),
    [
        ("ImageId,ClassId,EncodedPixels\ns.jpg,3,100 5 900 12\n", "3"),
        ("ImageId,ClassId,EncodedPixels\ns.jpg,1,100 5\n", "1"),
        ("imageid,classid,rle\ns.jpg,0,100 5\n", "0"),
        ("image,class_id,outline\ns.jpg,3,1 2 30 4 5 60\n", "3"),
        ('image,category,points\ns.jpg,3,"[[1, 2], [3, 4]]"\n', "3"),
        ("image,class_id,species\ns.jpg,3,fox\n", "fox"),
    ],
)
def test_a_class_number_is_the_label_and_an_outline_is_not(read, text, label):
    assert contents(read(text)) == {"s.jpg": {label}}


def test_an_empty_mask_is_a_no_and_masks_alone_are_no_labels(read):
    table = read("id,class,segmentation\ns.jpg,scar,\ns.jpg,mole,10 5\nt.jpg,mole,-1\n")
    assert (table.labels, table.answers.tolist()) == (["mole", "scar"], [[YES, NO], [NO, UNKNOWN]])
    with pytest.raises(FewtagError, match=r"Which column .* holds the labels"):
        read("ImageId,EncodedPixels\ns.jpg,100 5 900 12\n")
    with pytest.raises(FewtagError, match="'ClassId' and 'Camera', which could each"):
        read("ImageId,ClassId,Camera\ns.jpg,3,left\nt.jpg,4,left\n")


@pytest.mark.parametrize("mark", "，、；｜،")
def test_the_punctuation_of_other_scripts_joins_labels(read, tmp_path, mark):
    table = read(f"image,labels\na.jpg,狗{mark}猫\nb.jpg,狗\nc.jpg,猫\n")
    assert contents(table) == {"a.jpg": {"狗", "猫"}, "b.jpg": {"狗"}, "c.jpg": {"猫"}}
    assert read(f"image,labels\na.jpg,狗{mark}猫\n", separator=mark).labels == ["狗", "猫"]
    whole = read(f"image,labels\na.jpg,狗{mark}猫;\nb.jpg,狗\nc.jpg,猫\n")
    Destination.choose(tmp_path / "again.csv", None).write_table(whole)
    assert read_labels(tmp_path / "again.csv").labels == [f"狗{mark}猫", "狗", "猫"]


def test_a_full_width_comma_alone_is_asked_about_and_typed_lists_take_it(read):
    with pytest.raises(FewtagError, match="may be one label or several"):
        read("image,labels\na.jpg,狗，猫\n")
    assert split_label_list("狗，猫、鸟") == ["狗", "猫", "鸟"]
    assert split_label_list("大，红；猫") == ["大，红", "猫"]


def label_studio_csv(tasks):
    """As Label Studio's converter writes it: sorted keys, and all text quoted."""
    headings = sorted({"annotation_id", "annotator", "lead_time"}.union(*tasks))
    writer = csv.DictWriter(file := io.StringIO(), headings, quoting=csv.QUOTE_NONNUMERIC)
    writer.writeheader()
    for task in tasks:
        writer.writerow(
            {k: json.dumps(v) if isinstance(v, dict | list) else v for k, v in task.items()}
        )
    return file.getvalue()


def test_label_studios_csv_says_what_its_json_does(read):
    box = [{"x": 10, "y": 20, "width": 40, "height": 40, "rectanglelabels": ["eel"]}]
    tasks = [
        {"annotation_id": 1, "image": "a.jpg", "pet": {"choices": ["cat", "dog"]}, "label": box},
        {"annotation_id": 2, "image": "b.jpg", "pet": "salt, coarse"},
        {"annotation_id": 3, "image": "c.jpg", "Remarks": "dark"},
        {"annotation_id": 4, "image": "d.jpg", "pet": "dog"},
        {"annotation_id": 5, "image": "d.jpg", "pet": {"choices": ["cat", "dog"]}},
        {"image": "not yet annotated.jpg"},
    ]
    table = read(label_studio_csv(tasks))
    assert contents(table) == {
        "a.jpg": {"cat", "dog", "eel"},
        "b.jpg": {"salt, coarse"},
        "c.jpg": set(),
        "d.jpg": {"dog"},
    }
    assert table.rows[0].boxes == (("eel", (0.1, 0.2, 0.5, 0.6)),)
    from_json = read(tasks, "t.json").only_labels(table.labels)
    assert from_json.answers.tolist() == table.answers.tolist()


@pytest.mark.parametrize("heading", ["choice", "label", "sentiment"])
def test_label_studios_choices_are_read_without_its_other_columns(read, heading):
    rows = 'a.jpg,"{""choices"": [""cat"", ""dog""]}"\nb.jpg,dog\n'
    assert contents(read(f"image,{heading}\n{rows}")) == {"a.jpg": {"cat", "dog"}, "b.jpg": {"dog"}}


def test_a_key_that_fits_two_pictures_names_them(tmp_path):
    put(
        tmp_path,
        {"f/labels.json": {"labels": {"a": "cat"}}, "y/classes.txt": "cat", "y/a.txt": "0"},
    )
    put(tmp_path, {"v/a.xml": "<annotation><object><name>cat</name></object></annotation>"})
    for folder, pictures in (("f", "f/data"), ("y", "y"), ("v", "v")):
        put(tmp_path, {f"{pictures}/a.jpg": "1", f"{pictures}/a.png": "2"})
        with pytest.raises(FewtagError, match=r"a\.jpg.*a\.png"):
            locate_images(read_labels(tmp_path / folder), tmp_path / folder)


@pytest.mark.parametrize(
    ("name", "content", "key"),
    [
        ("t.json", '{"a.jpg": ["cat"], "b.jpg": [], "a.jpg": ["dog"]}', "a.jpg"),
        ("t.json", '{"cat": ["a.jpg"], "cat": ["b.jpg"]}', "cat"),
        ("t.json", '{"labels": {"a": "cat", "a": "dog"}}', "a"),
        ("t.json", '[{"image": "a.jpg", "labels": {"cat": true, "cat": false}}]', "cat"),
        ("t.jsonl", '{"image": "a.jpg", "labels": ["cat"], "labels": []}', "labels"),
        ("t.yaml", "names:\n  0: cat\n  0: dog\n", "0"),
    ],
)
def test_a_repeated_key_is_named(read, name, content, key):
    with pytest.raises(FewtagError, match=rf"{name}.* has '{key}' 2 times"):
        read(content, name)


def test_a_repeated_id_or_column_is_named(read):
    images = [{"id": 1, "file_name": "a.jpg"}]
    categories = [{"id": 1, "name": "cat"}]
    coco = {"images": images, "categories": categories}
    coco["annotations"] = [{"image_id": 1, "category_id": 1}]
    with pytest.raises(FewtagError, match=r"id 1 to both 'a\.jpg' and 'b\.jpg'"):
        read(coco | {"images": [*images, {"id": 1, "file_name": "b.jpg"}]}, "t.json")
    with pytest.raises(FewtagError, match="id 1 to both 'cat' and 'dog'"):
        read(coco | {"categories": [*categories, {"id": 1, "name": "dog"}]}, "t.json")
    with pytest.raises(FewtagError, match="has 'cat' 2 times"):
        read_objects(pd.DataFrame([["a.jpg", 1, 0]], columns=["image", "cat", "cat"]), AUTOMATIC)


@pytest.mark.parametrize("suffix", [".csv", ".jsonl"])
def test_a_result_with_the_most_and_the_longest_labels_reads_back(tmp_path, suffix):
    labels = [f"{number} ".ljust(300, "x") for number in range(2000)]
    results = [Result(tmp_path / "a.jpg", labels, dict.fromkeys(labels, 0.5), doubts=labels)]
    Destination.choose(out := tmp_path / f"t{suffix}", None).write(labels, results)
    assert [result for _, result in read_results(out)] == results
    assert contents(read_labels(out)) == {"a.jpg": set(labels)}


def test_endings_are_found_as_a_plain_search_finds_them():
    generator = random.Random(0)
    names = ["a", "A", "b", "a b", "a.b", "é", "front"]

    def path():
        parts = generator.choices(names, k=generator.randint(1, 4))
        return "/".join(parts) + generator.choice(["", ".jpg", ".png"])

    paths = sorted({Path("/", path()) for _ in range(150)})
    index = path_index.PathIndex(paths)
    for ending in (path() for _ in range(150)):
        exact = {one for one in paths if str(one).lower().endswith(f"/{ending.lower()}")}
        bare = {p for p in paths if str(p.with_suffix("")).lower().endswith(f"/{ending.lower()}")}
        assert set(index.ending_in(ending)) == (exact or bare)


def test_rows_that_share_a_name_cost_no_more_than_others(read, tmp_path, monkeypatch):
    count, calls = 300, []
    spelling = path_index.spelling
    monkeypatch.setattr(path_index, "spelling", lambda path: calls.append(1) or spelling(path))
    files = [tmp_path / f"photos/{number}/front.jpg" for number in range(count)]
    table = read("image,labels\n" + "".join(f"{number}/front.jpg,cat\n" for number in range(count)))
    assert [row.image for row in locate_images(table, None, files).rows] == files
    assert len(calls) < 5 * count


@pytest.fixture
def two_drives(monkeypatch):
    """Makes the functions that relate two paths fail as they do on Windows."""
    monkeypatch.setattr(os.path, "relpath", lambda *_: ntpath.relpath("C:/a", "D:/b"))
    monkeypatch.setattr(os.path, "commonpath", lambda _: ntpath.commonpath(["C:/a", "D:/b"]))


def test_yolo_with_its_images_on_another_drive(tmp_path, request):
    files = {"c/data.yaml": f"train: {tmp_path}/d/images\nnames: [cat]"}
    put(tmp_path, files | {"d/images/a.jpg": "", "d/labels/a.txt": "0 .5 .5 .2 .2"})
    request.getfixturevalue("two_drives")
    assert contents(read_labels(tmp_path / "c/data.yaml")) == {"a.jpg": {"cat"}}


@pytest.mark.parametrize("name", ["t.xml", "t.json", "t.csv", "t.jsonl"])
def test_pictures_on_two_drives_are_written_and_evaluated(run, tmp_path, name, request):
    put(tmp_path, {"c/a.jpg": "a", "d/a.jpg": "b"})
    images = [tmp_path / "c/a.jpg", tmp_path / "d/a.jpg"]
    results = [Result(image, ["cat"], source="given") for image in images]
    request.getfixturevalue("two_drives")
    Destination.choose(tmp_path / name, None).write(["cat"], results)
    assert [row.image for row in read_labels(tmp_path / name).rows] == images
    put(tmp_path, {"tags.csv": "image,labels\nc/a.jpg,cat\nd/a.jpg,\n"})
    report = tmp_path / "report.html"
    run("evaluate", tmp_path / "tags.csv", "--truth", tmp_path / name, "--report", report)
    assert f"{tmp_path}/c, {tmp_path}/d" in report.read_text()


@pytest.mark.parametrize(
    ("text", "unlabelled"),
    [
        ("image,labels\na.jpg,\nb.jpg,dent\n", [True, False]),
        ("image,labels\na.jpg,\nb.jpg,\n", [True, True]),
        ("image,dent,crack\na.jpg,0,0\nb.jpg,0,?\nc.jpg,1,0\n", [True, False, False]),
        ("image,dent\na.jpg,0\nb.jpg,1\n", [False, False]),
        ("image,label,answer\na.jpg,dent,no\nb.jpg,dent,yes\n", [False, False]),
    ],
)
def test_a_picture_with_no_label_is_told_from_a_lone_no(read, tmp_path, text, unlabelled):
    table = read(text)
    assert [row.unlabelled for row in table.rows] == unlabelled
    Destination.choose(tmp_path / "again.csv", None).write_table(table)
    assert [row.unlabelled for row in read_labels(tmp_path / "again.csv").rows] == unlabelled
