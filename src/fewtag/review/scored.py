"""Scoring a gallery again after each fit, without making the page wait for all of it."""

import time
from collections.abc import Iterator, Sequence

import numpy as np

from fewtag._common.arrays import Arrays, Indices
from fewtag._common.progress import Progress
from fewtag.core.method import Prediction
from fewtag.review.gallery import Gallery
from fewtag.tagging.tagger import Tagger

_AT_ONCE = 256
# Further views of a picture may have to be encoded first.
_AT_ONCE_WITH_VIEWS = 16
_SECONDS_BETWEEN_SHOWINGS = 2.0


class Scored:
    """Each picture's latest prediction. An earlier tagger's stands until the new one's is made."""

    def __init__(self, gallery: Gallery, progress: Progress) -> None:
        self._gallery, self._progress = gallery, progress
        self._tagger: Tagger | None = None
        self._labels: Sequence[int] = ()
        self._arrays: Arrays = {}
        self._known, self._fresh = np.zeros((2, len(gallery)), bool)

    def by(
        self, tagger: Tagger, labels: Sequence[int], rows: Indices
    ) -> Iterator[tuple[Indices, Prediction, bool]]:
        """Yields the rows that have a prediction, that prediction, and whether it is the last.

        The likeliest pictures go first, since they are the ones that the page shows.
        """
        if tagger is not self._tagger:
            self._tagger, self._fresh[:] = tagger, False
        if labels != self._labels:
            self._labels, self._arrays, self._known[:] = labels, {}, False
        left, shown = rows[~self._fresh[rows]], time.monotonic()
        if self._arrays:
            left = left[np.argsort(-self._arrays["scores"][left].max(1), kind="stable")]
        size = _AT_ONCE if len(tagger.views) == 1 else _AT_ONCE_WITH_VIEWS
        for start in range(0, len(left) or not self._arrays, size):
            self._progress("Ranking", len(rows) - len(left) + start, len(rows))
            if start and time.monotonic() - shown >= _SECONDS_BETWEEN_SHOWINGS:
                yield *self._so_far(), False
                shown = time.monotonic()
            self._score(tagger, left[start : start + size])
        yield *self._so_far(), True

    def _score(self, tagger: Tagger, rows: Indices) -> None:
        prediction = tagger.predict(self._gallery.pictures(rows))
        for name, values in vars(prediction).items():
            if values is None:
                self._arrays.pop(name, None)
                continue
            if name not in self._arrays:
                self._arrays[name] = np.zeros((len(self._gallery), *values.shape[1:]), values.dtype)
            self._arrays[name][rows] = values
        self._known[rows] = self._fresh[rows] = True

    def _so_far(self) -> tuple[Indices, Prediction]:
        rows = np.flatnonzero(self._known)
        return rows, Prediction(**{name: values[rows] for name, values in self._arrays.items()})
