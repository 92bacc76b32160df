"""The base class of the papers' methods, and of a researcher's own."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from fewtag._common.arrays import Arrays, unnest
from fewtag.core.checks import Check, check_labels
from fewtag.core.method import FittedModel, Method, Space
from fewtag.core.task import Background, Task
from fewtag.core.thresholds import Calibration, Evidence, calibrate_by_rule
from fewtag.papers.count import LabelCount, OpenCount
from fewtag.papers.methods.fitted import EpisodicModel, State, score_in_blocks
from fewtag.papers.methods.functions import multi_label_cross_entropy
from fewtag.papers.methods.projection import Projection
from fewtag.papers.migrations import upgrade_fitted_state, upgrade_weights
from fewtag.training.tensors import seeded, to_arrays, to_tensors


@dataclass(frozen=True)
class Support:
    """What a method learns labels from. All vectors are embedded.

    vectors: (examples, dim). present: (examples, labels), 0 or 1.
    absent: (examples, labels), each example's weight as a negative; 0 where it is unknown.
    background: (images, dim), unlabelled: the folder in `tag`, and the support in an episode.
    """

    vectors: Tensor
    present: Tensor
    absent: Tensor
    background: Tensor


@dataclass(frozen=True)
class Batch:
    """Embedded episodes of one shape, with all their answers. Only losses are given one.

    support: (episodes, supports, dim). targets: (episodes, supports, ways), 0 or 1.
    query: (episodes, queries, dim). truth: (episodes, queries, ways), 0 or 1.
    classes: (episodes, supports + queries, training classes), 0 or 1.
    generator: for dropout.
    warming_up: whether, for now, only a classifier of the training classes is to learn.
    """

    support: Tensor
    targets: Tensor
    query: Tensor
    truth: Tensor
    classes: Tensor
    generator: torch.Generator | None = None
    warming_up: bool = False


class EpisodicMethod(Method[Background], nn.Module):
    """A method on whole-image vectors. Define `learn` and `score`, and the rest follows.

    It then trains on episodes, is measured on them, and tags with calibrated scores.
    """

    transductive: ClassVar[bool] = False
    """Whether an episode's queries are the background, so that they affect each other's scores."""
    on_pairs: ClassVar[bool] = False
    """Whether it trains on pairs of images with all their labels, not on N-way episodes."""

    def __init__(self, space: Space) -> None:
        super().__init__(space)
        # Conv-4 gives a feature map, and trains as a whole, so it needs no projection.
        self.projection: Projection | None = None if space.grid else Projection(space.dim)
        self.count: LabelCount | None = None
        self.open_count: OpenCount | None = None

    @classmethod
    def seeded(cls, space: Space, seed: int, count_ways: int = 0, told: bool = False) -> Self:
        """Return a method whose weights depend on `seed` alone. `count_ways` adds a label count."""
        with seeded(seed):
            method = cls(space)
            if count_ways:
                method.count = LabelCount(space.dim, count_ways, told)
                method.open_count = OpenCount()
        return method.eval()

    @abstractmethod
    def learn(self, support: Support) -> State:
        """Return everything that `score` needs, as tensors by name."""

    @abstractmethod
    def score(self, state: State, vectors: Tensor) -> Tensor:
        """Return logits (images, labels) of `vectors` (images, dim), each from its image alone."""

    def episode_scores(self, support: Tensor, targets: Tensor, query: Tensor) -> Tensor:
        """Return the scores (episodes, queries, ways). The arguments are those of a `Batch`."""
        scores = []
        for support_vectors, present, query_vectors in zip(support, targets, query, strict=True):
            background = query_vectors if self.transductive else support_vectors
            state = self.learn(Support(support_vectors, present, 1 - present, background))
            scores.append(self.score(state, query_vectors))
        return torch.stack(scores)

    def loss(self, batch: Batch) -> Tensor:
        """Return a scalar to minimise: by default, the binary cross-entropy of the queries."""
        logits = self.episode_scores(batch.support, batch.targets, batch.query)
        return multi_label_cross_entropy(logits, batch.truth)

    def start_from(self, vectors: Tensor) -> None:
        """Take what is usual from the training images' `vectors` (images, dim), before training."""
        if self.projection is not None:
            self.projection.centre.copy_(normalize(vectors, dim=-1).mean(0))

    def embed(self, vectors: Tensor) -> Tensor:
        """Return an encoder's `vectors` (..., dim) as the method sees them: of about length 1."""
        if self.projection is None:
            return vectors / self.space.dim**0.5
        return self.projection(vectors)

    def weights(self) -> Arrays:
        """Return a copy of the module's parameters and buffers."""
        return to_arrays(self.state_dict())

    def load_weights(self, weights: Arrays) -> None:
        """Take over what `weights` returned, in this release or an earlier one."""
        weights = upgrade_weights(weights, self.weights())
        self.load_state_dict(to_tensors(weights))

    def prepare(self, background: Background) -> Background:
        """Return the background as it is: no work depends on the folder alone."""
        return background

    @torch.no_grad()
    def fit(self, task: Task, prepared: Background) -> FittedModel:
        """Learn a user's labels, and calibrate each label's cut on out-of-fold scores."""
        support = Support(
            vectors=self.embed(torch.tensor(task.examples.features().whole)),
            present=torch.tensor(task.present).float(),
            absent=torch.tensor(task.absent).float(),
            background=self.embed(torch.tensor(prepared.usual(task).whole)),
        )
        state = self.learn(support)

        n_labels = task.present.shape[1]
        evidence = Evidence(
            out_of_fold=self._out_of_fold_scores(support, torch.tensor(task.folds)).numpy(),
            present=support.present.numpy(),
            absent=task.absent,
            background=score_in_blocks(self, state, support.background, n_labels).numpy(),
        )

        count_support = {}
        if self.open_count is not None:
            # The count takes the examples as a batch of one episode.
            count_support["support"] = support.vectors[None]
            count_support["targets"] = support.present[None]
            count_support["centre"] = support.background.mean(0)[None, None]
        return EpisodicModel(
            self,
            learned=to_arrays(state),
            calibration=calibrate_by_rule(evidence),
            count_support=to_arrays(count_support),
            checks=check_labels(evidence),
        )

    def restore(self, state: Arrays, checks: Sequence[Check]) -> FittedModel:
        """Return the fitted model whose `state` this is."""
        state = upgrade_fitted_state(state)
        return EpisodicModel(
            self,
            learned=unnest("method", state),
            calibration=Calibration(**unnest("calibration", state)),
            count_support=unnest("count", state),
            checks=checks,
        )

    def _out_of_fold_scores(self, support: Support, folds: Tensor) -> Tensor:
        """Return each answer's score (examples, labels) from a fit without that answer.

        folds: (folds, examples, labels), the answers that each fit hides.
        """
        n_labels = support.present.shape[1]
        # Without its only example, a label could not even score its negatives.
        is_only_example = (support.present > 0) & (support.present.sum(0) == 1)
        scores = torch.zeros_like(support.present)
        for is_hidden in folds:
            is_kept = ~is_hidden | is_only_example
            fold_support = replace(
                support, present=support.present * is_kept, absent=support.absent * is_kept
            )
            fold_scores = score_in_blocks(self, self.learn(fold_support), support.vectors, n_labels)
            scores = torch.where(is_hidden, fold_scores, scores)
        return scores
