"""`--fast` in the commands and in Python. `test_encoders.py` tests the encoder itself."""

import pickle
from types import SimpleNamespace

import numpy as np
import pytest

from fewtag import Tagger, embed
from fewtag.cli import fast_hint
from fewtag.encoders.base import DEFAULT_FINGERPRINT, Identity


def test_a_tagger_records_it_and_stays_fast(run, shop, tiny, tmp_path):
    path = tmp_path / "t"
    options = ["--encoder", tiny, "--fast"]
    run("fit", shop.examples, "--images", shop.photos, *options, "--out", path)
    assert "with --fast" in run("show", path).out
    tag = ["tag", shop.photos, "--out", "-"]
    direct = run(*tag, "--examples", shop.examples, *options).out
    assert direct == run(*tag, "--tagger", path).out == run(*tag, "--tagger", path, "--fast").out
    assert direct != run(*tag, "--examples", shop.examples, "--encoder", tiny).out
    asked = run("ask", shop.photos, "--examples", shop.examples, *options).out
    assert asked == run("ask", shop.photos, "--tagger", path).out

    updated = pickle.loads(pickle.dumps(Tagger.load(path).update(labels=["teal"])))
    assert updated.fast
    assert updated.encoder.main.identity.fast


def test_a_full_size_tagger_refuses_it(run, shop, tiny, tmp_path):
    Tagger.fit(shop.examples, encoder=tiny).save(tmp_path / "t")
    for command in (["tag", shop.photos], ["ask", shop.photos], ["fit", "--out", tmp_path / "u"]):
        assert "without --fast" in run(*command, "--tagger", tmp_path / "t", "--fast", code=1).err


def test_search_and_embed_take_it(run, shop, tiny, tmp_path):
    paths, vectors = embed(shop.photos, encoder=tiny, fast=True)
    assert not np.allclose(vectors, embed(shop.photos, encoder=tiny)[1], atol=1e-4)
    run("embed", shop.photos, "--encoder", tiny, "--fast", "--out", tmp_path / "v.npz")
    with np.load(tmp_path / "v.npz") as file:
        np.testing.assert_array_equal(file["vectors"], vectors)
    out = run("search", shop.photos, "--like", paths[1], "--encoder", tiny, "--fast").out
    assert f"{np.sort(vectors @ vectors[1])[-2]:.3f}" in out.splitlines()[2]


@pytest.mark.parametrize(
    ("identity", "total", "hints"),
    [
        (Identity("", DEFAULT_FINGERPRINT), 5000, 1),
        (Identity("", DEFAULT_FINGERPRINT), 300, 0),
        (Identity("", DEFAULT_FINGERPRINT, fast=True), 5000, 0),
        (Identity("", "another encoder"), 5000, 0),
    ],
)
def test_only_a_long_run_mentions_it_and_once(identity, total, hints, monkeypatch, capsys):
    progress = fast_hint.ProgressWithFastHint()
    progress.note_encoder(identity)
    for activity in ("Encoding the folder", "Tagging"):
        for done in range(0, total + 1, 20):
            clock = SimpleNamespace(monotonic=lambda done=done: done / 10)
            monkeypatch.setattr(fast_hint, "time", clock)
            progress(activity, done, total)
    assert capsys.readouterr().err.count("--fast") == hints
