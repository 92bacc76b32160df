"""A moved cut keeps its meaning across fits, and doubts stay few."""

from dataclasses import replace

import numpy as np
import pytest

from fewtag import Tagger
from fewtag.core.method import Prediction
from fewtag.formats.registry import read_labels
from fewtag.labels.names import Vocabulary
from fewtag.tagging.cuts import cut_at_share, share_above
from fewtag.tagging.decision import DOUBT_FROM, decide, doubt_threshold
from fewtag.tagging.rules import Rules


def tagged(tagger, shop, label):
    return sum(label in result.labels for result in tagger.tag(shop.photos))


def cut_that_tags(tagger, shop, label, count):
    scores = sorted((result.scores[label] for result in tagger.tag(shop.photos)), reverse=True)
    return (scores[count - 1] + scores[count]) / 2


@pytest.mark.parametrize("seed", range(5))
def test_as_many_scores_pass_however_they_were_rescaled(seed):
    random = np.random.default_rng(seed)
    old = random.beta(0.5, 2, 50)
    new = random.beta(3, 9, 50)
    for cut in [0, 1, old.max() + 1e-3, old.min() / 2, *random.random(20)]:
        share = share_above(old, cut)
        assert cut_at_share(old, share) == pytest.approx(cut, abs=1e-9)
        assert (new >= cut_at_share(new, share)).sum() == (old >= cut).sum()


@pytest.mark.parametrize("count", [6, 30])
def test_answers_leave_a_moved_cut_tagging_as_many(shop, tiny, tmp_path, count):
    tagger = Tagger.fit(images=shop.photos, labels="red,blue", encoder=tiny)
    tagger.set_cuts({"red": cut_that_tags(tagger, shop, "red", count), "blue": 0.77})
    tagger.save(tmp_path / "t")
    tagger = Tagger.load(tmp_path / "t")
    for name in ("001", "000", "004", "002"):
        picture = shop.root / f"examples/{name}.png"
        tagger = tagger.update({picture: {"red": name in ("001", "004")}})
        assert abs(tagged(tagger, shop, "red") - count) <= 2
    assert tagger.cuts["blue"] == 0.77
    assert tagger.update(shop.examples, cuts={"red": 0.6}).cuts["red"] == 0.6


def test_the_share_is_that_of_the_old_folder_and_not_forced_on_a_new_one(shop, tiny):
    tagger = Tagger.fit(shop.examples, shop.photos, encoder=tiny)
    tagger.set_cuts({"red": cut_that_tags(tagger, shop, "red", 12)})
    without_red = [path for path, labels in shop.truth.items() if "red" not in labels]
    updated = tagger.update({shop.photos / "001.png": ["red"]}, without_red)
    assert not any("red" in result.labels for result in updated.tag(without_red))


def test_a_reviews_cut_lets_its_share_pass(shop, tiny):
    table = replace(read_labels(shop.examples), cuts={"red": 0.5}, cut_shares={"red": 0.25})
    assert tagged(Tagger.fit(table, shop.photos, encoder=tiny), shop, "red") == 12
    assert Tagger.fit(table, shop.photos, encoder=tiny, cuts={"red": 0.1}).cuts["red"] == 0.1


def test_with_many_labels_doubts_are_for_few_pictures_and_the_likeliest_mistakes():
    random = np.random.default_rng(0)
    rules = Rules(Vocabulary(f"k{number}" for number in range(30)))
    cuts = np.full(30, 0.4)
    usual, scores = random.beta(0.25, 3, (2, 1000, 30))
    threshold = doubt_threshold(Prediction(usual), rules, cuts)
    assert decide(Prediction(scores), rules, cuts).doubts.any(1).mean() > 0.9
    verdicts = decide(Prediction(scores), rules, cuts, doubt_from=threshold)
    assert 0.2 < verdicts.doubts.any(1).mean() < 0.3
    wrong = verdicts.tags != (random.random(scores.shape) < scores)
    assert wrong[verdicts.doubts].mean() > 0.45
    assert doubt_threshold(Prediction(usual / 100), rules, cuts) == DOUBT_FROM


def test_a_saved_tagger_keeps_its_doubts_few(shop, tiny, tmp_path):
    names = [f"{size} {thing}" for size in ("big", "small", "old") for thing in "abcdefghij"]
    fitted = Tagger.fit(images=shop.photos, labels=names, encoder=tiny)
    fitted.save(tmp_path / "t")
    doubts = [result.doubts for result in Tagger.load(tmp_path / "t").tag(shop.photos)]
    assert doubts == [result.doubts for result in fitted.tag(shop.photos)]
    assert sum(map(bool, doubts)) <= 13
