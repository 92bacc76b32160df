"""A tagger's fitted models. An update adds one, so that untouched labels keep their scores."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewtag._common.arrays import Floats
from fewtag._common.errors import FewtagError
from fewtag.core.checks import Check
from fewtag.core.method import FittedModel, Prediction
from fewtag.encoders.cache import cache_key
from fewtag.encoders.views import Pictures, View
from fewtag.tagging.long_pictures import PartShape, predict_with_parts


@dataclass(frozen=True)
class ModelPart:
    """One fitted model of a tagger.

    columns: the labels that it answers for, each with its column in the model.
    """

    model: FittedModel
    columns: dict[str, int]


@dataclass(frozen=True)
class Scorers:
    """The models that score `labels`. Each label has exactly one of the `parts`.

    picture_shape: the shape of the pictures that they learned from. Long ones are cut to it.
    """

    parts: Sequence[ModelPart]
    labels: Sequence[str]
    picture_shape: PartShape

    @cached_property
    def cuts(self) -> Floats:
        """Return the cut that was learned for each label (labels,)."""
        return self._joined([part.model.cuts[None] for part in self.parts])[0]

    @cached_property
    def checks(self) -> dict[str, Check]:
        """Return what is expected of each label."""
        checks = {}
        for part in self.parts:
            for label, column in part.columns.items():
                checks[label] = part.model.checks[column]
        return {label: checks[label] for label in self.labels}

    @property
    def views(self) -> list[View]:
        """Return all that `predict` may ask of the pictures."""
        views: list[View] = []
        for part in self.parts:
            views += part.model.views
        return list(dict.fromkeys(views))

    @property
    def choices(self) -> list[str]:
        """Return what fitting decided by itself, each as a sentence."""
        choices = []
        for part in self.parts:
            choices += part.model.choices
        return list(dict.fromkeys(choices))

    @cached_property
    def fingerprint(self) -> str | None:
        """Return a name for all that `predict` depends on, if every model has one."""
        parts = []
        for part in self.parts:
            fingerprint = part.model.fingerprint
            if fingerprint is None:
                return None
            parts.append((fingerprint, part.columns))
        return cache_key(parts, self.labels, self.picture_shape).hex()

    def predict(self, pictures: Pictures) -> Prediction:
        """Return every label's scores, and the boxes and tags if every model gives them."""
        return predict_with_parts(self._predict_whole, pictures, self.picture_shape)

    def _predict_whole(self, pictures: Pictures) -> Prediction:
        predictions = [part.model.predict(pictures) for part in self.parts]
        scores = self._joined([prediction.scores for prediction in predictions])
        if not np.isfinite(scores).all():
            raise FewtagError("The tagger gives scores that are no numbers. Fit it again.")
        boxes = self._joined_if_complete([prediction.boxes for prediction in predictions])
        tags = self._joined_if_complete([prediction.tags for prediction in predictions])
        return Prediction(scores, boxes, tags)

    def _joined_if_complete(self, arrays: Sequence[NDArray[Any] | None]) -> NDArray[Any] | None:
        given = [array for array in arrays if array is not None]
        return self._joined(given) if len(given) == len(arrays) else None

    def _joined(self, arrays: Sequence[NDArray[Any]]) -> NDArray[Any]:
        """Return (pictures, labels, ...), from each part's (pictures, its model's labels, ...)."""
        column_of = {label: column for column, label in enumerate(self.labels)}
        first = arrays[0]
        joined = np.empty((len(first), len(self.labels), *first.shape[2:]), first.dtype)
        for part, array in zip(self.parts, arrays, strict=True):
            columns = [column_of[label] for label in part.columns]
            joined[:, columns] = array[:, list(part.columns.values())]
        return joined
