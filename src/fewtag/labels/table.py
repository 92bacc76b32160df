"""The one table that every label file is read into."""

import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fewtag._common.errors import FewtagError
from fewtag.labels.names import Vocabulary, label_key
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


class LabelGroup(NamedTuple):
    """Labels that exclude each other. Exactly one applies if `required`, and else at most one."""

    labels: list[str]
    required: bool = True


@dataclass(frozen=True, slots=True)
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
    unlabelled: bool = False
    """Whether the file says that it shows no label at all, which is more than a no for each."""

    def anywhere(self, endings: Iterable[str]) -> "Row":
        """Return the row for a file that may lie anywhere, if its path has one of `endings`."""
        return replace(self, endings=tuple(endings))

    @staticmethod
    def joined(copies: Sequence["Row"]) -> "Row":
        """Return the first of several rows for one picture, with the boxes of them all."""
        boxes: list[tuple[str, Box]] = []
        pixel_boxes: list[tuple[str, Box]] = []
        asked: set[str] = set()
        size = None
        for row in copies:
            boxes += row.boxes
            pixel_boxes += row.pixel_boxes
            asked |= row.asked
            size = size or row.size
        return replace(
            copies[0],
            boxes=tuple(boxes),
            pixel_boxes=tuple(pixel_boxes),
            asked=frozenset(asked),
            size=size,
            unlabelled=any(row.unlabelled for row in copies),
        )


