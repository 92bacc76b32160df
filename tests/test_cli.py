import csv
import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
from pictures import write_table
from PIL import Image
from typer.main import get_command

from fewtag import FewShotClassifier, Tagger, __version__
from fewtag.cli import app, console
from fewtag.cli.drawings import draw_set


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
    fields = {"image", "labels", "scores", "source", "boxes", "doubts", "chosen"}
    assert set(records(one)[0]) == fields
    run("tag", shop.photos, "--tagger", tagger, "--cut", "red=0", "--out", two)
    assert all("red" in record["labels"] for record in records(two))


def test_unreadable_images_get_a_row_and_the_result_serves_as_examples(run, shop, tiny, tmp_path):
    photos, out = shutil.copytree(shop.photos, tmp_path / "photos"), tmp_path / "tags.csv"
    (photos / "empty.jpg").touch()
    (photos / "page.jpg").write_text("<html>")
    before = {path: path.read_bytes() for path in photos.iterdir()}
    command = ["tag", photos, "--examples", shop.examples, "--encoder", tiny, "--out", out]
    assert "2 unreadable" in run(*command).err
    rows = list(csv.DictReader(out.read_text("utf-8-sig").splitlines()))
    assert list(rows[0])[:2] == ["image", "labels"]
    assert [(row["image"], row["source"]) for row in rows if row["error"]] == [
        ("photos/empty.jpg", "error"),
        ("photos/page.jpg", "error"),
    ]
    assert "--strict" in run(*command, "--strict", code=1).err
    options = ["--examples", out, "--encoder", tiny, "--out", tmp_path / "again.jsonl"]
    assert "guesses=keep" in run("tag", photos, *options, code=1).err
    run("tag", photos, *options, "--read", "guesses=keep")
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
        ("tag PHOTOS --labels red --out - --to csv", "prints JSON Lines"),
        ("tag PHOTOS nowhere --labels red", "nowhere does not exist"),
        ("tag PHOTOS --labels red --out t.csv --out u.csv", "--out is given 2 times"),
        ("tag PHOTOS --labels red --count --no-count", "--no-count is given 2 times"),
        ("tag PHOTOS --labels red --cut red=.1 --cut Red=.2", "names 'red' 2 times"),
        ("tag PHOTOS --labels red --read labels=a --read Labels=b", "names 'labels' 2 times"),
        ("tag PHOTOS --labels red --group hue", "no column 'hue'"),
        ("tag PHOTOS --labels red,blue --group a=red,blue --at-most-one b=red,blue", "two groups"),
        ("tag PHOTOS --labels red --detail 0", "from 1 to"),
        ("tag PHOTOS --labels red --drop pink", "no label 'pink'"),
        ("evaluate t --truth t --precision 95", "between 0 and 1"),
        ("evaluate t --truth t --out t.csv", "Give --tagger too"),
        ("search PHOTOS --text red --like PHOTOS", "one of --text"),
        ("embed PHOTOS --out t.csv", ".npz"),
        ("export t --out t.csv", ".onnx"),
        ("show t", "no tagger at t"),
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


def test_no_command_drops_a_repeated_option(run):
    tried = 0
    for name, command in get_command(app).commands.items():
        for option in command.params:
            if option.opts[0].startswith("--") and not (option.multiple or option.is_flag):
                twice = [option.opts[0], *["1"] * option.nargs] * 2
                assert "is given 2 times" in run(name, *twice, code=1).err
                tried += 1
    assert tried > 50


def test_every_example_file_counts(run, shop, tiny_resnet, tmp_path):
    photo = shop.photos.joinpath
    reds = write_table(tmp_path / "a.csv", [(photo("001.png"), "red"), (photo("002.png"), "")])
    blues = write_table(tmp_path / "b.csv", [(photo("003.png"), "blue"), (photo("009.png"), "")])
    files = ["--examples", reds, "--examples", blues, "--encoder", tiny_resnet]
    out = run("tag", shop.photos, *files, "--out", "-").out
    results = {line["image"][-7:]: line for line in map(json.loads, out.splitlines())}
    assert len(results) == 48
    answered = {name: line["answered"] for name, line in results.items() if "answered" in line}
    assert answered == {
        "001.png": ["red"],
        "002.png": ["red"],
        "003.png": ["blue"],
        "009.png": ["blue"],
    }
    assert results["009.png"]["labels"] == ["red"]


def test_tag_prints_several_paths_and_counts_skipped_files(run, shop, tiny, tmp_path):
    (more := tmp_path / "more").mkdir()
    shutil.copy(shop.photos / "003.png", more / "a\x1b[2J.png")
    (more / "bad.jpg").touch()
    (more / "clip.mp4").touch()
    run("fit", shop.examples, "--images", shop.photos, "--encoder", tiny, "--out", tmp_path / "t")
    said = run("tag", shop.photos / "001.png", more, "--tagger", tmp_path / "t")
    red, blue, bad = said.out.splitlines()
    assert red.startswith(f"{shop.photos / '001.png'}: red ")
    assert blue.startswith(f"{more}/a\\x1b[2J.png: blue ")
    assert "cannot be read" in bad
    assert said.err.count(".mp4") == 1


def test_estimates_are_not_passed_off_for_a_cut_that_was_set(run, shop, tiny, tmp_path):
    options = ["--images", shop.photos, "--encoder", tiny, "--out", tmp_path / "t"]
    learned = run("fit", shop.examples, *options).err
    cut = Tagger.load(tmp_path / "t").cuts["red"]
    assert "Of 10 tags" in learned
    assert "not at yours" not in learned
    moved = run("fit", shop.examples, "--cut", "red=0.99", *options).err
    for said in (moved, run("show", tmp_path / "t").out):
        assert said.count("not at yours") == 1
        assert f"At the learned cut of {cut:.2f}, and not at yours: Of 10 tags" in said


