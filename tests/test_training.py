import csv
import json
import os
import shutil
import socket
import subprocess
import sys
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch
from pictures import write_table
from PIL import Image
from safetensors.torch import load_file
from torch.testing import assert_close

from fewtag import FewtagError, Tagger
from fewtag._common.arrays import unnest
from fewtag.encoders.conv4 import Conv4Encoder
from fewtag.images.content import content_digest
from fewtag.papers.batches import stack_episodes
from fewtag.papers.episodes import Sampler
from fewtag.papers.learner import EpisodicLearner
from fewtag.papers.published import TABLES
from fewtag.papers.scoring import EpisodicScorer, FittingScorer
from fewtag.papers.trainer import PAPERS_EPISODES, EpisodicTrainer
from fewtag.tagging.model import CHECKPOINT, open_model
from fewtag.tagging.registry import METHODS
from fewtag.training import loop, pools
from fewtag.training.datasets import open_dataset
from fewtag.training.files import RESUME
from fewtag.training.processes import Processes
from fewtag.training.recipe import Recipe
from fewtag.training.record import TrainingRecord
from fewtag.training.shape import Shape
from fewtag.training.splits import published

CPU = torch.device("cpu")
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="names Linux's loopback interface")
STORED = Path(__file__).parent / "stored"
HEADER = ("image", "labels", "split")
train = partial(loop.train, EpisodicTrainer)


@pytest.fixture(autouse=True)
def quickly(request, monkeypatch):
    """Validation and plots take most of a tiny run's time. Tests that compare runs keep them."""
    if not any(word in request.node.name for word in ("validation", "version_1", "two_processes")):
        monkeypatch.setattr("fewtag.papers.trainer._VALIDATION_EPISODES", 10)
        monkeypatch.setattr("fewtag.training.files.log_as_png", lambda *_: b"plot")
        monkeypatch.setattr("fewtag.papers.metrics._RESAMPLES", 100)


@pytest.fixture
def dataset(corpus):
    return open_dataset([corpus.table], str(corpus.split))


@pytest.fixture
def recipe(tiny_resnet):
    return Recipe(encoder=str(tiny_resnet), shape=Shape(4), episodes=12, validate_every=4)


@pytest.fixture
def data(corpus):
    return [corpus.table, "--split", corpus.split, "--ways", 4]


def test_the_default_schedule_is_the_papers():
    recipe = Recipe()
    assert (PAPERS_EPISODES, recipe.count_weight, recipe.shape.n_query) == (100_000, 0.01, 5)
    rates = [recipe.halved_rate(episode) for episode in (0, 9_999, 10_000, 35_000)]
    assert rates == [1e-3, 1e-3, 5e-4, 1.25e-4]


@pytest.mark.parametrize("method", ["protonet", "relation", "propagation", "mlp"])
@pytest.mark.parametrize("kind", ["frozen", "fine-tuned", "conv4"])
def test_what_train_writes_works_in_benchmark_and_tag(
    method, kind, run, data, shop, tiny_resnet, tmp_path
):
    model, report = tmp_path / "m.safetensors", tmp_path / "r.json"
    options = ["--encoder", "conv4" if kind == "conv4" else tiny_resnet, "--method", method]
    options += ["--fine-tune"] * (kind == "fine-tuned")
    run("train", *data, *options, "--count", "--episodes", 3, "--out", model)
    assert any(key.startswith("backbone.") for key in load_file(model)) == (kind != "frozen")

    out = run("benchmark", *data, "--model", model, "--episodes", 30, "--out", report).out
    figures = json.loads(report.read_text())
    assert figures["intervals"]["map"][0] <= figures["map"] <= figures["intervals"]["map"][1]
    assert all(0 <= figures[key] <= 100 for key in ("lc", "hard_accuracy", "lc_varied", "blind"))
    assert ("transductive" in out) == (method == "propagation")
    if kind == "frozen":
        assert figures["map"] > max(figures["blind"], figures["random"])

    tagger = Tagger.fit(shop.examples, shop.photos, model=model)
    tagger.save(tmp_path / "t")
    model.unlink()
    assert list(Tagger.load(tmp_path / "t").tag(shop.photos)) == list(tagger.tag(shop.photos))


