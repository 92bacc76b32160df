import csv
import json
import os
import shutil
import subprocess
import sys

import pytest
from pictures import write_table
from sklearn.metrics import average_precision_score, f1_score

from fewtag.cli import console
from fewtag.evaluation.metrics import evaluate


def records(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def test_help_imports_neither_torch_nor_transformers():
    command = [sys.executable, "-X", "importtime", "-m", "fewtag", "tag", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "--examples" in done.stdout
    assert "typer" in imported
    assert not imported & {"torch", "transformers"}


def test_tag_equals_fit_then_tag(run, shop, tiny, tmp_path):
    one, two, tagger = tmp_path / "1.jsonl", tmp_path / "2.jsonl", tmp_path / "shop.fewtag"
    said = run("tag", shop.photos, "--examples", shop.examples, "--encoder", tiny, "--out", one).err
    assert "14 images (2 with no label), 3 labels" in said
    for _ in range(2):
        run("fit", shop.examples, "--images", shop.photos, "--encoder", tiny, "--out", tagger)
    run("tag", shop.photos, "--tagger", tagger, "--out", two)
    assert records(one) == records(two)
    assert set(records(one)[0]) == {"image", "labels", "scores", "source", "boxes", "doubts"}
    run("tag", shop.photos, "--tagger", tagger, "--cut", "red=0", "--out", two)
    assert all("red" in record["labels"] for record in records(two))


def test_unreadable_images_get_a_row_and_the_result_serves_as_examples(run, shop, tiny, tmp_path):
    photos, out = shutil.copytree(shop.photos, tmp_path / "photos"), tmp_path / "tags.csv"
    (photos / "empty.jpg").touch()
    (photos / "page.jpg").write_text("<html>")
    before = {path: path.read_bytes() for path in photos.iterdir()}
    command = ["tag", photos, "--examples", shop.examples, "--encoder", tiny, "--out", out]
    assert "2 unreadable" in run(*command).err
    rows = list(csv.DictReader(out.read_text().splitlines()))
    assert list(rows[0])[:2] == ["image", "labels"]
    assert [(row["image"], row["source"]) for row in rows if row["error"]] == [
        ("photos/empty.jpg", "error"),
        ("photos/page.jpg", "error"),
    ]
    assert "--strict" in run(*command, "--strict", code=1).err
    run("tag", photos, "--examples", out, "--encoder", tiny, "--out", tmp_path / "again.jsonl")
    again = [record for record in records(tmp_path / "again.jsonl") if "error" not in record]
    assert [set(record["labels"]) for record in again] == [
        set(row["labels"].split(";")) - {""} for row in rows[:-2]
    ]
    assert {path: path.read_bytes() for path in photos.iterdir()} == before


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_a_file_name_that_is_not_unicode(run, shop, tiny, tmp_path):
    path = tmp_path / os.fsdecode(b"caf\xe9.png")
    shutil.copy(shop.photos / "001.png", path)
    run(
        "tag",
        tmp_path,
        "--examples",
        shop.examples,
        "--encoder",
        tiny,
        "--out",
        tmp_path / "t.jsonl",
    )
    assert records(tmp_path / "t.jsonl")[0]["image"] == path.name


def test_out_never_replaces_an_input(run, shop, tiny, tmp_path):
    (link := tmp_path / "link.csv").symlink_to(shop.examples)
    photo = shop.photos / "000.png"
    before = shop.examples.read_bytes(), photo.read_bytes()
    for out in (shop.examples, link, photo):
        run(
            "tag", shop.photos, "--examples", shop.examples, "--encoder", tiny, "--out", out, code=1
        )
        run("fit", shop.examples, "--encoder", tiny, "--out", out, code=1)
    assert (shop.examples.read_bytes(), photo.read_bytes()) == before


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("tag PHOTOS --out t.csv", "--examples, --labels or --tagger"),
        ("tag PHOTOS --labels red", "--out FILE"),
        ("tag PHOTOS --labels red --out t.txt", ".csv or .jsonl"),
        ("tag nowhere --labels red --out t.csv", "nowhere does not exist"),
        ("tag PHOTOS --examples nothing.csv --out t.csv", "no file nothing.csv"),
        ("tag PHOTOS --examples PHOTOS --out t.csv", "one folder per label"),
        ("tag PHOTOS --tagger t --labels red --out t.csv", "already fitted"),
        ("tag PHOTOS --tagger t --out t.csv", "no tagger at t"),
        ("tag PHOTOS --labels red --method best --out t.csv", "Choose from regions"),
        ("tag PHOTOS --labels red --cut red --out t.csv", "LABEL=SCORE"),
        ("tag PHOTOS --labels red --device tpu --out t.csv", "no device 'tpu'"),
        ("tag PHOTOS --labels red --encoder ./none --out t.csv", "no encoder at"),
        ("tag PHOTOS --labels red --encoder conv4 --out t.csv", "fewtag train"),
        ("paint", "No such command"),
    ],
)
def test_an_error_is_one_line(run, shop, tmp_path, monkeypatch, arguments, cause):
    monkeypatch.chdir(tmp_path)
    words = [shop.photos if word == "PHOTOS" else word for word in arguments.split()]
    (line,) = run(*words, code=2 if cause == "No such command" else 1).err.splitlines()
    assert cause in line
    assert not (tmp_path / "t.csv").exists()