def test_show_says_what_is_inside(run, shop, tiny, tmp_path):
    rows = [
        (shop.photos / f"00{at}.png", name) for at, name in enumerate(["red", "green", "K3"], 1)
    ]
    options = ["--at-most-one", "hue=red,green", "--cut", "red=0.7", "--labels", "K3=blue"]
    examples, tagger = write_table(tmp_path / "e.csv", rows), tmp_path / "t"
    run("fit", examples, "--images", shop.photos, *options, "--encoder", tiny, "--out", tagger)
    out = run("show", tagger).out
    for fact in (f"fewtag {__version__}", str(tiny), "hue: at most one of red, green", "0.7 (set)"):
        assert fact in out
    (row,) = (line for line in out.splitlines() if line.startswith("| K3"))
    assert [cell.strip() for cell in row.split("|")][2::4] == ["1", "blue"]


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("tag PHOTOS --examples EXAMPLES --out", "t.csv"),
        ("tag PHOTOS --examples EXAMPLES --report", "t.html"),
        ("fit EXAMPLES --out", "t.fewtag"),
        ("embed PHOTOS --out", "t.npz"),
        ("search PHOTOS --text red --top 2 --sheet", "t.png"),
    ],
)
def test_only_force_replaces_a_persons_file(run, shop, tiny, tmp_path, command, name):
    places, path = {"PHOTOS": shop.photos, "EXAMPLES": shop.examples}, tmp_path / name
    words = [*(places.get(word, word) for word in command.split()), path, "--encoder", tiny]
    path.write_text("mine")
    assert "--force" in run(*words, code=1).err
    assert path.read_text() == "mine"
    run(*words, "--force")
    run(*words)
    assert path.stat().st_size > 100


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on the size of files")
def test_a_full_disk_leaves_the_old_tagger(run, shop, tiny, tmp_path):
    import resource

    command = ["fit", shop.examples, "--encoder", tiny, "--out", (path := tmp_path / "t.fewtag")]
    run(*command)
    before, limits = path.read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(before) // 2, limits[1]))
    try:
        said = run(*command, "--cut", "red=0.1", code=1).err
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert f"File too large: {path}" in said
    assert path.read_bytes() == before
    assert not list(tmp_path.glob("*.partial"))


def test_embed_feeds_the_estimator_and_search_agrees_with_it(run, shop, tiny, tmp_path):
    run("embed", shop.photos, "--encoder", tiny, "--out", tmp_path / "v.npz")
    with np.load(tmp_path / "v.npz") as file:
        images, vectors = file["images"].tolist(), file["vectors"]
    assert images == list(map(str, sorted(shop.truth)))
    truth = np.array([["red" in labels, "blue" in labels] for labels in shop.truth.values()])
    model = FewShotClassifier().fit(vectors[:16], truth[:16], unlabelled=vectors)
    assert (model.predict(vectors[16:]) == truth[16:]).mean() > 0.8

    out = run("search", shop.photos, "--like", images[1], "--top", 5, "--encoder", tiny).out
    found = [line.split("|")[3].strip() for line in out.splitlines()[2:]]
    assert found == [images[at] for at in np.argsort(-vectors @ vectors[1])[1:6]]


@pytest.mark.weights
def test_the_demo_shows_its_result_and_a_text_finds_its_pictures(run, real, tmp_path):
    out = run("demo", "--keep", (root := tmp_path / "demo")).out
    assert int(out.split(" of 24 pictures")[0].split()[-1]) >= 18
    with Image.open(root / "fewtag-demo.png") as picture:
        assert min(picture.size) > 900
    truth = draw_set(tmp_path / "again")
    out = run("search", root / "pictures", "--text", "A small house", "--top", 3).out
    assert all("house" in truth[line.strip("| ")[-6:]] for line in out.splitlines()[2:])


def test_progress_gives_the_time_left(monkeypatch, capsys):
    with monkeypatch.context() as patch:
        patch.setattr(console.time, "monotonic", iter([0, 1, 20, 21]).__next__)
        for done in (0, 5, 100, 400):
            console.show_progress("Tagging", done, 400)
    assert capsys.readouterr().err == "Tagging: 100 of 400, 0:01:00 left\n"


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("fit EXAMPLES --images PHOTOS --out", "t.fewtag"),
        ("ask PHOTOS --examples EXAMPLES --out", "t.csv"),
        ("tag PHOTOS --tagger TAGGER --report", "t.html"),
        ("embed PHOTOS --out", "t.npz"),
        ("search PHOTOS --text red --sheet", "t.png"),
    ],
)
def test_with_no_readable_picture_a_good_output_stays(run, shop, tiny, tmp_path, command, name):
    photos, path = tmp_path / "photos", tmp_path / name
    shutil.copytree(shop.root / "examples", photos)
    places = {"PHOTOS": photos, "EXAMPLES": shop.examples, "TAGGER": tmp_path / "tagger"}
    run("fit", shop.examples, "--encoder", tiny, "--out", places["TAGGER"])
    words = [*(places.get(word, word) for word in command.split()), path, "--encoder", tiny]
    run(*words)
    before = path.read_bytes()
    for number, photo in enumerate(photos.iterdir()):
        photo.write_text("<html>" * number)
    assert "could be read" in run(*words, code=1).err
    assert path.read_bytes() == before