@dataclass(frozen=True, slots=True)
class ImageAnswers:
    """What a file says of one image. A label that is both `yes` and `unknown` is a yes.

    `others` is the answer for the rest: unless given, no where `yes` is empty and else unlisted.
    """

    row: Row
    yes: Sequence[str]
    no: Sequence[str] = ()
    unknown: Sequence[str] = ()
    others: Answer | None = None

    def cells(self) -> dict[str, str | Sequence[str] | dict[str, list[Box]]]:
        """Return the columns of the plain table, but for the image and those that are empty."""
        cells: dict[str, str | Sequence[str] | dict[str, list[Box]]] = {"labels": self.yes}
        if self.no:
            cells["absent_labels"] = self.no
        if self.unknown:
            cells["unknown_labels"] = self.unknown
        if self.others is not None:
            cells["other_labels"] = self.others.name.lower()
        if self.row.asked:
            cells["asked_labels"] = sorted(self.row.asked)
        if self.row.split:
            cells["split"] = self.row.split
        if self.row.boxes:
            boxes: dict[str, list[Box]] = {}
            for name, box in self.row.boxes:
                boxes.setdefault(name, []).append(box)
            cells["boxes"] = boxes
        return cells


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
    groups: dict[str, LabelGroup] = field(default_factory=dict)
    cuts: dict[str, float] = field(default_factory=dict)
    """The groups and the moved cuts, which only a review's answers state."""
    cut_shares: dict[str, float] = field(default_factory=dict)
    """For each moved cut, the share of the folder that it lets pass."""
    unusual: str | None = None
    false_rejects: float | None = None
    """What a review was started with as `--unusual` and `--false-rejects`."""

    @classmethod
    def from_lists(
        cls,
        listed: Iterable[tuple[Row, Sequence[str]]],
        others: Answer = Answer.UNLISTED,
        labels: Iterable[str] = (),
    ) -> "LabelTable":
        """Build from each image's labels. An image with none is a negative for every label."""
        entries = []
        for row, names in listed:
            entries.append(ImageAnswers(row, names, others=others if names else Answer.NO))
        return cls.from_entries(entries, labels)

    @classmethod
    def from_entries(
        cls, entries: Iterable[ImageAnswers], labels: Iterable[str] = ()
    ) -> "LabelTable":
        """Build from what is said of each image. `labels` come first, even if nothing has them."""
        entries = list(entries)
        vocabulary = Vocabulary(labels)
        column_of: dict[str, int] = {}
        for entry in entries:
            for name in (*entry.yes, *entry.no, *entry.unknown):
                if name not in column_of:
                    column_of[name] = _added(vocabulary, name, entry.row)

        # Setting single bytes is many times faster in a bytearray than in a NumPy array.
        width = len(vocabulary.names)
        cells = bytearray()
        rows = []
        for entry in entries:
            others = _implied(bool(entry.yes)) if entry.others is None else entry.others
            answers = bytearray([others]) * width
            for name in entry.unknown:
                answers[column_of[name]] = Answer.UNKNOWN
            for name in entry.yes:
                answers[column_of[name]] = Answer.YES
            for name in entry.no:
                column = column_of[name]
                if answers[column] == Answer.YES:
                    raise FewtagError(
                        f"{entry.row.origin}: {entry.row.reference} has both a yes and a no for "
                        f"{vocabulary.names[column]!r}. Keep one."
                    )
                answers[column] = Answer.NO
            cells += answers
            if others == Answer.NO and answers.count(Answer.NO) == width:
                rows.append(replace(entry.row, unlabelled=True))
            else:
                rows.append(entry.row)
        matrix = np.array(cells, np.uint8).reshape(len(entries), width)
        return cls(rows, vocabulary, matrix).tidied()

    @classmethod
    def concat(
        cls, tables: Sequence["LabelTable"], lacking: Answer = Answer.UNKNOWN
    ) -> "LabelTable":
        """Return one table after another. `lacking` answers for a label that a table lacks."""
        vocabulary = Vocabulary()
        rows: list[Row] = []
        fields: dict[str, list[str]] = {}
        groups: dict[str, LabelGroup] = {}
        cuts: dict[str, float] = {}
        cut_shares: dict[str, float] = {}
        for table in tables:
            for label in table.vocabulary.written():
                vocabulary.add(label)
            rows += table.rows
            cuts |= table.cuts
            cut_shares |= table.cut_shares
            for heading, names in table.fields.items():
                fields[heading] = fields.get(heading, []) + names
            for name, group in table.groups.items():
                earlier = groups[name].labels if name in groups else []
                groups[name] = LabelGroup(earlier + group.labels, group.required)

        parts = []
        for table in tables:
            part = np.full((len(table.rows), len(vocabulary.names)), lacking, np.uint8)
            columns = [vocabulary.column(name) for name in table.labels]
            part[:, columns] = table.answers
            parts.append(part)
        whole = cls(rows, vocabulary, np.vstack(parts), fields=fields, groups=groups)
        whole = replace(whole, cuts=cuts, cut_shares=cut_shares)
        for table in tables:
            if table.unusual is not None:
                whole = replace(whole, unusual=table.unusual)
            if table.false_rejects is not None:
                whole = replace(whole, false_rejects=table.false_rejects)
        return whole.tidied()

    @property
    def labels(self) -> list[str]:
        """Return the labels' names, in the order of the columns."""
        return self.vocabulary.names

    @property
    def present(self) -> NDArray[np.bool_]:
        """Return where the answer is yes, in shape (images, labels)."""
        return self.answers == Answer.YES

    @property
    def asked(self) -> NDArray[np.bool_]:
        """Return where a yes or no answers a question of fewtag's, in shape (images, labels)."""
        column_of = self._column_finder()
        asked = np.zeros(self.answers.shape, bool)
        for number, row in enumerate(self.rows):
            for label in row.asked:
                column = column_of(label)
                if column is not None:
                    asked[number, column] = True
        return asked & (self.answers >= Answer.NO)

    def select(self, rows: Sequence[int] | NDArray[np.intp]) -> "LabelTable":
        """Return the rows with these numbers, in this order."""
        selected = [self.rows[number] for number in rows]
        return replace(self, rows=selected, answers=self.answers[list(rows)])

    def only_labels(self, names: Sequence[str]) -> "LabelTable":
        """Return the columns of these labels, in this order."""
        columns = [self.vocabulary.column(name) for name in names]
        written = self.vocabulary.written()
        vocabulary = Vocabulary(written[column] for column in columns)
        return replace(self, vocabulary=vocabulary, answers=self.answers[:, columns]).tidied()

    def merged(self, keys: Sequence[object], strict: bool = True) -> "LabelTable":
        """Make one row of those with equal keys, at the place of the first.

        A yes against a firm no is an error that names both rows, or unknown if not `strict`.
        """
        numbers_by_key: dict[object, list[int]] = {}
        for number, key in zip(range(len(self.rows)), keys, strict=True):
            numbers_by_key.setdefault(key, []).append(number)
        if len(numbers_by_key) == len(self.rows):
            return self

        table = self.select([copies[0] for copies in numbers_by_key.values()])
        for number, copies in enumerate(numbers_by_key.values()):
            if len(copies) == 1:
                continue
            answers = self.answers[copies]
            disputed = (answers == Answer.YES).any(0) & (answers == Answer.NO).any(0)
            if strict and disputed.any():
                raise self._dispute(copies, int(disputed.argmax()))
            table.answers[number] = np.where(disputed, Answer.UNKNOWN, answers.max(0))
            table.rows[number] = Row.joined([self.rows[copy] for copy in copies])
        return table.tidied()

    def with_labels(self, labels: Iterable[str]) -> "LabelTable":
        """Add labels, unknown for every image, or describe those already here."""
        vocabulary = Vocabulary([*self.vocabulary.written(), *labels])
        added = len(vocabulary.names) - len(self.labels)
        answers = np.pad(self.answers, [(0, 0), (0, added)])
        return replace(self, vocabulary=vocabulary, answers=answers)

    def entries(self) -> Iterator[ImageAnswers]:
        """Yield the shortest entries that give this table again, with unfiled as unlisted."""
        names = np.array(self.vocabulary.written(), object)
        matrix = np.where(self.answers == Answer.UNFILED, Answer.UNLISTED, self.answers)
        # A label without a yes is spelled out once, so that it is not lost.
        unmentioned = ~self.present.any(0)
        for row, answers in zip(self.rows, matrix, strict=True):
            yes = answers == Answer.YES
            no = answers == Answer.NO
            unknown = answers == Answer.UNKNOWN
            if row.unlabelled and no.all():
                others = Answer.NO
            elif yes.all() or (answers == Answer.UNLISTED).any():
                others = Answer.UNLISTED
            elif unknown.sum() > no.sum() or no.all():
                others = Answer.UNKNOWN
            else:
                others = Answer.NO
            spelled_out = (answers != others) | unmentioned
            unmentioned &= ~(no | unknown)
            yield ImageAnswers(
                row,
                yes=names[yes].tolist(),
                no=names[no & spelled_out].tolist(),
                unknown=names[unknown & spelled_out].tolist(),
                others=None if others == _implied(yes.any()) else others,
            )

    def summary(self) -> str:
        """Return the numbers of images, of labels and, if some are unknown, of answers."""
        unknown = self.answers == Answer.UNKNOWN
        negatives = int((~self.present.any(1) & ~unknown.any(1)).sum())
        text = f"{len(self.rows):,} images ({negatives:,} with no label), {len(self.labels)} labels"
        if unknown.any():
            text += f", {(~unknown).sum():,} of {unknown.size:,} possible answers"
        return text

    def tidied(self) -> "LabelTable":
        """Spell the labels of the rows, fields, groups and cuts as the vocabulary does.

        Those that it lacks go. So do a box whose label is not a yes, and an unanswered question.
        """
        column_of = self._column_finder()

        def spelled(names: Iterable[str]) -> list[str]:
            columns = dict.fromkeys(map(column_of, names))
            return [self.labels[column] for column in columns if column is not None]

        def respelled(numbers: dict[str, float]) -> dict[str, float]:
            by_label = {}
            for name, number in numbers.items():
                for label in spelled([name]):
                    by_label[label] = number
            return by_label

        rows = list(self.rows)
        for number, row in enumerate(rows):
            if row.boxes or row.asked:
                rows[number] = self._tidied_row(number, column_of)

        fields = {heading: spelled(names) for heading, names in self.fields.items()}
        groups = {}
        for name, group in self.groups.items():
            members = spelled(group.labels)
            if len(members) > 1:
                groups[name] = LabelGroup(members, group.required)
        unusual = spelled([self.unusual]) if self.unusual else []
        table = replace(self, rows=rows, fields=fields, groups=groups)
        table = replace(table, unusual=unusual[0] if unusual else None)
        return replace(table, cuts=respelled(self.cuts), cut_shares=respelled(self.cut_shares))

    def _tidied_row(self, number: int, column_of: Callable[[str], int | None]) -> Row:
        row = self.rows[number]
        answers = self.answers[number].tobytes()
        boxes = []
        for name, box in row.boxes:
            column = column_of(name)
            if column is not None and answers[column] == Answer.YES:
                boxes.append((self.labels[column], box))
        distinct_boxes = tuple(dict.fromkeys(boxes))
        asked = set()
        for name in row.asked:
            column = column_of(name)
            if column is not None and answers[column] >= Answer.NO:
                asked.add(self.labels[column])
        if distinct_boxes == row.boxes and asked == row.asked:
            return row
        return replace(row, boxes=distinct_boxes, asked=frozenset(asked))

    def _column_finder(self) -> Callable[[str], int | None]:
        """Return a quick look-up of a label's column, by its name or by `name = description`."""
        columns = {}
        for column, written in enumerate(self.vocabulary.written()):
            columns[label_key(self.labels[column])] = column
            columns[label_key(written)] = column
        return functools.cache(lambda name: columns.get(label_key(name)))

    def _dispute(self, copies: list[int], column: int) -> FewtagError:
        answers = self.answers[copies, column].tolist()
        yes_row = self.rows[copies[answers.index(Answer.YES)]]
        no_row = self.rows[copies[answers.index(Answer.NO)]]
        return FewtagError(
            f"One picture has both a yes and a no for {self.labels[column]!r}: yes in "
            f"{yes_row.origin} ({yes_row.reference}), and no in {no_row.origin} "
            f"({no_row.reference}). Correct or delete one of them."
        )


def _added(vocabulary: Vocabulary, label: str, row: Row) -> int:
    """Add a label and return its column. If it is refused, say which row has it."""
    try:
        return vocabulary.add(label)
    except FewtagError as error:
        raise FewtagError(f"{row.origin}: {error}") from error


def _implied(has_labels: bool) -> Answer:
    """Return what a row says of the labels that it does not name."""
    return Answer.UNLISTED if has_labels else Answer.NO
