"""An episodic method, fitted to a user's labels."""

import copy
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, TypeAlias

import numpy as np
import torch
from torch import Tensor

from fewtag._common.arrays import Arrays, Floats, nest
from fewtag._common.errors import FewtagError
from fewtag.core.checks import Check
from fewtag.core.method import FittedModel, Prediction
from fewtag.core.thresholds import Calibration
from fewtag.encoders.views import Pictures
from fewtag.papers.count import top_labels
from fewtag.training.tensors import to_arrays, to_tensors

if TYPE_CHECKING:
    from fewtag.papers.methods.episodic import EpisodicMethod

State: TypeAlias = dict[str, Tensor]
_MOST_IMAGES = 64
_MOST_PAIRS = 16_384


class EpisodicModel(FittedModel):
    """`voters` are the examples as the label count sees them; without any, the cuts decide."""

    def __init__(
        self,
        method: "EpisodicMethod",
        learned: Arrays,
        calibration: Arrays,
        voters: Arrays,
        *,
        checks: Sequence[Check],
    ) -> None:
        self.checks, self._method = checks, method
        self._learned, self._voters = to_tensors(learned), to_tensors(voters)
        # Taggers of versions 1 and 2 hold no cut.
        self._calibration = Calibration(
            **{"cut": np.full_like(calibration["centre"], 0.5)} | calibration
        )

    @property
    def cuts(self) -> Floats:
        return self._calibration.cut

    @torch.no_grad()
    def predict(self, pictures: Pictures) -> Prediction:
        whole = torch.tensor(pictures.features().whole)
        single = (self._method, self._learned, self._voters)
        method, learned, voters = self._doubled if whole.dtype == torch.float64 else single
        vectors = method.embed(whole)
        logits = score_in_blocks(method, learned, vectors, len(self.cuts))
        scores = self._calibration.probabilities(logits.numpy())
        if not voters or method.open_count is None:
            return Prediction(scores)
        counts = [
            method.open_count.predict(query=block[None], **voters)[0]
            for block in vectors.split(_MOST_IMAGES)
        ]
        return Prediction(scores, tags=top_labels(torch.tensor(scores), torch.cat(counts)).numpy())

    @cached_property
    def _doubled(self) -> tuple["EpisodicMethod", State, State]:
        """For features in float64, whose scores do not vary with the order of the rows."""
        learned, voters = (
            {key: one.double() if one.is_floating_point() else one for key, one in state.items()}
            for state in (self._learned, self._voters)
        )
        return copy.deepcopy(self._method).double(), learned, voters

    def state(self) -> Arrays:
        arrays = nest("method", to_arrays(self._learned)) | nest("count", to_arrays(self._voters))
        return arrays | nest("calibration", vars(self._calibration))


def score_in_blocks(method: "EpisodicMethod", state: State, vectors: Tensor, labels: int) -> Tensor:
    """(images, labels), in bounded memory even where each image and label makes a vector."""
    blocks = vectors.split(max(min(_MOST_IMAGES, _MOST_PAIRS // labels), 1))
    scores = torch.cat([method.score(state, block) for block in blocks]).to(vectors.dtype)
    check_scores(method, scores, (len(vectors), labels))
    return scores


def check_scores(method: "EpisodicMethod", scores: Tensor, shape: Sequence[int]) -> None:
    name = type(method).__name__
    if scores.shape != tuple(shape):
        raise FewtagError(f"{name} gave scores of shape {tuple(scores.shape)}, not {tuple(shape)}.")
    if not scores.isfinite().all():
        raise FewtagError(f"{name} gave scores that are not finite numbers.")
