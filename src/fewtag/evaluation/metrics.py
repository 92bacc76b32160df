"""The figures of a comparison: for each label, for each group, and for whole pictures."""

from dataclasses import dataclass

import numpy as np
from sklearn.metrics import average_precision_score

from fewtag.evaluation.comparison import Comparison, Decisions


@dataclass(frozen=True)
class LabelFigures:
    """Counts of the compared images, and shares from 0 to 1.

    The shares are None for a label on which no image could be compared.
    """

    compared: int = 0
    positives: int = 0
    tagged: int = 0
    precision: float | None = None
    recall: float | None = None
    f1: float | None = None
    average_precision: float | None = None
    """Also None without scores or without positives."""
    chance: float | None = None
    """The share of positives, which a random order would have as its average precision."""


@dataclass(frozen=True)
class GroupFigures:
    """How often a group of labels that exclude each other was decided rightly."""

    labels: list[str]
    compared: int
    accuracy: float
    """The share of images that got the right label, or rightly none."""
    chance: float
    """The accuracy of always giving the commonest answer."""


@dataclass(frozen=True)
class InspectionFigures:
    """Whole pictures as a production line sees them: any tag at all rejects the part."""

    flawed: int
    """The pictures that truly have a label."""
    caught: int
    """Those of them that got a tag, even the wrong one."""
    sound: int
    """The pictures that truly have none."""
    rejected: int
    """Those of them that got a tag."""


@dataclass(frozen=True)
class DoubtFigures:
    """What checking the doubts is worth. A decision is one label on one picture."""

    decisions: int
    doubted: int
    mistakes: int
    doubted_mistakes: int


def label_figures(decisions: Decisions) -> LabelFigures:
    """Return the figures of one label."""
    compared = len(decisions.rows)
    if not compared:
        return LabelFigures()
    positives = decisions.positives
    tagged = int(decisions.tagged.sum())
    right = int((decisions.tagged & decisions.present).sum())
    average_precision = None
    if positives and np.isfinite(decisions.scores).all():
        average_precision = float(average_precision_score(decisions.present, decisions.scores))
    return LabelFigures(
        compared,
        positives,
        tagged,
        precision=right / max(tagged, 1),
        recall=right / max(positives, 1),
        f1=2 * right / max(tagged + positives, 1),
        average_precision=average_precision,
        chance=positives / compared,
    )


def group_figures(comparison: Comparison, columns: list[int]) -> GroupFigures | None:
    """Return the figures of a group, or None if the truth knows it for no image."""
    rows = comparison.of_group(columns).rows
    if not len(rows):
        return None
    present = comparison.present[:, columns][rows]
    tags = comparison.results.tags[:, columns][rows]
    shows_none = ~present.any(1)
    is_right = (tags & present).any(1) | (shows_none & ~tags.any(1))
    commonest = max(present.sum(0).max(), shows_none.sum())
    labels = [comparison.results.vocabulary.names[column] for column in columns]
    return GroupFigures(labels, len(rows), float(is_right.mean()), float(commonest / len(rows)))


def inspection_figures(comparison: Comparison) -> InspectionFigures | None:
    """Return the figures of whole pictures, or None if the truth has none without a label."""
    is_example = comparison.results.answered.any(1)
    is_flawed = comparison.shows_any_label & ~is_example
    is_sound = comparison.shows_no_label & ~is_example
    if not is_sound.any():
        return None
    has_tag = comparison.results.tags.any(1)
    return InspectionFigures(
        flawed=int(is_flawed.sum()),
        caught=int((is_flawed & has_tag).sum()),
        sound=int(is_sound.sum()),
        rejected=int((is_sound & has_tag).sum()),
    )


def doubt_figures(comparison: Comparison) -> DoubtFigures:
    """Return how many of the mistakes are among the doubts."""
    is_doubted = comparison.is_judged & comparison.results.doubts
    is_mistake = comparison.is_judged & (comparison.results.tags != comparison.present)
    return DoubtFigures(
        decisions=int(comparison.is_judged.sum()),
        doubted=int(is_doubted.sum()),
        mistakes=int(is_mistake.sum()),
        doubted_mistakes=int((is_doubted & is_mistake).sum()),
    )
