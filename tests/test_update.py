"""Adding to a saved tagger, without its files."""

import shutil
import subprocess
import sys

import numpy as np
import pytest
from pictures import paint_all, write_table

from fewtag import FewtagError, Tagger
from fewtag.encoders.features import Features
from fewtag.encoders.views import Encoded
from fewtag.images.content import content_digest
from fewtag.regions.method import Regions
from fewtag.tagging.pictures import JoinedPictures


def scores(tagger, images, labels):
    return np.array([[one.scores[label] for label in labels] for one in tagger.tag(images)])


def painted(root, name, sets):
    rows = paint_all(root, name, sets, np.random.default_rng(len(name)))
    return write_table(root / f"{name}.csv", rows)


@pytest.fixture
def old(run, shop, tiny, tmp_path):
    """A tagger for red, green and blue, whose files are gone."""
    root, path = shutil.copytree(shop.root, tmp_path / "gone"), tmp_path / "old.fewtag"
    options = ["--images", root / "photos", "--cut", "red=0.4", "--encoder", tiny, "--out", path]
    run("fit", root / "examples.csv", *options)
    shutil.rmtree(root)
    shutil.rmtree(tmp_path / ".cache")
    return path


def test_a_new_label_leaves_the_others_exactly_as_they_were(run, old, shop, tiny, tmp_path):
    more, new = painted(tmp_path, "more", [["yellow"]] * 3), tmp_path / "new.fewtag"
    said = run("fit", more, "--tagger", old, "--out", new).err
    assert "Added: yellow.\nUnchanged: red, green, blue." in said
    before, after = Tagger.load(old), Tagger.load(new)
    assert after.cuts.items() >= before.cuts.items()
    np.testing.assert_array_equal(
        *(scores(one, shop.photos, before.labels) for one in (before, after))
    )
    painted(tmp_path, "unseen", [["yellow"], ["blue"]] * 4)
    whole = Tagger.fit([shop.examples, more], shop.photos, encoder=tiny)
    updated, refitted = (scores(one, tmp_path / "unseen", ["yellow"]) for one in (after, whole))
    np.testing.assert_allclose(updated, refitted, atol=1e-4)
    assert updated[::2].min() > max(updated[1::2].max(), after.cuts["yellow"])


@pytest.mark.parametrize("method", ["regions", "protonet"])
def test_an_update_of_every_label_equals_a_fit_from_all_the_files(method, shop, tiny, tmp_path):
    more = painted(tmp_path, "more", [["red", "green", "blue"], ["red"], []])
    Tagger.fit(shop.examples, shop.photos, encoder=tiny, method=method).save(tmp_path / "t")
    updated = Tagger.load(tmp_path / "t").update(more)
    whole = Tagger.fit([shop.examples, more], shop.photos, encoder=tiny, method=method)
    assert len(updated.contents.scorers.parts) == 1
    pair = (scores(one, shop.photos, whole.labels) for one in (updated, whole))
    np.testing.assert_allclose(*pair, atol=1e-4)


def test_a_new_answer_corrects_an_old_one_and_only_its_label_changes(old, shop):
    before, picture = Tagger.load(old), shop.root / "examples/004.png"
    assert next(before.tag(picture)).labels == ["red", "green"]
    after = before.update({picture: {"green": False}})
    assert next(after.tag(picture)).labels == ["red"]
    assert after.checks["green"].examples == before.checks["green"].examples - 1
    changes = np.subtract(*(scores(one, shop.photos, before.labels) for one in (before, after)))
    assert changes.any(0).tolist() == [False, True, False]


def test_labels_are_dropped_chosen_and_named(run, old, shop, tmp_path):
    more = painted(tmp_path, "more", [["yellow", "violet"], ["yellow"]])
    options = ["--only", "yellow", "--drop", "red", "--labels", "teal"]
    said = run("fit", more, "--tagger", old, *options, "--out", old).err
    assert "Learned again: green, blue.\nDropped: red." in said
    tagger = Tagger.load(old)
    assert tagger.labels == ["green", "blue", "yellow", "teal"]
    taggers = tagger, tagger.update(drop="teal")
    np.testing.assert_array_equal(*(scores(one, shop.photos, ["green", "blue"]) for one in taggers))
    with pytest.raises(FewtagError, match="every label"):
        tagger.update(drop=tagger.labels)


