"""Synthesising new labelled vectors from pairs of real ones."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from fewtag.papers.methods.set_operations import RULES, Operation

_MAX_PAIRS = 256


@dataclass(frozen=True)
class LabelledVectors:
    """Examples for a classifier.

    vectors: (examples, dim). targets: (examples, labels), from 0 to 1.
    weights: (examples, labels), how far each target is believed, from 0 to 1.
    """

    vectors: Tensor
    targets: Tensor
    weights: Tensor

    def __len__(self) -> int:
        return len(self.vectors)

    def __getitem__(self, rows: Tensor) -> "LabelledVectors":
        return LabelledVectors(self.vectors[rows], self.targets[rows], self.weights[rows])


def synthesise(
    real: LabelledVectors,
    operation: Operation,
    operate: Callable[[Operation, Tensor, Tensor], Tensor],
    generator: torch.Generator,
) -> LabelledVectors:
    """Return a set `operation` on random pairs of `real`. `operate` does it on the vectors."""
    first, second = _random_pairs(real, generator)
    vectors = operate(operation, first.vectors, second.vectors)
    targets = RULES[operation](first.targets, second.targets)
    # A yes that is carried over is certain; a no is only as certain as the weaker answer.
    weaker_weights = torch.minimum(first.weights, second.weights)
    return LabelledVectors(vectors, targets, torch.maximum(targets, weaker_weights))


def mix_up(real: LabelledVectors, generator: torch.Generator) -> LabelledVectors:
    """Return random pairs of `real`, with vectors and labels blended in a uniform proportion."""
    first, second = _random_pairs(real, generator)
    proportions = torch.rand(len(first), 1, generator=generator)
    vectors = first.vectors.lerp(second.vectors, proportions)
    targets = first.targets.lerp(second.targets, proportions)
    return LabelledVectors(vectors, targets, first.weights)


def _random_pairs(
    real: LabelledVectors, generator: torch.Generator
) -> tuple[LabelledVectors, LabelledVectors]:
    """Return the first and the second of each pair: two different examples, if there are two."""
    n_examples = len(real)
    n_pairs = min(_MAX_PAIRS, n_examples**2)
    # Every example comes first about equally often.
    shuffled = torch.randperm(max(n_pairs, n_examples), generator=generator)
    first_rows = shuffled[:n_pairs] % n_examples
    offsets = torch.randint(1, max(n_examples, 2), (n_pairs,), generator=generator)
    second_rows = (first_rows + offsets) % n_examples
    return real[first_rows], real[second_rows]
