"""A researcher's own method, and what every method must do."""

import json
import pickle
import shutil
import sys

import numpy as np
import pytest
import torch
from howto import follow
from pictures import write_table

from fewtag import FewtagError, Tagger, research
from fewtag.core.method import Space
from fewtag.core.task import Background, Task
from fewtag.encoders.features import Features
from fewtag.encoders.views import Encoded
from fewtag.labels.table import Answer
from fewtag.papers.methods.protonet import ProtoNet
from fewtag.tagging.model import CHECKPOINT
from fewtag.tagging.registry import METHODS, method_class
from fewtag.training.pools import LoadedPool
from fewtag.training.recipe import Recipe

PAPERS = [name for name in METHODS if name != "regions"]
TINY_METHOD = "from fewtag.papers.methods.protonet import ProtoNet\nclass Mine(ProtoNet): pass\n"


@pytest.fixture(autouse=True)
def forget_modules():
    yield
    sys.modules.pop("mine", None)


@pytest.fixture
def dataset(corpus):
    return research.open_dataset(corpus.table, corpus.split)


def test_the_docs_method_trains_is_measured_and_tags(
    run, corpus, shop, tiny, tmp_path, monkeypatch
):
    for place in ("base", "choose"):
        monkeypatch.setattr(f"fewtag.encoders.{place}.DEFAULT_ENCODER", str(tiny))
    monkeypatch.setattr(Recipe, "encoder", str(tiny))
    monkeypatch.setattr("fewtag.papers.trainer._VALIDATION_EPISODES", 10)
    shutil.copytree(shop.root, tmp_path, dirs_exist_ok=True)
    shutil.copytree(corpus.root, tmp_path, dirs_exist_ok=True)
    done = follow("research/research.md", tmp_path, run)
    assert len((tmp_path / "mine.py").read_text().splitlines()) <= 30
    report = done.names["report"]
    assert report.intervals["map"][0] > report.intervals["random"][1]
    assert f"{report.figures['map']:.1f}" in done.said[1][1]
    assert done.names["truth"].sum(1).min() >= 2
    with CHECKPOINT.open(tmp_path / "mine.safetensors") as (_, arrays):
        assert arrays["model.method.log_penalty"] != 0
    tagger = pickle.loads(pickle.dumps(done.names["tagger"]))
    assert "red" in next(tagger.tag(shop.photos / "001.png")).labels


