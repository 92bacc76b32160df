"""Finding the cut at which tags reach a precision or a recall, with a stated confidence.

Each cut gets an exact binomial test. `docs/contributing/cuts.md` says why trying many of them
does not overstate the confidence.
"""

import math
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from scipy.special import betainc

from fewtag._common.arrays import Floats, Mask
from fewtag._common.errors import FewtagError
from fewtag.evaluation.comparison import Decisions

_MOST_STARTS = 4
# A cut that finds less than this share of the positives is not worth more answers.
_LEAST_RECALL = 0.25
# Nor is one that reaches its recall by tagging more than this share of the negatives.
_MOST_NEGATIVES = 0.5
# Nobody answers more than this many pictures to settle one cut.
_MOST_ANSWERS = 2_000
_GROWTHS = np.geomspace(1.05, 1000, 140)


@dataclass(frozen=True)
class Targets:
    """The least precision and recall that a cut must give, and how sure that must be."""

    precision: float | None = None
    recall: float | None = None
    confidence: float = 0.9

    def __post_init__(self) -> None:
        for name, share in vars(self).items():
            if share is not None and not 0 < share < 1:
                raise FewtagError(
                    f"--{name} is {share:g}. Give a share between 0 and 1, such as 0.95."
                )

    @property
    def risk(self) -> float:
        """Return the chance of a false promise that each target may take."""
        has_both = self.precision is not None and self.recall is not None
        return (1 - self.confidence) / (2 if has_both else 1)


@dataclass(frozen=True)
class CertifiedCut:
    """The cut for a label, or for all the `labels` of a group, and what it gave."""

    labels: list[str]
    needs: Literal["answers", "positives", "examples"] | None = None
    """Where there is no cut: more true answers, more that show the label, or a better tagger."""
    more_answers: int | None = None
    """About how many more true answers, drawn like these, would show a cut."""
    cut: float | None = None
    tagged: int = 0
    precision: float | None = None
    recall: float | None = None


@dataclass(frozen=True)
class _Counts:
    """What each possible cut gives. The arrays are (cuts,), from the highest cut down."""

    cuts: Floats
    tagged: Floats
    right: Floats
    positives: float
    images: float
    likely: float
    """How many images score 0.5 or more."""

    @classmethod
    def of(cls, scores: Floats, present: Mask, positives: int | None) -> "_Counts":
        """Count the tags, and the right ones, from each distinct score up."""
        negated_cuts, cut_of_image = np.unique(-scores, return_inverse=True)
        return cls(
            cuts=-negated_cuts,
            tagged=np.bincount(cut_of_image).cumsum(),
            right=np.bincount(cut_of_image, weights=present).cumsum(),
            positives=present.sum() if positives is None else positives,
            images=len(scores),
            likely=(scores >= 0.5).sum(),
        )

    def where(self, wanted: Mask) -> "_Counts":
        """Return the counts of some of the cuts."""
        cuts = self.cuts[wanted]
        return replace(self, cuts=cuts, tagged=self.tagged[wanted], right=self.right[wanted])

    def times(self, growth: float) -> "_Counts":
        """Return the counts of a larger sample that is just like this one."""
        return _Counts(
            self.cuts,
            self.tagged * growth,
            self.right * growth,
            self.positives * growth,
            self.images * growth,
            self.likely * growth,
        )


def certify(labels: list[str], decisions: Decisions, targets: Targets) -> CertifiedCut:
    """Return the cut for a label or a group, or else what it needs to get one."""
    scores = decisions.scores
    present = decisions.present
    if not np.isfinite(scores).all():
        raise FewtagError("A cut needs every score. Give a result as `fewtag tag` wrote it.")
    if not decisions.positives:
        return CertifiedCut(labels, needs="positives")

    cut = certain_cut(scores, present, targets, decisions.positives)
    if cut is not None:
        tags_are_right = present[scores >= cut]
        return CertifiedCut(
            labels,
            cut=cut,
            tagged=len(tags_are_right),
            precision=float(tags_are_right.mean()),
            recall=float(tags_are_right.sum() / decisions.positives),
        )
    more_answers = answers_needed(scores, present, targets, decisions.positives)
    if more_answers is not None and more_answers <= _MOST_ANSWERS:
        return CertifiedCut(labels, needs="answers", more_answers=more_answers)
    # A label that ranks every positive first is only too rare here to show it.
    highest = np.argsort(-scores)[: decisions.positives]
    is_flawless = more_answers is not None and present[highest].all()
    return CertifiedCut(labels, needs="positives" if is_flawless else "examples")


