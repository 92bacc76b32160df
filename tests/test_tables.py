"""Tables in their three shapes and four containers."""

import io
import zipfile

import openpyxl
import pandas as pd
import pytest
from pictures import contents, put

from fewtag import FewtagError
from fewtag.formats import text
from fewtag.formats.reading import Reading
from fewtag.formats.registry import read_labels
from fewtag.labels.table import Answer

PETS = {"a.jpg": {"cat", "dog"}, "b.jpg": {"dog"}, "c.jpg": set()}
YES, NO, UNKNOWN, UNLISTED = Answer.YES, Answer.NO, Answer.UNKNOWN, Answer.UNLISTED


@pytest.fixture
def read(tmp_path):
    def from_text(content, name="t.csv", **hints):
        return read_labels(put(tmp_path, {name: content}) / name, Reading.of(hints))

    return from_text


@pytest.mark.parametrize(
    "content",
    [
        "image,cat,dog\na.jpg,1.00e+00,1\nb.jpg,0,1.0\nc.jpg,0,0\n",
        "filename, cat, dog\na.jpg, 1, 1\nb.jpg, 0, 1\nc.jpg, 0, 0\n",
        "\ufeffPets;;\r\n\r\nFoto;cat;dog\r\na.jpg;TRUE;yes\r\n;;\r\nb.jpg;FALSE;Yes\r\nc.jpg;false;no\r\n",
        "Exported, 2024\nimage\tcat\tdog\na.jpg\tx\tX\nb.jpg\t\tx\nc.jpg\n",
        ",image,cat,dog,is_valid,note\n0,a.jpg,1,1,True,\n1,b.jpg,-1,1,False,old\n2,c.jpg,-1,-1,False,\n",
        "Unnamed: 0,id,path,cat,dog\n0,1,x\\a.jpg,1,1\n1,0,x\\b.jpg,0,1\n2,1,x\\c.jpg,0,0\n",
        "image,label\na.jpg,cat\nb.jpg,dog\nA\\..\\a.jpg,dog\nc.jpg,\n",
        "image,label,answer\na.jpg,cat,yes\nb.jpg,dog,1\na.jpg,dog,y\nc.jpg,dog,no\n",
        "Bild;Schlagworte\na.jpg;cat|dog\nb.jpg;dog\nc.jpg;\n",
        "image,labels\na.jpg,\"['cat', 'dog']\"\nb.jpg,['dog']\nc.jpg,[]\n",
        'File Name,Keywords,Rating\na.jpg,"cat, dog",5\nb.jpg,dog,4\nc.jpg,,3\n',
    ],
)
def test_every_shape_reads_alike_however_it_was_saved(read, content):
    assert contents(read(content)) == PETS


@pytest.mark.parametrize(
    ("content", "hints", "answers"),
    [
        ("image,a,b\n1.jpg,1,\n2.jpg,0,?\n", {}, [[YES, UNKNOWN], [NO, UNKNOWN]]),
        (
            "image,a,b\n1.jpg,x,\n2.jpg,,x\n3.jpg,,\n",
            {},
            [[YES, UNLISTED], [UNLISTED, YES], [NO, NO]],
        ),
        ("image,a,b\n1.jpg,1,0\n2.jpg,-1,1\n", {"minus-one": "no"}, [[YES, UNKNOWN], [NO, YES]]),
        (
            "image,a,b\n1.jpg,1,0\n2.jpg,-1,1\n",
            {"minus-one": "unknown"},
            [[YES, NO], [UNKNOWN, YES]],
        ),
        ("ImageID,LabelName,Confidence\n1,a,1\n2,b,0\n", {}, [[YES, UNKNOWN], [UNKNOWN, NO]]),
        ("image,tag,hat\n1.jpg,1,0\n", {}, [[YES, NO]]),
    ],
)
def test_yes_no_and_unknown(read, content, hints, answers):
    assert read(content, **hints).answers.tolist() == answers


@pytest.mark.parametrize(
    ("content", "cause", "hints", "labels"),
    [
        (
            "image,a,b\n1.jpg,1,0\n2.jpg,-1,1\n",
            "--read minus-one=no",
            {"minus-one": "no"},
            ["a", "b"],
        ),
        (
            "image,labels\n1.jpg,a b\n2.jpg,a\n3.jpg,b\n",
            "separator=none",
            {"separator": "none"},
            ["a b", "a", "b"],
        ),
        (
            "id,tags\n1,traffic light\n",
            "separator=space",
            {"separator": "space"},
            ["traffic", "light"],
        ),
        ('image,labels\n1.jpg,"a, b"\n', "'separator=,'", {"separator": ","}, ["a", "b"]),
        (
            "image,type,colour\n1.jpg,hat,red\n",
            "--read labels=",
            {"labels": "type,Colour"},
            ["hat", "red"],
        ),
        ("left,right,labels\n1.jpg,2.jpg,a\n", "--read image=", {"image": "right"}, ["a"]),
        (
            "image,a,b\n1.jpg,1,1\n2.jpg,ye,0\n",
            "line 3 has 'ye' under 'a'",
            {"labels": "b"},
            ["1", "0"],
        ),
    ],
)
def test_an_ambiguous_table_names_the_flag_that_settles_it(read, content, cause, hints, labels):
    with pytest.raises(FewtagError, match=cause):
        read(content)
    assert read(content, **hints).labels == labels


