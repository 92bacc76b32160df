"""What the default method learns of one task, and how it scores a picture with that."""

from collections.abc import Iterator, Sequence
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
from fewtag.regions.oddness import oddness_of
from fewtag.regions.operations import combined, deciding_parts
from fewtag.regions.scorer import Responses, Scorer
from fewtag.regions.skipping import encoded_windows
from fewtag.regions.state import from_state, to_state
from fewtag.regions.summary import Summary, summary_slices
from fewtag.regions.windows import blocks_of, slices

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
        parts = summary_slices(len(pictures), self.scorers[0])
        # A slice would lose what the pictures have kept, so they stay whole where they can.
        blocks = [pictures] if len(parts) == 1 else (pictures[rows] for rows in parts)
        log_odds = []
        boxes = []
        for block in blocks:
            block_log_odds, block_boxes = self._log_odds_and_boxes(block)
            log_odds.append(block_log_odds)
            boxes.append(block_boxes)

        labels = len(self.checks)
        scores = chances_of(np.concatenate(log_odds)[:, :labels])
        has_boxes = self.scorers[0].has_regions
        return Prediction(scores, np.concatenate(boxes)[:, :labels] if has_boxes else None)

    def pooled(self, pictures: Pictures) -> list[Floats]:
        """Return each scorer's `Responses.pooled`, for as few `pictures` as fit in memory."""
        vectors = []
        for scorer in self.scorers:
            blocks = [responses.pooled() for responses in self._responses(scorer, pictures)]
            vectors.append(np.concatenate(blocks))
        return vectors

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
            log_odds, unanswered, count, lambda rows: self.pooled(pictures[rows])
        )

    def state(self) -> Arrays:
        return to_state(self, skipped={"checks"})

    @classmethod
    def of_state(cls, state: Arrays, checks: Sequence[Check]) -> "RegionsModel":
        """Return the model whose `state` this is."""
        return from_state(cls, state, given={"checks": checks})

    def _log_odds_and_boxes(self, pictures: Pictures) -> tuple[Floats, Floats]:
        """Return (pictures, labels) and (pictures, labels, 4), with the parts of names."""
        summaries = [self._summary(number, pictures) for number in range(len(self.scorers))]
        scores = []
        pooled = {}
        for number, summary in enumerate(summaries):
            scores.append(self.scorers[number].weigh(summary.by_scale))
            if summary.pooled is not None:
                pooled[number] = summary.pooled
        prior = self.calibration.log_odds(np.sum(scores, 0))
        # A copy, since the summary may serve again.
        boxes = np.array(summaries[0].boxes)

        if self.inspection:
            inspection = self.inspection
            oddness, oddest_boxes = oddness_of(pictures, inspection.view, inspection.reference)
            prior = inspection.apply(prior, oddness)
            boxes[:, inspection.unusual] = oddest_boxes[:, None]
        shifts = np.zeros_like(prior)
        if self.correction:
            shifts = self.correction.linear_shifts(prior, pooled)
        log_odds = self.log_odds(prior, shifts)
        return log_odds, self._with_boxes_of_parts(boxes, log_odds)

    def _summary(self, number: int, pictures: Pictures) -> Summary:
        """Return what one scorer sees. The pictures keep it, for a later model with that scorer."""
        scorer = self.scorers[number]
        with_boxes = number == 0
        with_pooled = self.correction is not None and number in self.correction.used_scorers

        def compute() -> Summary:
            responses = self._responses(scorer, pictures)
            return Summary.of(responses, len(pictures), with_boxes, with_pooled)

        # Closer views come a few pictures at a time, and depend on the gate too.
        if scorer.views != (WHOLE,):
            return compute()
        return pictures.memo.get((scorer.fingerprint_of_maps, with_boxes, with_pooled), compute)

    def _responses(self, scorer: Scorer, pictures: Pictures) -> Iterator[Responses]:
        """Yield the scorer's responses to consecutive blocks of the pictures."""
        gate = self.gate if scorer is self.scorers[0] else None
        for read_rows in slices(len(pictures), _PICTURES_AT_ONCE):
            block = pictures[read_rows]
            chosen = gate.chosen(block.features()) if gate else None
            bags = bags_of(block, scorer.views, chosen)
            for rows in blocks_of(bags):
                encoded = None
                if chosen is not None:
                    encoded = encoded_windows(chosen[rows], block.features().layout)
                yield scorer.score(scorer.windows_of(bags[rows]), encoded)

    def _with_boxes_of_parts(self, boxes: Floats, log_odds: Floats) -> Floats:
        """Return `boxes` (pictures, labels, 4), in which an operation has its best part's."""
        margins = log_odds - self.calibration.cut_log_odds
        for operation in self.operations:
            parts = deciding_parts(operation, margins)
            of_parts = _WHOLE_BOX if parts is None else boxes[np.arange(len(boxes)), parts]
            boxes[:, operation.label] = of_parts
        return boxes