@pytest.mark.parametrize("suffix", [".csv", ".jsonl"])
def test_evaluate_agrees_with_scikit_learn(run, shop, tiny, tmp_path, suffix):
    rows = [(path, ";".join(labels)) for path, labels in list(shop.truth.items())[:4]]
    examples, out = write_table(tmp_path / "e.csv", rows), tmp_path / f"tags{suffix}"
    for path in (out, tmp_path / "oracle.jsonl"):
        run("tag", shop.photos, "--examples", examples, "--encoder", tiny, "--out", path)
    found, predicted = evaluate(out, shop.truth_file), records(tmp_path / "oracle.jsonl")[4:]
    for figures in found.labels:
        truth = [figures.label in labels for labels in list(shop.truth.values())[4:]]
        scores = [record["scores"][figures.label] for record in predicted]
        assert figures.average_precision == pytest.approx(average_precision_score(truth, scores))
        tags = [figures.label in record["labels"] for record in predicted]
        assert figures.f1 == pytest.approx(f1_score(truth, tags))
    said = run("evaluate", out, "--truth", shop.truth_file).out
    assert "Compared 44 images. Left out: 4 given" in said


def test_evaluate_matches_by_ending_and_refuses_ambiguity(run, tmp_path):
    out = write_table(tmp_path / "tags.csv", [("/a/x/1.jpg", "cat"), ("/a/y/1.jpg", "cat")])
    truth = write_table(tmp_path / "truth.csv", [("x/1.jpg", "Cat"), ("y/1.jpg", "")])
    (cat,) = evaluate(out, truth).labels
    assert (cat.precision, cat.recall, cat.average_precision) == (0.5, 1, None)
    write_table(truth, [("1.jpg", "cat")])
    assert "/a/x/1.jpg, /a/y/1.jpg" in run("evaluate", out, "--truth", truth, code=1).err


def test_evaluate_against_a_folder_per_label_goes_by_content(shop, tmp_path):
    for label, name in (("red", "004.png"), ("green", "004.png"), ("red", "001.png")):
        (tmp_path / "truth" / label).mkdir(parents=True, exist_ok=True)
        shutil.copy(shop.photos / name, tmp_path / "truth" / label)
    rows = [(tmp_path / "truth/red/004.png", "red;green"), (shop.photos / "001.png", "red")]
    found = evaluate(write_table(tmp_path / "tags.csv", rows), tmp_path / "truth")
    assert (found.compared, found.mean("f1")) == (2, 1)


def test_progress_gives_the_time_left(monkeypatch, capsys):
    with monkeypatch.context() as patch:
        patch.setattr(console.time, "monotonic", iter([0, 1, 20, 21]).__next__)
        for done in (0, 5, 100, 400):
            console.show_progress("Tagging", done, 400)
    assert capsys.readouterr().err == "Tagging: 100 of 400, 0:01:00 left\n"
