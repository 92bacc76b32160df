"""An episodic method, fitted to a user's labels."""

import copy
from collections.abc import Sequence
from functools import cached_property
from typing import Protocol, Self, TypeAlias

import torch
from torch import Tensor

from fewtag._common.arrays import Arrays, Floats, nest
from fewtag._common.errors import FewtagError
from fewtag.core.checks import Check
from fewtag.core.method import FittedModel, Prediction
from fewtag.core.thresholds import Calibration
from fewtag.encoders.views import Pictures
from fewtag.papers.count import OpenCount, top_labels
from fewtag.training.tensors import to_arrays, to_tensors

State: TypeAlias = dict[str, Tensor]
_MAX_IMAGES_PER_BLOCK = 64
_MAX_SCORES_PER_BLOCK = 16_384


class ScoringNetwork(Protocol):
    """The part of an `EpisodicMethod` that is still needed once it has learned the labels."""

    open_count: OpenCount | None

    def embed(self, vectors: Tensor) -> Tensor:
        """Return an encoder's `vectors` (..., dim) as the method sees them."""

    def score(self, state: State, vectors: Tensor) -> Tensor:
        """Return logits (images, labels) of embedded `vectors` (images, dim)."""

    def double(self) -> Self:
        """Turn the weights into float64."""


class EpisodicModel(FittedModel):
    """Scores pictures by what a method `learned`, and calibrates the scores.

    `count_support` has the examples as `OpenCount` takes them. With a count, an image gets that
    many of its best labels. Without one, it is empty and the cuts decide.
    """

    def __init__(
        self,
        method: ScoringNetwork,
        *,
        learned: Arrays,
        calibration: Calibration,
        count_support: Arrays,
        checks: Sequence[Check],
    ) -> None:
        self.checks = checks
        self._method = method
        self._learned = to_tensors(learned)
        self._calibration = calibration
        self._count_support = to_tensors(count_support)

    @property
    def cuts(self) -> Floats:
        """Return the score from which each label is given (labels,)."""
        return self._calibration.cut

    @torch.no_grad()
    def predict(self, pictures: Pictures) -> Prediction:
        """Return the calibrated scores, and the tags if a label count decides them."""
        whole_image_vectors = torch.tensor(pictures.features().whole)
        model = self._in_float64 if whole_image_vectors.dtype == torch.float64 else self
        return model._predict_vectors(whole_image_vectors)

    def state(self) -> Arrays:
        """Return what `EpisodicMethod.restore` needs."""
        state = nest("method", to_arrays(self._learned))
        state |= nest("count", to_arrays(self._count_support))
        state |= nest("calibration", vars(self._calibration))
        return state

    def _predict_vectors(self, whole_image_vectors: Tensor) -> Prediction:
        vectors = self._method.embed(whole_image_vectors)
        logits = score_in_blocks(self._method, self._learned, vectors, len(self.cuts))
        scores = self._calibration.probabilities(logits.numpy())
        open_count = self._method.open_count
        if open_count is None or not self._count_support:
            return Prediction(scores)

        counts = []
        for block in vectors.split(_MAX_IMAGES_PER_BLOCK):
            one_episode = open_count.predict(query=block[None], **self._count_support)
            counts.append(one_episode[0])
        tags = top_labels(torch.tensor(scores), torch.cat(counts))
        return Prediction(scores, tags=tags.numpy())

    @cached_property
    def _in_float64(self) -> Self:
        """Return a copy for features in float64, whose scores do not vary with the row order."""
        model = copy.copy(self)
        model._method = copy.deepcopy(self._method).double()
        model._learned = _to_float64(self._learned)
        model._count_support = _to_float64(self._count_support)
        return model


def score_in_blocks(method: ScoringNetwork, state: State, vectors: Tensor, n_labels: int) -> Tensor:
    """Return logits (images, labels), in bounded memory even if each score takes a vector."""
    block_size = min(_MAX_IMAGES_PER_BLOCK, max(_MAX_SCORES_PER_BLOCK // n_labels, 1))
    blocks = [method.score(state, block) for block in vectors.split(block_size)]
    scores = torch.cat(blocks).to(vectors.dtype)
    check_scores(method, scores, (len(vectors), n_labels))
    return scores


def check_scores(method: ScoringNetwork, scores: Tensor, shape: Sequence[int]) -> None:
    """Refuse scores that are not finite or not of this shape, as a researcher's method may give."""
    name = type(method).__name__
    if scores.shape != tuple(shape):
        raise FewtagError(f"{name} gave scores of shape {tuple(scores.shape)}, not {tuple(shape)}.")
    if not scores.isfinite().all():
        raise FewtagError(f"{name} gave scores that are not finite numbers.")


def _to_float64(state: State) -> State:
    converted = {}
    for name, tensor in state.items():
        converted[name] = tensor.double() if tensor.is_floating_point() else tensor
    return converted
