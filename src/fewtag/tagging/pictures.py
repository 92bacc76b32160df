"""Pictures that need no files, so that a tagger can be updated without them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fewtag._common.arrays import Indices, Rows
from fewtag.encoders.features import Features
from fewtag.encoders.views import WHOLE, Encoded, Pictures, View


@dataclass(frozen=True)
class StoredPictures(Encoded):
    """Features of some views, with the `upright_sizes` (pictures, 2) that the files had."""

    upright_sizes: Indices

    @classmethod
    def made_of(cls, pictures: Pictures, views: Sequence[View]) -> "StoredPictures":
        """Return the features of these views of `pictures`, encoding those that are missing."""
        features = dict(zip(views, pictures.views(views), strict=True))
        return cls(features, pictures.sizes())

    def __getitem__(self, rows: Rows) -> "StoredPictures":
        return StoredPictures(super().__getitem__(rows).held, self.upright_sizes[rows])

    def sizes(self) -> Indices:
        """Return each picture's upright width and height (pictures, 2)."""
        return self.upright_sizes


class JoinedPictures(Pictures):
    """One run of pictures after another, or some `rows` of that."""

    def __init__(self, parts: Sequence[Pictures], rows: Indices | None = None) -> None:
        self._parts = parts
        self._starts = np.cumsum([0, *map(len, parts)])
        self._rows = np.arange(self._starts[-1]) if rows is None else rows
        self._part_of_row = self._starts.searchsorted(self._rows, "right") - 1

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, rows: Rows) -> "JoinedPictures":
        return JoinedPictures(self._parts, self._rows[rows])

    def offers(self, view: View) -> bool:
        """Return whether every part that has pictures can give this view."""
        return all(part.offers(view) for part in self._parts if len(part))

    def views(self, views: Sequence[View]) -> list[Features]:
        """Return the features of each view."""
        if list(views) == [WHOLE]:
            return [self._whole]
        return self._joined_views(views)

    def sizes(self) -> Indices:
        """Return each picture's upright width and height (pictures, 2)."""
        sizes = np.concatenate([part.sizes() for part in self._selected_parts()])
        return sizes[self._order()]

    @cached_property
    def _whole(self) -> Features:
        return self._joined_views([WHOLE])[0]

    def _joined_views(self, views: Sequence[View]) -> list[Features]:
        by_part = [part.views(views) for part in self._selected_parts()]
        by_view = zip(*by_part, strict=True)
        return [Features.concat(features)[self._order()] for features in by_view]

    def _selected_parts(self) -> list[Pictures]:
        """Return each part cut down to the rows that are selected of it."""
        selected = []
        for number, part in enumerate(self._parts):
            rows = self._rows[self._part_of_row == number] - self._starts[number]
            if len(rows):
                selected.append(part[rows])
        # With no rows, the largest part still gives the shapes of the views.
        return selected or [max(self._parts, key=len)[:0]]

    def _order(self) -> Indices:
        """Return where each row is once the selected parts are put end to end."""
        return self._part_of_row.argsort(kind="stable").argsort()


def offers_all(pictures: Pictures, views: Sequence[View]) -> bool:
    """Return whether `pictures` can give every one of `views`."""
    return all(pictures.offers(view) for view in views)
