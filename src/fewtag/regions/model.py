"""What the default method learns of one task."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, is_dataclass
from typing import Any, TypeVar, cast

import numpy as np

from fewtag._common.arrays import Arrays, Floats, nest, unnest
from fewtag._common.storage import checksum
from fewtag.core.checks import Check
from fewtag.core.method import FittedModel, Prediction
from fewtag.core.thresholds import Calibration
from fewtag.encoders.views import WHOLE, Pictures
from fewtag.regions.bags import PATCHES, Views, bags_of, tile_of_windows
from fewtag.regions.gate import Gate
from fewtag.regions.locator import Locator
from fewtag.regions.scorer import Scorer
from fewtag.regions.windows import parts

_IMAGES_AT_ONCE = 16
# Raise it when the same state gives other scores or boxes, so that cached ones go unused.
_SCORING_VERSION = 2
Part = TypeVar("Part")


@dataclass(frozen=True, eq=False)
class RegionsModel(FittedModel):
    """The scorers' sum is calibrated. The first of them says where the evidence lies.

    gate: chooses among the first scorer's tiles. Without one, all are encoded.
    """

    scorers: Sequence[Scorer]
    calibration: Calibration
    checks: Sequence[Check]
    gate: Gate | None = None

    @property
    def cuts(self) -> Floats:
        return self.calibration.cut

    @property
    def views(self) -> Views:
        return tuple(dict.fromkeys([WHOLE, *(view for one in self.scorers for view in one.views)]))

    @property
    def choices(self) -> list[str]:
        said = []
        if frames := [view.frame for view in self.views if view.frame != WHOLE.frame]:
            across, down = (len({frame[side] for frame in frames}) for side in (0, 1))
            said.append(
                f"Looking closer, in {across} x {down} tiles (--detail {max(across, down)}). "
                "That takes longer; --detail 1 turns it off."
            )
            if self.gate:
                said.append(
                    f"A picture gets about {self.gate.rate[0]:.0f} of the {len(frames)}, where it "
                    f"seems to hold something. --detail {max(across, down)} encodes them all."
                )
        if PATCHES in self.views:
            said.append("Using a second encoder for fine texture too. That takes longer.")
        if any(len(one.scale_weights) == 1 for one in self.scorers[1:]):
            said.append("The labels exclude each other in the examples, so they compete.")
        return said

    @property
    def fingerprint(self) -> str:
        return checksum(f"regions {_SCORING_VERSION}", self.state())

    def predict(self, pictures: Pictures) -> Prediction:
        scores, boxes = self.uncalibrated(pictures)
        return Prediction(self.calibration.probabilities(scores), boxes)

    def uncalibrated(self, pictures: Pictures) -> tuple[Floats, Floats | None]:
        """Scores (images, labels), and boxes (images, labels, 4) if the encoder has regions."""
        scores, boxes, locator = [], [], None
        for rows in parts(len(pictures), _IMAGES_AT_ONCE):
            block, (first, *others) = pictures[rows], self.scorers
            chosen = seen = None
            if self.gate:
                chosen = self.gate.chosen(wholes := block.features())
                tile_of = tile_of_windows(wholes.layout, len(first.views))
                seen = chosen[:, tile_of] | (tile_of < 0)
            found = first.score(bags_of(block, first.views, chosen), seen)
            added = sum(one.score(bags_of(block, one.views)).scores for one in others)
            scores.append(found.scores + added)
            locator = locator or Locator(found.layout)
            boxes.append(locator.boxes(found, seen))
        return np.concatenate(scores), np.concatenate(boxes) if found.layout.regions else None

    def state(self) -> Arrays:
        state = nest("calibration", _flattened(self.calibration))
        for number, scorer in enumerate(self.scorers):
            state |= nest(f"scorers.{number}", _flattened(scorer))
        return state | (nest("gate", _flattened(self.gate)) if self.gate else {})

    @classmethod
    def of_state(cls, state: Arrays, checks: Sequence[Check]) -> "RegionsModel":
        scorers, gate = unnest("scorers", state), unnest("gate", state)
        count = len({key.split(".")[0] for key in scorers})
        return cls(
            [_built(Scorer, unnest(str(number), scorers)) for number in range(max(count, 1))],
            _built(Calibration, unnest("calibration", state)),
            checks,
            _built(Gate, gate) if gate else None,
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
