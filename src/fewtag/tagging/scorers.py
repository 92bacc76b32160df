"""A tagger's fitted models. An update adds one, so that untouched labels keep their scores."""

from collections.abc import Collection, Sequence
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


@dataclass(frozen=True)
class ModelPart:
    """`columns` has the labels that the model answers for, each with its column in the model."""

    model: FittedModel
    columns: dict[str, int]


def only_for(scorers: Sequence[ModelPart], labels: Collection[str]) -> list[ModelPart]:
    """A model that answers for none of `labels` is dropped."""
    narrowed = (
        ModelPart(one.model, {label: at for label, at in one.columns.items() if label in labels})
        for one in scorers
    )
    return [one for one in narrowed if one.columns]


@dataclass(frozen=True)
class Scorers:
    """Each of `labels` has exactly one of the `parts`."""

    parts: Sequence[ModelPart]
    labels: Sequence[str]

    @property
    def cuts(self) -> Floats:
        """(labels,)."""
        return self._joined([one.model.cuts[None] for one in self.parts])[0]

    @property
    def checks(self) -> dict[str, Check]:
        found = {
            label: one.model.checks[at] for one in self.parts for label, at in one.columns.items()
        }
        return {label: found[label] for label in self.labels}

    @property
    def views(self) -> list[View]:
        return list(dict.fromkeys(view for one in self.parts for view in one.model.views))

    @property
    def choices(self) -> list[str]:
        return list(dict.fromkeys(choice for one in self.parts for choice in one.model.choices))

    @cached_property
    def fingerprint(self) -> str | None:
        """Of all that `predict` depends on but the pictures, if every model has one."""
        parts = [(one.model.fingerprint, one.columns) for one in self.parts]
        return cache_key(parts, self.labels).hex() if all(one for one, _ in parts) else None

    def predict(self, pictures: Pictures) -> Prediction:
        each = [one.model.predict(pictures) for one in self.parts]
        scores = self._joined([one.scores for one in each])
        if not np.isfinite(scores).all():
            raise FewtagError("The tagger gives scores that are no numbers. Fit it again.")
        boxes = [one.boxes for one in each if one.boxes is not None]
        tags = [one.tags for one in each if one.tags is not None]
        return Prediction(
            scores,
            self._joined(boxes) if len(boxes) == len(each) else None,
            self._joined(tags) if len(tags) == len(each) else None,
        )

    def _joined(self, arrays: Sequence[NDArray[Any]]) -> NDArray[Any]:
        """(images, labels, ...), from each part's (images, its model's labels, ...)."""
        places = {label: at for at, label in enumerate(self.labels)}
        first = arrays[0]
        joined = np.empty((len(first), len(places), *first.shape[2:]), first.dtype)
        for part, array in zip(self.parts, arrays, strict=True):
            joined[:, [places[one] for one in part.columns]] = array[:, list(part.columns.values())]
        return joined
