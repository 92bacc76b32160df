"""What the default method learns of one task."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, is_dataclass
from typing import Any, TypeVar, cast

import numpy as np

from fewtag._common.arrays import Arrays, Floats, nest, unnest
from fewtag.core.checks import Check
from fewtag.core.method import FittedModel, Prediction
from fewtag.core.thresholds import Calibration
from fewtag.encoders.views import Pictures
from fewtag.regions.scorer import Scorer

_IMAGES_AT_ONCE = 16
Part = TypeVar("Part")


@dataclass(frozen=True, eq=False)
class RegionsModel(FittedModel):
    """The scorers' sum is calibrated."""

    scorers: Sequence[Scorer]
    calibration: Calibration
    checks: Sequence[Check]

    @property
    def cuts(self) -> Floats:
        return self.calibration.cut

    def predict(self, pictures: Pictures) -> Prediction:
        scores = [
            np.sum([one.scores(one.whitening.windows(images)) for one in self.scorers], 0)
            for images in pictures.features().blocks(_IMAGES_AT_ONCE)
        ]
        return Prediction(self.calibration.probabilities(np.concatenate(scores)))

    def state(self) -> Arrays:
        state = nest("calibration", _flattened(self.calibration))
        for number, scorer in enumerate(self.scorers):
            state |= nest(f"scorers.{number}", _flattened(scorer))
        return state

    @classmethod
    def of_state(cls, state: Arrays, checks: Sequence[Check]) -> "RegionsModel":
        scorers = unnest("scorers", state)
        count = len({key.split(".")[0] for key in scorers})
        return cls(
            [_built(Scorer, unnest(str(number), scorers)) for number in range(max(count, 1))],
            _built(Calibration, unnest("calibration", state)),
            checks,
        )


def _flattened(part: Any) -> Arrays:
    """A dataclass of arrays and of such dataclasses, by dotted names."""
    arrays: Arrays = {}
    for field in fields(part):
        value = getattr(part, field.name)
        inner = is_dataclass(value)
        arrays |= nest(field.name, _flattened(value)) if inner else {field.name: value}
    return arrays


def _built(kind: type[Part], arrays: Arrays) -> Part:
    """The reverse of `_flattened`."""
    return kind(
        *(
            _built(cast(type, field.type), unnest(field.name, arrays))
            if is_dataclass(field.type)
            else arrays[field.name]
            for field in fields(cast(Any, kind))
        )
    )
