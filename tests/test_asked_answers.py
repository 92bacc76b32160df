"""The model of the asked answers, against other implementations and on made-up features."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.gaussian_process import GaussianProcessClassifier
from sklearn.gaussian_process.kernels import DotProduct
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score, precision_score, recall_score
from test_regions import DIM, THINGS, hidden_things, normal, prepared, task_of

from fewtag._common.arrays import sigmoid
from fewtag.core.task import Names, Task
from fewtag.labels.table import Answer
from fewtag.regions.asking import most_telling
from fewtag.regions.laplace import fit_weights, posterior_covariance
from fewtag.regions.scorer import Scorer


def noisy_answers(count=30):
    features = normal(count, 50).astype(np.float64) / 3
    return features, features[:, 0] + normal(count, seed=1) / 3 > 0


def test_the_weights_are_those_of_penalised_logistic_regression():
    features, yes = noisy_answers()
    oracle = LogisticRegression(C=1, fit_intercept=False, tol=1e-8).fit(features, yes)
    np.testing.assert_allclose(
        fit_weights(features, np.zeros(30), yes)[0], oracle.coef_[0], atol=1e-3
    )


def test_held_out_log_odds_are_close_to_a_fit_without_that_answer():
    features, yes = noisy_answers()
    prior = normal(30, seed=2)
    _, held_out = fit_weights(features, prior, yes)
    for row, others in enumerate(~np.eye(30, dtype=bool)):
        weights, _ = fit_weights(features[others], prior[others], yes[others])
        assert held_out[row] == pytest.approx(prior[row] + features[row] @ weights, abs=0.05)


def test_a_prior_that_is_sure_and_wrong_is_overturned():
    weights, _ = fit_weights(np.full((20, 1), 3.0), np.full(20, -25.0), np.ones(20, bool))
    assert -25 + 3 * weights[0] > 0


def test_the_posterior_variance_against_scikit_learn():
    features, yes = noisy_answers(40)
    kernel = DotProduct(sigma_0=0, sigma_0_bounds="fixed")
    oracle = GaussianProcessClassifier(kernel, optimizer=None).fit(features[:30], yes[:30])
    chances = sigmoid(features @ fit_weights(features[:30], np.zeros(30), yes[:30])[0])
    covariance = posterior_covariance(features @ features.T, np.arange(40) < 30, chances)
    solved = np.linalg.solve(
        oracle.base_estimator_.L_,
        oracle.base_estimator_.W_sr_[:, None] * (features[:30] @ features[30:].T),
    )
    wanted = (features[30:] ** 2).sum(1) - (solved**2).sum(0)
    np.testing.assert_allclose(covariance.diagonal()[30:], wanted, atol=1e-3)


def test_questions_go_to_each_crowd_of_doubtful_pictures_before_any_gets_a_second():
    crowds = np.repeat([0, 1, 2, 3], [1, 4, 5, 6])
    kernel = 20.0 * (crowds[:, None] == crowds)
    order = list(most_telling(kernel, np.full(16, 0.5), np.zeros(16, bool)))
    assert crowds[order[:3]].tolist() == [3, 2, 1]
    assert sorted(order) == list(range(16))


def after_questions(names, rounds):
    """Returns the method, the last task, and the model before each round and after the last."""
    folder, truth, _ = hidden_things(300, 1)
    method, ready = prepared(folder)
    asked, models = np.zeros_like(truth), []
    for count in (*rounds, 0):
        rows = np.flatnonzero(asked.any(1))
        answers = np.where(asked, np.where(truth, Answer.YES, Answer.NO), Answer.UNKNOWN)
        task = Task(folder[rows], answers[rows].astype(np.uint8), names, asked=asked[rows])
        models.append(method.fit(task, ready))
        questions = models[-1].ask(folder, ~asked, count)
        assert len(set(questions)) == count
        for picture, label in questions:
            assert not asked[picture, label]
            asked[picture, label] = True
    return method, task, models


@pytest.fixture(scope="module")
def taught():
    """Its names point mostly elsewhere."""
    vague = 0.25 * THINGS + np.eye(DIM, dtype=np.float32)[10:13]
    return after_questions(Names(vague, np.full(3, 0.9, np.float32)), [15, 15, 30, 30])


def test_answers_mend_a_poor_name_and_do_not_promise_too_much(taught):
    *_, models = taught
    pictures, truth, _ = hidden_things(500, 2)
    first, last = (
        model.predict(pictures).scores >= model.cuts for model in (models[0], models[-1])
    )
    assert f1_score(truth, first, average="macro") < 0.6
    assert f1_score(truth, last, average="macro") > 0.75
    stated = np.mean([(check.precision, check.recall) for check in models[-1].checks], 0)
    real = [metric(truth, last, average="macro") for metric in (precision_score, recall_score)]
    # Where the name misleads, the estimates are cautious.
    np.testing.assert_array_less(stated, np.add(real, 0.05))
    np.testing.assert_array_less(np.subtract(real, 0.2), stated)


def test_a_stored_model_scores_and_asks_as_before(taught):
    method, _, models = taught
    pictures, truth, _ = hidden_things(60, 2)
    restored = method.restore(models[-1].state(), models[-1].checks)
    together = models[-1].predict(pictures).scores
    np.testing.assert_allclose(restored.predict(pictures[7:8]).scores[0], together[7], atol=1e-5)
    free = np.ones_like(truth)
    assert restored.ask(pictures, free, 9) == models[-1].ask(pictures, free, 9)


def test_what_a_folder_remembers_of_earlier_fits_changes_nothing(taught):
    method, task, models = taught
    folder = hidden_things(300, 1)[0]
    afresh = method.fit(task, prepared(folder)[1]).predict(folder).scores
    np.testing.assert_allclose(afresh, models[-1].predict(folder).scores, atol=1e-4)


def test_what_pictures_remember_of_earlier_models_changes_nothing(taught):
    *_, models = taught
    other_names = Names(THINGS, np.full(3, 0.9, np.float32))
    *_, with_other_probes = after_questions(other_names, [15])
    met_before = hidden_things(60, 2)[0]
    for model in [*models, *with_other_probes, *models]:
        again = model.predict(met_before)
        afresh = model.predict(hidden_things(60, 2)[0])
        np.testing.assert_array_equal(again.scores, afresh.scores)
        np.testing.assert_array_equal(again.boxes, afresh.boxes)


def test_an_answer_about_a_named_label_needs_no_new_look_at_the_pictures(taught, monkeypatch):
    *_, models = taught
    pictures = hidden_things(60, 2)[0]
    before = models[-2].predict(pictures).scores
    monkeypatch.delattr(Scorer, "windows_of")
    assert np.abs(models[-1].predict(pictures).scores - before).max() > 0.01


def test_pictures_too_many_for_one_summary_are_fitted_and_scored_alike(taught, monkeypatch):
    method, task, models = taught
    folder = hidden_things(300, 1)[0]
    monkeypatch.setattr("fewtag.regions.summary._MOST_NUMBERS", 3 * DIM * 70)
    in_parts = method.fit(task, prepared(folder)[1]).predict(folder)
    monkeypatch.undo()
    at_once = models[-1].predict(folder)
    np.testing.assert_allclose(in_parts.scores, at_once.scores, atol=1e-4)
    np.testing.assert_allclose(in_parts.boxes, at_once.boxes, atol=1e-4)


def test_every_picture_is_asked_about_once_when_there_are_too_few(taught):
    *_, models = taught
    pictures, truth, _ = hidden_things(130, 2)
    assert sorted(models[-1].ask(pictures, np.ones_like(truth), 999)) == list(np.ndindex(130, 3))


def test_planted_mistakes_are_the_worst_suspects():
    (examples, present, _), (folder, *_) = hidden_things(80, 0), hidden_things(200, 1)
    method, ready = prepared(folder)
    wrong = [(np.flatnonzero(present[:, 0])[0], 0), (np.flatnonzero(~present[:, 1])[0], 1)]
    for cell in wrong:
        present[cell] = ~present[cell]
    task = task_of(examples, present)
    for asked in (None, np.ones_like(present)):
        checks = method.fit(replace(task, asked=asked), ready).checks
        assert [(checks[label].suspects[0].example, label) for label in (0, 1)] == wrong
