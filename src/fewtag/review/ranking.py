"""The tagger that a review's answers give, and its verdicts. The page and the exports show them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import compress
from pathlib import Path

import numpy as np

from fewtag._common.arrays import Indices
from fewtag._common.progress import Progress, silent
from fewtag.core.task import FOLDER_SAMPLE
from fewtag.formats.answers.store import AnswerStore
from fewtag.labels.results import Result
from fewtag.labels.table import LabelTable
from fewtag.review.gallery import Gallery
from fewtag.review.scored import Scored
from fewtag.tagging.decision import Verdicts
from fewtag.tagging.fitting import Fitter, learnable, reads_names
from fewtag.tagging.model import Model
from fewtag.tagging.support import Joined
from fewtag.tagging.tagger import Tagger


@dataclass(frozen=True)
class Ranking:
    """For the answers in `store`. `verdicts` has a row for each of the gallery's `rows`.

    It `is_whole` once the tagger has scored all of the folder. `columns` has the labels that can
    be learned so far. With none, there is no tagger.
    """

    store: AnswerStore
    gallery: Gallery
    is_whole: bool
    rows: Indices
    columns: Mapping[int, int] = field(default_factory=dict)
    tagger: Tagger | None = None
    verdicts: Verdicts | None = None

    def results(self) -> Iterator[Result]:
        """One for each file of the folder. The ranking must be whole."""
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
        self._fitted: tuple[object, Tagger] | None = None
        self._scored = Scored(gallery, progress)

    def rank(self, store: AnswerStore) -> Iterator[Ranking]:
        """Where scoring takes long, rankings on the way come before the one that is whole."""
        gallery, (paths, labels) = self.gallery, self._teachable(store)
        done, rows = gallery.done, np.flatnonzero(gallery.ready)
        if not labels or not done:
            yield Ranking(store, gallery, done >= gallery.in_folder, rows if done else rows[:0])
            return
        table = store.table(paths, labels)
        fitted = self._fit(table, done)
        tagger = Tagger(fitted.contents, fitted.encoder)
        tagger.set_cuts(table.cuts)
        columns = {label: column for column, label in enumerate(labels)}
        for scored, prediction, is_last in self._scored.by(fitted, labels, rows):
            verdicts = tagger.decide(prediction, [gallery.digests[row] for row in scored])
            is_whole = is_last and done >= gallery.in_folder
            yield Ranking(store, gallery, is_whole, scored, columns, tagger, verdicts)

    def _teachable(self, store: AnswerStore) -> tuple[dict[str, Path], list[int]]:
        """The answered pictures that are at hand, and the labels that can be learned from them."""
        gallery, kept = self.gallery, self._base.contents.support.digests if self._base else []
        answered = [one for one in store.pictures if one in gallery.rows]
        wanted = np.array([gallery.rows[one] for one in answered], np.intp)
        for done in gallery.hurry(wanted):
            self._progress("Encoding examples", done, len(wanted))
        # The saved tagger's examples come first, and need no files.
        paths = {one: Path(one) for one in kept}
        paths |= {one: gallery.paths[one] for one in compress(answered, gallery.ready[wanted])}
        table = store.table(paths)
        able = learnable(table, reads_names(self._model, gallery.encoder))
        teaches = table.answers[:, able].any(1) | (np.arange(len(paths)) < len(kept))
        return dict(compress(paths.items(), teaches)), list(compress(store.written, able))

    def _fit(self, table: LabelTable, done: int) -> Tagger:
        """A skip, an audit or a moved cut teaches nothing, so the last fit serves."""
        fitter, digests = self._prepared(done), [row.digest for row in table.rows]
        answers, groups = table.answers.tobytes(), table.groups.items()
        taught = (fitter, table.rows, table.vocabulary.written(), answers, table.groups)
        if self._fitted is None or self._fitted[0] != taught:
            old = self._base.contents.support.examples if self._base else None
            new = np.array([self.gallery.rows[one] for one in digests[len(old or ()) :]], np.intp)
            pictures = self.gallery.pictures(new, self._progress)
            tagger = fitter.fit(
                table,
                pictures if old is None else Joined([old, pictures]),
                digests,
                groups={name: one.labels for name, one in groups if one.required},
                at_most_one={name: one.labels for name, one in groups if not one.required},
                detail=self._detail,
                reuse=self._base,
            )
            self._fitted = taught, tagger
        return self._fitted[1]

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