@pytest.mark.parametrize("count", [0, 2])
def test_the_label_count_decides_in_tag(count, dataset, recipe, shop, tmp_path):
    train(dataset, replace(recipe, count=True), tmp_path / "m")
    with CHECKPOINT.open(tmp_path / "m") as (header, tensors):
        tensors["model.method.open_count.layers.2.bias"][count] = 1000
    CHECKPOINT.save(tmp_path / "m", header, tensors)
    tagger = Tagger.fit(shop.examples, shop.photos, model=tmp_path / "m")
    results = list(tagger.tag(shop.photos))
    for result in results:
        ranked = sorted(result.scores, key=result.scores.get, reverse=True)
        assert set(result.labels) == set(ranked[:count])
    by_cuts = Tagger.fit(shop.examples, shop.photos, model=tmp_path / "m", count=False)
    assert [one.labels for one in by_cuts.tag(shop.photos)] != [one.labels for one in results]
    tagger.set_cuts({"red": 0})
    assert all("red" in result.labels for result in tagger.tag(shop.photos))


def test_eq_11_and_the_open_count_changes_nothing_else(dataset, recipe):
    learner = EpisodicLearner(
        replace(recipe, count=True, count_form="paper"), Conv4Encoder("cpu"), 5, Processes(CPU)
    )
    pool = dataset.training_pool()
    (stack,) = stack_episodes(Sampler(pool, recipe.shape, 0), [0], CPU)
    pixels = torch.tensor(pools.load_pixels(pool, learner.preprocessing, lambda *_: None).inputs)
    batch = learner.embed_episodes(stack, pixels, torch.tensor(pool.present).float())
    loss, side_loss = learner.losses(batch, stack)
    count = learner.method.count.loss(batch.support, batch.targets, batch.query, batch.truth)
    assert_close(loss, learner.method.loss(batch) + 0.01 * count)
    side_loss.backward()
    reached = {name for name, one in learner.named_parameters() if one.grad is not None}
    assert reached
    assert all(name.startswith("method.open_count.") for name in reached)


def test_training_lowers_the_loss_and_keeps_the_best_validation(dataset, recipe, tmp_path):
    train(dataset, replace(recipe, episodes=300, validate_every=60, rate=0.01), tmp_path / "m.st")
    log = list(csv.DictReader((tmp_path / "m.metrics.csv").read_text().splitlines()))
    assert float(log[-1]["loss"]) < float(log[0]["loss"])
    best = max(reversed(log), key=lambda row: float(row["validation_map"]))
    assert TrainingRecord.read(tmp_path / "m.st").episode == int(best["episode"])
    shorter = replace(recipe, episodes=int(best["episode"]), validate_every=300, rate=0.01)
    train(dataset, shorter, tmp_path / "short.st")
    assert_close(load_file(tmp_path / "m.st"), load_file(tmp_path / "short.st"), atol=0, rtol=0)
    assert Image.open(tmp_path / "m.metrics.png").format == "PNG"


@pytest.mark.parametrize("changes", [{"count": True}, {"encoder": "conv4"}, {"method": "laso"}])
def test_a_killed_run_resumes_to_the_same_result(dataset, recipe, tmp_path, changes):
    recipe, started = replace(recipe, episodes=6, validate_every=3, halve_every=4, **changes), []

    def kill(activity, done, total):
        if (activity, done) == ("Training", 5):
            raise KeyboardInterrupt

    train(dataset, recipe, tmp_path / "whole")
    with pytest.raises(KeyboardInterrupt):
        train(dataset, recipe, tmp_path / "cut", progress=kill)
    with pytest.raises(FewtagError, match="unfinished run with other seed"):
        train(dataset, replace(recipe, seed=1), tmp_path / "cut")
    train(dataset, recipe, tmp_path / "cut", progress=lambda *step: started.append(step))
    assert next(done for activity, done, _ in started if activity == "Training") == 3
    assert (tmp_path / "cut.metrics.csv").read_text() == (
        tmp_path / "whole.metrics.csv"
    ).read_text()
    assert_close(load_file(tmp_path / "cut"), load_file(tmp_path / "whole"), atol=0, rtol=0)
    assert not (tmp_path / "cut.resume").exists()


