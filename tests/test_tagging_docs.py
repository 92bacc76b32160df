"""The pages on tagging and on Python, each followed from its own text."""

import builtins
import shutil

import numpy as np
import pytest
from howto import follow
from pictures import paint_all, write_table

from fewtag import Tagger
from fewtag.encoders import choose


@pytest.fixture
def root(shop, tmp_path):
    return shutil.copytree(shop.root, tmp_path / "shop")


def test_the_page_on_tagging(run, root, tiny):
    rows = paint_all(root, "more", [["yellow"]] * 3, np.random.default_rng(0))
    write_table(root / "more.csv", rows)
    follow("tagging.md", root, run, encoder=tiny)
    assert len((root / "questions.csv").read_text().splitlines()) == 41
    assert (root / "questions.html").read_text().count("<img") == 40
    assert Tagger.load(root / "next.fewtag").labels == ["red", "green", "blue", "yellow"]


def test_the_page_on_python(run, root, shop, tiny, monkeypatch):
    def is_shown(image, label):
        return label in shop.truth[shop.photos / image.name]

    y = [["red" in labels, "blue" in labels] for labels in shop.truth.values()][:20]
    monkeypatch.setattr(choose, "DEFAULT_ENCODER", str(tiny))
    monkeypatch.setattr(builtins, "is_shown", is_shown, raising=False)
    monkeypatch.setattr(builtins, "y", y, raising=False)
    names = follow("python.md", root, run).names
    assert Tagger.load(root / "shop.fewtag").contents.examples.table.asked.sum() == 20
    assert names["scores"].shape == (48, 2)
