"""Label-set operations networks (Alfassy et al. 2019)."""

import math
from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, linear, mse_loss, normalize

from fewtag.core.method import Space
from fewtag.papers.methods.episodic import Batch, EpisodicMethod, Support
from fewtag.papers.methods.fitted import State
from fewtag.papers.methods.linear import Labelled, fit_linear
from fewtag.papers.methods.set_operations import RULES, Operation, OperationNetwork

SYNTHESISED = 256
# Chosen on training images, like the benchmark's.
_RATE = 0.3
_SYNTHESISED_SHARE = 0.25


class Laso(EpisodicMethod):
    """Enlarges the examples with the unions of pairs of them. Scores are logits."""

    on_pairs = True
    mean: Tensor
    signed: Tensor

    def __init__(self, space: Space) -> None:
        super().__init__(space)
        self.projection = None
        self.register_buffer("mean", torch.zeros(space.dim))
        self.register_buffer("signed", torch.tensor(True))
        self.classifier = nn.Linear(space.dim, max(space.classes, 1))
        # Most classes are absent, and the biases would take thousands of steps to learn that.
        nn.init.constant_(self.classifier.bias, -math.log(space.classes + 1) - 1)
        self.networks = nn.ModuleDict({name: OperationNetwork(name, space.dim) for name in RULES})

    def start_from(self, vectors: Tensor) -> None:
        self.mean.copy_(normalize(vectors, dim=-1).mean(0))
        self.signed.fill_(bool((vectors < 0).any()))

    def embed(self, vectors: Tensor) -> Tensor:
        """(..., dim), with entries of about 1. Signed features are centred, so zero is "absent"."""
        centred = normalize(vectors, dim=-1) - self.mean * self.signed
        return normalize(centred, dim=-1) * self.space.dim**0.5

    def operate(
        self,
        operation: Operation,
        first: Tensor,
        second: Tensor,
        generator: torch.Generator | None = None,
    ) -> Tensor:
        """A learned operation on two of (pairs, dim). Its result is as signed as the features."""
        result = self.networks[operation](first, second, generator)
        return torch.where(self.signed, result, result.relu())

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        """The four scalar terms. Pair i is support image i and query image i."""
        x, y = batch.support.flatten(0, 1), batch.query.flatten(0, 1)
        of_x, of_y = (part.flatten(0, 1) for part in batch.classes.chunk(2, 1))
        real = _entropy(self.classifier(x), of_x) + _entropy(self.classifier(y), of_y)
        if batch.warming_up:
            return {"classifier": real}
        operate = partial(self.operate, generator=batch.generator)
        # Both orders in one pass: [0] is the operation on (x, y), and [1] on (y, x).
        made = {
            name: operate(name, torch.cat([x, y]), torch.cat([y, x])).chunk(2) for name in RULES
        }
        fixed = (self.classifier.weight.detach(), self.classifier.bias.detach())
        entropies = [
            _entropy(linear(made[name][0], *fixed), RULES[name](of_x, of_y)) for name in RULES
        ]
        shared = made["intersection"][0]
        again_x, again_y = operate(
            "union", torch.cat(made["subtraction"]), shared.repeat(2, 1)
        ).chunk(2)
        return {
            "classifier": real,
            "operations": torch.stack(entropies).sum(),
            "symmetry": mse_loss(shared, made["intersection"][1])
            + mse_loss(made["union"][0], made["union"][1]),
            "mode_collapse": mse_loss(again_x, x) + mse_loss(again_y, y),
        }

    def loss(self, batch: Batch) -> Tensor:
        return torch.stack(list(self.losses(batch).values())).sum()

    @torch.no_grad()
    def learn(self, support: Support) -> State:
        generator = torch.Generator().manual_seed(0)
        real = Labelled(support.vectors, support.present, support.present + support.absent)
        made = synthesise(real, "union", partial(self.operate, "union"), generator)
        centre = (support.background.mean(0) + real.vectors.mean(0)) / 2
        return fit_classifier(real, made, centre, _RATE, _SYNTHESISED_SHARE, generator)

    def score(self, state: State, vectors: Tensor) -> Tensor:
        return apply_classifier(state, vectors)


def synthesise(
    real: Labelled,
    operation: Operation,
    combine: Callable[[Tensor, Tensor], Tensor],
    generator: torch.Generator,
) -> Labelled:
    """`combine` random pairs of `real`, and label the results by `operation`."""
    first, second = (real[rows] for rows in random_pairs(len(real), generator))
    targets = RULES[operation](first.targets, second.targets)
    # A yes that is carried over is certain; a no is only as certain as the weaker answer.
    weights = torch.maximum(targets, first.weights.minimum(second.weights))
    return Labelled(combine(first.vectors, second.vectors), targets, weights)


def random_pairs(count: int, generator: torch.Generator) -> tuple[Tensor, Tensor]:
    """Two of (pairs,): indices below `count`, different where they can be."""
    pairs = min(SYNTHESISED, count * count)
    first = torch.randperm(max(pairs, count), generator=generator)[:pairs] % count
    return first, (first + torch.randint(1, max(count, 2), (pairs,), generator=generator)) % count


def fit_classifier(
    real: Labelled,
    made: Labelled | None,
    centre: Tensor,
    rate: float,
    share: float,
    generator: torch.Generator,
) -> State:
    """A linear classifier of directions from `centre` (dim,), the usual image."""

    def directions(source: Labelled) -> Labelled:
        return Labelled(normalize(source.vectors - centre, dim=-1), source.targets, source.weights)

    weights, biases = fit_linear(
        directions(real), made and directions(made), rate, share, generator
    )
    return {"centre": centre, "weights": weights, "biases": biases}


def apply_classifier(state: State, vectors: Tensor) -> Tensor:
    """(images, dim) to logits (images, labels)."""
    return normalize(vectors - state["centre"], dim=-1) @ state["weights"] + state["biases"]


def _entropy(logits: Tensor, labels: Tensor) -> Tensor:
    """Summed over classes and averaged over images; both are (images, classes)."""
    return binary_cross_entropy_with_logits(logits, labels, reduction="none").sum(-1).mean()