def test_a_state_of_version_1_resumes_to_what_its_release_gave(run, data, tmp_path, monkeypatch):
    monkeypatch.chdir(STORED)
    for name in ("protonet-1.safetensors.resume", "protonet-1.metrics.csv"):
        shutil.copy(name, tmp_path)
    options = [*data, "--encoder", "encoder", "--episodes", 8, "--validate-every", 4]
    said = run("train", *options, "--count", "--out", tmp_path / "protonet-1.safetensors")
    assert "Resuming at episode 4" in said.err
    resumed, whole = (
        open_model(path, None, "encoder", "cpu")[0]
        for path in (tmp_path / "protonet-1.safetensors", "protonet-2.safetensors")
    )
    assert resumed.design.count_form == "paper"
    assert_close(resumed.method.weights(), whole.method.weights(), atol=1e-5, rtol=0)
    assert TrainingRecord.read(tmp_path / "protonet-1.safetensors").episode == 8


def test_a_state_of_version_1_gives_each_parameter_its_own_moments(dataset, recipe):
    """The relation network has had one more parameter since."""
    encoder = open_model(None, "relation", STORED / "encoder", "cpu")[1].main
    learner = EpisodicLearner(replace(recipe, method="relation"), encoder, 5, Processes(CPU))
    with RESUME.open(STORED / "relation-1.safetensors.resume") as (_, arrays):
        learner.restore(unnest("now", arrays))
    for name, parameter in learner.named_parameters():
        moments = learner.optimiser.state[parameter]
        assert bool(moments) == (name != "method.log_frequency_weight")
        assert not moments or moments["exp_avg"].shape == parameter.shape


@pytest.mark.parametrize("name", ["relation-1", "protonet-2", "propagation-2", "regions-2"])
def test_an_old_checkpoint_opens_whole_and_tags(name, shop):
    path, encoder = STORED / f"{name}.safetensors", STORED / "encoder"
    if name != "regions-2":
        weights = open_model(path, None, encoder, "cpu")[0].method.weights()
        for key, stored in load_file(path).items():
            if key != "trained_on":
                assert (
                    weights[key.removeprefix("model.").removeprefix("method.")] == stored.numpy()
                ).all()
    tagger = Tagger.fit(shop.examples, shop.photos, model=path, encoder=encoder, count=False)
    assert "red" in next(tagger.tag(shop.photos / "001.png")).labels


@pytest.mark.parametrize("name", ["m", "m.resume"])
def test_a_damaged_checkpoint_or_state_is_refused(name, dataset, recipe, tmp_path):
    def kill(activity, done, total):
        if (activity, done, name) == ("Training", 5, "m.resume"):
            raise KeyboardInterrupt

    with suppress(KeyboardInterrupt):
        train(dataset, recipe, tmp_path / "m", progress=kill)
    content = bytearray((tmp_path / name).read_bytes())
    content[-100] ^= 1
    (tmp_path / name).write_bytes(content)
    opening = partial(TrainingRecord.read, tmp_path / "m")
    if name == "m.resume":
        opening = partial(train, dataset, recipe, tmp_path / "m")
    with pytest.raises(FewtagError, match="checksum"):
        opening()


