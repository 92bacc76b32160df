"""Scoring a gallery again after each fit, without making the page wait for all of it."""

import time
from collections.abc import Iterator, Sequence

import numpy as np

from fewtag._common.arrays import Arrays, Indices
from fewtag._common.progress import Progress
from fewtag.core.method import Prediction
from fewtag.encoders.views import Pictures
from fewtag.review.gallery import Gallery
from fewtag.tagging.scorers import Scorers

_BATCH_SIZE = 2_048
# Further views of a picture may have to be encoded first, which takes far longer.
_BATCH_SIZE_WITH_VIEWS = 16
_SECONDS_BETWEEN_SHOWINGS = 2.0


class Predictions:
    """Each picture's latest prediction. An earlier fit's stands until the new one's is made."""

    def __init__(self, gallery: Gallery, progress: Progress) -> None:
        self._gallery = gallery
        self._progress = progress
        self._scorers: Scorers | None = None
        self._labels: Sequence[int] = ()
        # The fields of a `Prediction`, with a row for each of the gallery's.
        self._arrays: Arrays = {}
        self._is_scored = np.zeros(len(gallery), bool)
        self._is_current = np.zeros(len(gallery), bool)
        self._last_batch: tuple[Indices, Pictures] | None = None

    def update(self, scorers: Scorers, labels: Sequence[int], rows: Indices) -> Iterator[None]:
        """Score `rows` with this fit. If that takes long, pause now and then for a showing.

        The likeliest pictures go first, since they are the ones that the page shows.
        """
        if scorers is not self._scorers:
            self._scorers = scorers
            self._is_current[:] = False
        if labels != self._labels:
            self._labels = labels
            self._arrays = {}
            self._is_scored[:] = False

        waiting = rows[~self._is_current[rows]]
        if self._arrays:
            best_scores = self._arrays["scores"][waiting].max(1)
            waiting = waiting[np.argsort(-best_scores, kind="stable")]
        batch_size = _BATCH_SIZE if len(scorers.views) == 1 else _BATCH_SIZE_WITH_VIEWS
        last_showing = time.monotonic()
        for start in range(0, len(waiting), batch_size):
            self._progress("Ranking", len(rows) - len(waiting) + start, len(rows))
            if start and time.monotonic() - last_showing >= _SECONDS_BETWEEN_SHOWINGS:
                yield
                last_showing = time.monotonic()
            self._score(scorers, np.sort(waiting[start : start + batch_size]))

    def latest(self) -> tuple[Indices, Prediction]:
        """Return the rows that have a prediction, in order, and that prediction."""
        rows = np.flatnonzero(self._is_scored)
        return rows, Prediction(**{name: array[rows] for name, array in self._arrays.items()})

    def _score(self, scorers: Scorers, rows: Indices) -> None:
        # A method can keep its work on pictures that it meets again.
        if self._last_batch is None or not np.array_equal(self._last_batch[0], rows):
            self._last_batch = (rows, self._gallery.pictures(rows))
        prediction = scorers.predict(self._last_batch[1])

        for name, values in vars(prediction).items():
            if values is None:
                self._arrays.pop(name, None)
                continue
            if name not in self._arrays:
                shape = (len(self._gallery), *values.shape[1:])
                self._arrays[name] = np.zeros(shape, values.dtype)
            self._arrays[name][rows] = values
        self._is_scored[rows] = True
        self._is_current[rows] = True