def test_a_stored_file_runs_no_code_unless_the_user_names_it(
    run, corpus, shop, tiny, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "mine.py").write_text(TINY_METHOD + "open('ran', 'w').close()")
    mine = ["--method", "mine:Mine"]
    options = ["--ways", 4, "--episodes", 2]
    run("train", corpus.table, *options, "--encoder", tiny, *mine, "--out", "m")
    run("fit", shop.examples, "--model", "m", *mine, "--out", "t")
    del sys.modules["mine"]
    (tmp_path / "ran").unlink()
    commands = [
        ["tag", shop.photos, "--tagger", "t", "--out", "a.csv"],
        ["fit", shop.examples, "--model", "m", "--out", "u"],
        ["benchmark", corpus.table, "--model", "m", "--ways", 3, "--episodes", 2],
    ]
    for command in commands:
        assert "--method FILE:CLASS" in run(*command, code=1).err
        assert "holds the method mine:Mine" in run(*command, "--method", "mlp", code=1).err
    assert not (tmp_path / "ran").exists()
    run(*commands[0], *mine)
    assert (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("protnet", "Choose from"),
        ("missing:Mine", "No module named 'missing'"),
        ("mine:Other", "has no class Other"),
        ("mine:__name__", "is not a method"),
        ("other/mine.py:Mine", "There is no file"),
        ("json.py:Mine", "Rename"),
        ("fewtag.research:EpisodicMethod", "must define learn, score"),
    ],
)
def test_a_wrong_method_names_its_cause(name, cause, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for file in ("mine.py", "json.py"):
        (tmp_path / file).write_text(TINY_METHOD)
    with pytest.raises(FewtagError, match=cause):
        method_class(name)


def test_a_class_that_changed_since_training_is_not_called_damage(dataset, tiny, tmp_path):
    before = type("Mine", (ProtoNet,), {})
    research.train(
        dataset, tmp_path / "m", method=before, encoder=tiny, shape=research.Shape(4), episodes=1
    )

    class Mine(ProtoNet):
        def __init__(self, space):
            super().__init__(space)
            self.more = torch.nn.Linear(1, 1)

    with pytest.raises(FewtagError, match="do not fit Mine as it is now"):
        research.benchmark(dataset, method=Mine, model=tmp_path / "m", shape=research.Shape(4))


@pytest.mark.parametrize(
    ("spoil", "cause"), [(lambda one: one.T[:1], "shape"), (lambda one: one / 0, "not finite")]
)
def test_bad_scores_are_refused(spoil, cause, dataset, shop, tiny):
    class Spoilt(research.EpisodicMethod):
        learn = ProtoNet.learn

        def score(self, state, vectors):
            return spoil(ProtoNet.score(self, state, vectors))

    with pytest.raises(FewtagError, match=cause):
        Tagger.fit(shop.examples, method=Spoilt, encoder=tiny)
    with pytest.raises(FewtagError, match=cause):
        research.benchmark(
            dataset, method=Spoilt, encoder=tiny, shape=research.Shape(4), episodes=2
        )


@pytest.mark.parametrize("shots", [1, 5])
@pytest.mark.parametrize("method", METHODS)
def test_without_signal_no_method_is_below_the_random_floor(
    method, shots, tiny, tmp_path, monkeypatch
):
    """Some labels are far commoner than others, so a method that penalises those falls below."""
    random = np.random.default_rng(0)
    names = np.array(list("abcdefgh"))
    shown = random.random((600, 8)) < np.geomspace(0.6, 0.03, 8)
    rows = [(f"{at}.png", ";".join(names[one])) for at, one in enumerate(shown)]
    for name, _ in rows:
        (tmp_path / name).touch()
    (tmp_path / "split.json").write_text(json.dumps({"test": names.tolist()}))
    dataset = research.open_dataset(write_table(tmp_path / "t.csv", rows), tmp_path / "split.json")

    def noise(pool, encoder, *_, **__):
        layout, dim = encoder.main.layout, encoder.main.dim
        vectors = random.normal(size=(len(pool.rows), 1 + layout.regions, dim))
        return LoadedPool(pool, [], Features.of(vectors, layout))

    monkeypatch.setattr("fewtag.papers.benchmark.load_features", noise)
    shape, episodes = research.Shape(8, shots), 20 if method in ("regions", "laso") else 100
    report = research.benchmark(
        dataset, method=method, encoder=tiny, shape=shape, episodes=episodes
    )
    figures = report.figures
    assert figures["blind"] > figures["random"] + 15
    assert figures["map"] > figures["random"]


def fitted_on_noise(method, examples=40, labels=150):
    random = np.random.default_rng(0)
    pictures = Encoded.of(Features.of_wholes(random.normal(size=(examples + 120, 48)).astype("f4")))
    present = random.random((examples, labels)) < 0.15
    task = Task(pictures[:examples], np.where(present, Answer.YES, Answer.NO).astype(np.uint8))
    learner = method_class(method).seeded(Space(48), 0)
    background = Background(pictures[examples:], pictures.features()[:0])
    return learner, learner.fit(task, learner.prepare(background)), pictures


@pytest.mark.parametrize("method", PAPERS)
def test_out_of_fold_scores_do_not_know_the_answers(method):
    """Under labels given at random, any leak would rank the positives first."""
    _, model, _ = fitted_on_noise(method)
    assert np.mean([check.separation for check in model.checks if check.separation]) < 0.55


@pytest.mark.parametrize("method", PAPERS)
def test_a_score_depends_on_its_own_picture_and_survives_storing(method):
    learner, model, pictures = fitted_on_noise(method, 12, 3)
    scores = model.predict(pictures).scores
    np.testing.assert_allclose(model.predict(pictures[70:71]).scores, scores[70:71], atol=1e-4)
    restored = learner.restore(model.state(), model.checks)
    assert (restored.predict(pictures).scores == scores).all()
    assert model.predict(pictures[:0]).scores.shape == (0, 3)
