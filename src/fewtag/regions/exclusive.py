"""Softmax regression on whole pictures, for labels that exclude each other and look alike."""

import numpy as np

from fewtag._common.arrays import Floats, sigmoid, unit
from fewtag.core.task import Task
from fewtag.encoders.views import WHOLE
from fewtag.regions.bags import views_to_array
from fewtag.regions.competition import Competition
from fewtag.regions.scorer import Fit, Scorer
from fewtag.regions.settings import Settings
from fewtag.regions.statistics import Statistics
from fewtag.regions.windows import Whitening


def softmax_prior(task: Task, statistics: Statistics) -> float:
    """The weight that it has before any example is held out.

    It suits a task whose examples show one label each, and resemble most of the folder.
    """
    settings, counts = statistics.settings, task.present.sum(1)
    if task.taught.sum() < 2:
        return 0.0
    # An example that is answered for one label alone says nothing of whether it has others.
    telling = counts[(counts > 0) & ((task.weights > 0).sum(1) > 1)]
    apart = 1 - (telling > 1).sum() / max(len(telling), 1) / settings.most_shared_examples
    cosines = unit(statistics.windows.wholes) @ _centred(task, statistics)[counts > 0].T
    # An example may lie in the folder, and says nothing of it by resembling itself.
    nearest = np.median((cosines * (cosines < 0.999)).max(1))
    coverage = np.interp(nearest, settings.softmax_coverage, (0, 1))
    return float(settings.softmax_prior * max(apart, 0) * coverage)


def fit_softmax(task: Task, statistics: Statistics) -> Fit:
    """Ridge regression on one-hot targets gives the logits, and self-training refines it."""
    settings, present = statistics.settings, task.present.astype(np.float32)
    examples, folder = _centred(task, statistics), unit(statistics.windows.wholes)
    competition = _competition(present, settings)
    # A row with no yes teaches only if it says no to every label.
    teaches = (present.sum(1) > 0) | (task.weights.min(1) > 0)
    taught = examples * teaches[:, None]
    identity = np.eye(examples.shape[1], dtype=np.float32)
    scatter = taught.T @ taught + settings.softmax_penalty * identity
    solved = np.linalg.solve(scatter, taught.T)
    probe, leverage = settings.softmax_scale * solved @ present, (taught * solved.T).sum(1)[:, None]
    left_out = (examples @ probe - settings.softmax_scale * leverage * present) / (1 - leverage)

    share = settings.softmax_folder_weight
    inverse = np.linalg.inv(scatter + share * folder.T @ folder)
    before = competition.apply(folder @ probe)
    for _ in range(settings.softmax_rounds):
        likely = sigmoid(competition.apply(folder @ probe)) * task.taught
        probe = settings.softmax_scale * inverse @ (taught.T @ present + share * folder.T @ likely)
    after = competition.apply(folder @ probe)

    plain = Whitening(statistics.whitening.centres[:1], identity[:, :0], identity[0, :0])
    nothing = np.zeros_like(probe.T)
    ones = np.ones((1, len(nothing)), np.float32)
    views = views_to_array((WHOLE,))
    scorer = Scorer(
        views, plain, np.stack([nothing, probe.T]), competition, ones, nothing, 0 * ones[0]
    )
    # Self-training has seen every answer, so the left-out scores only take on its scale.
    stretch = after.std(0) / before.std(0).clip(1e-6)
    return Fit(
        scorer, (competition.apply(left_out) - before.mean(0)) * stretch + after.mean(0), after
    )


def _competition(present: Floats, settings: Settings) -> Competition:
    """At full strength, it gives the log odds of a softmax that has a class for "none"."""
    together = present.T @ present
    fewer = np.minimum.outer(together.diagonal(), together.diagonal())
    rivals = (together < fewer / 2).astype(np.float32)
    return Competition.of(rivals, 1.0, settings.softmax_scale * settings.softmax_none)


def _centred(task: Task, statistics: Statistics) -> Floats:
    """(examples, dim), of unit length."""
    return unit(unit(task.examples.features().whole) - statistics.whitening.centres[0])