def test_kaggle_joins_by_spaces_and_other_tables_do_not(read):
    kaggle = "image_name,tags,is_valid\nt0,haze primary,True\nt1,clear primary water,False\n"
    table = read(kaggle + "t2,clear primary,False\nt3,haze water,True\n")
    assert (table.labels, "space" in table.how) == (["haze", "primary", "clear", "water"], True)
    names = ["navy blue", "blue", "hot dog", "dog", "traffic light"]
    assert read("image,labels\n" + "".join(f"{n}.jpg,{n}\n" for n in names)).labels == names


def test_a_yes_and_a_no_for_one_pair_is_refused(read):
    with pytest.raises(FewtagError, match="both a yes and a no for 'cat'"):
        read("image,label,answer\na.jpg,cat,yes\na.jpg,Cat,no\n")


def workbook(sheets):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(file)
    return file.getvalue()


def test_workbooks(read):
    marks = [
        ["Pets"],
        [],
        ["image", "cat", "dog"],
        ["a.jpg", True, 1],
        ["b.jpg", False, 1.0],
        ["c.jpg", 0, 0],
    ]
    numbers = [["image", "labels"], ["a.jpg", 2024], ["b.jpg", "007"]]
    assert contents(read(workbook({"Notes": [["hello"]], "P": marks}), "t.xlsx")) == PETS
    with pytest.raises(FewtagError, match="--read sheet=NAME"):
        read(both := workbook({"P": marks, "N": numbers}), "t.xlsx")
    assert read(both, "t.xlsx", sheet="n").labels == ["2024", "007"]
    with pytest.raises(FewtagError, match=r"B2 holds =1\+1"):
        read(workbook({"F": [["image", "labels"], ["a.jpg", "=1+1"]]}), "t.xlsx")
    with pytest.raises(FewtagError, match="not a sound workbook"):
        read("image,labels\n", "t.xlsx")


def test_a_workbook_expands_no_entity_and_no_bomb(read, monkeypatch):
    source = zipfile.ZipFile(io.BytesIO(workbook({"S": [["image", "labels"], ["a.jpg", "cat"]]})))
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name in source.namelist():
            data = source.read(name)
            if b">cat<" in data:
                data = b'<!DOCTYPE x [<!ENTITY e "dog">]>' + data.split(b"?>")[-1].replace(
                    b">cat<", b">&e;<"
                )
            archive.writestr(name, data)
        archive.writestr("padding", bytes(200_000))
    with pytest.raises(FewtagError, match="not a sound workbook"):
        read(file.getvalue(), "t.xlsx")
    monkeypatch.setattr(text, "MAX_TEXT_BYTES", 100_000)
    with pytest.raises(FewtagError, match="over the limit"):
        read(file.getvalue(), "t.xlsx")


@pytest.mark.parametrize(
    "columns",
    [
        {"labels": [["cat", "dog"], ["dog"], []]},
        {"cat": [True, False, False], "dog": [1.0, 1.0, 0.0]},
    ],
)
def test_parquet_and_json_records_as_pandas_writes_them(read, columns):
    frame = pd.DataFrame({"file_name": list(PETS), **columns}, index=[1, 0, 7])
    assert contents(read(frame.to_parquet(), "t.parquet")) == PETS
    assert contents(read(frame.to_json(orient="records", lines=True), "metadata.jsonl")) == PETS
    assert contents(read(frame.to_json(orient="records"), "t.json")) == PETS


def test_hugging_face_metadata_has_no_standard_label_column(read):
    line = '{"file_name": "a.jpg", "text": "a cat, asleep", '
    line += '"objects": {"category": [3, 3], "area": [9, 8]}}\n'
    with pytest.raises(FewtagError, match="--read labels=COLUMN"):
        read(line, "metadata.jsonl")
    assert read(line, "metadata.jsonl", labels="objects.category").labels == ["3"]
    with pytest.raises(FewtagError, match="line 2 has no 'labels'"):
        read('{"image": "a.jpg", "labels": ["cat"]}\n{"image": "b.jpg"}\n', "t.jsonl")
