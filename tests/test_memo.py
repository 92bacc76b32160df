"""The cache keeps a tagger's predictions, and never gives them for another tagger or picture."""

import shutil

import pytest

from fewtag import Tagger
from fewtag.regions.model import RegionsModel


@pytest.fixture
def predicted(monkeypatch):
    """How many pictures each call of the model has scored."""
    counts, predict = [], RegionsModel.predict
    monkeypatch.setattr(
        RegionsModel, "predict", lambda self, some: counts.append(len(some)) or predict(self, some)
    )
    return counts


def uncached(tagger, images, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(RegionsModel, "fingerprint", None)
        return list(Tagger.load(tagger).tag(images))


def assert_same(results, wanted):
    assert [(one.image, one.labels, one.source) for one in results] == [
        (one.image, one.labels, one.source) for one in wanted
    ]
    for one, other in zip(results, wanted, strict=True):
        assert one.scores == pytest.approx(other.scores, abs=1e-4)
        assert one.boxes == {tag: pytest.approx(box, abs=1e-3) for tag, box in other.boxes.items()}


def test_only_new_and_changed_pictures_are_scored(shop, tiny, tmp_path, predicted, monkeypatch):
    Tagger.fit(shop.examples, shop.photos, encoder=tiny).save(saved := tmp_path / "tagger")
    predicted.clear()
    paths = sorted(shutil.copytree(shop.photos, tmp_path / "photos").iterdir())
    first = list(Tagger.load(saved).tag(paths[::2]))
    assert (list(Tagger.load(saved).tag(paths[::2])), predicted) == (first, [24])
    shutil.copy(min((shop.root / "examples").iterdir()), paths[2])
    paths[4].write_text("no picture")
    results = list(Tagger.load(saved).tag(paths))
    assert predicted == [24, 25]
    assert (results[2].source, results[4].source) == ("given", "error")
    assert_same(results, uncached(saved, paths, monkeypatch))


def test_a_new_cut_needs_no_scoring_and_a_new_tagger_does(shop, tiny, tmp_path, monkeypatch):
    tagger = Tagger.fit(shop.examples, shop.photos, encoder=tiny)
    assert not all("red" in one.labels for one in tagger.tag(shop.photos))
    tagger.set_cuts({"red": 0})
    with monkeypatch.context() as patch:
        patch.delattr(RegionsModel, "_responses")
        assert all("red" in one.labels for one in tagger.tag(shop.photos))
    others = (
        tagger.update(drop=["green"]),
        tagger.update(drop=["blue"]),
        Tagger.fit(shop.examples, sorted(shop.truth)[:30], encoder=tiny),
    )
    for other in others:
        other.save(saved := tmp_path / "other")
        assert_same(list(other.tag(shop.photos)), uncached(saved, shop.photos, monkeypatch))


def test_a_file_that_changes_before_its_tiles_leaves_no_scores(shop, tiny, tmp_path, monkeypatch):
    tagger = Tagger.fit(shop.examples, shop.photos, encoder=tiny, detail=2)
    tagger.save(saved := tmp_path / "tagger")
    before, after = sorted(shop.truth)[1:3]
    path, predict = shutil.copy(before, tmp_path / "edited.png"), RegionsModel.predict
    with monkeypatch.context() as patch:
        patch.setattr(
            RegionsModel, "predict", lambda *given: shutil.copy(after, path) and predict(*given)
        )
        list(tagger.tag(path))
    assert_same(list(tagger.tag(before)), uncached(saved, before, monkeypatch))
