"""Judging each label by how its own examples fare when they are held out."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from fewtag._common.arrays import Floats, Mask, logit, sigmoid
from fewtag.core.thresholds import Evidence, calibrate_by_rule

FEWEST_TO_JUDGE = 3
RELIABLE_FROM = 0.8
_WORTHWHILE_GAIN = 0.05
_SUSPECT_FROM = 0.5
_GLARING_FROM = 0.95
_MOST_SUSPECTS = 20
_LEAST_USUAL_YES = 0.85
_OFFSETS = np.linspace(0, 4, 17)


class Suspect(NamedTuple):
    """An answer that looks wrong: its example's row, and the held-out chance that it is wrong."""

    example: int
    chance: float

    @property
    def glaring(self) -> bool:
        """Return whether it is worth mentioning to someone who did not ask."""
        return self.chance >= _GLARING_FROM


@dataclass(frozen=True)
class Check:
    """What is expected of one label. A figure is None where there is too little to tell by.

    examples: how many examples show the label.
    separation: how often a held-out example outranks a picture without the label (the AUC).
    precision: the expected share of its tags that are right.
    recall: the expected share of the pictures that show it that get the tag.
    gain: about how much F1, from 0 to 1, more answers could still add.
    suspects: its answers that look wrong, worst first.
    """

    examples: int
    separation: float | None
    precision: float | None = None
    recall: float | None = None
    gain: float | None = None
    suspects: tuple[Suspect, ...] = ()

    @classmethod
    def from_json(cls, fields: Mapping[str, Any]) -> "Check":
        """Return the check that `dataclasses.asdict` turned into these fields."""
        suspects = tuple(Suspect(*pair) for pair in fields.get("suspects", ()))
        return cls(**{**fields, "suspects": suspects})

    @property
    def unreliable(self) -> bool:
        """Return whether held-out examples hardly stand out."""
        return self.separation is not None and self.separation < RELIABLE_FROM

    @property
    def answers_help(self) -> bool:
        """Return whether more answers are worth giving."""
        return self.gain is None or self.gain >= _WORTHWHILE_GAIN


def check_labels(evidence: Evidence) -> list[Check]:
    """Return each label's check, for a method whose cuts follow the fixed rule."""
    separations = out_of_fold_auc(evidence)
    chances = calibrate_by_rule(evidence).probabilities(evidence.out_of_fold)
    checks = []
    for label, auc in enumerate(separations.tolist()):
        yes = evidence.present[:, label] > 0
        no = evidence.absent[:, label] > 0
        examples = int(yes.sum())
        if examples < FEWEST_TO_JUDGE:
            checks.append(Check(examples, None))
        else:
            suspects = find_suspects(chances[:, label], yes, no)
            checks.append(Check(examples, auc, suspects=suspects))
    return checks


def find_suspects(chances: Floats, yes: Mask, no: Mask) -> tuple[Suspect, ...]:
    """Return the answers that the held-out `chances` of a yes contradict. Each is (examples,)."""
    if yes.any() and no.any():
        chances = _among_the_answered(chances, yes, no)
    # A no that scores like the usual yes is wrong, even if the model is sure of neither.
    usual_yes = max(float(np.median(chances[yes])), _LEAST_USUAL_YES) if yes.any() else 1.0
    wrong = np.select([yes, no], [1 - chances, chances / usual_yes], 0)
    suspects = []
    for row in np.argsort(-wrong, kind="stable")[:_MOST_SUSPECTS].tolist():
        if wrong[row] >= _SUSPECT_FROM:
            suspects.append(Suspect(row, min(float(wrong[row]), 1.0)))
    return tuple(suspects)


def _among_the_answered(chances: Floats, yes: Mask, no: Mask) -> Floats:
    """Return the `chances` with their odds raised, so that they expect as many yeses as there are.

    A label is usually commoner among the examples than in the folder.
    """
    candidates = sigmoid(logit(chances) + _OFFSETS[:, None])
    expected_yeses = candidates[:, yes | no].sum(1)
    return candidates[np.abs(expected_yeses - yes.sum()).argmin()]


def out_of_fold_auc(evidence: Evidence) -> Floats:
    """Return each label's AUC (labels,), however few examples there are; 0.5 with none."""
    aucs = []
    for label, scores in enumerate(evidence.out_of_fold.T):
        positives = scores[evidence.present[:, label] > 0]
        negatives = scores[evidence.absent[:, label] > 0]
        aucs.append(separation(positives, negatives, evidence.background[:, label]))
    return np.array(aucs)


def separation(positives: Floats, negatives: Floats, usual: Floats) -> float:
    """Return the AUC of one label's scores. The `usual` ones stand in for too few negatives."""
    if not len(positives):
        return 0.5
    negatives = np.sort(negatives if len(negatives) >= FEWEST_TO_JUDGE else usual)
    beaten = negatives.searchsorted(positives, "left")
    beaten_or_tied = negatives.searchsorted(positives, "right")
    return float((beaten + beaten_or_tied).mean() / (2 * len(negatives)))
