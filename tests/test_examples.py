"""Examples from several files, from a shop's sheet, from a corrected result and from data sets."""

import codecs
import csv
import io
from dataclasses import replace

import numpy as np
import pytest
from pictures import contents, paint, put
from PIL import Image

from fewtag import FewtagError, Result
from fewtag._common.progress import silent
from fewtag.formats.destination import Destination
from fewtag.formats.reading import AUTOMATIC
from fewtag.formats.registry import read_labels, read_results
from fewtag.images.packed import pictures_of
from fewtag.labels.groups import resolve_groups, with_groups
from fewtag.labels.table import Answer
from fewtag.tagging.examples import read_examples

YES, NO, UNKNOWN, UNLISTED = Answer.YES, Answer.NO, Answer.UNKNOWN, Answer.UNLISTED
COLOURS = ["red", "green", "blue"]


@pytest.fixture
def pictures(tmp_path):
    random = np.random.default_rng(0)
    return [
        paint(tmp_path / f"{x}.png", [one], random) for x, one in zip("abc", COLOURS, strict=True)
    ]


@pytest.fixture
def read(tmp_path, pictures):
    def from_texts(*texts, only=(), **settings):
        files = {f"{number}.csv": text for number, text in enumerate(texts)}
        paths = [put(tmp_path, files) / name for name in files]
        return read_examples(
            paths, iter(pictures), replace(AUTOMATIC, **settings), silent, only
        ).table

    return from_texts


def test_every_file_counts_and_says_nothing_of_labels_that_it_never_names(read):
    table = read("image,labels\na.png,cat\nb.png,\n", "image,labels\nb.png,dog\n")
    assert table.labels == ["cat", "dog"]
    assert table.answers.tolist() == [[YES, UNKNOWN], [NO, YES]]


def test_a_yes_and_a_no_for_copies_of_a_picture_name_both_rows(read, pictures):
    pictures[2].write_bytes(pictures[0].read_bytes())
    cause = r"for 'cat': yes in \S+0.csv, line 2 \(a.png\), and no in \S+{}, line {} \(c.png\)"
    with pytest.raises(FewtagError, match=cause.format("0.csv", 4)):
        read("image,cat\na.png,1\nb.png,0\nc.png,0\n")
    with pytest.raises(FewtagError, match=cause.format("1.csv", 2)):
        read("image,labels\na.png,cat\n", "image,cat\nc.png,no\n")
    assert read("image,labels\na.png,cat\nc.png,dog\n").answers.tolist() == [[YES, YES]]
    disputed = read("image,cat\na.png,1\nb.png,0\n").merged([0, 0], strict=False)
    assert disputed.answers.tolist() == [[UNKNOWN]]


def test_only_chosen_labels_are_learned(read):
    texts = ("image,labels\na.png,cat;holiday\nb.png,holiday\n", "image,labels\nc.png,eel\n")
    assert contents(read(*texts, only=["Cat"])) == {"a.png": {"cat"}, "b.png": set()}
    with pytest.raises(FewtagError, match=r"no label 'cow'. The labels are cat, holiday, eel"):
        read(*texts, only=["cow"])


def test_a_group_of_at_most_one_keeps_the_rows_that_list_none(read):
    table = read("image,labels\na.png,hat\nb.png,bag\nc.png,red\n")
    group = {"type": "hat,bag"}
    exactly = with_groups(table, resolve_groups(group, table.vocabulary))
    at_most = with_groups(table, resolve_groups({}, table.vocabulary, group))
    assert exactly.answers[:, :2].tolist() == [[YES, NO], [NO, YES], [UNKNOWN, UNKNOWN]]
    assert at_most.answers[:, :2].tolist() == [[YES, NO], [NO, YES], [UNLISTED, UNLISTED]]


def test_a_sheets_columns_become_groups(read):
    sheet = 'SKU,Photo,Type,Colour,Season,Tags\n1,a.png,hat,"Blue, navy",fall,wool\n'
    table = read(sheet + "2,b.png,bag,,fall,\n3,c.png,,,summer,\n", groups=("type", "colour"))
    assert contents(table) == {"a.png": {"hat", "Blue, navy", "wool"}, "b.png": {"bag"}}
    assert table.fields == {"type": ["hat", "bag"], "colour": ["Blue, navy"]}
    with pytest.raises(FewtagError, match="no column 'size'"):
        read(sheet, groups=("type", "size"))
    assert list(read(sheet, known_groups=("type", "size")).fields) == ["type"]


def test_a_value_of_two_groups_keeps_its_column(read):
    sheet = "image,fruit,colour,ripe\na.png,orange,orange,yes\nb.png,lime,green,no\n"
    assert read(sheet, groups=("fruit", "colour", "ripe")).fields == {
        "fruit": ["fruit: orange", "fruit: lime"],
        "colour": ["colour: orange", "colour: green"],
        "ripe": ["ripe: yes", "ripe: no"],
    }


