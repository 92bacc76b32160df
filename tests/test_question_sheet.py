"""The sheet of questions, from writing it to reading a person's answers."""

import csv

import pytest
from PIL import Image

from fewtag import FewtagError
from fewtag._common.progress import silent
from fewtag.formats import jsonl
from fewtag.formats.reading import AUTOMATIC
from fewtag.formats.registry import read_labels
from fewtag.formats.tables import plain
from fewtag.formats.tables.question_sheet import write_questions
from fewtag.labels.groups import with_groups
from fewtag.labels.results import Question
from fewtag.labels.table import Answer, LabelGroup, LabelTable
from fewtag.tagging.examples import read_examples

PAIRS = [("a.jpg", "cat"), ("b.jpg", "hot dog, plain"), ("a.jpg", "=1+1"), ("c.jpg", "cat")]


def filled_in(folder, answers, pairs=PAIRS, delimiter=",", columns=5):
    path = folder / "q.csv"
    write_questions([Question(folder / image, label, 0.4) for image, label in pairs], path)
    with path.open(newline="", encoding="utf-8-sig") as file:
        header, *rows = csv.reader(file)
    assert header[:3] == ["image", "label", "answer"]
    for row, answer, (image, _) in zip(rows, answers, pairs, strict=True):
        assert (row[0], row[2]) == (image, "")
        assert not row[1].startswith("=")
        row[2] = answer
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=delimiter).writerows(row[:columns] for row in [header, *rows])
    return read_labels(path)


def known(table):
    """Each answer that is not unknown, and whether it was asked for."""
    return {
        (table.rows[row].image.name, table.labels[column]): (
            Answer(table.answers[row, column]).name,
            bool(table.asked[row, column]),
        )
        for row, column in zip(*table.answers.nonzero(), strict=True)
    }


@pytest.mark.parametrize("columns", [3, 5])
@pytest.mark.parametrize("delimiter", ",;")
@pytest.mark.parametrize(
    "answers",
    [["yes", "no", "", "no"], ["no"] * 4, ["yes"] * 4, [""] * 4, ["", "", "", "yes"]],
)
def test_a_sheet_says_only_what_was_answered(tmp_path, answers, delimiter, columns):
    table = filled_in(tmp_path, answers, delimiter=delimiter, columns=columns)
    said = zip(PAIRS, answers, strict=True)
    assert known(table) == {pair: (word.upper(), columns == 5) for pair, word in said if word}
    assert table.labels == ["cat", "hot dog, plain", "=1+1"]
    assert not table.has_scores


def test_a_mistyped_answer_names_its_line(tmp_path):
    with pytest.raises(FewtagError, match="line 3 has 'yse' under 'answer'"):
        filled_in(tmp_path, ["", "yse", "", ""])


@pytest.mark.parametrize(("writer", "name"), [(plain, "t.csv"), (jsonl, "t.jsonl")])
def test_asked_survives_merging_groups_and_converting(tmp_path, writer, name):
    sheet = filled_in(tmp_path, ["yes", "", "no"], [("a", "Cat"), ("b", "Cat"), ("c", "dog")])
    (tmp_path / "own.csv").write_text("image,labels\nb,cat\nc,eel\n")
    table = LabelTable.concat([read_labels(tmp_path / "own.csv"), sheet])
    table = table.merged([row.image for row in table.rows]).only_labels(["dog", "cat"])
    table = with_groups(table, {"pet": LabelGroup(["cat", "dog"])})
    expected = {
        ("a", "cat"): ("YES", True),
        ("a", "dog"): ("NO", True),
        ("b", "cat"): ("YES", False),
        ("b", "dog"): ("NO", False),
        ("c", "dog"): ("NO", True),
    }
    assert known(table) == expected
    writer.write_table(tmp_path / name, table)
    assert known(read_labels(tmp_path / name)) == expected


def test_asked_survives_several_sheets_and_the_convert_command(run, tmp_path):
    """As a program fills sheets in: through `csv.DictWriter`, with a picture in two of them."""
    paths = []
    for label, answer in (("cat", "yes"), ("dog", "no")):
        paths.append(path := tmp_path / f"{label}.csv")
        write_questions([Question(tmp_path / "a.png", label, 0.4)], path)
        rows = [row | {"answer": answer} for row in csv.DictReader(path.read_text().splitlines())]
        with path.open("w", newline="") as file:
            writer = csv.DictWriter(file, list(rows[0]))
            writer.writeheader()
            writer.writerows(rows)
    Image.new("RGB", (8, 8)).save(tmp_path / "a.png")
    run("convert", paths[0], "--out", tmp_path / "cat.jsonl")
    run("convert", paths[1], "--out", tmp_path / "plain.csv")
    expected = {("a.png", "cat"): ("YES", True), ("a.png", "dog"): ("NO", True)}
    for files in (paths, [tmp_path / "cat.jsonl", tmp_path / "plain.csv"]):
        assert known(read_examples(files, [], AUTOMATIC, silent).table) == expected