@pytest.mark.parametrize("name", ["m.st", "m.metrics.csv", "m.metrics.png", "r.json"])
def test_a_persons_file_is_replaced_only_when_forced(name, run, data, tiny, tmp_path):
    command = [*data, "--encoder", tiny, "--episodes", 2, "--out"]
    if name == "r.json":
        command = ["benchmark", *command, tmp_path / name, "--method", "protonet"]
    else:
        command = ["train", *command, tmp_path / "m.st"]
    (tmp_path / name).write_text("mine")
    assert "--force" in run(*command, code=1).err
    assert (tmp_path / name).read_text() == "mine"
    run(*command, "--force")
    assert (tmp_path / name).read_bytes() != b"mine"
    run(*command)


def test_not_even_force_replaces_the_data(run, corpus, data):
    assert "an input" in run("train", *data, "--out", corpus.table, "--force", code=1).err
    assert "an input" in run("benchmark", *data, "--out", corpus.split, "--force", code=1).err


def test_gloo_gets_no_tensor_of_apples_gpu(monkeypatch):
    class OnGpu(torch.Tensor):
        def cpu(self):
            return self.as_subclass(torch.Tensor)

    def all_reduce(tensor):
        assert not isinstance(tensor, OnGpu)
        tensor *= 2

    monkeypatch.setattr(torch.distributed, "all_reduce", all_reduce)
    tensors = [torch.ones(2).as_subclass(OnGpu), torch.ones(1, 3).as_subclass(OnGpu)]
    Processes(torch.device("mps"), 0, 2).sum_in_place(tensors)
    assert [one.tolist() for one in tensors] == [[2, 2], [[2, 2, 2]]]


def test_running_out_of_memory_explains_itself(dataset, recipe, tmp_path, monkeypatch):
    def full(*_):
        raise RuntimeError("MPS backend out of memory")

    monkeypatch.setattr(EpisodicLearner, "step", full)
    with pytest.raises(FewtagError, match="Lower --batch"):
        train(dataset, recipe, tmp_path / "m")


def in_two_processes(*command):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", 2]
    launcher += ["--master-addr", "127.0.0.1", "--master-port", port, "--local-addr", "127.0.0.1"]
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo"}
    return subprocess.run(list(map(str, [*launcher, *command])), env=environment, timeout=200)


@on_linux
def test_leaving_the_processes_frees_their_group(tmp_path):
    (tmp_path / "script.py").write_text("""
import torch, weakref
from fewtag.training.processes import join_processes
with join_processes(torch.device("cpu")) as processes:
    group = weakref.ref(torch.distributed.group.WORLD)
    torch.optim.Adam([torch.zeros(1, requires_grad=True)]).step()
    processes.sum_in_place([torch.ones(3)])
assert group() is None
""")
    assert in_two_processes(tmp_path / "script.py").returncode == 0


@on_linux
def test_two_processes_equal_one_with_a_batch_of_two(run, data, tiny_resnet, tmp_path):
    options = [*data, "--encoder", tiny_resnet, "--count", "--episodes", 7, "--device", "cpu"]
    run("train", *options, "--batch", 2, "--out", tmp_path / "one")
    in_two_processes(
        "-m", "fewtag", "train", *options, "--out", tmp_path / "two"
    ).check_returncode()
    assert_close(load_file(tmp_path / "one"), load_file(tmp_path / "two"), atol=1e-4, rtol=0)


def test_no_test_class_or_test_row_reaches_training(corpus, dataset, recipe, tmp_path, monkeypatch):
    opened, original = [], pools.open_image_file
    monkeypatch.setattr(
        pools, "open_image_file", lambda path: opened.append(path) or original(path)
    )
    train(dataset, replace(recipe, encoder="conv4", episodes=2), tmp_path / "m")
    allowed = {
        corpus.root / name
        for name, cell, split in corpus.rows
        if split == "train" and not set(cell.split(";")) & set(corpus.parts["test"])
    }
    assert sorted(opened) == sorted(allowed)  # And each of them is decoded once.
    assert set(TrainingRecord.read(tmp_path / "m").trained_on) == set(map(content_digest, allowed))
    shown = {corpus.root / name: set(cell.split(";")) for name, cell, _ in corpus.rows}
    assert all(
        shown[row.image] <= set(corpus.parts["train"]) for row in dataset.training_pool().rows
    )


