"""The one table that every label file is read into."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from fewtag.labels.names import Vocabulary


class Answer(IntEnum):
    """What is known of one image and one label. Of two answers, the higher one stands."""

    UNKNOWN = 0
    UNFILED = 1
    """Not in the label's folder: weak evidence of absence."""
    UNLISTED = 2
    """Left out of a row that lists other labels: probably absent."""
    NO = 3
    YES = 4


@dataclass(frozen=True)
class Row:
    """One image of a label file."""

    image: Path
    origin: str
    """Where it was read, for messages: a file and line, or a folder."""
    reference: str
    """The image's path as it was written."""
    split: str = ""


@dataclass(frozen=True)
class LabelTable:
    """Images by labels. `answers` has shape (images, labels) and holds `Answer` values."""

    rows: list[Row] = field(default_factory=list)
    vocabulary: Vocabulary = field(default_factory=Vocabulary)
    answers: NDArray[np.uint8] = field(default_factory=lambda: np.zeros((0, 0), np.uint8))

    @classmethod
    def from_lists(
        cls,
        listed: Iterable[tuple[Row, Sequence[str]]],
        others: Answer = Answer.UNLISTED,
        labels: Iterable[str] = (),
    ) -> "LabelTable":
        """Build from each image's labels. An image with none is a negative for every label."""
        vocabulary = Vocabulary(labels)
        columns = [(row, [vocabulary.add(name) for name in names]) for row, names in listed]
        answers = np.full((len(columns), len(vocabulary.names)), Answer.NO, np.uint8)
        for index, (_, present) in enumerate(columns):
            if present:
                answers[index] = others
                answers[index, present] = Answer.YES
        return cls([row for row, _ in columns], vocabulary, answers)

    @classmethod
    def concat(cls, tables: Sequence["LabelTable"]) -> "LabelTable":
        """One table after another. A label that a table lacks is unknown for its rows."""
        vocabulary = Vocabulary(label for table in tables for label in table.vocabulary.written())
        parts = [np.zeros((len(table.rows), len(vocabulary.names)), np.uint8) for table in tables]
        for part, table in zip(parts, tables, strict=True):
            part[:, [vocabulary.column(name) for name in table.labels]] = table.answers
        return cls([row for table in tables for row in table.rows], vocabulary, np.vstack(parts))

    @property
    def labels(self) -> list[str]:
        return self.vocabulary.names

    @property
    def present(self) -> NDArray[np.bool_]:
        """Shape (images, labels): where the answer is yes."""
        return self.answers == Answer.YES

    def select(self, rows: Sequence[int] | NDArray[np.intp]) -> "LabelTable":
        return replace(self, rows=[self.rows[at] for at in rows], answers=self.answers[list(rows)])

    def only_labels(self, names: Sequence[str]) -> "LabelTable":
        """The columns of these labels, in this order."""
        columns = [self.vocabulary.column(name) for name in names]
        written = self.vocabulary.written()
        vocabulary = Vocabulary(written[column] for column in columns)
        return LabelTable(self.rows, vocabulary, self.answers[:, columns])

    def merged(self, keys: Sequence[object]) -> "LabelTable":
        """Make one row of those with equal keys, at the place of the first."""
        places: dict[object, int] = {}
        rows: list[Row] = []
        for key, row in zip(keys, self.rows, strict=True):
            if key not in places:
                places[key] = len(rows)
                rows.append(row)
        answers = np.zeros((len(rows), len(self.labels)), np.uint8)
        np.maximum.at(answers, np.array([places[key] for key in keys], int), self.answers)
        return replace(self, rows=rows, answers=answers)

    def with_labels(self, labels: Iterable[str]) -> "LabelTable":
        """Add labels, unknown for every image, or describe those already here."""
        vocabulary = Vocabulary([*self.vocabulary.written(), *labels])
        added = len(vocabulary.names) - len(self.labels)
        return LabelTable(self.rows, vocabulary, np.pad(self.answers, [(0, 0), (0, added)]))

    def summary(self) -> str:
        negatives = int((~self.present.any(axis=1)).sum())
        return f"{len(self.rows):,} images ({negatives:,} with no label), {len(self.labels)} labels"
