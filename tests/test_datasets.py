"""Each publisher's layout, on small files."""

import json
from itertools import compress

import pytest
from pictures import write_table

from fewtag import FewtagError
from fewtag.training.datasets import open_dataset
from fewtag.training.splits import published


def touch(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()


def contents(table):
    return {
        row.image.name: (row.split, set(compress(table.labels, present)))
        for row, present in zip(table.rows, table.present, strict=True)
    }


@pytest.mark.parametrize(
    ("name", "sizes"),
    [("coco-simon", [50, 10, 20]), ("coco-laso", [64, 16]), ("imaterialist", [65, 15, 40])],
)
def test_published_splits_are_disjoint(name, sizes):
    parts = published()[name].values()
    assert [len(part) for part in parts] == sizes
    assert len(set().union(*parts)) == sum(sizes)


def test_coco(tmp_path):
    categories = [
        {"id": 1, "name": "person"},
        {"id": 90, "name": "toothbrush"},
        {"id": 18, "name": "dog"},
    ]
    touch(tmp_path, "train2014/1.jpg", "train2014/2.jpg", "val2014/3.jpg", "annotations/x")
    for part, ids in (("train", [1, 2]), ("val", [3])):
        annotations = [
            {"image_id": ids[0], "category_id": 1, "iscrowd": 1, "segmentation": {"counts": []}},
            {"image_id": ids[0], "category_id": 18, "iscrowd": 0, "segmentation": [[1, 2]]},
        ]
        images = [{"id": number, "file_name": f"{number}.jpg"} for number in ids]
        document = {"images": images, "categories": categories, "annotations": annotations}
        (tmp_path / f"annotations/instances_{part}2014.json").write_text(json.dumps(document))
    assert contents(open_dataset([tmp_path], "coco-simon").table) == {
        "1.jpg": ("train", {"person", "dog"}),
        "2.jpg": ("train", set()),
        "3.jpg": ("test", {"person", "dog"}),
    }
    assert contents(open_dataset([tmp_path], "coco-laso").table)["1.jpg"] == ("train", {"dog"})


def test_imaterialist_in_both_spellings_with_dead_images(tmp_path, caplog):
    touch(tmp_path, "train/1.jpg", "validation/7.jpg")
    train = [{"imageId": "1", "labelId": ["17", "89", "1"]}, {"imageId": "2", "labelId": ["17"]}]
    (tmp_path / "train.json").write_text(json.dumps({"images": [], "annotations": train}))
    validation = {"annotations": [{"image_id": 7, "label_id": [19]}]}
    (tmp_path / "validation.json").write_text(json.dumps(validation))
    assert contents(open_dataset([tmp_path], "imaterialist").table) == {
        "1.jpg": ("train", {"Black", "Hosiery, Stockings, Tights", "1"}),
        "7.jpg": ("test", {"Blue"}),
    }
    assert "Left out 1 images" in caplog.text


def test_open_mic_by_the_exhibition_in_each_path(tmp_path):
    rows = [("shn/a.jpg", "1;2"), ("x/HON_b.jpg", "1"), ("clk/c.jpg", "1"), ("sci/d.jpg", "3")]
    touch(tmp_path, *(name for name, _ in rows), "e.jpg")
    dataset = open_dataset([write_table(tmp_path / "t.csv", rows)], "openmic-p1-p2")
    assert (dataset.split.train, dataset.split.test) == (["hon/1", "shn/1", "shn/2"], ["clk/1"])
    assert list(contents(dataset.training_pool())) == ["a.jpg", "HON_b.jpg"]
    assert list(contents(dataset.novel_pool())) == ["c.jpg"]
    with pytest.raises(FewtagError, match=r"line 2.*exhibition"):
        open_dataset([write_table(tmp_path / "t.csv", [("e.jpg", "1")])], "openmic-p1-p2")


@pytest.mark.parametrize(
    "files",
    [
        {
            "Anno/list_attr_celeba.txt": "3\r\nBald Young \r\n"
            "1.jpg -1  1\r\n2.jpg  1  1\r\n3.jpg -1 -1\r\n",
            "Eval/list_eval_partition.txt": "1.jpg 0\n2.jpg 1\n3.jpg 2\n",
        },
        {
            "list_attr_celeba.csv": "image_id,Bald,Young\n1.jpg,-1,1\n2.jpg,1,1\n3.jpg,-1,-1\n",
            "list_eval_partition.csv": "image_id,partition\n1.jpg,0\n2.jpg,1\n3.jpg,2\n",
        },
    ],
)
def test_celeba(tmp_path, files):
    touch(tmp_path, *files, *(f"img_align_celeba/{number}.jpg" for number in (1, 2, 3)))
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    assert contents(open_dataset([tmp_path], "all").table) == {
        "1.jpg": ("train", {"Young"}),
        "2.jpg": ("validation", {"Bald", "Young"}),
        "3.jpg": ("test", set()),
    }
    name, text = next(iter(files.items()))
    (tmp_path / name).write_text(text + "4.jpg 1 0\n")
    with pytest.raises(FewtagError, match="marks of 1 or -1"):
        open_dataset([tmp_path], "all")


def test_a_seeded_split_is_a_function_of_its_seed(corpus):
    first, again, other = (
        open_dataset([corpus.table], n).split for n in ("seeded-1", "seeded-1", "seeded")
    )
    assert first == again
    assert first.test != other.test
    assert len({*first.train, *first.validation, *first.test}) == 12
    assert len(first.train + first.validation + first.test) == 12


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"train": ["red"], "test": ["Red"]}', "red in two parts"),
        ('{"train": ["mauve"]}', "no label 'mauve'"),
        ('{"training": ["red"]}', "not a split"),
        ("{", "not valid JSON"),
    ],
)
def test_a_bad_split_file(corpus, tmp_path, text, cause):
    (tmp_path / "s.json").write_text(text)
    with pytest.raises(FewtagError, match=cause):
        open_dataset([corpus.table], str(tmp_path / "s.json"))


def test_rows_must_have_one_known_split(tmp_path):
    touch(tmp_path, "a.jpg")
    for splits, cause in ((["dev"], "the split 'dev'"), (["train", "Test"], "in two splits")):
        rows = [("a.jpg", "cat", split) for split in splits]
        with pytest.raises(FewtagError, match=cause):
            open_dataset(
                [write_table(tmp_path / "t.csv", rows, ("image", "labels", "split"))], "all"
            )
