"""The default method's steps, on made-up features and against other implementations."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from sklearn.linear_model import Ridge
from sklearn.metrics import average_precision_score, roc_auc_score

from fewtag._common.arrays import unit
from fewtag.core.checks import out_of_fold_auc
from fewtag.core.method import Space
from fewtag.core.task import Background, Mark, Names, Task
from fewtag.core.thresholds import Calibration, Evidence
from fewtag.encoders.download import DownloadError
from fewtag.encoders.features import Features, Layout
from fewtag.encoders.views import Encoded
from fewtag.labels.table import Answer
from fewtag.regions import softmax
from fewtag.regions.bags import array_to_views, tile_views, views_to_array
from fewtag.regions.boxes import iou
from fewtag.regions.concepts import ConceptBank, Concepts
from fewtag.regions.margins import name_margins
from fewtag.regions.method import Regions
from fewtag.regions.name_posterior import name_posterior
from fewtag.regions.prior import _above_clear_noes, _wary_of_rare_names
from fewtag.regions.probes import ridge
from fewtag.regions.ranking import fit_ranking
from fewtag.regions.settings import Settings
from fewtag.regions.softmax import fit_softmax, softmax_suitability
from fewtag.regions.statistics import Statistics

DIM = 64
CELLS = [[x / 3, y / 3, (x + 1) / 3, (y + 1) / 3] for y in range(3) for x in range(3)]
LAYOUT = Layout(np.array([[0, 0, 1, 1], *CELLS], np.float32), np.array([0] + [1] * 9))
THINGS = np.eye(3, DIM, dtype=np.float32)


def normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def hidden_things(count, seed):
    """Images whose three labels each show in one small window, and not in the whole."""
    generator = torch.Generator().manual_seed(seed)
    present = (torch.rand(count, 3, generator=generator) < 0.3).numpy()
    vectors, places = torch.randn(count, 10, DIM, generator=generator).numpy(), present * 0
    for image, label in np.argwhere(present):
        places[image, label] = torch.randint(9, (), generator=generator)
        vectors[image, 1 + places[image, label]] += 10 * THINGS[label]
    return Encoded.of(Features.of(vectors, LAYOUT)), present, places


def task_of(examples, present, **more):
    return Task(examples, np.where(present, Answer.YES, Answer.NO).astype(np.uint8), **more)


def prepared(folder, method=None):
    method = method or Regions(Space(DIM))
    return method, method.prepare(Background(folder, folder.features()[:0]))


def fitted(task, folder):
    method, ready = prepared(folder)
    return method.fit(task, ready)


@pytest.mark.parametrize("examples", [5, 30])
def test_ridge_against_scikit_learn(examples):
    inputs, targets = normal(examples, 2, 8), normal(examples, 2, seed=1)
    weights = np.abs(normal(examples, 2, seed=2))
    for label, found in enumerate(ridge(inputs, targets, weights, 2.0)):
        oracle = Ridge(2.0, fit_intercept=False)
        oracle.fit(inputs[:, label], targets[:, label], weights[:, label])
        np.testing.assert_allclose(found, oracle.coef_, atol=1e-5)


def test_whitening_evens_out_the_strongest_directions_and_keeps_the_mean_length():
    spreads = np.geomspace(3, 0.3, DIM)
    statistics = Statistics(Features.of(normal(400, 10, DIM) * spreads, LAYOUT), Settings())
    centred = statistics.windows.centred.reshape(-1, DIM)
    before, after = (
        np.linalg.svd(rows, compute_uv=False) for rows in (centred, statistics.whiten(centred))
    )
    np.testing.assert_allclose((after**2).sum(), (before**2).sum(), rtol=1e-3)
    np.testing.assert_allclose(after[:16] / after[15], np.sqrt(before[:16] / before[15]), rtol=1e-3)


def test_the_out_of_fold_auc_against_scikit_learn():
    scores, present = normal(30, 2).round(), normal(30, 2, seed=1) > 0.5
    found = out_of_fold_auc(Evidence(scores, present * 1.0, ~present * 1.0, scores))
    np.testing.assert_allclose(found, roc_auc_score(present, scores, average=None))


def test_iou_by_hand():
    others = np.array([[0, 0, 2, 2], [1, 1, 3, 3], [2, 2, 3, 3.0]])
    np.testing.assert_allclose(iou(np.array([0, 0, 2, 2.0]), others), [1, 1 / 7, 0])


@pytest.mark.parametrize("seed", [0, 2, 4])
@pytest.mark.parametrize(("names", "count"), [("none", 20), ("right", 20), ("swapped", 40)])
def test_small_things_are_found_whatever_the_names(names, count, seed):
    """A swapped name needs more examples: a few may show the named thing too, by chance."""
    (examples, present, _), (folder, truth, _) = (
        hidden_things(count, seed),
        hidden_things(200, seed + 1),
    )
    vectors = np.roll(THINGS, int(names == "swapped"), 0)
    told = None if names == "none" else Names(vectors, np.full(3, 0.9, np.float32))
    model = fitted(task_of(examples, present, names=told), folder)
    assert average_precision_score(truth, model.predict(folder).scores) > 0.9


def test_one_box_says_which_thing_is_meant_and_the_tag_says_where():
    (examples, present, places), (folder, truth, where) = (
        hidden_things(400, 0),
        hidden_things(200, 1),
    )
    row = np.flatnonzero(present.all(1) & (np.diff(np.sort(places), axis=1) > 0).all(1))[:1]
    task = task_of(examples[row], np.ones((1, 1), bool))
    for thing in range(3):
        x0, y0, x1, y1 = box = CELLS[places[row[0], thing]]
        for mark in (box, [(x0 + x1) / 2, (y0 + y1) / 2] * 2):
            found = fitted(replace(task, marks=[Mark(0, 0, tuple(mark))]), folder).predict(folder)
            assert average_precision_score(truth[:, thing], found.scores[:, 0]) > 0.9
    centres = found.boxes[truth[:, 2], 0].reshape(-1, 2, 2).mean(1)
    cells = (centres * 3).astype(int) @ [1, 3]
    assert (cells == where[truth[:, 2], 2]).mean() > 0.9


def test_out_of_fold_scores_do_not_know_the_answers():
    """Under labels given at random, any leak would rank the positives first."""
    (examples, *_), (folder, *_) = hidden_things(60, 0), hidden_things(250, 1)
    present = np.random.default_rng(0).random((60, 30)) < 0.1
    _, ready = prepared(folder)
    ranking = fit_ranking(task_of(examples, present), ready)

    def scores(pictures):
        scorers = [fit.scorer for fit in ranking.fits]
        return sum(one.score(one.windows_of(pictures.features())).scores for one in scorers)

    assert roc_auc_score(present, scores(examples)) > 0.9
    assert roc_auc_score(present, ranking.evidence.out_of_fold) < 0.56
    np.testing.assert_allclose(ranking.evidence.background, scores(folder), atol=2e-3)


def test_a_result_depends_on_its_picture_alone_and_survives_storing():
    (examples, present, _), (folder, *_) = hidden_things(20, 0), hidden_things(120, 1)
    model = fitted(task_of(examples, present), folder)
    restored = Regions(Space(DIM)).restore(model.state(), model.checks)
    together, alone = model.predict(folder), restored.predict(folder[77:78])
    np.testing.assert_allclose(alone.scores[0], together.scores[77], atol=1e-5)
    np.testing.assert_allclose(alone.boxes[0], together.boxes[77], atol=1e-5)


def test_the_order_of_the_examples_changes_nothing():
    (examples, present, _), (folder, *_) = hidden_things(30, 0), hidden_things(120, 1)
    order = np.random.default_rng(0).permutation(30)
    listed = fitted(task_of(examples, present), folder).predict(folder).scores
    shuffled = fitted(task_of(examples[order], present[order]), folder).predict(folder).scores
    np.testing.assert_allclose(shuffled, listed, atol=2e-3)


def test_a_burst_of_near_copies_counts_as_one_example():
    (examples, present, _), (folder, *_) = hidden_things(30, 0), hidden_things(120, 1)
    first = np.flatnonzero(present[:, 0])[:1]
    burst = Features.of(
        examples[first].features().unit_vectors() + normal(5, 10, DIM) / 200, LAYOUT
    )
    (check,) = fitted(task_of(Encoded.of(burst), np.ones((5, 1), bool)), folder).checks
    assert (check.examples, check.separation, check.precision) == (5, None, None)


def test_the_concept_posterior_finds_the_word_that_the_examples_share():
    (examples, present, _), (folder, *_) = hidden_things(60, 0), hidden_things(128, 1)
    statistics = Statistics(folder.features(), Settings())
    concepts = Concepts(ConceptBank.of(np.eye(DIM, dtype=np.float32)[::-1]), statistics)
    evidence = concepts.evidence(statistics.windows_of(examples.features()))
    found = concepts.posterior_mean(present.T @ evidence, present.sum(0)[:, None])
    assert found.argmax(1).tolist() == [0, 1, 2]


def test_a_names_margin_by_hand():
    words, names, images = (
        unit(normal(40, DIM) + 1),
        unit(normal(2, DIM, seed=1)),
        hidden_things(3, 0)[0],
    )
    found = np.stack(
        name_margins(images.features(), np.array([[2, 0]]), names, ConceptBank.of(words))
    )
    for label, image in enumerate([2, 0]):
        windows = images.features().unit_vectors()[image]
        best = windows[[0, 1 + (windows[1:] @ names[label]).argmax()]]
        cosine, rivals = (best @ names[label]).mean(), np.sort(best @ words.T)[:, -5:].mean()
        np.testing.assert_allclose(found[:, 0, label], [cosine, cosine - rivals], atol=2e-3)


def test_a_name_is_doubted_when_the_others_have_failed():
    priors, settings = np.full(9, 0.9, np.float32), Settings()
    among_right, among_wrong = (
        name_posterior(priors, np.array([0] + [others] * 8, np.float32), settings)[0]
        for others in (4, -4)
    )
    assert among_right > 0.9
    assert among_wrong < 0.2


class Offline(Encoded):
    def __getitem__(self, rows):
        return Offline(super().__getitem__(rows).held)

    def offers(self, view):
        return True

    def views(self, views):
        if any(view.encoder == "patches" for view in views):
            raise DownloadError("no network")
        return super().views(views)


def test_fitting_goes_on_when_the_second_encoder_cannot_be_fetched(caplog):
    alike = Offline.of(Features.of(normal(130, 10, DIM) + 4, LAYOUT))
    model = fitted(task_of(alike[:8], np.eye(8, 2, dtype=bool)), alike[8:])
    assert "without the second encoder" in caplog.text
    assert len(model.views) == 1


def look_alikes(count, seed):
    """Eight kinds, one to a picture, which differ in the whole picture alone."""
    kinds, vectors = np.arange(count) % 8, normal(count, 10, DIM, seed=seed)
    vectors[:, 0] = 0.5 * vectors[:, 0] + 4 * np.eye(8, DIM)[kinds]
    return Encoded.of(Features.of(vectors, LAYOUT)), kinds[:, None] == np.arange(8)


def test_look_alikes_compete_and_none_is_still_an_answer():
    (examples, present), (folder, truth) = look_alikes(24, 0), look_alikes(200, 1)
    model = fitted(task_of(examples, present), folder)
    assert "exclude each other" in " ".join(model.choices)
    assert ((model.predict(folder).scores >= model.cuts) == truth).all(1).mean() > 0.85
    others = normal(100, 10, DIM, seed=2)
    others[:, 0] = 0.5 * others[:, 0] + 4 * np.eye(DIM)[20]
    tagged = model.predict(Encoded.of(Features.of(others, LAYOUT))).scores >= model.cuts
    assert tagged.any(1).mean() < 0.2


def test_an_answer_for_one_label_alone_does_not_hide_that_labels_come_together():
    (examples, present), (folder, _) = look_alikes(24, 0), look_alikes(200, 1)
    statistics = Statistics(folder.features(), Settings())
    present[0, :2] = True
    asked_once = np.where(present, Answer.YES, Answer.UNKNOWN).astype(np.uint8)
    assert softmax_suitability(task_of(examples, present), statistics) > 0.625
    assert softmax_suitability(Task(examples, asked_once), statistics) == 0
    assert softmax_suitability(Task(examples[1:], asked_once[1:]), statistics) > 0.625


def test_the_softmaxs_left_out_scores_are_those_of_a_fit_without_the_example(monkeypatch):
    (examples, present), (folder, _) = look_alikes(24, 0), look_alikes(200, 1)
    monkeypatch.setattr(softmax, "SELF_TRAINING_ROUNDS", 0)
    statistics = Statistics(folder.features(), Settings())
    left_out = fit_softmax(task_of(examples, present), statistics).out_of_fold[0]
    without = fit_softmax(task_of(examples[1:], present[1:]), statistics).scorer
    np.testing.assert_allclose(
        left_out, without.score(without.windows_of(examples.features()[:1])).scores[0], atol=1e-3
    )


@pytest.mark.parametrize(
    ("detail", "size", "count"), [(4, (1360, 800), 8), (2, (500, 500), 4), (3, (100, 900), 3)]
)
def test_tiles_cover_the_picture_and_overlap(detail, size, count):
    views = tile_views(detail, *size, overlap=0.125)
    frames, points = (
        np.array([one.frame for one in views]),
        np.random.default_rng(0).random((500, 1, 2)),
    )
    covering = ((frames[:, :2] <= points) & (points <= frames[:, 2:])).all(-1).sum(1)
    assert (len(views), covering.min(), frames.min(), frames.max()) == (count, 1, 0, 1)
    assert covering.max() > 1
    assert array_to_views(views_to_array(views)) == views


@pytest.mark.parametrize(("noes", "cut_at"), [([1.3], 0.2), ([1.3, 1.0, 0.9], 1.3)])
def test_a_lone_no_below_every_yes_does_not_raise_the_cut(noes, cut_at):
    scores = np.float32([1.4, 2, 3, *noes])[:, None]
    task = task_of(hidden_things(len(scores), 0)[0], scores > 1.35)
    evidence = Evidence(scores, task.present.astype(np.float32), task.absent, normal(100, 1))
    calibration = Calibration(*np.float32([[0.2], [1.5], [0.5]]))
    assert _above_clear_noes(calibration, evidence, task).centre == pytest.approx(cut_at)


def test_only_a_rare_name_with_no_yes_loses_its_low_cut():
    """The labels are rare, common, and rare with an example."""
    usual = np.full((100, 3), -9, np.float32)
    usual[:3] = 0
    usual[:40, 1] = 0
    task = task_of(hidden_things(1, 0)[0], np.array([[False, False, True]]))
    evidence = Evidence(usual[:1], task.present.astype(np.float32), task.absent, usual)
    calibration = Calibration(*np.float32([[0] * 3, [1] * 3, [0.2] * 3]))
    cuts = _wary_of_rare_names(calibration, evidence, task, Settings()).cut
    np.testing.assert_allclose(cuts, [1 / 3, 0.2, 0.2])
