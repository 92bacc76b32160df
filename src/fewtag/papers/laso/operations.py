"""Tests 1 and 2: do synthesised vectors carry the label sets they should?"""

from collections.abc import Callable, Iterator

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, normalize

from fewtag.papers.laso.data import Classes, Figure, Grid, Subject
from fewtag.papers.methods.set_operations import RULES, Operation, analytic
from fewtag.papers.metrics import mean_average_precision, resample_weights

_RESAMPLES = 100
_DEPTHS = (1, 3, 5)
_PAIRS_AT_ONCE = 256
_PENALTY = 1e-2


@torch.no_grad()
def classification(subject: Subject, pairs: int) -> Grid:
    """Per-class mAP of a classifier on synthesised vectors, against the operation's labels."""
    grid: Grid = {}
    for classes in subject.test.tables:
        classify = subject.laso.classifier if classes == "seen" else _unseen_classifier(subject)
        weights = resample_weights(pairs, _RESAMPLES, torch.Generator().manual_seed(subject.seed))
        for operation, _, wanted, answers in _cases(subject, classes, pairs):
            column = f"{classes} {operation}"
            for row, vectors in answers.items():
                values = mean_average_precision(classify(vectors), wanted, weights)
                grid.setdefault(row, {})[column] = Figure.of(values[0], values[1:])
            chance = wanted[:, wanted.any(0)].mean()
            grid.setdefault("chance", {})[column] = Figure(100 * float(chance))
    return grid


@torch.no_grad()
def retrieval(subject: Subject, pairs: int) -> Grid:
    """The best label-set IoU among the real images nearest to a synthesised vector."""
    grid: Grid = {}
    gallery = normalize(subject.test.vectors, dim=-1)
    generator = torch.Generator().manual_seed(subject.seed)
    for classes in subject.test.tables:
        labels = subject.test.labels(classes)
        for operation, inputs, wanted, answers in _cases(subject, classes, pairs):
            asked = wanted.any(1)  # The IoU with an empty set says nothing.
            if asked.sum() < 2:
                continue
            found = {row: nearest_images(answers[row], gallery, inputs) for row in answers}
            found["chance"] = torch.randint(
                len(gallery), found["learned"].shape, generator=generator
            )
            weights = resample_weights(int(asked.sum()), _RESAMPLES, generator)
            for row, images in found.items():
                overlaps = overlap(labels[images[asked]], wanted[asked, None])
                for depth in _DEPTHS:
                    means = weights @ overlaps[:, :depth].amax(1) / weights.sum(1)
                    figure = Figure.of(means[0], means[1:])
                    grid.setdefault(f"{operation}, {row}", {})[f"{classes} top {depth}"] = figure
    return grid


@torch.no_grad()
def asymmetry(subject: Subject, pairs: int) -> Grid:
    """How far an operation's result moves when its inputs swap, as a share of its length."""
    first, second = (
        subject.test.vectors[at] for at in subject.test.pairs("seen", pairs, subject.seed)
    )
    grid: Grid = {}
    for operation in ("intersection", "union"):
        one, other = (
            subject.laso.operate(operation, *two) for two in ((first, second), (second, first))
        )
        errors = (one - other).norm(dim=1) / one.norm(dim=1).clamp_min(1e-9)
        grid[operation] = {
            "mean": Figure(100 * float(errors.mean())),
            "95th percentile": Figure(100 * float(errors.quantile(0.95))),
        }
    return grid


def nearest_images(vectors: Tensor, gallery: Tensor, inputs: Tensor) -> Tensor:
    """(pairs, depth): the nearest rows of the unit `gallery`, other than `inputs` (pairs, 2)."""
    parts = zip(vectors.split(_PAIRS_AT_ONCE), inputs.split(_PAIRS_AT_ONCE), strict=True)
    depth = min(max(_DEPTHS), len(gallery) - 2)
    return torch.cat(
        [(part @ gallery.T).scatter(1, own, -torch.inf).topk(depth).indices for part, own in parts]
    )


def overlap(first: Tensor, second: Tensor) -> Tensor:
    """Intersection over union of label sets: (..., classes) twice, to (...)."""
    return first.minimum(second).sum(-1) / first.maximum(second).sum(-1)


def _cases(
    subject: Subject, classes: Classes, pairs: int
) -> Iterator[tuple[Operation, Tensor, Tensor, dict[str, Tensor]]]:
    """Each operation, its inputs (pairs, 2), labels (pairs, classes) and answers (pairs, dim)."""
    first, second = subject.test.pairs(classes, pairs, subject.seed)
    x, y = subject.test.vectors[first], subject.test.vectors[second]
    labels = subject.test.labels(classes)
    for operation, rule in RULES.items():
        answers = {
            "learned": subject.laso.operate(operation, x, y),
            "analytic": analytic(operation, x, y),
            "first argument": x,
            "mean of both": (x + y) / 2,
        }
        if (wanted := rule(labels[first], labels[second])).any():
            yield operation, torch.stack([first, second], 1), wanted, answers


def _unseen_classifier(subject: Subject) -> Callable[[Tensor], Tensor]:
    """Logistic regression on the real training images: (images, dim) to (images, classes)."""
    vectors, labels = subject.train.vectors, subject.train.labels("unseen")
    centre = vectors.mean(0)
    centred = vectors - centre
    weights = torch.zeros(vectors.shape[1], labels.shape[1], requires_grad=True)
    biases = labels.mean(0).logit(eps=1e-4).requires_grad_()
    optimiser = torch.optim.LBFGS([weights, biases], max_iter=100, line_search_fn="strong_wolfe")

    def objective() -> Tensor:
        optimiser.zero_grad()
        entropy = binary_cross_entropy_with_logits(centred @ weights + biases, labels)
        loss = entropy * labels.shape[1] + _PENALTY * weights.square().sum()
        loss.backward()
        return loss

    optimiser.step(objective)
    return lambda images: (images - centre) @ weights + biases
