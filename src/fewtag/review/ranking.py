"""The tagger that a review's answers give, and its verdicts. The page and the exports show them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import compress
from pathlib import Path

import numpy as np

from fewtag._common.arrays import Indices
from fewtag._common.progress import Progress, silent
from fewtag.core.method import Prediction
from fewtag.core.task import FOLDER_SAMPLE
from fewtag.formats.answers.store import AnswerStore
from fewtag.labels.results import Result
from fewtag.labels.table import LabelTable
from fewtag.review.gallery import Gallery
from fewtag.tagging.decision import Verdicts
from fewtag.tagging.fitting import Fitter, learnable, reads_names
from fewtag.tagging.model import Model
from fewtag.tagging.support import Joined
from fewtag.tagging.tagger import Tagger

_PREDICTED_AT_ONCE = 256


@dataclass(frozen=True)
class Ranking:
    """For the answers in `store`. `verdicts` has a row for each of the gallery's `rows`.

    The first `done` of the folder had been encoded. `columns` has the labels that can be learned
    so far. With none, there is no tagger.
    """

    store: AnswerStore
    gallery: Gallery
    done: int
    rows: Indices
    columns: Mapping[int, int] = field(default_factory=dict)
    tagger: Tagger | None = None
    verdicts: Verdicts | None = None

    def results(self) -> Iterator[Result]:
        """One for each file of the folder, which must all have been encoded."""
        assert self.tagger and self.verdicts
        gallery, unreadable = self.gallery, self.gallery.unreadable()
        for path in gallery.listing.files:
            if path in unreadable:
                yield Result(path, source="error", error=unreadable[path])
            else:
                row = self.rows.searchsorted(gallery.rows[gallery.listing.digests[path]])
                yield self.verdicts.result(int(row), path, self.tagger.contents.rules)


class Ranker:
    """Ranks one gallery, again and again. `base` is the saved tagger that the review began with."""

    def __init__(
        self,
        model: Model,
        gallery: Gallery,
        base: Tagger | None = None,
        detail: int | None = None,
        progress: Progress = silent,
    ) -> None:
        self.gallery, self._model, self._base, self._detail = gallery, model, base, detail
        self._progress = progress
        self._fitter: tuple[int, Fitter] | None = None
        self._last: tuple[object, Tagger, Prediction] | None = None

    def rank(self, store: AnswerStore) -> Ranking:
        gallery, kept = self.gallery, self._base.contents.support.digests if self._base else []
        answered = [one for one in store.pictures if one in gallery.rows]
        wanted = np.array([gallery.rows[one] for one in answered], np.intp)
        for done in gallery.hurry(wanted):
            self._progress("Encoding examples", done, len(wanted))
        # The saved tagger's examples come first, and need no files.
        paths = {one: Path(one) for one in kept}
        paths |= {one: gallery.paths[one] for one in compress(answered, gallery.ready[wanted])}
        able = learnable(store.table(paths), reads_names(self._model, gallery.encoder))
        labels = list(compress(store.written, able))
        done, rows = gallery.done, np.flatnonzero(gallery.ready)
        if not labels or not done:
            return Ranking(store, gallery, done, rows)

        table = store.table(paths, labels)
        table = table.select(
            np.flatnonzero(table.answers.any(1) | (np.arange(len(paths)) < len(kept)))
        )
        fitted, prediction = self._fitted(table, rows, done)
        tagger = Tagger(fitted.contents, fitted.encoder)
        tagger.set_cuts(table.cuts)
        verdicts = tagger.decide(prediction, [gallery.digests[row] for row in rows])
        columns = {label: column for column, label in enumerate(labels)}
        return Ranking(store, gallery, done, rows, columns, tagger, verdicts)

    def _fitted(self, table: LabelTable, rows: Indices, done: int) -> tuple[Tagger, Prediction]:
        """A skip, an audit or a moved cut changes neither, so the last ones serve."""
        gallery, digests = self.gallery, [row.digest for row in table.rows]
        taught = (table.rows, table.vocabulary.written(), table.answers.tobytes(), table.groups)
        if self._last is None or self._last[0] != (taught, done, len(rows)):
            old = self._base.contents.support.examples if self._base else None
            new = np.array([gallery.rows[one] for one in digests[len(old or ()) :]], np.intp)
            pictures, groups = gallery.pictures(new, self._progress), table.groups.items()
            tagger = self._prepared(done).fit(
                table,
                pictures if old is None else Joined([old, pictures]),
                digests,
                groups={name: one.labels for name, one in groups if one.required},
                at_most_one={name: one.labels for name, one in groups if not one.required},
                detail=self._detail,
                reuse=self._base,
            )
            self._last = (taught, done, len(rows)), tagger, self._predict(tagger, rows)
        return self._last[1:]

    def _prepared(self, done: int) -> Fitter:
        """With the sample that `fit` takes. While that grows, it is renewed as it doubles."""
        gallery = self.gallery
        sample = np.flatnonzero(gallery.ready[: min(done, FOLDER_SAMPLE)])
        is_final = done >= min(FOLDER_SAMPLE, gallery.in_folder)
        before = self._fitter[0] if self._fitter else 0
        if not self._fitter or len(sample) > (before if is_final else 2 * before):
            folder = gallery.pictures(sample, self._progress)
            self._fitter = len(sample), Fitter(self._model, gallery.encoder, folder, self._progress)
        return self._fitter[1]

    def _predict(self, tagger: Tagger, rows: Indices) -> Prediction:
        parts = []
        for start in range(0, max(len(rows), 1), _PREDICTED_AT_ONCE):

            def progress(activity: str, done: int, _: int, start: int = start) -> None:
                self._progress(activity, start + done, len(rows))

            progress("Ranking", 0, 0)
            part = rows[start : start + _PREDICTED_AT_ONCE]
            parts.append(tagger.predict(self.gallery.pictures(part, progress)))
        boxes = [part.boxes for part in parts if part.boxes is not None]
        tags = [part.tags for part in parts if part.tags is not None]
        return Prediction(
            np.concatenate([part.scores for part in parts]),
            np.concatenate(boxes) if boxes else None,
            np.concatenate(tags) if tags else None,
        )
