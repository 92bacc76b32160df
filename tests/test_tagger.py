"""The tagger as a user meets it, with one contract for every method."""

import json
import pickle
import shutil

import numpy as np
import pytest
from pictures import paint, paint_all, write_table
from safetensors import safe_open
from safetensors.numpy import load_file, save_file
from sklearn.metrics import roc_auc_score

from fewtag import FewtagError, Tagger
from fewtag.encoders.graphs.encoder import GraphEncoder, SiglipEncoder
from fewtag.tagging import background
from fewtag.tagging.registry import METHODS


def scores(results):
    return np.array([list(result.scores.values()) for result in results])


def accuracy(tagger, shop, label):
    results = tagger.tag(shop.photos)
    return np.mean([(label in one.labels) == (label in shop.truth[one.image]) for one in results])


@pytest.fixture
def encoded(monkeypatch):
    """The sizes of the batches that reach the network."""
    sizes, encode = [], GraphEncoder.encode_images
    monkeypatch.setattr(
        GraphEncoder,
        "encode_images",
        lambda self, pixels: (sizes.append(len(pixels)), encode(self, pixels))[1],
    )
    return sizes


@pytest.mark.parametrize("method", METHODS)
def test_contract(method, shop, tiny_resnet, tmp_path, monkeypatch):
    tagger = Tagger.fit(shop.examples, shop.photos, method=method, encoder=tiny_resnet)
    results = list(tagger.tag(shop.photos))
    together = scores(results)
    assert [result.image for result in results] == sorted(shop.truth)
    assert ((together > 0) & (together < 1)).all()
    for column, label in enumerate(tagger.labels):
        truth = [label in shop.truth[result.image] for result in results]
        assert roc_auc_score(truth, together[:, column]) > 0.85
    assert all(
        one.labels == [k for k in one.scores if one.scores[k] >= tagger.cuts[k]] for one in results
    )
    assert np.mean([not one.labels for one in results if not shop.truth[one.image]]) > 0.5

    tagger.save(tmp_path / "t.fewtag")
    monkeypatch.setenv("FEWTAG_CACHE", str(tmp_path / "another machine"))
    loaded = Tagger.load(tmp_path / "t.fewtag")
    alone = [next(loaded.tag(result.image)) for result in results[:6]]
    np.testing.assert_allclose(scores(alone), together[:6], atol=0.005)
    assert (loaded.labels, loaded.checks) == (tagger.labels, tagger.checks)


@pytest.mark.parametrize("method", METHODS)
def test_one_label_one_example_no_negatives(method, shop, tiny_resnet, tmp_path):
    examples = write_table(tmp_path / "e.csv", [(shop.root / "examples/001.png", "red")])
    tagger = Tagger.fit(examples, shop.photos, method=method, encoder=tiny_resnet)
    results = list(tagger.tag(shop.photos))
    truth = ["red" in shop.truth[result.image] for result in results]
    assert roc_auc_score(truth, scores(results)[:, 0]) > 0.8
    assert 0 < sum(bool(result.labels) for result in results) < len(results)


def test_a_large_label_does_not_swallow_small_ones(shop, tiny_resnet, tmp_path):
    sets = [["red"]] + [["green"]] * 3 + [["blue"]] * 40
    rows = paint_all(tmp_path, "e", sets, np.random.default_rng(0))
    tagger = Tagger.fit(write_table(tmp_path / "e.csv", rows), shop.photos, encoder=tiny_resnet)
    for result in tagger.tag(shop.photos):
        truth = shop.truth[result.image]
        assert truth - {"blue"} <= set(result.labels) <= truth
    assert any("blue" in result.labels for result in tagger.tag(shop.photos))


def test_cuts_hold_where_a_label_is_absent_or_everywhere_or_there_is_no_folder(shop, tiny_resnet):
    reds = [path for path in shop.truth if "red" in shop.truth[path]]
    others = [path for path in shop.truth if path not in reds]
    for folder in (reds, others, None):
        tagger = Tagger.fit(shop.examples, folder, encoder=tiny_resnet)
        assert accuracy(tagger, shop, "red") > 0.9


