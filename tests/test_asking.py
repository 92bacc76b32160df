"""Asking questions, learning from their answers, and finding answers that look wrong."""

import csv
import shutil

import numpy as np
import pytest
from pictures import write_table
from PIL import Image
from recording import record_tasks

from fewtag import FewtagError, Tagger
from fewtag.core.checks import Check
from fewtag.encoders.features import Features
from fewtag.encoders.views import Encoded
from fewtag.tagging.asking import spread_out
from fewtag.tagging.expectations import describe


@pytest.fixture
def tasks(monkeypatch):
    return record_tasks(monkeypatch)


def rows_of(sheet):
    return list(csv.DictReader(sheet.read_text("utf-8-sig").splitlines()))


def pairs_of(sheet):
    return [((sheet.parent / row["image"]).resolve(), row["label"]) for row in rows_of(sheet)]


def fill_in(sheet, shop, meaning=str):
    rows = rows_of(sheet)
    for row, (image, label) in zip(rows, pairs_of(sheet), strict=True):
        row["answer"] = "yes" if meaning(label) in shop.truth[image] else "no"
    write_table(sheet, [list(row.values()) for row in rows], list(rows[0]))


def test_a_filled_sheet_is_learned_as_asked_and_never_asked_again(run, shop, tiny, tmp_path, tasks):
    first, second, tagger = tmp_path / "1.csv", tmp_path / "2.csv", tmp_path / "t"
    ask = ["ask", shop.photos, "--examples", shop.examples, "--encoder", tiny, "--count", 12]
    run(*ask, "--out", first)
    assert list(rows_of(first)[0])[:3] == ["image", "label", "answer"]
    assert {label for _, label in pairs_of(first)} == {"red", "green", "blue"}
    fill_in(first, shop)
    assert "was changed" in run(*ask, "--out", first, code=1).err

    run(*ask, "--examples", first, "--out", second)
    assert len({*pairs_of(first), *pairs_of(second)}) == 24
    assert tasks[-1].asked.sum() == 12

    run("fit", shop.examples, first, "--images", shop.photos, "--encoder", tiny, "--out", tagger)
    run("ask", shop.photos, "--tagger", tagger, "--count", 12, "--out", tmp_path / "3.csv")
    assert pairs_of(tmp_path / "3.csv") == pairs_of(second)
    fill_in(second, shop)
    run("fit", second, "--tagger", tagger, "--out", tagger)
    assert tasks[-1].asked.sum() == 24
    assert not tasks[-1].asked[:14].any()


def test_names_alone_are_asked_about_until_nothing_is_left(run, shop, tiny):
    said = run("ask", shop.photos, "--labels", "red,blue", "--encoder", tiny, "--count", 500)
    assert len(set(said.out.splitlines()[2:])) == 96
    assert "Only 96 questions" in said.err


@pytest.mark.parametrize("labels", ["K1,K2", "K1,K2,green"])
def test_codes_with_no_yes_are_asked_about(run, shop, tiny, tmp_path, labels):
    noes = [(path, "K1", "no") for path, shown in shop.truth.items() if not shown]
    known = write_table(tmp_path / "noes.csv", noes, ("image", "label", "answer"))
    sheet = tmp_path / "q.csv"
    options = ["--labels", labels, "--encoder", tiny]
    count = 8 * len(labels.split(","))
    run("ask", shop.photos, "--examples", known, *options, "--count", count, "--out", sheet)
    pairs = pairs_of(sheet)
    assert [label for _, label in pairs].count("K1") == 8
    assert len(set(pairs)) == count
    assert all(shop.truth[image] for image, label in pairs if label == "K1")
    fill_in(sheet, shop, lambda label: {"K1": "red", "K2": "blue"}.get(label, label))
    run("fit", known, sheet, *options, "--images", shop.photos, "--out", tmp_path / "t")


def test_spread_out_visits_every_kind_before_a_second_of_any():
    random = np.random.default_rng(0)
    kinds = np.repeat(np.arange(5), [40, 20, 10, 6, 4])
    vectors = np.eye(16)[kinds] + 0.03 * random.normal(size=(80, 16))
    order = list(spread_out(Encoded.of(Features.of_wholes(vectors)), kinds != 1))
    assert sorted(kinds[order[:4]]) == [0, 2, 3, 4]
    assert sorted(order) == np.flatnonzero(kinds != 1).tolist()


