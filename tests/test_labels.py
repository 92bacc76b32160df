import csv
import random
import unicodedata

import pytest
from pictures import contents

from fewtag import FewtagError, Result
from fewtag.formats.destination import Destination
from fewtag.formats.locate import locate_images
from fewtag.formats.registry import read_labels, read_results
from fewtag.labels.names import Vocabulary, split_label_list
from fewtag.labels.table import Answer
from fewtag.tagging.naming import is_wording


@pytest.fixture
def read(tmp_path):
    def from_text(text, encoding="utf-8"):
        (tmp_path / "t.csv").write_bytes(text.encode(encoding))
        return read_labels(tmp_path / "t.csv")

    return from_text


@pytest.mark.parametrize(
    "text",
    [
        "image,labels\na.jpg,cat;dog\nb.jpg,dog\nc.jpg,\n",
        "\ufeffImage,LABELS\r\na.jpg,cat;dog\r\nb.jpg,Dog \r\nc.jpg\r\n",
        "image,labels\ra.jpg,cat;dog\rb.jpg,dog\rc.jpg,\r",
        'image;labels\na.jpg;"cat;dog"\nb.jpg;dog\nc.jpg;\n',
        "image;labels\na.jpg;cat;dog\nb.jpg;dog\nc.jpg;\n",
        "image\tlabels\na.jpg\tcat|dog\nb.jpg\tdog\nc.jpg\t\n",
        "My pets,,\n\n,,\nFile name,Tags,\na.jpg,cat; dog;,\n,,\nb.jpg,dog,\nc.jpg,,\n\n",
        ',labels,note,image\n0, "cat;dog",x,a.jpg\n1,dog,,b.jpg\n2,,,c.jpg\n',
        "image,labels,source\na.jpg,cat;dog,given\nb.jpg,dog,\nd.jpg,,error\nc.jpg,,predicted\n",
    ],
)
def test_a_table_reads_alike_however_it_was_saved(read, text):
    assert contents(read(text)) == {"a.jpg": {"cat", "dog"}, "b.jpg": {"dog"}, "c.jpg": set()}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no header"),
        ("a.jpg\nb.jpg\n", "no header"),
        ("image,labels\n", "lists no images"),
        ("image,labels\na.jpg,cat,dog\n", "line 2 has more cells"),
        ("title\nimage,labels\na.jpg,cat\n,dog\n", "line 4 names no image"),
        ('image,labels\na.jpg,"cat\nb.jpg,dog\n', "line 2 has a line break or an unclosed quote"),
        ('image,labels\na.jpg,"salt, coarse"\n', "line 2: 'salt, coarse' may be one label or"),
        ("image,tags,class\na.jpg,cat,dog\n", "'tags' and 'class'"),
        ("image,labels\na.jpg,K1 = lid\nb.jpg,K1 = cap\n", "described as 'lid' and as 'cap'"),
        ("image,labels\na.jpg,cat\x1b\n", "unprintable"),
        ("image,labels\na.jpg," + "x" * 400, "over 300 characters"),
    ],
)
def test_a_doubtful_table_names_the_cause(read, text, cause):
    with pytest.raises(FewtagError, match=cause):
        read(text)


def test_commas_separate_labels_that_also_stand_alone(read):
    assert read("image;labels\na;cat, dog\nb;dog\nc;cat\nd;cat, bird\n").labels == [
        "cat",
        "dog",
        "bird",
    ]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-16"])
def test_short_tables_keep_their_accents(read, encoding):
    names = ["café", "ÄÖÜ", "maçã", "blåbær", "œuf", "10 €", "Ångström"]
    for name in names:
        assert read(f"image,labels\na.jpg,{name}\n", encoding).labels == [name]


def test_labels_stay_exact_strings(read):
    names = ["NA", "null", "007", "2024", "no", "café", "猫", "traffic light", "size=large"]
    assert read(f"image,labels\na.jpg,{';'.join(names)}\n").labels == names


def test_spellings_of_one_label_are_merged(read):
    decomposed = unicodedata.normalize("NFD", "café")
    assert read(f"image,labels\na,Cat;café\nb,cat\nc,cat ;{decomposed}\n").labels == ["Cat", "café"]