def test_a_photo_in_two_folders_is_one_example_and_keeps_its_answer(shop, tiny, tmp_path):
    for name, number in (("red/a", 4), ("green/b", 4), ("red/c", 1), ("blue/d", 2)):
        (tmp_path / "e" / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(shop.photos / f"00{number}.png", tmp_path / f"e/{name}.png")
    tagger = Tagger.fit(tmp_path / "e", shop.photos, encoder=tiny)
    given = {one.image.name: one for one in tagger.tag(shop.photos) if one.source == "given"}
    answered = {name: one.answered for name, one in given.items()}
    assert answered == {"001.png": ["red"], "002.png": ["blue"], "004.png": ["green", "red"]}
    assert all(set(one.answered) <= set(one.labels) for one in given.values())
    assert tagger.checks["red"].examples == 2


def test_a_bad_example_stops_before_any_encoding(shop, tiny, tmp_path, encoded):
    (tmp_path / "bad.jpg").write_text("<html>")
    good = (shop.photos / "001.png", "red")
    for name in ("bad.jpg", "missing.jpg"):
        examples = write_table(tmp_path / "e.csv", [good, (name, "red")])
        with pytest.raises(FewtagError, match=f"line 3: .*{name}"):
            Tagger.fit(examples, shop.photos, encoder=tiny)
    assert not encoded


def test_only_new_content_is_encoded(shop, tiny, tmp_path, encoded):
    root, random = shutil.copytree(shop.root, tmp_path / "shop"), np.random.default_rng(5)

    def images_encoded():
        encoded.clear()
        list(Tagger.fit(root / "examples.csv", root / "photos", encoder=tiny).tag(root / "photos"))
        return sum(encoded)

    assert images_encoded() == 14 + 48
    (root / "photos/000.png").rename(root / "photos/renamed.png")
    assert images_encoded() == 0
    paint(root / "photos/001.png", ["black"], random)
    paint(root / "new.png", ["yellow"], random)
    with (root / "examples.csv").open("a") as file:
        file.write("new.png,yellow\n")
    assert images_encoded() == 2


def test_a_cached_run_loads_no_encoder(shop, tiny, monkeypatch):
    first = list(Tagger.fit(shop.examples, shop.photos, encoder=tiny).tag(shop.photos))
    monkeypatch.setattr(GraphEncoder, "encode_images", None)
    monkeypatch.setattr(SiglipEncoder, "encode_texts", None)
    assert list(Tagger.fit(shop.examples, shop.photos, encoder=tiny).tag(shop.photos)) == first


def test_results_do_not_need_room_in_the_cache(shop, tiny, monkeypatch):
    monkeypatch.setenv("FEWTAG_CACHE_GB", "0")
    assert len(list(Tagger.fit(shop.examples, shop.photos, encoder=tiny).tag(shop.photos))) == 48


def test_the_folder_sample_ignores_order_and_copies(shop, tiny, monkeypatch):
    monkeypatch.setattr(background, "FOLDER_SAMPLE", 20)
    paths = sorted(shop.truth)
    taggers = [Tagger.fit(shop.examples, one, encoder=tiny) for one in (paths, paths[::-1] + paths)]
    np.testing.assert_array_equal(*(scores(tagger.tag(paths)) for tagger in taggers))


def test_labels_from_names_alone(shop, tiny, tiny_resnet):
    plain = Tagger.fit(images=shop.photos, labels=["red", "blue"], encoder=tiny)
    coded = Tagger.fit(images=shop.photos, labels="K1 = red,K2=blue", encoder=tiny)
    assert coded.labels == ["K1", "K2"]
    np.testing.assert_array_equal(scores(plain.tag(shop.photos)), scores(coded.tag(shop.photos)))
    with pytest.raises(FewtagError, match="K1, and the name is a code"):
        Tagger.fit(images=shop.photos, labels=["K1"], encoder=tiny)
    with pytest.raises(FewtagError, match="ignores names"):
        Tagger.fit(images=shop.photos, labels=["red"], encoder=tiny_resnet)


def test_nothing_to_compare_with_is_an_error(shop, tiny, tmp_path):
    examples = write_table(tmp_path / "e.csv", [(shop.photos / "001.png", "red")])
    for options in ({"examples": examples}, {"labels": ["red"], "images": shop.photos / "001.png"}):
        with pytest.raises(FewtagError, match="too few images"):
            Tagger.fit(encoder=tiny, **options)


def test_a_label_given_at_random_is_flagged(shop, tiny_resnet, tmp_path):
    rows = [
        (path, ";".join([*labels, *["lucky"] * (number in (0, 9, 18, 27, 36, 45))]))
        for number, (path, labels) in enumerate(shop.truth.items())
    ]
    checks = Tagger.fit(write_table(tmp_path / "e.csv", rows), encoder=tiny_resnet).checks
    assert [label for label in checks if checks[label].unreliable] == ["lucky"]


def test_cuts_are_overridden_and_saved(shop, tiny, tmp_path):
    Tagger.fit(shop.examples, shop.photos, encoder=tiny, cuts={"RED": 0}).save(tmp_path / "t")
    tagger = Tagger.load(tmp_path / "t")
    assert tagger.cuts == Tagger.fit(shop.examples, shop.photos, encoder=tiny).cuts | {"red": 0}
    assert all("red" in result.labels for result in tagger.tag(shop.photos))
    for cuts, cause in (({"red": 2}, "from 0 to 1"), ({"pink": 0.5}, "no label 'pink'")):
        with pytest.raises(FewtagError, match=cause):
            tagger.set_cuts(cuts)


def test_a_tagger_follows_its_encoder_and_refuses_another(shop, tiny, tiny_resnet, tmp_path):
    first = shutil.copytree(tiny, tmp_path / "first")
    Tagger.fit(shop.examples, encoder=first).save(tmp_path / "t")
    moved = first.rename(tmp_path / "moved")
    with pytest.raises(FewtagError, match="--encoder"):
        Tagger.load(tmp_path / "t")
    assert Tagger.load(tmp_path / "t", encoder=moved).labels == ["red", "green", "blue"]
    with pytest.raises(FewtagError, match="other weights"):
        Tagger.load(tmp_path / "t", encoder=tiny_resnet)


def test_files_that_are_no_tagger_are_refused(shop, tiny, tmp_path):
    path = tmp_path / "t"
    Tagger.fit(shop.examples, encoder=tiny).save(path)
    data, arrays = path.read_bytes(), load_file(path)
    with safe_open(path, "np") as file:
        header = json.loads(file.metadata()["fewtag"])
    assert (header["version"], header["labels"]) == (4, ["red", "green", "blue"])
    for write, cause in (
        (lambda: path.write_bytes(data[:-10]), "damaged"),
        (lambda: path.write_bytes(data[:-4096] + bytes(4096)), "checksum"),
        (lambda: path.write_bytes(data.replace(b"green", b"greed")), "checksum"),
        (lambda: path.write_bytes(pickle.dumps(arrays)), "not a fewtag tagger"),
        (lambda: save_file(arrays, path), "not a fewtag tagger"),
        (lambda: save_file(arrays, path, {"fewtag": json.dumps(header)}), "checksum"),
        (
            lambda: save_file(arrays, path, {"fewtag": json.dumps(header | {"version": 5})}),
            "Upgrade",
        ),
    ):
        write()
        with pytest.raises(FewtagError, match=cause):
            Tagger.load(path)
