import json
import math
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch
from pictures import write_table
from PIL import Image
from safetensors.torch import load_file
from sklearn.metrics import jaccard_score, roc_auc_score
from torch.testing import assert_close

from fewtag import Tagger
from fewtag.core.method import Space
from fewtag.papers.laso.few_shot import balanced_draw, nested_support_sets
from fewtag.papers.laso.operations import label_iou, nearest_images
from fewtag.papers.laso.search import search
from fewtag.papers.methods.episodic import Batch
from fewtag.papers.methods.laso import Laso
from fewtag.papers.methods.set_operations import RULES, analytic
from fewtag.papers.methods.synthesis import LabelledVectors, mix_up, synthesise
from fewtag.papers.trainer import EpisodicTrainer, rate_after_plateaus
from fewtag.training import loop
from fewtag.training.datasets import open_dataset
from fewtag.training.recipe import Recipe
from fewtag.training.shape import Shape

train = partial(loop.train, EpisodicTrainer)


def t(values):
    return torch.tensor(values, dtype=torch.float32)


def generator():
    return torch.Generator().manual_seed(0)


def test_analytic_operations_are_the_papers_on_features_that_are_not_negative():
    x, y = t([3, 1, 0]), t([2, 4, 0])
    assert [analytic(name, x, y).tolist() for name in RULES] == [[2, 1, 0], [3, 4, 0], [1, 0, 0]]


def test_analytic_operations_treat_both_signs_alike():
    x, y = t([-3, -1, 2]), t([-2, -4, -5])
    assert [analytic(name, x, y).tolist() for name in RULES] == [
        [-2, -1, 0],
        [-3, -4, -3],
        [-1, 0, 2],
    ]
    x, y = torch.randn(2, 100, generator=generator())
    assert_close(analytic("subtraction", x, x), torch.zeros(100))
    assert_close(analytic("subtraction", x, y) + analytic("intersection", x, y), x)


@pytest.fixture
def case():
    """x = (2, 1) has both labels and y = (1, 3) the second. The classifier is the identity."""
    laso = Laso(Space(2, classes=2)).eval()
    laso.classifier.load_state_dict({"weight": torch.eye(2), "bias": torch.zeros(2)})
    nothing = torch.zeros(1, 1, 0)
    return laso, Batch(t([[[2, 1]]]), nothing, t([[[1, 3]]]), nothing, t([[[1, 1], [0, 1]]]))


def test_each_loss_term_by_hand(case):
    def yes(logit):
        return math.log(1 + math.exp(-logit))

    def no(logit):
        return math.log(1 + math.exp(logit))

    laso, batch = case
    lopsided = {
        "intersection": lambda x, y: x - y / 2,  # (1.5, -0.5), and swapped (0, 2.5)
        "union": lambda x, y: x + 2 * y,  # (4, 7), and swapped (5, 5)
        "subtraction": lambda x, y: x - y,  # (1, -2), and swapped (-1, 2)
    }
    laso.operate = lambda name, x, y, generator: lopsided[name](x, y)
    expected = {
        "classifier": yes(2) + yes(1) + no(1) + yes(3),
        "operations": no(1.5) + yes(-0.5) + yes(4) + yes(7) + yes(1) + no(-2),
        "symmetry": (1.5**2 + 3**2) / 2 + (1**2 + 2**2) / 2,
        # x comes back as (4, -3), and y as (2, 1).
        "mode_collapse": (2**2 + 4**2) / 2 + (1**2 + 2**2) / 2,
    }
    assert {name: one.item() for name, one in laso.losses(batch).items()} == pytest.approx(expected)
    assert laso.loss(batch).item() == pytest.approx(sum(expected.values()))
    assert list(laso.losses(replace(batch, warming_up=True))) == ["classifier"]


def test_only_the_classifiers_own_loss_changes_it(case):
    laso, batch = case
    optimiser = torch.optim.Adam(laso.parameters())
    losses = laso.losses(batch)
    (losses["operations"] + losses["symmetry"] + losses["mode_collapse"]).backward()
    optimiser.step()
    assert_close(laso.classifier.weight.detach(), torch.eye(2), atol=0, rtol=0)
    assert not laso.classifier.bias.any()
    assert all(network.output.bias.any() for network in laso.networks.values())
    laso.losses(batch)["classifier"].backward()
    assert laso.classifier.weight.grad.any()


@pytest.mark.parametrize("signed", [False, True])
def test_results_are_as_signed_as_the_features(signed):
    laso, vectors = Laso(Space(8)).eval(), torch.rand(20, 8, generator=generator()) - signed / 2
    laso.start_from(vectors)
    laso.networks["union"].output.bias.data -= 1
    embedded = laso.embed(vectors)
    assert bool((embedded < 0).any()) == signed
    assert bool((laso.operate("union", embedded[:10], embedded[10:]) < 0).any()) == signed


def test_the_rate_falls_on_a_plateau():
    assert rate_after_plateaus(0.001, [5, 4, 3, 2]) == 0.001
    assert rate_after_plateaus(0.001, [5, 4, 4, 4.1]) == pytest.approx(0.0003)


def test_synthesised_labels_follow_the_operation():
    labels = (torch.rand(9, 5, generator=generator()) < 0.5).float()
    real = LabelledVectors(labels, labels, torch.ones(9, 5))
    for made in (synthesise(real, "union", analytic, generator()), mix_up(real, generator())):
        assert len(made) == 81
        assert_close(made.vectors, made.targets)


