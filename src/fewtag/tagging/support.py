"""What a tagger was fitted on. It keeps this, so that it can be updated without the files."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fewtag._common.arrays import Indices, Rows
from fewtag.core.task import Mark
from fewtag.encoders.features import Features
from fewtag.encoders.views import WHOLE, Encoded, Pictures, View
from fewtag.labels.table import Answer, LabelTable

KEPT_OF_FOLDER = 200
_KEPT_OF_FOLDER_WITH_VIEWS = 100
_MOST_BYTES_WITH_VIEWS = 250_000_000


@dataclass(frozen=True)
class Kept(Encoded):
    """`upright`: (pictures, 2), the sizes that the files had."""

    upright: Indices

    @classmethod
    def made_of(cls, pictures: Pictures, views: Sequence[View]) -> "Kept":
        return cls(dict(zip(views, pictures.views(views), strict=True)), pictures.sizes())

    def __getitem__(self, rows: Rows) -> "Kept":
        return Kept(super().__getitem__(rows).held, self.upright[rows])

    def sizes(self) -> Indices:
        return self.upright


@dataclass(frozen=True)
class SupportSet:
    """Row i of `table` is the picture with `digests[i]`, and is `examples[i]`.

    The answers are as people gave them, before any group implies more.
    Taggers of the first releases kept neither `examples` nor `folder`.
    """

    table: LabelTable
    digests: Sequence[str]
    examples: Pictures | None = None
    folder: Pictures | None = None

    def marks(self) -> list[Mark]:
        column = self.table.vocabulary.column
        return [
            Mark(example, column(label), box)
            for example, row in enumerate(self.table.rows)
            for label, box in row.boxes
        ]

    def kept(self, views: Sequence[View]) -> "SupportSet":
        """Features in place of files, for the examples and a part of the folder.

        Besides the whole pictures, it has the other `views` if they are at hand and not too large.
        """
        if self.examples is None or self.folder is None:
            return self
        folder, views = self.folder[:KEPT_OF_FOLDER], list(dict.fromkeys([WHOLE, *views]))
        if len(views) > 1:
            fewer = folder[:_KEPT_OF_FOLDER_WITH_VIEWS]
            both = Joined([self.examples, fewer])
            views = [view for view in views if both.offers(view)]
            each = sum(len(one.to_bytes()) for one in both[:1].views(views))
            if len(views) > 1 and each * len(both) <= _MOST_BYTES_WITH_VIEWS:
                folder = fewer
            else:
                views = [WHOLE]
        # The folder's are copied, since a slice would keep the features of all of it alive.
        folder = folder[np.arange(len(folder))]
        return replace(
            self, examples=Kept.made_of(self.examples, views), folder=Kept.made_of(folder, views)
        )


def extended(old: SupportSet, new: SupportSet, rivals: Sequence[Sequence[str]]) -> SupportSet:
    """The examples of both. Of two answers for one picture and label, a firm new one stands.

    A new yes also takes an old yes away from its `rivals`, the labels of one group.
    """
    table, before = LabelTable.concat([old.table, new.table]), len(old.digests)
    places = {digest: at for at, digest in enumerate(old.digests)}
    groups = [[table.vocabulary.column(label) for label in labels] for labels in rivals]
    fresh = []
    for at, digest in enumerate(new.digests):
        if digest not in places:
            fresh.append(at)
            continue
        said, known = table.answers[before + at], table.answers[places[digest]]
        known[said >= Answer.NO] = Answer.UNKNOWN
        for columns in groups:
            if (said[columns] == Answer.YES).any():
                known[columns] = Answer.UNKNOWN
    digests = [*old.digests, *new.digests]
    examples = None
    if old.examples is not None and new.examples is not None:
        examples = Joined([old.examples, new.examples[np.array(fresh, np.intp)]])
    return SupportSet(table.merged(digests), list(dict.fromkeys(digests)), examples, new.folder)


class Joined(Pictures):
    """One run of pictures after another, or some `rows` of that."""

    def __init__(self, parts: Sequence[Pictures], rows: Indices | None = None) -> None:
        self._parts = parts
        self._starts = np.cumsum([0, *map(len, parts)])
        self._rows = np.arange(self._starts[-1]) if rows is None else rows
        self._owners = self._starts.searchsorted(self._rows, "right") - 1

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, rows: Rows) -> "Joined":
        return Joined(self._parts, self._rows[rows])

    def offers(self, view: View) -> bool:
        return all(part.offers(view) for part in self._parts if len(part))

    def views(self, views: Sequence[View]) -> list[Features]:
        return [self._whole] if list(views) == [WHOLE] else self._views(views)

    def sizes(self) -> Indices:
        return np.concatenate([part.sizes() for part in self._chosen()])[self._order()]

    @cached_property
    def _whole(self) -> Features:
        return self._views([WHOLE])[0]

    def _views(self, views: Sequence[View]) -> list[Features]:
        each = [part.views(views) for part in self._chosen()]
        return [Features.concat(parts)[self._order()] for parts in zip(*each, strict=True)]

    def _chosen(self) -> list[Pictures]:
        parts = zip(self._parts, self._starts, strict=False)
        chosen = [
            part[self._rows[self._owners == at] - start] for at, (part, start) in enumerate(parts)
        ]
        # With no rows, any part that has the views gives their shapes.
        return [part for part in chosen if len(part)] or [max(self._parts, key=len)[:0]]

    def _order(self) -> Indices:
        """Where each row is among the `_chosen`."""
        return self._owners.argsort(kind="stable").argsort()
