"""Test 3: does a classifier of unseen classes gain from synthesised examples?"""

from dataclasses import dataclass
from functools import partial
from itertools import product

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from fewtag._common.errors import FewtagError
from fewtag._common.progress import Progress, track
from fewtag.labels.table import LabelTable
from fewtag.papers.laso.data import Figure, Grid, Subject
from fewtag.papers.laso.views import encode_views
from fewtag.papers.methods.laso import apply_classifier, fit_classifier, random_pairs, synthesise
from fewtag.papers.methods.linear import Labelled
from fewtag.papers.methods.set_operations import analytic
from fewtag.papers.metrics import mean_average_precision, mean_interval

SHOTS = (1, 5)
PLAIN = "no augmentation"
_RATES = (0.01, 0.03, 0.1, 0.3, 1.0, 3.0)
_SHARES = (0.25, 0.6)
_SETS_TO_TUNE_ON = 4
_MOST_TUNING_QUERIES = 5_000


@dataclass(frozen=True)
class _Trial:
    """One support set: its rows (supports,) and what each augmentation adds to it."""

    rows: Tensor
    real: Labelled
    made: dict[str, Labelled | None]


@torch.no_grad()
def few_shot(subject: Subject, sets: int, views: int, progress: Progress) -> tuple[Grid, Grid]:
    """Per-class mAP over `sets` support sets, and each row's gain over no augmentation.

    Every augmentation gets its own learning rate and share, chosen on the other training images.
    """
    if "unseen" not in subject.train.tables:
        raise FewtagError("The few-shot test needs unseen classes, and this split has none.")
    table, truth = subject.train.tables["unseen"], subject.test.labels("unseen")
    randoms = [np.random.default_rng([subject.seed, index]) for index in range(sets)]
    supports = [support_sets(table, SHOTS, random) for random in randoms]
    used = sorted({row for by_shots in supports for row in by_shots[-1]})
    encoded = encode_views(
        [table.rows[row].image for row in used], views, subject.encoder, progress
    )
    viewed = dict(zip(used, subject.laso.embed(encoded), strict=True))
    draws = {
        "all": torch.arange(len(truth)),
        "balanced": balanced_draw(truth, torch.Generator().manual_seed(subject.seed)),
    }

    figures: Grid = {}
    gains: Grid = {}
    for at, shots in enumerate(SHOTS):
        trials = [
            _trial(subject, by_shots[at], viewed, seed) for seed, by_shots in enumerate(supports)
        ]
        scores = {}
        for row in track(list(trials[0].made), f"Testing at {shots}-shot", progress):
            setting = _tuned(subject, trials[:_SETS_TO_TUNE_ON], row)
            scores[row] = [
                _scores(subject, one, row, setting, subject.test.vectors) for one in trials
            ]
        for draw, images in draws.items():
            column, wanted = f"{shots}-shot, {draw}", truth[images]
            values = {
                row: 100
                * torch.cat([mean_average_precision(one[images], wanted) for one in scores[row]])
                for row in scores
            }
            for row, each in values.items():
                figures.setdefault(row, {})[column] = Figure(*mean_interval(each))
                if row != PLAIN:
                    gains.setdefault(row, {})[column] = Figure(*mean_interval(each - values[PLAIN]))
            chance = 100 * float(wanted[:, wanted.any(0)].mean())
            figures.setdefault("chance", {})[column] = Figure(chance)
    return figures, gains


def support_sets(
    table: LabelTable, shots: tuple[int, ...], random: np.random.Generator
) -> list[list[int]]:
    """Rows in which each label is topped up to each number of shots in turn.

    An image counts for every label it shows. Images that overfill the fewest labels go first.
    """
    present: NDArray[np.bool_] = table.present
    if (rarest := present.sum(0)).min() < max(shots):
        raise FewtagError(
            f"{table.labels[int(rarest.argmin())]!r} has {rarest.min()} training images, and "
            f"{max(shots)}-shot needs {max(shots)}. Use a split without it."
        )
    chosen: list[int] = []
    sets = []
    for wanted in shots:
        for label in random.permutation(len(table.labels)):
            while (counts := present[chosen].sum(0))[label] < wanted:
                free = random.permutation(np.setdiff1d(np.flatnonzero(present[:, label]), chosen))
                chosen.append(int(free[present[free][:, counts >= wanted].sum(1).argmin()]))
        sets.append(list(chosen))
    return sets


def balanced_draw(truth: Tensor, generator: torch.Generator) -> Tensor:
    """(queries,): equally many draws from the images of each class of `truth` (images, classes)."""
    shown = truth[:, truth.any(0)]
    each = max(int(shown.sum(0).mean()), 1)
    return torch.multinomial(shown.T, each, replacement=True, generator=generator).flatten()


def _trial(subject: Subject, support: list[int], viewed: dict[int, Tensor], seed: int) -> _Trial:
    rows = torch.tensor(support)
    targets = subject.train.labels("unseen")[rows]
    real = Labelled(subject.train.vectors[rows], targets, torch.ones_like(targets))
    made: dict[str, Labelled | None] = {PLAIN: None}
    views = torch.stack([viewed[row] for row in support])
    if views.shape[1]:
        copies = real[torch.arange(len(real)).repeat_interleave(views.shape[1])]
        made["flips and crops"] = Labelled(views.flatten(0, 1), copies.targets, copies.weights)
    made["mixUp"] = mix_up(real, torch.Generator().manual_seed(seed))
    for operation in ("intersection", "union"):
        for kind, operate in (("analytic", analytic), ("learned", subject.laso.operate)):
            generator = torch.Generator().manual_seed(seed)
            made[f"{kind} {operation}"] = synthesise(
                real, operation, partial(operate, operation), generator
            )
    return _Trial(rows, real, made)


def mix_up(real: Labelled, generator: torch.Generator) -> Labelled:
    """Random pairs, with vectors and labels blended in one uniformly drawn proportion."""
    first, second = (real[rows] for rows in random_pairs(len(real), generator))
    blend = torch.rand(len(first), 1, generator=generator)
    vectors = first.vectors.lerp(second.vectors, blend)
    return Labelled(vectors, first.targets.lerp(second.targets, blend), first.weights)


def _scores(
    subject: Subject, trial: _Trial, row: str, setting: tuple[float, float], queries: Tensor
) -> Tensor:
    """(queries, classes), with the learning rate and share of `setting`."""
    generator = torch.Generator().manual_seed(subject.seed)
    centre = subject.train.vectors.mean(0)
    state = fit_classifier(trial.real, trial.made[row], centre, *setting, generator)
    return apply_classifier(state, queries)


def _tuned(subject: Subject, trials: list[_Trial], row: str) -> tuple[float, float]:
    labels = subject.train.labels("unseen")
    spread = torch.arange(0, len(labels), len(labels) // _MOST_TUNING_QUERIES + 1)

    def quality(setting: tuple[float, float]) -> float:
        total = 0.0
        for trial in trials:
            others = spread[~torch.isin(spread, trial.rows)]
            scores = _scores(subject, trial, row, setting, subject.train.vectors[others])
            total += float(mean_average_precision(scores, labels[others]))
        return total

    return max(product(_RATES, (0.0,) if row == PLAIN else _SHARES), key=quality)
