"""Training the default method's calibrator."""

import shutil
from pathlib import Path

import numpy as np
import torch
from safetensors.numpy import load_file
from test_regions import DIM, hidden_things

from fewtag import FewtagError, Tagger
from fewtag.core.method import Space
from fewtag.regions.calibrator import forward
from fewtag.regions.method import Regions
from fewtag.tagging.model import CHECKPOINT, Model, open_model
from fewtag.training.meta.episodes import FolderEpisodes
from fewtag.training.meta.learner import CalibratorLearner
from fewtag.training.meta.pools import Pool
from fewtag.training.meta.trainer import CalibratorTrainer, RegionsLearner
from fewtag.training.record import TrainingRecord
from fewtag.training.tensors import to_arrays, to_tensors

STORED = Path(__file__).parent / "stored"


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
    rounds = [
        FolderEpisodes(Regions(Space(DIM)), pool, [], pool.features[:0], random) for _ in range(3)
    ]
    played = [episode for one in rounds for episode in one.of_all_kinds()]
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
    with CHECKPOINT.open(STORED / "regions-2.safetensors") as (header, arrays):
        learner = RegionsLearner(Model.unpack(header, arrays))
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
    step = CalibratorTrainer.step

    def dying(self, now):
        if now.episodes.start == 9:
            raise FewtagError("killed")
        return step(self, now)

    with monkeypatch.context() as patch:
        patch.setattr(CalibratorTrainer, "step", dying)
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


def test_a_checkpoint_of_version_3_keeps_its_calibrator_and_tags(shop):
    path = STORED / "regions-3.safetensors"
    stored = load_file(path)
    weights = open_model(path, None, STORED / "encoder", "cpu")[0].method.weights()
    for key in ("calibrator.0.bias", "calibrator.1.weight", "calibrator.2.weight"):
        np.testing.assert_array_equal(weights[key], stored[f"model.method.{key}"])
    tagger = Tagger.fit(shop.examples, shop.photos, model=path, encoder=STORED / "encoder")
    for result in tagger.tag(shop.photos):
        assert set(result.labels) == shop.truth[result.image]


def test_a_training_state_of_version_2_resumes(run, corpus, tmp_path, monkeypatch):
    monkeypatch.chdir(STORED)
    for name in ("unfinished-regions-2.safetensors.resume", "unfinished-regions-2.metrics.csv"):
        shutil.copy(name, tmp_path)
    out = tmp_path / "unfinished-regions-2.safetensors"
    options = ["--method", "regions", "--split", corpus.split, "--encoder", "encoder"]
    said = run(
        "train", corpus.table, *options, "--episodes", 6, "--validate-every", 2, "--out", out
    )
    assert "Resuming at episode 2" in said.err
    assert TrainingRecord.read(out).episode == 6
    # That release finished the same run as `regions-3`. Four small steps cannot move far from it.
    key = "model.method.calibrator.1.weight"
    finished_then = load_file(STORED / "regions-3.safetensors")[key]
    np.testing.assert_allclose(load_file(out)[key], finished_then, atol=0.01)
