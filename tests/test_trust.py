"""Tags on real photos, with the real encoder: floors of accuracy, and cases that once went wrong.

The tests share a few hundred pictures, since each one has to be encoded.
"""

import csv
import re
import shutil

import numpy as np
import pytest
from PIL import Image
from sklearn.metrics import average_precision_score, f1_score

from fewtag import Tagger

pytestmark = [pytest.mark.weights, pytest.mark.usefixtures("real")]
ABSENT = ["volcano", "penguin", "x-ray", "jellyfish", "saxophone", "igloo", "harp", "kangaroo"]


def truth_of(table):
    with table.open(newline="") as file:
        rows = csv.DictReader(file)
        return {table.parent / row["image"]: {*row["labels"].split(";")} - {""} for row in rows}


def pool(root):
    """`query/` is for reporting, so tests keep to `pool/`."""
    return [row for row in truth_of(root / "labels.csv").items() if row[0].parent.name == "pool"]


def sample(root, count):
    """Evenly spread over the pool, and none of them an example in the draws that the tests use."""
    draws = ["1shot-0", "1shot-1", "1shot-2", "5shot-0"]
    examples = {path for draw in draws for path in truth_of(root / f"examples-{draw}.csv")}
    rows = [row for row in pool(root) if row[0] not in examples]
    return dict(rows[:: len(rows) // count][:count])


def showing(root, label, count, without=()):
    return [path for path, found in pool(root) if label in found and not found & {*without}][:count]


def tags(tagger, images):
    return [set(result.labels) for result in tagger.tag(list(images))]


def figures(tagger, truth, spelling=None):
    """mAP and F1 in percent, over the labels that `truth` has."""
    results = list(tagger.tag(list(truth)))
    spelling = spelling or {label: label for label in tagger.labels}
    labels = [one for one in spelling if any(one in found for found in truth.values())]
    wanted = [[one in found for one in labels] for found in truth.values()]
    scores = [[result.scores[spelling[one]] for one in labels] for result in results]
    given = [[spelling[one] in result.labels for one in labels] for result in results]
    f1 = f1_score(wanted, given, average="macro" if len(labels) > 1 else "binary")
    return 100 * average_precision_score(wanted, scores), 100 * f1


def coded(examples):
    spelling = {one: f"K{at}" for at, one in enumerate(sorted(set().union(*examples.values())))}
    return {path: [spelling[one] for one in found] for path, found in examples.items()}, spelling


@pytest.mark.parametrize(
    ("name", "shots", "codes", "floors"),
    [
        ("aerial", 5, False, (87, 76)),
        ("aerial", 5, True, (82, 72)),
        ("aerial", 1, False, (83, 70)),
        ("fashion", 1, False, (75, 62)),
        ("cartons", 1, True, (76, 62)),
    ],
)
def test_accuracy_does_not_fall(data, name, shots, codes, floors):
    """One example per label is a noisy draw, so those figures are the mean of three."""
    truth, found = sample(data / name, 120), []
    for draw in range(3 if shots == 1 else 1):
        examples = truth_of(data / name / f"examples-{shots}shot-{draw}.csv")
        examples, spelling = coded(examples) if codes else (examples, None)
        tagger = Tagger.fit({path: list(one) for path, one in examples.items()}, list(truth))
        found.append(figures(tagger, truth, spelling))
    np.testing.assert_array_less(floors, np.mean(found, 0))


@pytest.mark.parametrize("name", ["coco", "aerial", "fashion"])
def test_names_that_the_folder_does_not_show_tag_almost_nothing(data, name):
    folder = list(sample(data / name, 120))
    given = tags(Tagger.fit(None, folder, labels=ABSENT), folder)
    assert np.mean([bool(one) for one in given]) < 0.04


def test_a_lone_zebra_is_no_giraffe(data):
    zebra = showing(data / "coco", "zebra", 1, ["giraffe"])
    assert tags(Tagger.fit(None, zebra, labels="zebra,giraffe,pizza,bus"), zebra) == [{"zebra"}]


def test_a_common_label_is_found_by_its_name(data):
    truth = sample(data / "coco", 120)
    assert figures(Tagger.fit(None, list(truth), labels=["person"]), truth)[1] > 75


def test_true_answers_for_the_best_pictures_do_no_harm(data):
    truth = sample(data / "aerial", 120)
    changes = []
    for label in ("pavement", "trees", "grass", "cars", "buildings"):
        tagger = Tagger.fit(None, list(truth), labels=[label])
        best = sorted(tagger.tag(list(truth)), key=lambda one: -one.scores[label])
        answers = [
            {one.image: {label: label in truth[one.image]} for one in best[:n]} for n in (1, 3, 10)
        ]
        after = [figures(Tagger.fit(one, list(truth), labels=[label]), truth)[1] for one in answers]
        changes.append(np.subtract(after, figures(tagger, truth)[1]))
    assert np.mean(changes, 0).min() > -1


@pytest.mark.parametrize("noise", [0, 6])
def test_black_frames_get_no_tags(data, noise):
    frames = np.random.default_rng(0).integers(
        0, noise + 1, (120 if not noise else 30, 64, 64, 3), np.uint8
    )
    tagger = Tagger.fit(data / "coco/examples-5shot-0.csv", list(frames))
    assert not any(tags(tagger, frames))


def test_a_folder_of_another_kind_gets_few_tags(data):
    folder = list(sample(data / "cartons", 120))
    tagger = Tagger.fit(data / "aerial/examples-5shot-0.csv", folder)
    assert np.mean([bool(one) for one in tags(tagger, folder)]) < 0.1


def test_a_picture_filed_under_one_label_can_get_another(data, tmp_path):
    zebras = showing(data / "coco", "zebra", 4)
    for folder, paths in {"zebra": zebras[1:], "grass": zebras[:1]}.items():
        (tmp_path / "filed" / folder).mkdir(parents=True)
        for path in paths:
            shutil.copy(path, tmp_path / "filed" / folder)
    tagger = Tagger.fit(tmp_path / "filed", list(sample(data / "coco", 120)))
    assert tags(tagger, zebras[:1]) == [{"zebra", "grass"}]


def test_a_label_that_is_on_every_picture_is_given(data):
    examples = data / "aerial/examples-5shot-0.csv"
    folder = [path for path, found in sample(data / "aerial", 120).items() if "pavement" in found]
    assert np.mean(["pavement" in one for one in tags(Tagger.fit(examples, folder), folder)]) > 0.7


def test_a_hard_label_is_given_about_as_often_as_it_occurs(data):
    truth = sample(data / "fashion", 120)
    given = tags(Tagger.fit(data / "fashion/examples-5shot-0.csv", list(truth)), truth)
    tagged, shown = (sum("grey" in one for one in found) for found in (given, truth.values()))
    assert shown / 2 <= tagged <= 2 * shown


def test_a_label_that_contains_another_is_not_its_rival(data):
    folder, zebras = (
        list(sample(data / "coco", 120)),
        showing(data / "coco", "zebra", 9, ["giraffe"]),
    )
    examples = {path: ["Max"] for path in zebras[:3]}
    alone, beside = (
        Tagger.fit(examples, folder + zebras[3:], labels=more) for more in ([], ["zebra", "animal"])
    )
    before, after = (
        ["Max" in one for one in tags(tagger, zebras[3:])] for tagger in (alone, beside)
    )
    assert sum(after) >= sum(before) >= 4


def test_a_wallet_need_not_be_a_handbag(data):
    wallets, bags = (showing(data / "fashion", one, 6) for one in ("wallets", "handbags"))
    folder, group = list(sample(data / "fashion", 120)), {"bag": ["handbags", "backpacks"]}
    tagger = Tagger.fit(None, folder, labels=group["bag"], at_most_one=group)
    assert sum(map(bool, tags(tagger, wallets))) <= 2
    assert tags(tagger, bags).count({"handbags"}) >= 5


def test_small_boxes_bring_tiles_and_large_ones_do_not(data, tmp_path):
    """Stop signs are pasted into large photos, small or large."""
    sign = Image.open(showing(data / "coco", "stop sign", 1)[0])
    scenes = [Image.open(path).resize((672, 336)) for path in sample(data / "aerial", 10)]

    def fit(side):
        rows = ["image,label,x0,y0,x1,y1"]
        for number, scene in enumerate(scenes[:2]):
            scene = scene.copy()
            scene.paste(sign.resize((side, side)), (100, 50))
            scene.save(tmp_path / f"{side}-{number}.png")
            rows.append(f"{side}-{number}.png,K1,100,50,{100 + side},{50 + side}")
        (table := tmp_path / f"{side}.csv").write_text("\n".join(rows))
        return Tagger.fit(table, scenes[2:])

    assert "2 x 1 tiles" in " ".join(fit(30).choices)
    assert len(fit(200).views) == 1


def test_skipping_tiles_keeps_the_ranking_of_small_signs(data, tmp_path):
    root, truth = data / "signs", sample(data / "signs", 50)
    examples = truth_of(root / "examples-1shot-0.csv")
    with (root / "boxes.csv").open(newline="") as file:
        header, *rows = csv.reader(file)
    own = [[root / at, *rest] for at, *rest in rows if rest[0] in examples.get(root / at, ())]
    with (table := tmp_path / "boxes.csv").open("w", newline="") as file:
        csv.writer(file).writerows([header, *own])
    skipping, every = (Tagger.fit(table, list(truth), detail=one) for one in (None, 4))
    assert re.search("gets about [34] of the 8", " ".join(skipping.choices))
    assert figures(skipping, truth)[0] > max(figures(every, truth)[0] - 2, 40)