def test_a_sheets_groups_are_kept_and_grow(run, shop, tiny, tmp_path):
    def sheet(name, colours):
        rows = paint_all(
            tmp_path, name, [[one] for one in colours], np.random.default_rng(len(name))
        )
        rows = [(*row, "odd" if at % 2 else "even") for at, row in enumerate(rows)]
        return write_table(tmp_path / f"{name}.csv", rows, ("image", "colour", "kind"))

    first, tagger = sheet("first", ["red", "green", "green", "red"]), tmp_path / "t"
    groups = [
        "--group",
        "colour",
        "--at-most-one",
        "kind",
        "--cut",
        "red=0.4",
        "--cut",
        "green=0.4",
    ]
    run("fit", first, *groups, "--images", shop.photos, "--encoder", tiny, "--out", tagger)
    run("fit", sheet("more", ["blue", "blue"]), "--tagger", tagger, "--out", tagger)
    updated = Tagger.load(tagger)
    assert updated.groups == {"colour": ["red", "green", "blue"]}
    assert updated.cuts["blue"] == 0.4
    assert updated.at_most_one == {"kind": ["even", "odd"]}
    assert updated.tag_frame(sorted(shop.truth)[1:4])["colour"].tolist() == ["red", "green", "blue"]
    moved = updated.update({tmp_path / "first/000.png": ["green"]})
    assert next(moved.tag(tmp_path / "first/000.png")).groups["colour"] == "green"


def test_joined_pictures_are_indexed_as_one_array():
    random = np.random.default_rng(0)
    whole = random.normal(size=(9, 4)).astype(np.float32)
    joined = JoinedPictures(
        [Encoded.of(Features.of_wholes(part)) for part in np.split(whole, [4, 4, 6])]
    )
    for rows in (slice(2, 7), slice(0), random.integers(9, size=20), whole[:, 0] > 0):
        np.testing.assert_array_equal(joined[rows].features().whole, whole[rows])
        assert joined[rows].sizes().shape == (len(whole[rows]), 2)


def test_tiles_outlive_an_update_and_cannot_be_added_without_the_files(old, shop, tiny, tmp_path):
    more = painted(tmp_path, "more", [["yellow", "red"]] * 2)
    Tagger.fit(shop.examples, shop.photos, encoder=tiny, detail=2).save(tmp_path / "tiled")
    updated = Tagger.load(tmp_path / "tiled").update(more)
    assert [len(part.model.views) for part in updated.contents.scorers.parts] == [5, 5]
    with pytest.raises(FewtagError, match="Tiles need the files"):
        Tagger.load(old).update(more, detail=2)


def test_two_updates_of_one_file_at_once_both_count(old, tmp_path):
    command = [sys.executable, "-m", "fewtag", "fit", "--tagger", old, "--out", old, "--labels"]
    link = tmp_path / "link.fewtag"
    link.symlink_to(old)
    by_link = [link if word == old else word for word in command]
    runs = [subprocess.Popen([*command, "teal"]), subprocess.Popen([*by_link, "pink"])]
    assert [process.wait() for process in runs] == [0, 0]
    assert set(Tagger.load(old).labels) == {"red", "green", "blue", "teal", "pink"}


def test_a_tagger_that_was_replaced_during_its_update_is_not_lost(run, old, monkeypatch):
    other, fit = Tagger.load(old).update(labels=["pink"]), Regions.fit
    monkeypatch.setattr(Regions, "fit", lambda *given: other.save(old) or fit(*given))
    said = run("fit", "--tagger", old, "--labels", "teal", "--out", old, code=1).err
    assert "old-2.fewtag" in said
    assert Tagger.load(old).labels[-1] == "pink"
    assert Tagger.load(old.with_name("old-2.fewtag")).labels[-1] == "teal"


@pytest.mark.parametrize("when", ["first fit", "update", "update with the folder"])
@pytest.mark.parametrize("groups", [{}, {"kind": "private,teal"}])
def test_a_dropped_label_takes_its_own_examples_along(shop, tiny, tmp_path, when, groups):
    private, shared = shop.photos / "002.png", shop.photos / "001.png"
    more = write_table(tmp_path / "more.csv", [(private, "private"), (shared, "private;red")])
    options = {"labels": ["teal"], "at_most_one": groups, "encoder": tiny}
    tagger = Tagger.fit([shop.examples, more], shop.photos, **options)
    features = next(tagger.encoder.blocks([private])).features
    traces = [
        bytes.fromhex(content_digest(private)),
        features.whole.tobytes(),
        features.regions.tobytes(),
    ]
    tagger.save(tmp_path / "t")
    assert all(trace in (tmp_path / "t").read_bytes() for trace in traces)

    if when == "first fit":
        tagger = Tagger.fit([shop.examples, more], shop.photos, drop=["private"], **options)
    else:
        images = shop.photos if when == "update with the folder" else None
        tagger = Tagger.load(tmp_path / "t").update(images=images, drop=["Private"])
    tagger.save(tmp_path / "t")
    data = (tmp_path / "t").read_bytes()
    assert not any(trace in data for trace in [*traces, b"private"])
    assert next(tagger.tag(shared)).answered == ["red"]

    without = write_table(tmp_path / "without.csv", [(shared, "red")])
    others = [path for path in shop.truth if path != private]
    fresh = Tagger.fit([shop.examples, without], others, labels=["teal"], encoder=tiny)
    np.testing.assert_allclose(
        *(scores(one, shop.photos, fresh.labels) for one in (tagger, fresh)), atol=1e-4
    )
