"""LaSO's first two tests: do synthesised vectors carry the label sets that they should?"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, normalize

from fewtag.papers.laso.data import Classes, EmbeddedImages, LasoExperiment
from fewtag.papers.laso.results import Estimate, EstimateTable, chance_map
from fewtag.papers.methods.set_operations import RULES, Operation, analytic
from fewtag.papers.metrics import bootstrap_weights, per_class_map

_RESAMPLES = 100
_TOP_K = (1, 3, 5)
_PAIRS_PER_BLOCK = 256
_L2_PENALTY = 1e-2


@dataclass(frozen=True)
class _OperationOnPairs:
    """One operation on pairs of test images.

    input_rows: (pairs, 2). labels: (pairs, classes), the operation on the two label sets.
    vectors: (pairs, dim) for each way to do the operation, and for two baselines.
    """

    operation: Operation
    input_rows: Tensor
    labels: Tensor
    vectors: dict[str, Tensor]


@torch.no_grad()
def classification(experiment: LasoExperiment, n_pairs: int) -> EstimateTable:
    """Return a classifier's per-class mAP on synthesised vectors, against their label sets."""
    generator = torch.Generator().manual_seed(experiment.seed)
    weights = bootstrap_weights(n_pairs, _RESAMPLES, generator)
    table: EstimateTable = {}
    for classes in experiment.test.tables:
        classify: Callable[[Tensor], Tensor] = experiment.laso.classifier
        if classes == "unseen":
            classify = _fit_unseen_classifier(experiment.train)
        for result in _operate_on_pairs(experiment, classes, n_pairs):
            column = f"{classes} {result.operation}"
            for row, vectors in result.vectors.items():
                maps = per_class_map(classify(vectors), result.labels, weights)
                table.setdefault(row, {})[column] = Estimate.from_bootstrap(maps)
            table.setdefault("chance", {})[column] = chance_map(result.labels)
    return table


@torch.no_grad()
def retrieval(experiment: LasoExperiment, n_pairs: int) -> EstimateTable:
    """Return the best label-set IoU among the real images nearest to a synthesised vector."""
    gallery = normalize(experiment.test.vectors, dim=-1)
    generator = torch.Generator().manual_seed(experiment.seed)
    table: EstimateTable = {}
    for classes in experiment.test.tables:
        gallery_labels = experiment.test.labels(classes)
        for result in _operate_on_pairs(experiment, classes, n_pairs):
            has_labels = result.labels.any(1)  # The IoU with an empty set says nothing.
            if has_labels.sum() < 2:
                continue
            retrieved = _retrieve(result, gallery, generator)
            weights = bootstrap_weights(int(has_labels.sum()), _RESAMPLES, generator)
            for way, images in retrieved.items():
                retrieved_labels = gallery_labels[images[has_labels]]
                ious = label_iou(retrieved_labels, result.labels[has_labels, None])
                row = table.setdefault(f"{result.operation}, {way}", {})
                for k in _TOP_K:
                    best_ious = ious[:, :k].amax(1)
                    means = weights @ best_ious / weights.sum(1)
                    row[f"{classes} top {k}"] = Estimate.from_bootstrap(means)
    return table


@torch.no_grad()
def asymmetry(experiment: LasoExperiment, n_pairs: int) -> EstimateTable:
    """Return how far a learned result moves when its inputs swap, as a share of its length."""
    first_rows, second_rows = experiment.test.pairs("seen", n_pairs, experiment.seed)
    x = experiment.test.vectors[first_rows]
    y = experiment.test.vectors[second_rows]
    table: EstimateTable = {}
    for operation in ("intersection", "union"):
        result = experiment.laso.operate(operation, x, y)
        swapped = experiment.laso.operate(operation, y, x)
        changes = (result - swapped).norm(dim=1) / result.norm(dim=1).clamp_min(1e-9)
        table[operation] = {
            "mean": Estimate(100 * float(changes.mean())),
            "95th percentile": Estimate(100 * float(changes.quantile(0.95))),
        }
    return table


def nearest_images(vectors: Tensor, gallery: Tensor, excluded_rows: Tensor) -> Tensor:
    """Return the rows (pairs, up to 5) of `gallery` that are nearest to `vectors`, best first.

    vectors: (pairs, dim). gallery: (images, dim), of length 1. excluded_rows: (pairs, 2).
    """
    k = min(max(_TOP_K), len(gallery) - 2)
    nearest = []
    for start in range(0, len(vectors), _PAIRS_PER_BLOCK):
        block = slice(start, start + _PAIRS_PER_BLOCK)
        similarities = vectors[block] @ gallery.T
        similarities = similarities.scatter(1, excluded_rows[block], -torch.inf)
        nearest.append(similarities.topk(k).indices)
    return torch.cat(nearest)


def label_iou(first: Tensor, second: Tensor) -> Tensor:
    """Return the intersection over union (...) of two label sets (..., classes)."""
    intersection = torch.minimum(first, second).sum(-1)
    union = torch.maximum(first, second).sum(-1)
    return intersection / union


def _operate_on_pairs(
    experiment: LasoExperiment, classes: Classes, n_pairs: int
) -> Iterator[_OperationOnPairs]:
    """Yield each operation on the same pairs, unless it leaves every pair without a label."""
    first_rows, second_rows = experiment.test.pairs(classes, n_pairs, experiment.seed)
    input_rows = torch.stack([first_rows, second_rows], 1)
    x = experiment.test.vectors[first_rows]
    y = experiment.test.vectors[second_rows]
    image_labels = experiment.test.labels(classes)
    for operation, rule in RULES.items():
        labels = rule(image_labels[first_rows], image_labels[second_rows])
        if not labels.any():
            continue
        vectors = {
            "learned": experiment.laso.operate(operation, x, y),
            "analytic": analytic(operation, x, y),
            "first argument": x,
            "mean of both": (x + y) / 2,
        }
        yield _OperationOnPairs(operation, input_rows, labels, vectors)


def _retrieve(
    result: _OperationOnPairs, gallery: Tensor, generator: torch.Generator
) -> dict[str, Tensor]:
    """Return the gallery's rows (pairs, k) that each way finds, and as many by chance."""
    retrieved = {}
    for way, vectors in result.vectors.items():
        retrieved[way] = nearest_images(vectors, gallery, result.input_rows)
    shape = retrieved["learned"].shape
    retrieved["chance"] = torch.randint(len(gallery), shape, generator=generator)
    return retrieved


def _fit_unseen_classifier(train: EmbeddedImages) -> Callable[[Tensor], Tensor]:
    """Return a logistic regression on real images, from (images, dim) to (images, classes)."""
    labels = train.labels("unseen")
    n_classes = labels.shape[1]
    centre = train.vectors.mean(0)
    centred = train.vectors - centre
    weights = torch.zeros(centred.shape[1], n_classes, requires_grad=True)
    biases = labels.mean(0).logit(eps=1e-4).requires_grad_()
    optimiser = torch.optim.LBFGS([weights, biases], max_iter=100, line_search_fn="strong_wolfe")

    def objective() -> Tensor:
        optimiser.zero_grad()
        mean_entropy = binary_cross_entropy_with_logits(centred @ weights + biases, labels)
        loss = mean_entropy * n_classes + _L2_PENALTY * weights.square().sum()
        loss.backward()
        return loss

    def classify(vectors: Tensor) -> Tensor:
        return (vectors - centre) @ weights + biases

    optimiser.step(objective)
    return classify