@pytest.mark.parametrize("method", METHODS)
@torch.no_grad()
def test_query_labels_cannot_change_a_score(method, dataset, tiny_resnet):
    model, encoder = open_model(None, method, tiny_resnet, "cpu")
    loaded = pools.load_features(dataset.novel_pool(), encoder, lambda *_: None, regions=True)
    (stack,) = stack_episodes(Sampler(loaded.table, Shape(4, 2), 0), range(3), CPU)
    scorer = FittingScorer(model.method, loaded.inputs, encoder.no_images(), None)
    if method != "regions":
        scorer = EpisodicScorer(model.method, loaded.inputs)
    inverted = replace(stack, truth=1 - stack.truth)
    assert_close(scorer(stack).scores, scorer(inverted).scores, atol=0, rtol=0)


def test_benchmark_refuses_what_the_checkpoint_has_seen(run, corpus, dataset, recipe, tmp_path):
    train(dataset, recipe, model := tmp_path / "m")
    options = ["--model", model, "--ways", 4, "--episodes", 5]
    assert "base classes" in run("benchmark", corpus.table, *options, "--classes", "base").out
    rows = [(corpus.root / name, cell, "test") for name, cell, _ in corpus.rows]
    leaky = write_table(tmp_path / "leaky.csv", rows, HEADER)
    assert "trained on" in run("benchmark", leaky, *options, "--classes", "base", code=1).err
    (tmp_path / "s.json").write_text(json.dumps({"test": corpus.parts["train"]}))
    assert (
        "not novel"
        in run("benchmark", corpus.table, *options, "--split", tmp_path / "s.json", code=1).err
    )


def test_copies_of_a_picture_are_one_image(corpus, dataset, tmp_path):
    (tmp_path / "copy.png").write_bytes((corpus.root / "images/000.png").read_bytes())
    rows = [
        (corpus.root / "images/000.png", "a"),
        (corpus.root / "images/001.png", "a"),
        ("copy.png", "b"),
    ]
    pool = open_dataset([write_table(tmp_path / "t.csv", rows)], "all").training_pool()
    loaded = pools.load_pixels(pool, Conv4Encoder("cpu").preprocessing, lambda *_: None)
    assert loaded.table.present.tolist() == [[True, True], [True, False]]
    assert len(loaded.inputs) == 2


def test_benchmark_hides_names_unless_asked(run, data, tiny, tmp_path, monkeypatch):
    options = [*data, "--encoder", tiny, "--episodes", 4]
    named = run("benchmark", *options, "--names").out
    monkeypatch.setattr("fewtag.papers.benchmark.read_names", None)
    assert run("benchmark", *options).out != named
    assert "--names" in run("benchmark", *options, "--names", "--method", "protonet", code=1).err


def test_an_impossible_run_is_refused_before_the_encoder_is_opened(run, data, tmp_path):
    options = [*data, "--shots", 200, "--encoder", "./missing"]
    assert "200-shot needs" in run("train", *options, "--out", tmp_path / "m", code=1).err
    assert "200-shot needs" in run("benchmark", *options, code=1).err


