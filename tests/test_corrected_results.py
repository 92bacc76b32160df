"""From a corrected result, only what a person changed or had answered is learned."""

import csv
import json
import random

import pandas as pd
import pytest
from pictures import put

from fewtag import FewtagError, Result, Tagger
from fewtag.formats.destination import Destination
from fewtag.formats.reading import Reading
from fewtag.formats.registry import read_labels
from fewtag.formats.tables.objects import read_objects
from fewtag.labels.table import Answer

LABELS = ["cat", "dog", "hat", "bag"]
SCORES = dict.fromkeys(LABELS, 0.5)
EXAMPLES = Reading(as_examples=True)


def write(path, results):
    Destination.choose(path, None).write(LABELS, results)
    return path


def edit(path, changes):
    """Set fields by the picture's name, as a spreadsheet or an editor would."""
    if path.suffix == ".jsonl":
        records = map(json.loads, path.read_text().splitlines())
        lines = [json.dumps(record | changes.get(record["image"], {})) for record in records]
        path.write_text("\n".join(lines))
        return
    rows = list(csv.DictReader(path.read_text().splitlines()))
    for row in rows:
        for key, value in changes.get(row["image"], {}).items():
            row[key] = ";".join(value) if isinstance(value, list) else value
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)


def firm(table):
    """Whether each answer that is not unknown is a yes."""
    return {
        (table.rows[row].image.name, table.labels[column]): bool(table.present[row, column])
        for row, column in zip(*(table.answers != Answer.UNKNOWN).nonzero(), strict=True)
    }


@pytest.mark.parametrize("suffix", [".csv", ".jsonl"])
@pytest.mark.parametrize("seed", range(4))
def test_only_changed_and_answered_labels_are_learned(run, tmp_path, suffix, seed):
    generator = random.Random(seed)
    results, changes, expected, whole = [], {}, {}, {}
    for name in (f"{number}.jpg" for number in range(12)):
        tags, answered, flipped = (generator.sample(LABELS, generator.randint(0, 2)) for _ in "abc")
        source = "given" if answered else "predicted"
        results.append(Result(tmp_path / name, tags, SCORES, source, answered=answered))
        corrected = set(tags) ^ set(flipped)
        changes[name] = {"labels": sorted(corrected)}
        expected |= {(name, label): label in corrected for label in answered + flipped}
        whole |= {(name, label): label in corrected for label in LABELS}
    out = write(tmp_path / f"tags{suffix}", results)
    edit(out, changes)
    assert firm(read_labels(out, EXAMPLES)) == expected
    assert firm(read_labels(out, Reading(as_examples=True, guesses="keep"))) == whole
    assert firm(read_labels(out)) == whole

    for converted in (tmp_path / "again.csv", tmp_path / "again.jsonl"):
        run("convert", out, "--out", converted)
        assert firm(read_labels(converted, EXAMPLES)) == expected
        assert firm(read_labels(converted)) == whole


@pytest.mark.parametrize(
    ("change", "learned"),
    [
        ({"labels": "HAT; Dog ;cat;eel"}, {"eel": True}),
        ({"labels": "cat;dog;hat, bag", "type": "hat"}, {"bag": True}),
        ({"type": "bag"}, {"hat": False, "bag": True}),
        ({"type": ""}, {"hat": False}),
        ({"answered": "cat;bag"}, {"cat": True, "bag": False}),
        ({"source": "given"}, {"cat": True, "dog": True, "hat": True, "bag": False}),
    ],
)
def test_the_ways_to_correct_and_to_confirm(tmp_path, change, learned):
    results = [
        Result(tmp_path / name, ["cat", "dog", "hat"], SCORES, groups={"type": "hat"})
        for name in ("a.jpg", "b.jpg")
    ]
    edit(out := write(tmp_path / "tags.csv", results), {"a.jpg": change})
    table = read_labels(out, EXAMPLES)
    assert {label.lower(): yes for (_, label), yes in firm(table).items()} == learned
    assert [row.image.name for row in table.rows] == ["a.jpg"]
    assert set(table.labels) >= set(LABELS)


def test_a_result_in_pandas_without_its_scores_and_with_a_new_row(tmp_path):
    results = [Result(tmp_path / name, ["cat"], SCORES) for name in ("a.jpg", "b.jpg")]
    frame = pd.read_csv(write(tmp_path / "tags.csv", results))
    frame = frame.drop(columns=[f"score:{label}" for label in LABELS])
    frame.loc[0, "labels"] = "dog"
    frame.loc[2, ["image", "labels"]] = ["c.jpg", "cat;dog"]
    expected = {("a.jpg", "cat"): False, ("a.jpg", "dog"): True}
    expected |= {("c.jpg", "cat"): True, ("c.jpg", "dog"): True}
    assert firm(read_objects(frame, EXAMPLES)[0]) == expected
    frame.to_excel(tmp_path / "tags.xlsx", index=False)
    assert firm(read_labels(tmp_path / "tags.xlsx", EXAMPLES)) == expected


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("t.csv", "image,labels,source,score:cat\na.jpg,cat,predicted,0.9\n", "cannot be told"),
        ("t.csv", "image,labels,source\na.jpg,cat,predicted\n", "cannot be told"),
        ("t.jsonl", '{"image": "a.jpg", "labels": ["cat"], "scores": {"cat": 0.9}}', "cannot be"),
        (
            "t.csv",
            "image,labels,score:cat,chosen:labels\na.jpg,cat,0.9,cat\n",
            "nobody has changed",
        ),
    ],
)
def test_guesses_are_never_learned_unasked(tmp_path, name, text, cause):
    path = put(tmp_path, {name: text}) / name
    with pytest.raises(FewtagError, match=f"{cause}.*--read guesses=keep"):
        read_labels(path, EXAMPLES)
    kept = read_labels(path, Reading(as_examples=True, guesses="keep"))
    assert firm(kept) == {("a.jpg", "cat"): True}


def test_fit_learns_a_persons_part_and_evaluate_reads_it_all(run, shop, tiny, tmp_path):
    out, tagger = tmp_path / "tags.csv", tmp_path / "t.fewtag"
    run("tag", shop.photos, "--examples", shop.examples, "--encoder", tiny, "--out", out)
    (untouched := tmp_path / "untouched.csv").write_bytes(out.read_bytes())
    rows = list(csv.DictReader(out.read_text().splitlines()))[:3]
    flipped = [sorted((set(row["labels"].split(";")) - {""}) ^ {"red"}) for row in rows]
    edit(out, {row["image"]: {"labels": tags} for row, tags in zip(rows, flipped, strict=True)})

    fit = ("fit", shop.examples, out, "--images", shop.photos, "--encoder", tiny, "--out", tagger)
    for options, given in (((), 3), (("--read", "guesses=keep"), 48)):
        run(*fit, *options)
        results = list(Tagger.load(tagger).tag(shop.photos))
        assert sum(result.source == "given" for result in results) == given
    assert "Compared 48 images" in run("evaluate", untouched, "--truth", out).out