@pytest.mark.parametrize("in_memory", [False, True])
def test_python_answers_stay_asked(shop, tiny, tmp_path, tasks, in_memory):
    paths = sorted(shop.truth)
    images = [Image.open(path) for path in paths] if in_memory else shop.photos
    truth = {f"<image {number}>": shop.truth[path] for number, path in enumerate(paths)}
    truth |= {path.name: shop.truth[path] for path in paths}
    tagger = Tagger.fit(shop.examples, images, encoder=tiny)
    questions = tagger.ask(images, 9)
    answers = [question.label in truth[question.image.name] for question in questions]
    answers[0] = None
    tagger.update(zip(questions, answers, strict=True)).save(tmp_path / "t")
    assert tasks[-1].asked.sum() == 8
    assert tasks[-1].present[tasks[-1].asked].sum() == sum(answers[1:])

    loaded = Tagger.load(tmp_path / "t")
    left = {(question.image, question.label) for question in loaded.ask(images, 999)}
    was_left = [(question.image, question.label) in left for question in questions]
    assert was_left == [True] + [False] * 8
    loaded.update({questions[0]: True})
    assert tasks[-1].asked.sum() == 9
    with pytest.raises(FewtagError, match="True, False"):
        loaded.update({questions[0]: "no"})
    with pytest.raises(FewtagError, match="at least one"):
        loaded.ask(images, 0)


def test_every_model_of_an_updated_tagger_asks_and_a_dropped_label_does_not(shop, tiny):
    tagger = Tagger.fit(shop.examples, shop.photos, encoder=tiny)
    tagger = tagger.update(labels=["teal", "pink"]).update(drop=["pink"])
    assert {question.label for question in tagger.ask(shop.photos, 9)} == set(tagger.labels)
    every = tagger.ask(shop.photos, 999)
    assert len(set(every)) == len(every) == 4 * 48
    scores = {result.image: result.scores for result in tagger.tag(shop.photos)}
    for question in every:
        assert question.score == pytest.approx(scores[question.image][question.label], abs=1e-4)


def test_unreadable_pictures_are_never_asked_about(run, shop, tiny, tmp_path):
    photos = tmp_path / "photos"
    photos.mkdir()
    (photos / "bad.jpg").write_text("<html>")
    command = ["ask", photos, "--examples", shop.examples, "--encoder", tiny]
    assert "No picture could be read" in run(*command, code=1).err
    shutil.copy(shop.photos / "001.png", photos / "a.png")
    shutil.copy(shop.photos / "001.png", photos / "copy.png")
    assert [line.count("a.png") for line in run(*command).out.splitlines()[2:]] == [1, 1, 1]


def test_a_wrong_answer_is_found_in_its_file_and_in_a_tagger(run, shop, tiny_resnet, tmp_path):
    paths = sorted(shop.truth)
    rows = [(path, ";".join(shop.truth[path])) for path in paths]
    rows[0] = (paths[0], "private")
    rows[9] = (paths[9], "")
    examples = write_table(tmp_path / "e.csv", rows)
    sheet, tagger = tmp_path / "q.csv", tmp_path / "t"
    given = ["--examples", examples, "--encoder", tiny_resnet]
    said = run("ask", shop.photos, *given, "--drop", "private", "--check", "--out", sheet)
    assert pairs_of(sheet)[0] == (paths[9], "red")
    assert "line 11" in said.out.splitlines()[2]

    said = run("fit", *given[1:], "--out", tagger)
    assert "line 11: the no for red on 009.png looks wrong" in said.err
    run("fit", "--tagger", tagger, "--drop", "private", "--out", tagger)
    run("ask", shop.photos, "--tagger", tagger, "--check", "--out", sheet)
    assert pairs_of(sheet)[0] == (paths[9], "red")
    said = run("ask", shop.root / "examples", "--tagger", tagger, "--check")
    assert "add their folder" in said.err


@pytest.mark.parametrize(
    ("check", "words"),
    [
        (
            Check(9, 0.99, 0.91, 0.65, 0.2),
            "about 9 are right. Of 10 pictures that show it, about 4",
        ),
        (Check(9, 1.0, 0.99, 0.98, 0.01), "hardly any are missed. More answers would add little."),
        (Check(1, None), "Too few answers to tell how good it is. More answers are worth giving."),
        (Check(5, 0.6), "Unreliable"),
    ],
)
def test_what_is_expected_is_said_in_plain_words(check, words):
    assert words in describe(check)
    assert "good," not in describe(check)