def test_a_result_is_corrected_in_a_groups_column_or_under_labels(pictures):
    out, scores = pictures[0].with_name("t.csv"), dict.fromkeys(["hat", "bag", "cap", "007"], 0.5)
    results = [
        Result(one, [name, "007"], scores, groups={"type": name})
        for one, name in zip(pictures, ["hat", "bag", "cap"], strict=True)
    ]
    Destination.choose(out, None).write(list(scores), results)
    rows = list(csv.DictReader(out.read_text().splitlines()))
    assert [row["type"] for row in rows] == ["hat", "bag", "cap"]
    rows[0]["type"], rows[1]["labels"], rows[2]["type"], rows[2]["labels"] = "Bag", "hat", "", "7"
    with out.open("w", newline="") as file:
        table = csv.DictWriter(file, [*rows[0], "checked"], "yes", delimiter=";")
        table.writeheader()
        table.writerows(rows)
    back = read_labels(out, replace(AUTOMATIC, groups=("Type",))).only_labels(list(scores))
    assert back.answers.tolist() == [[NO, YES, NO, YES], [YES, NO, NO, NO], [NO, NO, NO, YES]]
    assert set(back.fields["Type"]) >= {"Bag", "hat"}
    assert [one.groups["type"] for _, one in read_results(out)] == ["Bag", "hat", None]


@pytest.mark.parametrize(("name", "label"), [("a", "Käfer"), ("é", "cat"), ("a", "cat")])
def test_a_result_that_excel_would_misread_gets_a_byte_order_mark(tmp_path, name, label):
    results = [Result(tmp_path / f"{name}.jpg", [label], {label: 0.5})]
    Destination.choose(out := tmp_path / "t.csv", None).write([label], results)
    # Without the mark, Excel decodes by the system's code page.
    data = out.read_bytes()
    text = data.decode("utf-8-sig" if data.startswith(codecs.BOM_UTF8) else "cp1252")
    assert text.splitlines()[1].startswith(f"{name}.jpg,{label},")
    assert data.startswith(b"image,labels,") == (name + label).isascii()


def data_set(pictures, **columns):
    import datasets

    features = {
        "image": datasets.Image(),
        "label": datasets.ClassLabel(names=["red, dark", "sea green", "blue"]),
        "labels": [datasets.ClassLabel(names=COLOURS)],
        "wet": datasets.ClassLabel(names=["no", "yes"]),
    }
    columns = {"image": [Image.open(one).copy() for one in pictures]} | columns
    return datasets.Dataset.from_dict(columns, datasets.Features({x: features[x] for x in columns}))


@pytest.mark.parametrize(
    ("columns", "labels"),
    [
        ({"label": [0, 1, -1]}, [{"red, dark"}, {"sea green"}]),
        ({"labels": [[0, 1], [1, 0], [2]]}, [{"red", "green"}, {"red", "green"}, {"blue"}]),
        ({"wet": [1, 0, 0]}, [{"wet"}, set(), set()]),
    ],
)
def test_hugging_face_data_sets_and_their_parquet_files(tmp_path, pictures, columns, labels):
    given = data_set(pictures, **columns)
    given.to_parquet(file := tmp_path / "repository/data/train-00000-of-00001.parquet")
    for source in (given, given.to_iterable_dataset(), file, tmp_path / "repository"):
        examples = read_examples(source, [], AUTOMATIC, silent)
        assert list(contents(examples.table).values()) == labels
        for picture, original in zip(examples.sources(), pictures, strict=False):
            assert Image.open(io.BytesIO(picture.data)).tobytes() == Image.open(original).tobytes()


def test_a_data_set_of_paths_and_one_of_splits(pictures):
    import datasets

    given = data_set(pictures, image=list(map(str, pictures)), label=[0, 1, 2])
    assert read_examples(given, [], AUTOMATIC, silent).sources() == pictures
    assert list(pictures_of(given)) == pictures
    with pytest.raises(FewtagError, match=r"has the splits train, test. Give one"):
        read_examples(datasets.DatasetDict(train=given, test=given), [], AUTOMATIC, silent)


def test_parquet_with_plain_bytes_is_named_by_row_in_a_table(tmp_path, pictures):
    import pandas as pd

    frame = pd.DataFrame({"jpg": [one.read_bytes() for one in pictures], "tags": COLOURS})
    frame.to_parquet(file := tmp_path / "set.parquet")
    assert [one.name.name for one in pictures_of(file)] == [f"set.parquet#{at}" for at in range(3)]
    assert contents(read_labels(file))["set.parquet#2"] == {"blue"}
    put(tmp_path, {"t.csv": "image,labels\nset.parquet#1,grass\n"})
    (picture,) = read_examples(tmp_path / "t.csv", [], AUTOMATIC, silent).sources()
    assert picture.data == pictures[1].read_bytes()
    put(tmp_path, {"t.csv": "image,labels\nset.parquet#3,grass\n"})
    with pytest.raises(FewtagError, match=r"line 2: cannot use .*set.parquet#3"):
        read_examples(tmp_path / "t.csv", [], AUTOMATIC, silent)