def test_kinds_of_absence(read, tmp_path):
    table = read("image,labels\na.jpg,cat\nb.jpg,dog\nc.jpg,\n").with_labels(["bird"])
    assert table.answers[0].tolist() == [Answer.YES, Answer.UNLISTED, Answer.UNKNOWN]
    assert table.answers[2].tolist() == [Answer.NO, Answer.NO, Answer.UNKNOWN]
    for name in ("cat/a.jpg", "dog/deep/b.jpg"):
        (tmp_path / "folders" / name).parent.mkdir(parents=True)
        (tmp_path / "folders" / name).touch()
    assert read_labels(tmp_path / "folders").answers[0].tolist() == [Answer.YES, Answer.UNFILED]


def test_descriptions_stand_in_for_names():
    vocabulary = Vocabulary(split_label_list("cat, K0417 = scratched lid,K2=dent,"))
    assert vocabulary.names == ["cat", "K0417", "K2"]
    assert vocabulary.texts() == ["cat", "scratched lid", "dent"]
    assert Vocabulary(split_label_list("K1 = old, rusty;cat")).texts() == ["old, rusty", "cat"]


def test_a_leaf_finds_its_label_unless_two_have_it():
    vocabulary = Vocabulary(["Animals|Dog", "Animals|Jaguar", "Cars|Jaguar"])
    assert vocabulary.column("dog") == 0
    with pytest.raises(FewtagError, match="no label 'Jaguar'"):
        vocabulary.column("Jaguar")


def test_codes_are_told_from_words():
    assert not any(map(is_wording, ["K0417", "type B", "007", "class_3", "A", "SKU-12-x"]))
    assert all(map(is_wording, ["cat", "猫", "t-shirt", "tv", "boeing 747", "3d printer"]))


def test_references_are_found_or_refused(read, tmp_path):
    decomposed = unicodedata.normalize("NFD", "x/café.jpg")
    for name in ("x/1.jpg", "y/1.jpg", decomposed):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()

    def located(reference):
        table = read(f"image,labels\n{reference},cat\n")
        return locate_images(table, tmp_path).rows[0].image

    assert located("x/café.jpg").samefile(tmp_path / decomposed)
    assert located("Y\\1.JPG").samefile(tmp_path / "y/1.jpg")
    with pytest.raises(FewtagError, match=r"line 2: 1.jpg could be .*x/1.jpg, .*y/1.jpg"):
        located("1.jpg")
    with pytest.raises(FewtagError, match=r"line 2: there is no file .*z/1.jpg"):
        located("z/1.jpg")


@pytest.mark.parametrize("suffix", [".csv", ".jsonl"])
@pytest.mark.parametrize("seed", range(10))
def test_results_read_back_unchanged(tmp_path, suffix, seed):
    generator = random.Random(seed)
    labels = ["=1+1", "'=x", "-5", "@a", "<b>", "a,b", "a|b", 'say "hi"', "猫", "007", "[x]"]
    labels += ["a", "b", "side: a", "side: b"]

    def some():
        return generator.sample(labels, generator.randint(0, 3))

    def result(number):
        groups = {"side": generator.choice([*labels[-2:], None]), "source": generator.choice("ab")}
        tags = [*(one for one in some() if one in labels[:-4]), *filter(None, groups.values())]
        return Result(
            tmp_path / f"{generator.choice(labels)}{number}.jpg",
            tags,
            {label: generator.random() for label in labels},
            generator.choice(["given", "predicted"]),
            boxes={tag: (0.0, 0.25, 0.5, generator.random()) for tag in tags if suffix != ".csv"},
            doubts=some(),
            answered=some(),
            groups=groups if seed % 2 else {},
        )

    results = [result(number) for number in range(12)]
    results.append(Result(tmp_path.parent / "bad.jpg", source="error", error="the file is empty"))
    out = tmp_path / f"tags{suffix}"
    Destination.choose(out, None).write(labels, results)
    assert [result for _, result in read_results(out)] == results
    assert contents(read_labels(out)) == {one.image.name: set(one.labels) for one in results[:-1]}
    assert not any(row.boxes for row in read_labels(out).rows)
    if suffix == ".csv":
        cells = [
            cell for row in csv.reader(out.read_text("utf-8-sig").splitlines()) for cell in row
        ]
        assert not any(cell.startswith(tuple("=+-@")) for cell in cells)


def test_a_failed_write_keeps_the_old_file(tmp_path):
    def failing():
        yield Result(tmp_path / "a.jpg")
        raise KeyboardInterrupt

    (out := tmp_path / "tags.csv").write_text("old")
    with pytest.raises(KeyboardInterrupt):
        Destination.choose(out, None, force=True).write([], failing())
    assert [path.read_text() for path in tmp_path.iterdir() if path.is_file()] == ["old"]
