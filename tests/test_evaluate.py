"""Figures against the truth, and cuts for a precision."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from pictures import paint_all, put, write_table
from scipy.stats import binomtest
from sklearn.metrics import accuracy_score, average_precision_score, f1_score

from fewtag import FewtagError, Result, Tagger
from fewtag.evaluation import matching
from fewtag.evaluation.cuts import Targets, answers_needed, certain_cut
from fewtag.evaluation.evaluate import evaluate
from fewtag.formats.destination import Destination

PRECISE = Targets(precision=0.95, confidence=0.9)


def records(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


@pytest.mark.parametrize("suffix", [".csv", ".jsonl"])
def test_evaluate_agrees_with_scikit_learn(run, shop, tiny, tmp_path, suffix):
    rows = [(path, ";".join(labels)) for path, labels in list(shop.truth.items())[:4]]
    examples, out = write_table(tmp_path / "e.csv", rows), tmp_path / f"tags{suffix}"
    for path in (out, tmp_path / "oracle.jsonl"):
        run("tag", shop.photos, "--examples", examples, "--encoder", tiny, "--out", path)
    every = list(zip(records(tmp_path / "oracle.jsonl"), shop.truth.values(), strict=True))
    for label, figures in evaluate(out, shop.truth_file).labels.items():
        # Left out: the picture with none of the labels, and this label's own example.
        pairs = [one for one in every[1:4] if label not in one[1]] + every[4:]
        truth, scores = (
            [label in one[1] for one in pairs],
            [one[0]["scores"][label] for one in pairs],
        )
        assert figures.compared == 46
        assert figures.average_precision == pytest.approx(average_precision_score(truth, scores))
        assert figures.f1 == pytest.approx(
            f1_score(truth, [label in one[0]["labels"] for one in pairs])
        )
        assert figures.chance == pytest.approx(np.mean(truth))
    said = run("evaluate", out, "--truth", shop.truth_file).out
    assert "Compared 47 images. Left out: 6 given answers" in said


def test_a_given_row_that_names_no_answers_is_left_out_whole(tmp_path):
    rows = [("a.jpg", "cat", "given"), ("b.jpg", "dog", "predicted")]
    out = write_table(tmp_path / "tags.csv", rows, ("image", "labels", "source"))
    found = evaluate(out, write_table(tmp_path / "truth.csv", [("a.jpg", "cat"), ("b.jpg", "dog")]))
    assert (found.compared, found.given) == (1, 2)


def test_evaluate_matches_by_ending_and_refuses_ambiguity(run, tmp_path):
    out = write_table(tmp_path / "tags.csv", [("/a/x/1.jpg", "cat"), ("/a/y/1.jpg", "cat")])
    truth = write_table(tmp_path / "truth.csv", [("x/1.jpg", "Cat"), ("y/1.jpg", "")])
    (cat,) = evaluate(out, truth).labels.values()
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


@pytest.mark.parametrize("suffix", [".csv", ".jsonl"])
def test_a_group_has_an_accuracy_and_one_cut(run, shop, tiny, tmp_path, suffix):
    random, colours = np.random.default_rng(0), ["red", "green", "blue"]
    rows = paint_all(tmp_path, "sheet", [[one] for one in colours * 12], random)
    examples = write_table(tmp_path / "e.csv", rows[:3], ("image", "colour"))
    rows[5] = (rows[5][0], "red")
    truth = write_table(tmp_path / "truth.csv", rows, ("image", "colour"))
    tagger, out, strict = tmp_path / "t", tmp_path / f"tags{suffix}", tmp_path / "strict"
    run(
        "fit",
        examples,
        "--group",
        "colour",
        "--images",
        shop.photos,
        "--encoder",
        tiny,
        "--out",
        tagger,
    )
    run("tag", tmp_path / "sheet", "--tagger", tagger, "--out", out)
    chosen = [one.groups["colour"] for one in Tagger.load(tagger).tag(tmp_path / "sheet")]
    group = evaluate(out, truth).groups["colour"]
    assert group.accuracy == pytest.approx(accuracy_score([one for _, one in rows[3:]], chosen[3:]))
    assert (group.accuracy < 1, group.chance) == (True, pytest.approx(12 / 33))

    command = [
        "evaluate",
        out,
        "--truth",
        truth,
        "--tagger",
        tagger,
        "--out",
        strict,
        "--precision",
    ]
    said = run(*command, 0.95, code=1)
    assert "more answers" in said.out
    assert not strict.exists()
    assert "reached" in run(*command, 0.6).out
    (cut,) = set(Tagger.load(strict).cuts.values())
    strict_results = list(Tagger.load(strict).tag(tmp_path / "sheet"))[3:]
    kept = [(one, row) for one, row in zip(strict_results, rows[3:], strict=True) if one.labels]
    assert np.mean([one.labels == [row[1]] for one, row in kept]) > 0.9
    assert len(kept) > 25
    assert min(max(one.scores.values()) for one, _ in kept) >= cut


def test_the_fewest_answers_are_those_of_the_exact_test():
    fewest = next(n for n in range(1, 99) if binomtest(n, n, 0.95, "greater").pvalue <= 0.1)
    scores, right = np.linspace(0.99, 0.6, fewest), np.ones(fewest, bool)
    assert certain_cut(scores, right, PRECISE) == 0.6
    assert certain_cut(scores[1:], right[1:], PRECISE) is None
    assert answers_needed(scores[:20], right[:20], PRECISE) == pytest.approx(fewest - 20, abs=3)
    assert answers_needed(scores, np.arange(fewest) % 2 > 0, PRECISE) is None
    assert certain_cut(scores[:0], right[:0], PRECISE) is None


def test_tied_scores_stand_or_fall_together():
    scores, right = np.repeat([0.9, 0.7], [60, 20]), np.arange(80) < 70
    assert certain_cut(scores, right, PRECISE) == pytest.approx(0.8)


def test_a_cut_is_not_lowered_just_to_use_up_the_errors_allowed():
    scores = np.concatenate([np.linspace(0.9, 1, 200), np.linspace(0, 0.1, 200)])
    assert certain_cut(scores, scores > 0.5, PRECISE) == pytest.approx(0.5)


@pytest.mark.parametrize(("top", "slope"), [(0.945, 0), (1, 0.3), (0.99, 0.1), (0.96, 0.05)])
def test_a_cut_reaches_its_precision_as_often_as_the_confidence_says(top, slope):
    """Scores are uniform, and the chance of being right falls evenly, so precision is known."""
    random, cuts = np.random.default_rng(0), []
    for _ in range(400):
        scores = random.random(1500)
        cuts.append(certain_cut(scores, random.random(1500) < top - slope * (1 - scores), PRECISE))
    found = np.array([cut for cut in cuts if cut is not None])
    assert (top - slope * (1 - found) / 2 < 0.95).sum() <= 0.1 * len(cuts)
    assert len(found) > len(cuts) / 2 or top < 0.99, "it must not be safe by finding no cut"


def scored(scores, label="cat"):
    """Results for pictures that are not on disk, tagged from 0.5 up."""
    return [
        Result(Path(f"{number}.jpg"), [label] * bool(score >= 0.5), {label: float(score)})
        for number, score in enumerate(scores)
    ]


def truth_of(present, label="cat"):
    return {f"{number}.jpg": [label] * bool(yes) for number, yes in enumerate(present)}


def test_python_takes_results_and_truth_as_objects(shop, tiny):
    tagger = Tagger.fit(shop.examples, shop.photos, encoder=tiny)
    results = list(tagger.tag(shop.photos))
    truth = {path: sorted(labels) for path, labels in shop.truth.items()}
    found = evaluate(iter(results), truth, recall=0.7)
    assert found.labels == evaluate(results, [shop.truth_file]).labels
    red = [("red" in shop.truth[one.image], "red" in one.labels) for one in results]
    assert found.labels["red"].f1 == pytest.approx(f1_score(*zip(*red, strict=True)))
    tagger.set_cuts(found.cuts)
    assert set(found.cuts) == {"red", "green", "blue"}
    assert evaluate(tagger.tag(shop.photos), truth).mean("recall") >= 0.7


def test_a_label_that_the_truth_never_names_is_unknown(run, tmp_path):
    out = write_table(tmp_path / "tags.csv", [("a.jpg", "cat;dog"), ("b.jpg", "dog")])
    truth = write_table(tmp_path / "truth.csv", [("a.jpg", "cat"), ("b.jpg", "")])
    found = evaluate(out, truth)
    assert (found.labels["dog"].precision, found.mean("precision")) == (None, 1)
    assert "the truth says nothing of them: dog." in run("evaluate", out, "--truth", truth).out
    assert evaluate(out, {"a.jpg": {"cat": True, "dog": False}}).labels["dog"].precision == 0
    with pytest.raises(FewtagError, match="None of the labels cat, dog"):
        evaluate([Result(Path("a.jpg"), [], {"cat": 0.1, "dog": 0.2})], {"a.jpg": "Katze"})


def test_flawed_parts_caught_and_sound_parts_rejected(run, tmp_path):
    truth = ["dent", "crack", "new kind", "dent", "", "", "", "", ""]
    tags = ["dent", "dent", "flaw", "", "flaw", "", "", "", ""]
    sources = ["predicted"] * 8 + ["given"]
    names = [f"{number}.jpg" for number in range(9)]
    headings = ("image", "labels", "source")
    out = write_table(tmp_path / "tags.csv", zip(names, tags, sources, strict=True), headings)
    file = write_table(tmp_path / "truth.csv", zip(names, truth, strict=True))
    said = run("evaluate", out, "--truth", file).out
    assert "(in inspection, flawed parts caught): 3 of 4 (75.0%)" in said
    assert "(in inspection, sound parts rejected): 1 of 4 (25.0%)" in said
    assert evaluate(out, dict(zip(names[:4], truth, strict=False))).inspection is None

    # The one label for all that is unusual has no name in the truth, and sound parts have none.
    unusual = scored([0.9, 0.1, 0.9], "flaw")
    assert evaluate(unusual, truth_of([1, 0, 0], "dent")).inspection.caught == 1
    assert evaluate(unusual, truth_of([0, 0, 0])).inspection.rejected == 2


def test_only_likely_copies_are_hashed(tmp_path, monkeypatch):
    hashed, digest = [], matching.content_digest
    monkeypatch.setattr(
        matching, "content_digest", lambda path: hashed.append(path) or digest(path)
    )
    files = {f"photos/{number}.bmp": f"{number:04}" * 50 for number in range(40)}
    put(tmp_path, files | {"copy.bmp": "0007" * 50})
    results = [Result(tmp_path / name, ["cat"]) for name in files]
    assert evaluate(results, {tmp_path / "photos/3.bmp": "cat"}).compared == 1
    assert hashed == []
    found = evaluate(results, {tmp_path / "photos/3.bmp": "cat", tmp_path / "copy.bmp": []})
    assert (found.compared, found.labels["cat"].precision) == (2, 0.5)
    assert sorted(path.name for path in hashed) == ["7.bmp", "copy.bmp"]


@pytest.mark.parametrize("suffix", [".csv", ".jsonl"])
def test_a_result_that_is_read_in_parts_gives_the_same_figures(tmp_path, monkeypatch, suffix):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("fewtag.formats.registry._RESULTS_AT_A_TIME", 10)
    random = np.random.default_rng(0)
    results, truth = scored(random.random(40)), truth_of(random.random(40) < 0.5)
    Destination.choose(out := tmp_path / f"t{suffix}", None).write(["cat"], results)
    assert evaluate(out, truth) == evaluate(results, truth)


def test_the_fewest_positives_for_a_recall_are_those_of_the_exact_test():
    fewest = next(n for n in range(1, 99) if binomtest(n, n, 0.9, "greater").pvalue <= 0.1)
    scores = np.concatenate([np.linspace(0.3, 0.9, fewest), np.full(50, 0.1)])
    assert certain_cut(scores, scores > 0.2, Targets(recall=0.9)) == pytest.approx(0.2)
    assert certain_cut(scores[1:], scores[1:] > 0.2, Targets(recall=0.9)) is None


@pytest.mark.parametrize("precision", [None, 0.5])
def test_a_cut_reaches_its_recall_as_often_as_the_confidence_says(precision):
    """The positives' scores are uniform from 0.2 to 1, so a cut's recall is known."""
    random, present, cuts = np.random.default_rng(0), np.arange(600) < 150, []
    for _ in range(300):
        scores = np.where(present, random.uniform(0.2, 1, 600), random.uniform(0, 0.28, 600))
        cuts.append(certain_cut(scores, present, Targets(precision, recall=0.9)))
    found = np.array([cut for cut in cuts if cut is not None])
    assert ((1 - found) / 0.8 < 0.9).sum() <= 0.1 * len(cuts)
    assert len(found) > len(cuts) / 4, "it must not be safe by finding no cut"


@pytest.mark.parametrize(
    ("positives", "targets", "needs"),
    [
        (range(30), {"precision": 0.95}, "answers"),
        (range(10), {"recall": 0.9}, "answers"),
        # The surest tag is right by luck, and some 16,000 more answers would be no use.
        ([0, 90, 200], {"precision": 0.95}, "examples"),
        (range(1, 400, 4), {"precision": 0.95}, "examples"),
        (range(1, 400, 4), {"recall": 0.9}, "examples"),
        (range(2), {"precision": 0.95}, "positives"),
    ],
)
def test_where_there_is_no_cut_it_says_what_would_help(positives, targets, needs):
    present = np.isin(np.arange(400), positives)
    found = evaluate(scored(np.linspace(0.55, 0, 400)), truth_of(present), **targets)
    assert (found.certified["cat"].needs, found.cuts) == (needs, {})


def test_the_command_writes_the_cuts_for_a_recall(run, shop, tiny, tmp_path):
    tagger, out = tmp_path / "t.fewtag", tmp_path / "tags.jsonl"
    run("fit", shop.examples, "--images", shop.photos, "--encoder", tiny, "--out", tagger)
    run("tag", shop.photos, "--tagger", tagger, "--out", out)
    command = ("evaluate", out, "--truth", shop.truth_file, "--tagger", tagger, "--out", tagger)
    assert "70% of the positives are tagged" in run(*command, "--recall", 0.7).out
    assert Tagger.load(tagger).cuts == pytest.approx(
        evaluate(out, shop.truth_file, recall=0.7).cuts
    )
    assert "--recall is 90" in run(*command, "--recall", 90, code=1).err
