"""Training the default method's calibrator."""

from pathlib import Path

import numpy as np
import torch
from safetensors.numpy import load_file
from test_regions import DIM, hidden_things

from fewtag import FewtagError, Tagger
from fewtag.core.method import Space
from fewtag.regions.calibrator import forward
from fewtag.regions.method import Regions
from fewtag.tagging.model import CHECKPOINT, Model
from fewtag.training.meta.course import MetaCourse, MetaLearner
from fewtag.training.meta.episodes import Pool, Round
from fewtag.training.meta.learner import CalibratorLearner
from fewtag.training.tensors import to_arrays, to_tensors


def test_numpy_and_pytorch_give_the_same_calibration():
    weights = Regions(Space(DIM)).calibrator
    inputs = np.random.default_rng(0).standard_normal((5, len(weights["mean"])), np.float32)
    by_torch = forward(to_tensors(weights), torch.tensor(inputs), torch)
    np.testing.assert_allclose(
        forward(weights, inputs, np), np.stack(by_torch), rtol=1e-3, atol=1e-4
    )


def test_an_untrained_calibrator_learns_to_cut():
    pictures, present, _ = hidden_things(400, 0)
    pool, random = Pool(pictures.features(), present, None), np.random.default_rng(0)
    rounds = [Round(Regions(Space(DIM)), pool, [], pool.features[:0], random) for _ in range(2)]
    played = [episode for one in rounds for episode in one.episodes()]
    learner, generator = CalibratorLearner.untrained(played, random), torch.Generator()

    def errors():
        """One less F1, over all labels that are present."""
        weights, wrong = to_arrays(learner.weights), []
        for one in played:
            centre, slope, cut = forward(weights, one.inputs, np)
            tags = (one.scores - centre) * slope >= np.log(cut / (1 - cut))
            f1 = 2 * (tags & one.truth).sum(0) / (tags.sum(0) + one.truth.sum(0) + 1e-9)
            wrong += list(1 - f1[one.truth.any(0)])
        return np.mean(wrong)

    before = errors()
    for _ in range(60):
        learner.update(0.005, generator)
    assert errors() < 0.8 * before


def test_an_earlier_releases_training_goes_on_with_its_words():
    """A training state of version 1 has a checkpoint's weights, and moments of two old networks."""
    stored = Path(__file__).parent / "stored/regions-2.safetensors"
    with CHECKPOINT.open(stored) as (header, arrays):
        learner = MetaLearner(Model.unpack(header, arrays))
    words = np.full((3, learner.method.space.dim), 7, np.int8)
    learner.restore(arrays | {"model.method.lexicon.words": words, "adam.0.step": np.ones(())})
    weights = learner.weights()
    np.testing.assert_array_equal(weights["model.method.concepts.words"], words)
    shipped = Regions(Space(DIM)).calibrator["0.weight"]
    np.testing.assert_array_equal(weights["model.method.calibrator.0.weight"], shipped)


def test_the_default_method_trains_resumes_and_tags(run, corpus, shop, tiny, tmp_path, monkeypatch):
    (words := tmp_path / "words.txt").write_text("\n".join(corpus.parts["train"]))
    options = ["--method", "regions", "--split", corpus.split, "--encoder", tiny, "--words", words]
    options += ["--episodes", 14, "--validate-every", 4]
    run("train", corpus.table, *options, "--out", tmp_path / "whole")
    step = MetaCourse.step

    def dying(self, now):
        if now.episodes.start == 9:
            raise FewtagError("killed")
        return step(self, now)

    with monkeypatch.context() as patch:
        patch.setattr(MetaCourse, "step", dying)
        run("train", corpus.table, *options, "--out", tmp_path / "again", code=1)
    resumed = run("train", corpus.table, *options, "--out", tmp_path / "again")
    assert "Resuming at episode 8" in resumed.err
    whole, again = ((tmp_path / f"{name}.metrics.csv").read_text() for name in ("whole", "again"))
    assert whole == again
    weights, shipped = load_file(tmp_path / "whole"), Regions(Space(DIM)).calibrator
    assert len(weights["model.method.concepts.words"]) == 5
    assert not np.allclose(weights["model.method.calibrator.0.weight"], shipped["0.weight"])
    Tagger.fit(shop.examples, shop.photos, model=tmp_path / "whole").save(tmp_path / "t")
    assert "red" in next(Tagger.load(tmp_path / "t").tag(shop.photos / "001.png")).labels