def certain_cut(
    scores: Floats, present: Mask, targets: Targets, positives: int | None = None
) -> float | None:
    """Return the cut with the best F1 among those that are shown to reach the targets, or None.

    `scores` and `present` are (images,). A group has more `positives` than its best labels find.
    """
    counts = _Counts.of(scores, present, positives)
    is_shown = _shown_to_reach(counts, targets)
    if not is_shown.any():
        return None
    f1 = 2 * counts.right / (counts.tagged + counts.positives)
    best = np.where(is_shown, f1, -1).argmax()
    # Halfway to the next score gives the same tags here, and misses fewer on new pictures.
    halfway = counts.cuts[best : best + 2].mean()
    if (scores >= halfway).sum() == counts.tagged[best]:
        return float(halfway)
    return float(counts.cuts[best])


def answers_needed(
    scores: Floats, present: Mask, targets: Targets, positives: int | None = None
) -> int | None:
    """Return about how many more images like these would show a useful cut, or None if none would.

    The arguments are those of `certain_cut`.
    """
    counts = _Counts.of(scores, present, positives)
    is_promising = counts.right >= (targets.recall or _LEAST_RECALL) * counts.positives
    if targets.precision is not None:
        is_promising &= counts.right > targets.precision * counts.tagged
    promising = counts.where(is_promising)
    for growth in _GROWTHS:
        if _shown_to_reach(promising.times(growth), targets, in_sequence=False).any():
            more = math.ceil(len(scores) * (growth - 1))
            # Two digits are all that such an estimate is good for.
            return int(float(f"{more:.2g}"))
    return None


def _shown_to_reach(counts: _Counts, targets: Targets, in_sequence: bool = True) -> Mask:
    """Return which cuts pass the tests (cuts,).

    Without `in_sequence` each is tested as if alone, which is good enough for an estimate.
    """
    is_shown = np.ones(len(counts.cuts), bool)
    if targets.recall is not None:
        is_shown &= _p_value(counts.right, counts.positives, targets.recall) <= targets.risk
        negatives = counts.images - counts.positives
        is_shown &= counts.tagged <= counts.positives + _MOST_NEGATIVES * negatives
    if targets.precision is None:
        return is_shown

    starts = _starts(int(counts.likely), targets.precision, targets.risk)
    risk_per_start = targets.risk / len(starts)
    passes = _p_value(counts.right, counts.tagged, targets.precision) <= risk_per_start
    if not in_sequence:
        return is_shown & passes
    # From each start, the cut is lowered for as long as the tests pass.
    is_precise = np.zeros(len(counts.cuts), bool)
    for first in counts.tagged.searchsorted(starts):
        is_precise[first:] |= np.logical_and.accumulate(passes[first:])
    return is_shown & is_precise


def _starts(likely: int, precision: float, risk: float) -> list[int]:
    """Return how many tags each starting cut gives.

    The first is the fewest that could pass. The others leave room for errors, and halve from the
    number of `likely` tags.
    """
    later_starts = []
    for halvings in range(_MOST_STARTS - 1):
        tags = likely // 2**halvings
        if tags >= 2 * _fewest_tags(precision, risk):
            later_starts.append(tags)
    risk_per_start = risk / (1 + len(later_starts))
    return [_fewest_tags(precision, risk_per_start), *later_starts]


def _fewest_tags(precision: float, risk: float) -> int:
    """Return how many right tags in a row it takes to show a precision."""
    return math.ceil(math.log(risk) / math.log(precision))


def _p_value(successes: Floats, trials: Floats | float, share: float) -> Floats:
    """Return the chance of so many successes (cuts,), if only `share` of all trials succeeded."""
    failures = trials - successes
    return np.where(successes > 0, betainc(np.maximum(successes, 1e-9), failures + 1, share), 1)
