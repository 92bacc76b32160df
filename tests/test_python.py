"""Objects in and out, groups of labels, and the scikit-learn estimator."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from pictures import write_table
from PIL import Image
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import get_tags
from sklearn.utils.estimator_checks import check_estimator

from fewtag import FewShotClassifier, FewtagError, Tagger
from fewtag.tagging.registry import METHODS


def scores(tagger, images):
    return pd.DataFrame([one.scores for one in tagger.tag(images)]).sort_index(axis=1)


def test_examples_as_objects_equal_the_table(shop, tiny_resnet, tmp_path):
    given = {path: sorted(shop.truth[path]) for path in list(shop.truth)[:8]}
    table = write_table(tmp_path / "e.csv", [(path, ";".join(given[path])) for path in given])
    wanted = scores(Tagger.fit(table, shop.photos, encoder=tiny_resnet), shop.photos)
    for examples in (
        given,
        [(Image.open(path), labels) for path, labels in given.items()],
        pd.read_csv(table),
        pd.read_csv(table, index_col="image"),
        pd.DataFrame(
            {"image": [np.array(Image.open(one)) for one in given], "tags": given.values()}
        ),
    ):
        got = scores(Tagger.fit(examples, shop.photos, encoder=tiny_resnet), shop.photos)
        np.testing.assert_allclose(got[8:], wanted[8:], atol=1e-3)
    by_label = {"red": [Image.open(shop.photos / "001.png")], "green": shop.photos / "002.png"}
    assert Tagger.fit(by_label, shop.photos, encoder=tiny_resnet).labels == ["red", "green"]
    with pytest.raises(FewtagError, match="pairs"):
        Tagger.fit([Image.open(shop.photos / "001.png")], encoder=tiny_resnet)


def test_pictures_in_memory_score_as_their_files(shop, tiny_resnet):
    tagger, path = (
        Tagger.fit(shop.examples, shop.photos, encoder=tiny_resnet),
        shop.photos / "004.png",
    )
    array = np.array(Image.open(path))
    frame = tagger.tag_frame([path, Image.open(path), array, array / 255, shop.root / "none.png"])
    assert list(frame["image"][1:3]) == ["<image 1>", "<image 2>"]
    assert list(frame["source"]) == ["predicted"] * 4 + ["error"]
    np.testing.assert_allclose(
        frame["score:red"], [frame["score:red"][0]] * 4 + [np.nan], atol=1e-4
    )
    assert [len(list(tagger.tag(one))) for one in (array, np.stack([array] * 3))] == [1, 3]
    for bad, cause in ((array.transpose(2, 0, 1), "shape"), (array * 1.0, "from 0 to 1")):
        with pytest.raises(FewtagError, match=cause):
            list(tagger.tag(bad))


@pytest.mark.parametrize("method", METHODS)
def test_an_unknown_is_not_taken_for_a_no(method, shop, tiny_resnet):
    def mean_score_of_reds(answer):
        paths = list(shop.truth)
        examples = {path: {"red": "red" in shop.truth[path]} for path in paths[:8]}
        examples |= {paths[at]: {"red": answer, "other": True} for at in (9, 12, 13, 17, 20, 21)}
        tagger = Tagger.fit(examples, shop.photos, method=method, encoder=tiny_resnet)
        return scores(tagger, [path for path in paths[24:] if "red" in shop.truth[path]])[
            "red"
        ].mean()

    assert mean_score_of_reds(None) > max(mean_score_of_reds(False), 0.5)


def test_a_group_gives_exactly_one_label_and_is_kept(run, shop, tiny_resnet, tmp_path):
    rows = [
        (shop.photos / f"00{at}.png", name) for at, name in enumerate(["red", "green", "blue"], 1)
    ]
    examples, options = (
        write_table(tmp_path / "e.csv", rows),
        ("--encoder", tiny_resnet, "--out", tmp_path / "t"),
    )
    run("fit", examples, "--images", shop.photos, "--group", "hue=RED,green", *options)
    tagger = Tagger.load(tmp_path / "t")
    assert tagger.groups == {"hue": ["red", "green"]}
    for result in tagger.tag(shop.photos):
        (chosen,) = {"red", "green"} & set(result.labels)
        assert result.scores["red"] + result.scores["green"] == pytest.approx(1)
        assert chosen in (shop.truth[result.image] & {"red", "green"} or {chosen})
    tagger.set_cuts({"red": 1})
    chosen = [one.groups["hue"] for one in tagger.tag(shop.photos) if one.source == "predicted"]
    assert set(chosen) == {"green", None}
    said = run("fit", shop.examples, "--group", "hue=red,green", *options, code=1).err
    assert "line 6 has red, green, but only one" in said


def test_the_estimator_passes_scikit_learns_checks():
    reason = "a vector's length is ignored, and y of one column is one label"
    known = ("check_classifiers_train", "check_supervised_y_2d", "check_classifiers_classes")
    check_estimator(
        FewShotClassifier(), expected_failed_checks=dict.fromkeys(known, reason), on_skip=None
    )


@pytest.mark.parametrize("method", METHODS)
def test_the_estimators_scores_do_not_depend_on_the_other_rows(method):
    random = np.random.default_rng(0)
    X = random.normal(size=(61, 16))
    model = FewShotClassifier(method).fit(X[:20], X[:20, :3] > 0)
    rows = random.permutation(len(X))[:37]
    assert model.predict_proba(X[rows]) == pytest.approx(model.predict_proba(X)[rows], abs=1e-12)


def test_the_estimator_learns_labels_with_unknowns_and_classes():
    random = np.random.default_rng(0)
    truth = random.random((300, 4)) < 0.3
    X = truth @ random.normal(size=(4, 64)) + 0.7 * random.normal(size=(300, 64)) + 1
    y = np.where(random.random((40, 4)) < 0.2, np.nan, truth[:40])
    model = FewShotClassifier().fit(X[:40], y, unlabelled=X[40:])
    assert (model.predict(X[40:]) == truth[40:]).mean() > 0.93
    pipeline = make_pipeline(StandardScaler(), FewShotClassifier())
    assert (
        cross_val_score(pipeline, X[:90], np.where(truth[:90, 0], "yes", "no"), cv=3).mean() > 0.9
    )


def test_the_estimator_says_that_it_takes_several_labels():
    assert get_tags(FewShotClassifier()).classifier_tags.multi_label


def test_a_tagger_is_pickled_and_shared_by_threads(shop, tiny, tmp_path, monkeypatch):
    tagger = Tagger.fit(shop.examples, shop.photos, encoder=tiny, cuts={"red": 0.3})
    expected, copy = list(tagger.tag(shop.photos)), pickle.loads(pickle.dumps(tagger))
    assert (copy.cuts, list(copy.tag(shop.photos))) == (tagger.cuts, expected)

    monkeypatch.setenv("FEWTAG_CACHE", str(tmp_path / "empty"))
    shared = pickle.loads(pickle.dumps(tagger))
    with ThreadPoolExecutor(6) as pool:
        found = list(pool.map(lambda one: next(shared.tag(one.image.read_bytes())), expected))
    for one, other in zip(found, expected, strict=True):
        assert one.scores == pytest.approx(other.scores, abs=1e-3)


def test_save_replaces_only_a_tagger(shop, tiny, tmp_path):
    tagger, path = Tagger.fit(shop.examples, encoder=tiny), tmp_path / "notes"
    path.write_text("mine")
    with pytest.raises(FewtagError, match="force"):
        tagger.save(path)
    tagger.save(path, force=True)
    tagger.save(path)
    assert Tagger.load(path).labels == tagger.labels
