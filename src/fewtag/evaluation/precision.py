"""Finding the cut at which tags reach a precision, with a stated confidence.

This is fixed-sequence testing. Each cut gets an exact binomial test. From a
few starting cuts, which share the allowed risk, the cut is lowered for as long as the tests pass.
The starts depend on the scores alone, so looking at the answers costs no confidence.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import betainc

from fewtag._common.arrays import Floats, Mask
from fewtag._common.errors import FewtagError
from fewtag.evaluation.metrics import Case, Evaluation

_MOST_STARTS = 4
_LEAST_RECALL = 0.25
_GROWTHS = np.geomspace(1.05, 1000, 140)


@dataclass(frozen=True)
class Certified:
    """The cut for a label, or for all `labels` of the group `name`, and what it gave.

    Where there is no `cut`, `more_needed` is about how many more true answers, drawn like these,
    would show one. It is None if the surest tags fall short, or if none shows the label.
    """

    name: str
    labels: list[str]
    cut: float | None
    tagged: int = 0
    precision: float | None = None
    recall: float | None = None
    more_needed: int | None = None
    positives: int = 0


def check_targets(precision: float, confidence: float) -> None:
    for flag, share in (("--precision", precision), ("--confidence", confidence)):
        if not 0 < share < 1:
            raise FewtagError(f"{flag} is {share:g}. Give a share between 0 and 1, such as 0.95.")


def certify(evaluation: Evaluation, precision: float, confidence: float) -> list[Certified]:
    """A group's labels share one cut, below which its best label is withheld."""
    grouped = {label for group in evaluation.groups for label in group.labels}
    positives = {one.label: one.positives for one in evaluation.labels}
    units = [(one.group, one.labels, one.cases) for one in evaluation.groups]
    units += [
        (one.label, [one.label], one.cases) for one in evaluation.labels if one.label not in grouped
    ]
    found = []
    for name, labels, cases in units:
        scores, right = _arrays(cases)
        shown = sum(positives[label] for label in labels)
        cut = certain_cut(scores, right, precision, confidence)
        if cut is None:
            more = answers_needed(scores, right, precision, confidence)
            found.append(Certified(name, labels, None, more_needed=more, positives=shown))
        else:
            kept = right[scores >= cut]
            found.append(Certified(name, labels, cut, len(kept), kept.mean(), kept.sum() / shown))
    return found


def certain_cut(scores: Floats, right: Mask, precision: float, confidence: float) -> float | None:
    """Of the cuts that are shown to reach `precision`, the one with the best F1, if there is any.

    `scores` and `right` are (images,).
    """
    cuts, tagged, wrong = _by_cut(scores, right)
    starts, risk = _starts(int((scores >= 0.5).sum()), precision, confidence)
    passes, shown = _p_value(tagged, wrong, precision) <= risk, np.zeros(len(cuts), bool)
    for first in tagged.searchsorted(starts):
        shown[first:] |= np.logical_and.accumulate(passes[first:])
    if not shown.any():
        return None
    best = (shown * (tagged - wrong) / (tagged + right.sum())).argmax()
    # Halfway to the next score gives the same tags here, and misses fewer on new pictures.
    middle = cuts[best : best + 2].mean()
    return float(middle if (scores >= middle).sum() == tagged[best] else cuts[best])


def answers_needed(scores: Floats, right: Mask, precision: float, confidence: float) -> int | None:
    """About how many more images would show a useful cut, if they were right as often as these."""
    _, tagged, wrong = _by_cut(scores, right)
    useful = (tagged - wrong >= _LEAST_RECALL * right.sum()) & (wrong < (1 - precision) * tagged)
    tagged, wrong = tagged[useful], wrong[useful]
    for growth in _GROWTHS:
        starts, risk = _starts(int((scores >= 0.5).sum() * growth), precision, confidence)
        grown = tagged * growth
        passes = (grown >= starts[0]) & (_p_value(grown, wrong * growth, precision) <= risk)
        if passes.any():
            return int(float(f"{math.ceil(len(scores) * (growth - 1)):.2g}"))
    return None


def _arrays(cases: Sequence[Case]) -> tuple[Floats, Mask]:
    scores = np.array([one.score for one in cases], float)
    if not np.isfinite(scores).all():
        raise FewtagError("--precision needs every score. Give a result as `fewtag tag` wrote it.")
    return scores, np.array([one.present for one in cases], bool)


def _by_cut(scores: Floats, right: Mask) -> tuple[Floats, Floats, Floats]:
    """Each distinct score, from the highest, with the tags and the wrong tags from it up."""
    cuts, places = np.unique(-scores, return_inverse=True)
    return -cuts, np.bincount(places).cumsum(), np.bincount(places, ~right).cumsum()


def _starts(likely: int, precision: float, confidence: float) -> tuple[list[int], float]:
    """How many tags each starting cut gives, and the risk that each may take.

    The first is the fewest that could pass. The others leave room for errors, and halve from the
    number of `likely` tags.
    """

    def fewest(risk: float) -> int:
        return math.ceil(math.log(risk) / math.log(precision))

    halves = [likely // 2**times for times in range(_MOST_STARTS - 1)]
    later = sorted(one for one in halves if one >= 2 * fewest(1 - confidence))
    risk = (1 - confidence) / (1 + len(later))
    return sorted([fewest(risk), *later]), risk


def _p_value(tagged: Floats, wrong: Floats, precision: float) -> Floats:
    """The chance of so few `wrong` among `tagged`, were the precision only `precision`."""
    return np.where(
        wrong < tagged, betainc(np.maximum(tagged - wrong, 1e-9), wrong + 1, precision), 1
    )
