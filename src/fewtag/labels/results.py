"""What a tagger says about one image, and what it asks."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

Box = tuple[float, float, float, float]
"""x0, y0, x1, y1, as fractions of the upright picture. A point has no area."""
ResultSource = Literal["given", "predicted", "error"]


@dataclass(frozen=True)
class Result:
    """One image's tags, with a score from 0 to 1 for every label.

    `source` is "given" where the image is one of the examples, and "error" where the file could
    not be read: `error` then holds the reason, and there are no labels or scores.
    `boxes` has the best evidence for each tag, and `doubts` the labels that are worth a check.
    `answered` lists the labels whose yes or no is a person's, not the tagger's.
    `groups` has, for each group of labels, the one that was chosen, or None.
    `corrected` lists the labels that a person has since added or removed in a result file.
    """

    image: Path
    labels: list[str] = field(default_factory=list)
    scores: dict[str, float] = field(default_factory=dict)
    source: ResultSource = "predicted"
    error: str | None = None
    boxes: dict[str, Box] = field(default_factory=dict)
    doubts: list[str] = field(default_factory=list)
    answered: list[str] = field(default_factory=list)
    groups: dict[str, str | None] = field(default_factory=dict)
    corrected: list[str] = field(default_factory=list)

    @property
    def chosen(self) -> list[str]:
        """Return the tags as the tagger gave them, before any correction."""
        kept = [label for label in self.labels if label not in self.corrected]
        removed = [label for label in self.corrected if label not in self.labels]
        return kept + removed


@dataclass(frozen=True)
class Question:
    """A question for a person: does this image show this label?

    `score` is the tagger's own estimate, from 0 to 1, and `box` its best evidence, if it has any.
    """

    image: Path
    label: str
    score: float
    box: Box | None = None
