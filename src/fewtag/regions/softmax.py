"""Softmax regression on whole pictures, for labels that exclude each other and look alike."""

import numpy as np

from fewtag._common.arrays import Floats, sigmoid, unit
from fewtag.core.task import Task
from fewtag.encoders.views import WHOLE
from fewtag.regions.bags import views_to_array
from fewtag.regions.competition import Competition
from fewtag.regions.scorer import Scorer, ScorerFit
from fewtag.regions.settings import Settings
from fewtag.regions.statistics import Statistics

SELF_TRAINING_ROUNDS = 3
_SAME_PICTURE = 0.999


def softmax_suitability(task: Task, statistics: Statistics) -> float:
    """Return, from 0 to 1, how far the examples show one label each and resemble the folder."""
    settings = statistics.settings
    if (task.present & task.volunteered).any(0).sum() < 2:
        return 0.0
    yeses = task.present.sum(1)
    # An example that is answered for one label alone says nothing of whether it has others.
    is_telling = (yeses > 0) & ((task.weights > 0).sum(1) > 1)
    with_several = (yeses[is_telling] > 1).sum() / max(is_telling.sum(), 1)
    exclusiveness = max(1 - with_several / settings.most_shared_examples, 0)

    cosines = unit(statistics.windows.wholes) @ _centred_examples(task, statistics)[yeses > 0].T
    # An example may lie in the folder, and says nothing of it by resembling itself.
    cosines[cosines > _SAME_PICTURE] = 0
    coverage = np.interp(np.median(cosines.max(1)), settings.softmax_coverage, (0, 1))
    return float(exclusiveness * coverage)


def fit_softmax(task: Task, statistics: Statistics) -> ScorerFit:
    """Return a scorer whose logits come from ridge regression on one-hot targets."""
    settings = statistics.settings
    present = task.present.astype(np.float32)
    competition = _competition(present, settings)
    examples = _centred_examples(task, statistics)
    folder = unit(statistics.windows.wholes)
    dim = examples.shape[1]

    # A row with no yes teaches only if it says no to every label.
    teaches = np.asarray(task.present.any(1) | (task.weights > 0).all(1))
    inputs = np.where(teaches[:, None], examples, 0)
    targets = settings.softmax_scale * present
    scatter = inputs.T @ inputs + settings.softmax_penalty * np.eye(dim, dtype=np.float32)
    solved = np.linalg.solve(scatter, inputs.T)
    directions = solved @ targets
    # Ridge regression has a closed form for leaving one example out.
    leverage = (inputs * solved.T).sum(1, keepdims=True)
    left_out = competition.apply((examples @ directions - leverage * targets) / (1 - leverage))
    before = competition.apply(folder @ directions)

    # Self-training: the folder joins in, with the model's own chances as its targets.
    weight = settings.softmax_folder_weight
    inverse = np.linalg.inv(scatter + weight * folder.T @ folder)
    after = before
    for _ in range(SELF_TRAINING_ROUNDS):
        guesses = np.where(task.taught, settings.softmax_scale * sigmoid(after), 0)
        directions = inverse @ (inputs.T @ targets + weight * folder.T @ guesses)
        after = competition.apply(folder @ directions)

    labels = present.shape[1]
    scorer = Scorer(
        view_table=views_to_array((WHOLE,)),
        centres=statistics.centres[:1],
        discounted=np.zeros((dim, 0), np.float32),
        probe=np.stack([np.zeros_like(directions.T), directions.T]),
        competition=competition,
        scale_weights=np.ones((1, labels), np.float32),
        offsets=np.zeros(labels, np.float32),
    )
    # Self-training has seen every answer, so the left-out scores only take on its scale.
    stretch = after.std(0) / before.std(0).clip(1e-6)
    out_of_fold = (left_out - before.mean(0)) * stretch + after.mean(0)
    return ScorerFit(scorer, out_of_fold, after)


def _competition(present: Floats, settings: Settings) -> Competition:
    """Return a competition that gives the log odds of a softmax with a class for "none"."""
    together = present.T @ present
    fewer_shots = np.minimum.outer(together.diagonal(), together.diagonal())
    mostly_apart = together < fewer_shots / 2
    return Competition.of(mostly_apart, 1.0, settings.softmax_scale * settings.softmax_none)


def _centred_examples(task: Task, statistics: Statistics) -> Floats:
    """Return the whole examples (examples, dim), centred and of unit length."""
    return unit(unit(task.examples.features().whole) - statistics.centres[0])