@pytest.fixture(scope="module")
def paper_data(tmp_path_factory):
    """Noise, labelled with the classes of each of the paper's data sets."""
    root, random = tmp_path_factory.mktemp("paper"), np.random.default_rng(0)
    groups = {
        name: [(name, part[:16]) for key, part in published()[name].items() if key != "validation"]
        for name in ("coco-simon", "coco-laso", "imaterialist")
    }
    groups["openmic"] = [(part[0], list("0123456789")) for part in published()["openmic"].values()]
    for name, parts in groups.items():
        rows = []
        for number, (place, labels) in enumerate(parts * 50):
            Image.fromarray(random.integers(255, size=(8, 8, 3), dtype=np.uint8)).save(
                root / f"{place}_{number}.png"
            )
            cell = ";".join(random.choice(labels, len(labels) * 3 // 4, replace=False))
            rows.append((f"{place}_{number}.png", cell, "train" if number % 3 else "test"))
        write_table(root / f"{name}.csv", rows, HEADER)
    return root


@pytest.mark.parametrize("name", TABLES)
def test_each_table_trains_what_is_missing(
    name, run, paper_data, tiny_resnet, tmp_path, monkeypatch
):
    monkeypatch.setattr("fewtag.papers.metrics._RESAMPLES", 10)
    split = TABLES[name].columns[0].split
    command = [
        "benchmark",
        paper_data / f"{'openmic' if name == '7' else split}.csv",
        "--table",
        name,
    ]
    command += [
        "--encoder",
        tiny_resnet,
        "--train-episodes",
        1,
        "--episodes",
        2,
        "--runs",
        tmp_path,
    ]
    first = run(*command, "--out", tmp_path / "t.json")
    cells = json.loads((tmp_path / "t.json").read_text())["cells"]
    assert {cell["row"] for cell in cells} == {*TABLES[name].rows, "untrained prototypes"}
    assert f"({cells[0]['paper']:.1f})" in first.out
    assert "Training on" in first.err
    assert (tmp_path / "shots.png").exists() == (name == "shots")
    if name == "4":
        again = run(*command)
        assert again.out == first.out
        assert "Training on" not in again.err


def test_a_quick_table_on_a_stand_in_with_a_row_of_ones_own(
    run, paper_data, tiny, tmp_path, monkeypatch
):
    for name, episodes in (("_QUICK_TRAINING", 2), ("_QUICK_TESTS", 3)):
        monkeypatch.setattr(sys.modules["fewtag.cli.benchmark"], name, episodes)
    parts = {key: part[:16] for key, part in published()["coco-laso"].items()}
    (split := tmp_path / "split.json").write_text(json.dumps(parts))
    (own := tmp_path / "row.py").write_text(
        "from fewtag.papers.methods.protonet import ProtoNet\nclass Row(ProtoNet): pass"
    )
    command = ["benchmark", paper_data / "coco-laso.csv", "--table", 7, "--quick", "--split", split]
    command += ["--method", f"{own}:Row", "--encoder", tiny, "--runs", tmp_path]
    first = run(*command, "--out", tmp_path / "t.json")
    assert "split.json as a stand-in" in first.out
    assert "2 training episodes at 1-shot, 3 test episodes" in first.out
    cells = json.loads((tmp_path / "t.json").read_text())["cells"]
    assert {cell["paper"] for cell in cells} == {None}
    figures = {(cell["row"], cell["shots"]): cell["map"] for cell in cells}
    assert figures[f"{own}:Row", 5] == figures["protonet", 5]
    assert run(*command).err.count("Training on") == 1
    assert "--table" in run("benchmark", paper_data / "coco-laso.csv", "--quick", code=1).err


def test_an_old_propagation_tagger_keeps_its_scores_when_it_is_saved_again(shop, tmp_path):
    pictures = sorted(shop.truth)[:4]
    old = Tagger.load(STORED / "propagation-1.fewtag", encoder=STORED / "encoder")
    old.save(tmp_path / "t")
    again = Tagger.load(tmp_path / "t", encoder=STORED / "encoder")
    assert list(again.tag(pictures)) == list(old.tag(pictures))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--method", "laso", "--count"], "LaSO has none"),
        (["--method", "regions", "--fine-tune"], "frozen encoder"),
        (["--count-weight", "nan"], "cannot be negative"),
        (["--batch", 0], "--batch must be above 0"),
    ],
)
def test_an_option_that_does_not_apply_is_refused(options, cause, run, data, tmp_path):
    command = ["train", *data, "--encoder", "./missing", "--out", tmp_path / "m"]
    assert cause in run(*command, *options, code=1).err
