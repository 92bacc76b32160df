"""The one table that every label file is read into."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from fewtag._common.errors import FewtagError
from fewtag.labels.names import Vocabulary
from fewtag.labels.results import Box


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
    endings: tuple[str, ...] = ()
    """Other ways in which the file's path may end, likeliest first."""
    boxes: tuple[tuple[str, Box], ...] = ()
    """Where it shows some of its labels: each a label's name and one place."""

    def anywhere(self, endings: Iterable[str]) -> "Row":
        return replace(self, endings=tuple(endings))


@dataclass(frozen=True)
class Entry:
    """What a file says of one image. A label that is both `yes` and `unknown` is a yes.

    `others` is the answer for the rest: unless given, no where `yes` is empty and else unlisted.
    """

    row: Row
    yes: Sequence[str]
    no: Sequence[str] = ()
    unknown: Sequence[str] = ()
    others: Answer | None = None

    def fields(self) -> dict[str, str | Sequence[str]]:
        """The columns of the plain table, other than the image and those that would be empty."""
        fields = {
            "absent_labels": self.no,
            "unknown_labels": self.unknown,
            "other_labels": "" if self.others is None else self.others.name.lower(),
            "split": self.row.split,
        }
        return {"labels": self.yes} | {key: value for key, value in fields.items() if value}


@dataclass(frozen=True)
class LabelTable:
    """Images by labels. `answers` has shape (images, labels) and holds `Answer` values."""

    rows: list[Row] = field(default_factory=list)
    vocabulary: Vocabulary = field(default_factory=Vocabulary)
    answers: NDArray[np.uint8] = field(default_factory=lambda: np.zeros((0, 0), np.uint8))
    format: str = ""
    how: str = ""
    """What the reader chose, where the format leaves a choice."""
    has_scores: bool = False

    @classmethod
    def from_lists(
        cls,
        listed: Iterable[tuple[Row, Sequence[str]]],
        others: Answer = Answer.UNLISTED,
        labels: Iterable[str] = (),
    ) -> "LabelTable":
        """Build from each image's labels. An image with none is a negative for every label."""
        entries = (
            Entry(row, names, others=others if names else Answer.NO) for row, names in listed
        )
        return cls.from_entries(entries, labels)

    @classmethod
    def from_entries(cls, entries: Iterable[Entry], labels: Iterable[str] = ()) -> "LabelTable":
        vocabulary, entries = Vocabulary(labels), list(entries)
        written = (name for one in entries for name in (*one.yes, *one.no, *one.unknown))
        columns = {name: vocabulary.add(name) for name in dict.fromkeys(written)}
        answers = np.empty((len(entries), len(vocabulary.names)), np.uint8)
        for row, one in zip(answers, entries, strict=True):
            yes, no, unknown = (
                [columns[name] for name in part] for part in (one.yes, one.no, one.unknown)
            )
            if both := set(yes) & set(no):
                raise FewtagError(
                    f"{one.row.origin}: {one.row.reference} has both a yes and a no for "
                    f"{vocabulary.names[min(both)]!r}. Keep one."
                )
            row[:] = _implied(bool(yes)) if one.others is None else one.others
            row[unknown], row[no], row[yes] = Answer.UNKNOWN, Answer.NO, Answer.YES
        return cls([one.row for one in entries], vocabulary, answers)

    @classmethod
    def concat(
        cls, tables: Sequence["LabelTable"], lacking: Answer = Answer.UNKNOWN
    ) -> "LabelTable":
        """One table after another. `lacking` is a row's answer for a label that its table lacks."""
        vocabulary = Vocabulary(label for table in tables for label in table.vocabulary.written())
        parts = [
            np.full((len(table.rows), len(vocabulary.names)), lacking, np.uint8) for table in tables
        ]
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
        if len(rows) == len(self.rows):
            return self
        answers = np.zeros((len(rows), len(self.labels)), np.uint8)
        np.maximum.at(answers, np.array([places[key] for key in keys], int), self.answers)
        return replace(self, rows=rows, answers=answers)

    def with_labels(self, labels: Iterable[str]) -> "LabelTable":
        """Add labels, unknown for every image, or describe those already here."""
        vocabulary = Vocabulary([*self.vocabulary.written(), *labels])
        added = len(vocabulary.names) - len(self.labels)
        return LabelTable(self.rows, vocabulary, np.pad(self.answers, [(0, 0), (0, added)]))

    def entries(self) -> Iterator[Entry]:
        """The shortest entries that give this table again, with unfiled as unlisted."""
        names = np.array(self.vocabulary.written(), object)
        answers = np.where(self.answers == Answer.UNFILED, Answer.UNLISTED, self.answers)
        # A label without a yes is spelled out once, so that it is not lost.
        unmentioned = ~self.present.any(0)
        for row, said in zip(self.rows, answers, strict=True):
            yes, no, unknown = (said == one for one in (Answer.YES, Answer.NO, Answer.UNKNOWN))
            others = Answer.UNKNOWN if unknown.sum() > no.sum() else Answer.NO
            others = Answer.UNLISTED if (said == Answer.UNLISTED).any() or yes.all() else others
            listed = (said != others) | unmentioned
            unmentioned &= ~(no | unknown)
            shown, absent, open_ = (
                names[part].tolist() for part in (yes, no & listed, unknown & listed)
            )
            yield Entry(
                row, shown, absent, open_, None if others == _implied(yes.any()) else others
            )

    def summary(self) -> str:
        unknown = self.answers == Answer.UNKNOWN
        negatives = int((~self.present.any(1) & ~unknown.any(1)).sum())
        text = f"{len(self.rows):,} images ({negatives:,} with no label), {len(self.labels)} labels"
        return f"{text}, {unknown.sum():,} answers unknown" if unknown.any() else text


def _implied(has_labels: bool) -> Answer:
    return Answer.UNLISTED if has_labels else Answer.NO
