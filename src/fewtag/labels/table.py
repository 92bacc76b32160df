"""The one table that every label file is read into."""

import functools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from fewtag._common.errors import FewtagError
from fewtag.labels.names import Vocabulary, label_key
from fewtag.labels.results import Box

if TYPE_CHECKING:
    from fewtag.labels.groups import LabelGroup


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
    pixel_boxes: tuple[tuple[str, Box], ...] = ()
    """Like `boxes`, but in pixels, until the picture has been found and measured."""
    size: tuple[float, float] | None = None
    """The width and height that the label file states for the picture."""
    digest: str = ""
    """The SHA-256 of the picture, where the label file knows it by its content."""
    asked: frozenset[str] = frozenset()
    """The labels whose yes or no answers a question of fewtag's. The others were volunteered."""

    def anywhere(self, endings: Iterable[str]) -> "Row":
        return replace(self, endings=tuple(endings))

    @staticmethod
    def joined(copies: Sequence["Row"]) -> "Row":
        """The first of several rows for one picture, with the boxes of them all."""
        return replace(
            copies[0],
            boxes=tuple(box for row in copies for box in row.boxes),
            pixel_boxes=tuple(box for row in copies for box in row.pixel_boxes),
            asked=frozenset(label for row in copies for label in row.asked),
            size=next((row.size for row in copies if row.size), None),
        )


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

    def cells(self) -> dict[str, str | Sequence[str] | dict[str, list[Box]]]:
        """The columns of the plain table, other than the image and those that would be empty."""
        boxes: dict[str, list[Box]] = {}
        for name, box in self.row.boxes:
            boxes.setdefault(name, []).append(box)
        fields: dict[str, str | Sequence[str] | dict[str, list[Box]]] = {
            "absent_labels": self.no,
            "unknown_labels": self.unknown,
            "other_labels": "" if self.others is None else self.others.name.lower(),
            "split": self.row.split,
            "boxes": boxes,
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
    fields: dict[str, list[str]] = field(default_factory=dict)
    """The labels that each column of values gave, such as a sheet's `type` and `colour`."""
    groups: dict[str, "LabelGroup"] = field(default_factory=dict)
    cuts: dict[str, float] = field(default_factory=dict)
    """The groups and the moved cuts, which only a review's answers state."""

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
        return cls([one.row for one in entries], vocabulary, answers).tidied()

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
        fields: dict[str, list[str]] = {}
        groups: dict[str, LabelGroup] = {}
        for table in tables:
            for heading, names in table.fields.items():
                fields[heading] = [*fields.get(heading, []), *names]
            for name, group in table.groups.items():
                earlier = groups[name].labels if name in groups else []
                groups[name] = group._replace(labels=[*earlier, *group.labels])
        cuts = {name: cut for table in tables for name, cut in table.cuts.items()}
        rows = [row for table in tables for row in table.rows]
        whole = cls(rows, vocabulary, np.vstack(parts), fields=fields, groups=groups, cuts=cuts)
        return whole.tidied()

    @property
    def labels(self) -> list[str]:
        return self.vocabulary.names

    @property
    def present(self) -> NDArray[np.bool_]:
        """Shape (images, labels): where the answer is yes."""
        return self.answers == Answer.YES

    @property
    def asked(self) -> NDArray[np.bool_]:
        """Shape (images, labels): where a firm yes or no answers a question of fewtag's."""
        column_of = functools.cache(self.vocabulary.find)
        asked = np.zeros(self.answers.shape, bool)
        for number, row in enumerate(self.rows):
            for label in row.asked:
                column = column_of(label)
                if column is not None:
                    asked[number, column] = True
        return asked & (self.answers >= Answer.NO)

    def select(self, rows: Sequence[int] | NDArray[np.intp]) -> "LabelTable":
        return replace(self, rows=[self.rows[at] for at in rows], answers=self.answers[list(rows)])

    def only_labels(self, names: Sequence[str]) -> "LabelTable":
        """The columns of these labels, in this order."""
        columns = [self.vocabulary.column(name) for name in names]
        written = self.vocabulary.written()
        vocabulary = Vocabulary(written[column] for column in columns)
        return replace(self, vocabulary=vocabulary, answers=self.answers[:, columns]).tidied()

    def merged(self, keys: Sequence[object], strict: bool = True) -> "LabelTable":
        """Make one row of those with equal keys, at the place of the first.

        A yes against a firm no is an error that names both rows, or unknown if not `strict`.
        """
        copies: dict[object, list[int]] = {}
        for at, key in zip(range(len(self.rows)), keys, strict=True):
            copies.setdefault(key, []).append(at)
        if len(copies) == len(self.rows):
            return self
        table = self.select([places[0] for places in copies.values()])
        for at, places in enumerate(copies.values()):
            if len(places) == 1:
                continue
            said = self.answers[places]
            yes, no = said == Answer.YES, said == Answer.NO
            disputed = yes.any(0) & no.any(0)
            if strict and disputed.any():
                column = int(disputed.argmax())
                pro, contra = (self.rows[places[one[:, column].argmax()]] for one in (yes, no))
                raise FewtagError(
                    f"One picture has both a yes and a no for {self.labels[column]!r}: yes in "
                    f"{pro.origin} ({pro.reference}), and no in {contra.origin} "
                    f"({contra.reference}). Correct or delete one of them."
                )
            table.answers[at] = np.where(disputed, Answer.UNKNOWN, said.max(0))
            table.rows[at] = Row.joined([self.rows[place] for place in places])
        return table.tidied()

    def with_labels(self, labels: Iterable[str]) -> "LabelTable":
        """Add labels, unknown for every image, or describe those already here."""
        vocabulary = Vocabulary([*self.vocabulary.written(), *labels])
        added = len(vocabulary.names) - len(self.labels)
        answers = np.pad(self.answers, [(0, 0), (0, added)])
        return replace(self, vocabulary=vocabulary, answers=answers)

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

    def tidied(self) -> "LabelTable":
        """Spell the labels of boxes, fields, groups and cuts as the vocabulary does.

        Those that it lacks go, and so does a box whose label is not a yes.
        """
        columns = {label_key(name): at for at, name in enumerate(self.labels)}
        columns |= {label_key(name): at for at, name in enumerate(self.vocabulary.written())}
        column_of = functools.cache(lambda name: columns.get(label_key(name)))

        def spelled(names: Iterable[str]) -> list[str]:
            return [
                self.labels[at] for at in dict.fromkeys(map(column_of, names)) if at is not None
            ]

        rows = list(self.rows)
        for at, row in enumerate(rows):
            if row.boxes:
                shown = self.answers[at] == Answer.YES.value
                placed = ((column_of(name), box) for name, box in row.boxes)
                kept = ((self.labels[c], box) for c, box in placed if c is not None and shown[c])
                if (boxes := tuple(dict.fromkeys(kept))) != row.boxes:
                    rows[at] = replace(row, boxes=boxes)
        groups = {key: one._replace(labels=spelled(one.labels)) for key, one in self.groups.items()}
        return replace(
            self,
            rows=rows,
            fields={heading: spelled(names) for heading, names in self.fields.items()},
            groups={name: group for name, group in groups.items() if len(group.labels) > 1},
            cuts={name: cut for old, cut in self.cuts.items() for name in spelled([old])},
        )


def _implied(has_labels: bool) -> Answer:
    return Answer.UNLISTED if has_labels else Answer.NO