def test_retrieval_leaves_the_inputs_out_and_scores_by_iou():
    gallery = torch.nn.functional.normalize(t([[1, 0], [1, 0.1], [1, 0.5], [1, 2], [0, 1]]))
    assert nearest_images(t([[1, 0]]), gallery, torch.tensor([[0, 2]])).tolist() == [[1, 3, 4]]
    first, second = t([1, 1, 0, 1]), t([0, 1, 1, 1])
    assert label_iou(first, second).item() == jaccard_score(first, second)


@pytest.mark.parametrize("seed", range(3))
def test_support_sets_top_each_label_up(corpus, seed):
    table = open_dataset([corpus.table], "all").table
    sets = nested_support_sets(table, (1, 5), np.random.default_rng(seed))
    for shots, rows in sets.items():
        counts = table.present[rows].sum(0)
        assert len(set(rows)) == len(rows)
        assert shots <= counts.min() <= counts.max() <= shots + 1


def test_the_balanced_draw_takes_each_class_equally_often():
    truth = torch.eye(3)[[0] * 40 + [1] * 4 + [2]]
    truth = torch.cat([truth, torch.zeros(50, 3)])
    assert truth[balanced_draw(truth, generator())].sum(0).tolist() == [15, 15, 15]


@pytest.fixture
def model(corpus, tiny_resnet, tmp_path):
    dataset = open_dataset([corpus.table], str(corpus.split))
    recipe = Recipe("laso", str(tiny_resnet), episodes=20, shape=Shape(4))
    train(dataset, recipe, tmp_path / "laso.safetensors")
    return tmp_path / "laso.safetensors"


def test_train_benchmark_and_tag(run, corpus, model, shop, tmp_path):
    options = ["--model", model, "--pairs", 200, "--sets", 2, "--out", tmp_path / "r.json"]
    out = run("benchmark", corpus.table, *options).out
    grids = json.loads((tmp_path / "r.json").read_text())
    assert len(grids["few_shot"]) == 8
    assert "flips and crops" in out
    for grid in (grids["classification"], grids["few_shot"]):
        row = grid.get("learned") or grid["learned union"]
        assert all(row[key]["value"] > grid["chance"][key]["value"] for key in row)
    assert (
        "per-image mAP"
        in run("benchmark", corpus.table, "--model", model, "--ways", 4, "--episodes", 3).out
    )

    results = list(Tagger.fit(shop.examples, shop.photos, model=model).tag(shop.photos))
    truth = ["red" in shop.truth[result.image] for result in results]
    assert roc_auc_score(truth, [result.scores["red"] for result in results]) > 0.9


def test_unseen_labels_do_not_reach_training(corpus, model, tiny_resnet, tmp_path):
    unseen = corpus.parts["test"]
    swap = dict(zip(unseen, unseen[::-1], strict=True))
    rows = [
        (corpus.root / name, ";".join(swap.get(one, one) for one in cell.split(";")), split)
        for name, cell, split in corpus.rows
    ]
    table = write_table(tmp_path / "swapped.csv", rows, ("image", "labels", "split"))
    recipe = Recipe("laso", str(tiny_resnet), episodes=20, shape=Shape(4))
    train(open_dataset([table], str(corpus.split)), recipe, tmp_path / "other")
    assert_close(load_file(model), load_file(tmp_path / "other"), atol=0, rtol=0)


def test_a_backbone_is_trained_first_and_then_tuned_jointly(corpus, tiny_resnet, tmp_path):
    recipe = Recipe("laso", str(tiny_resnet), fine_tune=True, episodes=4, validate_every=2)
    midway = {}

    def watch(activity, done, total):
        if (activity, done) == ("Training", 2):
            midway.update({k: v.clone() for k, v in load_file(tmp_path / "m.resume").items()})

    train(open_dataset([corpus.table], "all"), recipe, tmp_path / "m", progress=watch)
    final, start = load_file(tmp_path / "m"), load_file(tiny_resnet / "model.safetensors")
    union, stem = (
        "model.method.networks.union.output.weight",
        "embedder.embedder.convolution.weight",
    )
    assert not midway[f"now.{union}"].any()
    assert final[union].any()
    stems = [start[stem], midway[f"now.backbone.model.{stem}"], final[f"backbone.model.{stem}"]]
    assert len({tuple(one.flatten().tolist()) for one in stems}) == 3


@pytest.mark.parametrize(
    ("operation", "numbers", "wanted"),
    [
        ("intersection", (4, 5), {"red"}),
        ("union", (1, 2), {"red", "green"}),
        ("subtraction", (4, 1), {"green"}),
    ],
)
def test_search_finds_the_label_set(shop, tiny, operation, numbers, wanted):
    pair = [shop.photos / f"00{number}.png" for number in numbers]
    matches = search(shop.photos, operation, *pair, top=3, encoder=tiny)
    assert all(shop.truth[match.image] >= wanted for match in matches)
    assert not {match.image for match in matches} & set(pair)
    assert matches[0].similarity >= matches[1].similarity >= matches[2].similarity


def test_search_command_with_a_model_and_a_sheet(run, shop, model, tmp_path):
    pair = [shop.photos / "001.png", shop.photos / "002.png"]
    command = ["search", shop.photos, "--union", *pair, "--model", model, "--top", 7, "--sheet"]
    for _ in range(2):
        assert len(run(*command, tmp_path / "sheet.png").out.splitlines()) == 2 + 7
    assert Image.open(tmp_path / "sheet.png").height > 3 * 192
    assert "--force" in run(*command, shop.photos / "003.png", code=1).err
    assert "--union" in run("search", shop.photos, code=1).err
