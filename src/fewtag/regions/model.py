"""What the default method learns of one task, and how it scores a picture with that."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from fewtag._common.arrays import Arrays, Floats, Mask, logit
from fewtag._common.storage import checksum
from fewtag.core.checks import Check
from fewtag.core.method import FittedModel, Prediction
from fewtag.core.task import Operation
from fewtag.core.thresholds import Calibration, chances_of
from fewtag.encoders.views import WHOLE, Pictures
from fewtag.regions.asking import choose_questions
from fewtag.regions.bags import PATCHES, ViewSet, bags_of
from fewtag.regions.correction import Correction
from fewtag.regions.gate import Gate
from fewtag.regions.inspection import Inspection
from fewtag.regions.locator import Locator
from fewtag.regions.oddness import oddest_boxes, oddness, patch_distances
from fewtag.regions.operations import combined, deciding_parts
from fewtag.regions.scorer import Responses, Scorer
from fewtag.regions.skipping import encoded_windows
from fewtag.regions.state import from_state, to_state
from fewtag.regions.windows import slices

_PICTURES_AT_ONCE = 16
# Raise it when the same state gives other scores or boxes, so that cached ones go unused.
_SCORING_VERSION = 3
_WHOLE_BOX = (0, 0, 1, 1)


@dataclass(frozen=True, eq=False)
class RegionsModel(FittedModel):
    """The log odds of a label come from these steps, of which only the first two always act.

    scorers: their scores add up. The first gives the boxes, and `gate` skips its tiles.
    calibration: turns that sum into the prior's log odds, and holds the cuts.
    inspection: on a production line, decides first whether the part is flawed at all.
    correction: what the asked answers add.
    operations: labels that follow from others, in the order in which they are worked out.

    The arrays' last columns may be parts of names, which are no labels. There is one of `checks`
    for each label.
    """

    scorers: list[Scorer]
    calibration: Calibration
    gate: Gate | None = None
    inspection: Inspection | None = None
    correction: Correction | None = None
    operations: list[Operation] = field(default_factory=list)
    checks: Sequence[Check] = ()

    @property
    def cuts(self) -> Floats:
        return self.calibration.cut[: len(self.checks)]

    @property
    def views(self) -> ViewSet:
        views = [WHOLE]
        for scorer in self.scorers:
            views += scorer.views
        if self.inspection:
            views.append(self.inspection.view)
        return tuple(dict.fromkeys(views))

    @property
    def choices(self) -> list[str]:
        choices = [operation.reading for operation in self.operations if operation.reading]
        tiles = [view.frame for view in self.views if view.frame != WHOLE.frame]
        if tiles:
            across = len({left for left, _, _, _ in tiles})
            choices.append(f"Looking closer, in {across} x {len(tiles) // across} tiles.")
        if self.gate:
            choices.append(
                f"A picture gets about {self.gate.rate[0]:.0f} of the {len(tiles)} tiles, "
                "where it seems to hold something."
            )
        if PATCHES in self.views:
            choices.append("Using a second encoder for fine texture too. That takes longer.")
        if self.inspection and self.inspection.flaws.any():
            choices.append(
                "The examples stand out from the usual picture, as flaws do, "
                "so a picture gets those labels only if it stands out too."
            )
        if any(not scorer.has_regions for scorer in self.scorers[1:]):
            choices.append("The labels exclude each other in the examples, so they compete.")
        return choices

    @property
    def fingerprint(self) -> str:
        return checksum(f"regions {_SCORING_VERSION}", self.state())

    def predict(self, pictures: Pictures) -> Prediction:
        log_odds = []
        boxes = []
        locator = None
        for rows in slices(len(pictures), _PICTURES_AT_ONCE):
            block = pictures[rows]
            responses = self.responses(block)
            locator = locator or Locator(responses[0].windows.layout)
            block_boxes = locator.boxes(responses[0])
            scores = np.sum([response.scores for response in responses], 0)
            prior = self.calibration.log_odds(scores)
            if self.inspection:
                bags = block.features(self.inspection.view)
                distances = patch_distances(bags, self.inspection.reference)
                prior = self.inspection.apply(prior, oddness(distances))
                block_boxes[:, self.inspection.unusual] = oddest_boxes(distances, bags)[:, None]
            shifts = np.zeros_like(prior)
            if self.correction:
                shifts = self.correction.linear_shifts(prior, responses)
            log_odds.append(self.log_odds(prior, shifts))
            boxes.append(self._with_boxes_of_parts(block_boxes, log_odds[-1]))

        labels = len(self.checks)
        scores = chances_of(np.concatenate(log_odds)[:, :labels])
        has_boxes = self.scorers[0].has_regions
        return Prediction(scores, np.concatenate(boxes)[:, :labels] if has_boxes else None)

    def responses(self, pictures: Pictures) -> list[Responses]:
        """Return each scorer's scores and maps, for as few `pictures` as fit in memory."""
        responses = []
        for scorer in self.scorers:
            chosen = encoded = None
            if self.gate and scorer is self.scorers[0]:
                chosen = self.gate.chosen(pictures.features())
                encoded = encoded_windows(chosen, pictures.features().layout)
            windows = scorer.windows_of(bags_of(pictures, scorer.views, chosen))
            responses.append(scorer.score(windows, encoded))
        return responses

    def log_odds(self, prior: Floats, linear_shifts: Floats) -> Floats:
        """Return the final log odds, from the prior's and the correction's (pictures, labels)."""
        shifts = self.correction.shifts(prior, linear_shifts) if self.correction else linear_shifts
        log_odds = prior + shifts
        cuts = self.calibration.cut_log_odds
        for operation in self.operations:
            label = operation.label
            margin = combined(operation, log_odds - cuts)
            # A parent is among its own parts, so its correction is in the margin already.
            is_parent = label in operation.parts
            log_odds[:, label] = margin + (cuts[label] if is_parent else shifts[:, label])
        return log_odds

    def ask(self, pictures: Pictures, unanswered: Mask, count: int) -> list[tuple[int, int]]:
        log_odds = logit(self.predict(pictures).scores, 1e-15)
        return choose_questions(
            log_odds, unanswered, count, lambda rows: self.responses(pictures[rows])
        )

    def state(self) -> Arrays:
        return to_state(self, skipped={"checks"})

    @classmethod
    def of_state(cls, state: Arrays, checks: Sequence[Check]) -> "RegionsModel":
        """Return the model whose `state` this is."""
        return from_state(cls, state, given={"checks": checks})

    def _with_boxes_of_parts(self, boxes: Floats, log_odds: Floats) -> Floats:
        """Return `boxes` (pictures, labels, 4), in which an operation has its best part's."""
        margins = log_odds - self.calibration.cut_log_odds
        for operation in self.operations:
            parts = deciding_parts(operation, margins)
            of_parts = _WHOLE_BOX if parts is None else boxes[np.arange(len(boxes)), parts]
            boxes[:, operation.label] = of_parts
        return boxes
