"""The tagger that a review's answers give, and its verdicts. The page and the exports show them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress
from math import isclose
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fewtag._common.arrays import Indices
from fewtag._common.progress import Progress, silent
from fewtag.core.task import FOLDER_SAMPLE
from fewtag.encoders.cached import CachedEncoder
from fewtag.encoders.views import Pictures
from fewtag.formats.answers.edits import ShareEdit
from fewtag.formats.answers.store import AnswerStore, bare_name
from fewtag.labels.results import Result
from fewtag.labels.table import Answer, LabelTable
from fewtag.review.gallery import Gallery
from fewtag.review.predictions import Predictions
from fewtag.tagging.contents import Contents, EncodedExamples, SuspectAnswer
from fewtag.tagging.cuts import cuts_at_shares, shares_above_cuts
from fewtag.tagging.decision import Verdicts
from fewtag.tagging.fitting import Fitter, learnable, reads_names
from fewtag.tagging.model import Model
from fewtag.tagging.pictures import JoinedPictures
from fewtag.tagging.rules import Rules


@dataclass(frozen=True)
class FitSetup:
    """What every fit of a review is made with. `saved` is the tagger that it began with, if any."""

    model: Model
    encoder: CachedEncoder
    saved: Contents | None = None
    detail: int | None = None

    def saved_keys(self, store: AnswerStore) -> list[str]:
        """Return the key of each of the saved tagger's examples."""
        digests = self.saved.examples.digests if self.saved else []
        return [store.key_of_file(digest) for digest in digests]

    def saved_for_reuse(self, store: AnswerStore) -> Contents | None:
        """Return the saved tagger without the answers of the labels that have been renamed.

        A fit would take those for dropped, and learn all others anew to leave no trace of them.
        """
        if self.saved is None:
            return None
        table = self.saved.examples.table
        present_or_removed = {bare_name(written) for written in store.last_written.values()}
        is_renamed = [name not in present_or_removed for name in table.labels]
        answers = table.answers.copy()
        answers[:, is_renamed] = Answer.UNKNOWN
        examples = replace(self.saved.examples, table=replace(table, answers=answers))
        return replace(self.saved, examples=examples)


class Sample(NamedTuple):
    """The part of the folder that a fit looks at, and that questions are drawn from."""

    rows: Indices
    pictures: Pictures


@dataclass(frozen=True, eq=False)
class Ranking:
    """What follows from the answers in `store`.

    rows: the gallery's rows that `verdicts` has, in order. is_whole: whether that is the folder.
    columns: by label, its column in `contents`. Without a label to learn, there are no contents.
    example_keys: the key of each of the contents' examples, by its digest there.
    """

    store: AnswerStore
    gallery: Gallery
    sample: Sample
    is_whole: bool
    rows: Indices
    columns: Mapping[int, int] = field(default_factory=dict)
    contents: Contents | None = None
    verdicts: Verdicts | None = None
    example_keys: Mapping[str, str] = field(default_factory=dict)

    @cached_property
    def suspects(self) -> dict[int, dict[str, SuspectAnswer]]:
        """Return the answers that look wrong, worst first, by label and then by picture."""
        suspects: dict[int, dict[str, SuspectAnswer]] = {label: {} for label in self.columns}
        label_of = {name: label for label, name in self.store.names.items()}
        for suspect in self.contents.suspects() if self.contents else []:
            picture = self.example_keys[suspect.digest]
            suspects[label_of[suspect.label]][picture] = suspect
        return suspects

    def new_shares(self) -> list[ShareEdit]:
        """Return, for each moved cut that has none yet, the share of the folder that it passes."""
        cuts = {}
        for label in self.columns:
            cut = self.store.moved_cut(label)
            if cut is not None and self.store.cut_share(label) is None:
                cuts[label] = cut
        if not cuts or self.contents is None:
            return []
        shares = shares_above_cuts(self.contents, self.sample.pictures)
        names = self.store.names
        return [ShareEdit(label, cut, shares[names[label]]) for label, cut in cuts.items()]

    def results(self) -> Iterator[Result]:
        """Yield a result for each file of the folder. The ranking must be whole."""
        assert self.contents and self.verdicts
        scan = self.gallery.scan
        unreadable = self.gallery.unreadable()
        for path in scan.files:
            if path in unreadable:
                yield Result(path, source="error", error=unreadable[path])
            else:
                position = self.rows.searchsorted(self.gallery.rows[scan.keys[path]])
                yield self.verdicts.result(int(position), path, self.contents.rules)


class Ranker:
    """Ranks one gallery again and again. The work that depends on the folder is done once."""

    def __init__(self, setup: FitSetup, gallery: Gallery, progress: Progress = silent) -> None:
        self.gallery = gallery
        self._setup = setup
        self._progress = progress
        self._predictions = Predictions(gallery, progress)
        self._use_sample(np.zeros(0, np.intp))

    def rank(self, store: AnswerStore) -> Iterator[Ranking]:
        """Yield the ranking. Where scoring takes long, unfinished ones come before it."""
        gallery = self.gallery
        # Read once, since another thread goes on encoding.
        tried = gallery.tried
        is_encoded = tried == gallery.folder_size
        self._renew_sample(tried)
        keys, labels = self._what_to_learn(store)
        rows = np.flatnonzero(gallery.encoded[: gallery.folder_size])
        if not labels or not len(self._sample.rows):
            yield Ranking(store, gallery, self._sample, is_encoded, rows)
            return

        contents = self._fit(store, keys, labels)
        digests = list(gallery.file_digests)
        for key, digest in zip(keys, contents.examples.digests, strict=True):
            # A saved tagger knows its example by the digest that the file had then.
            if key in gallery.rows:
                digests[gallery.rows[key]] = digest
        columns = {label: column for column, label in enumerate(labels)}
        example_keys = dict(zip(contents.examples.digests, keys, strict=True))

        def latest(is_whole: bool) -> Ranking:
            scored, prediction = self._predictions.latest()
            verdicts = contents.decide(prediction, [digests[row] for row in scored.tolist()])
            sample = self._sample
            return Ranking(
                store, gallery, sample, is_whole, scored, columns, contents, verdicts, example_keys
            )

        for _ in self._predictions.update(contents.scorers, labels, rows):
            yield latest(is_whole=False)
        yield latest(is_whole=is_encoded)

    def _renew_sample(self, tried: int) -> None:
        """Take the sample that `fit` takes. While that still grows, renew it as it doubles."""
        rows = np.flatnonzero(self.gallery.encoded[: min(tried, FOLDER_SAMPLE)])
        is_final = tried >= min(FOLDER_SAMPLE, self.gallery.folder_size)
        size_before = len(self._sample.rows)
        if len(rows) > (size_before if is_final else 2 * size_before):
            self._use_sample(rows)

    def _use_sample(self, rows: Indices) -> None:
        pictures = self.gallery.pictures(rows, self._progress)
        self._sample = Sample(rows, pictures)
        self._fitter = Fitter(self._setup.model, self._setup.encoder, pictures, self._progress)
        self._last_fit: tuple[object, Contents] | None = None

    def _what_to_learn(self, store: AnswerStore) -> tuple[list[str], list[int]]:
        """Return the examples that are at hand, and the labels that can be learned from them.

        The saved tagger's examples come first, and need no files.
        """
        gallery = self.gallery
        saved_keys = self._setup.saved_keys(store)
        not_saved = set(store.answered_pictures).difference(saved_keys) & gallery.rows.keys()
        keys = [key for key in store.answered_pictures if key in not_saved]
        rows = np.array([gallery.rows[key] for key in keys], np.intp)
        gallery.encode_now(rows, self._progress)
        keys = list(compress(keys, gallery.encoded[rows]))

        table = self._table(store, [*saved_keys, *keys], list(store.written))
        names_are_read = reads_names(self._setup.model, self._setup.encoder)
        can_learn = learnable(table, names_are_read, table.unusual)
        is_unlabelled = np.array([row.unlabelled for row in table.rows], bool)
        teaches = table.answers[:, can_learn].any(1) | is_unlabelled
        keys = list(compress(keys, teaches[len(saved_keys) :]))
        return [*saved_keys, *keys], list(compress(store.written, can_learn))

    def _table(self, store: AnswerStore, keys: Sequence[str], labels: list[int]) -> LabelTable:
        """Return a row for each key. Two of a saved tagger's examples may be one picture."""
        paths = {key: self.gallery.paths.get(key) or Path(key) for key in keys}
        row_of = {key: row for row, key in enumerate(paths)}
        return store.table(paths, labels).select([row_of[key] for key in keys])

    def _fit(self, store: AnswerStore, keys: list[str], labels: list[int]) -> Contents:
        """Return the fitted tagger, with the moved cuts where they now belong."""
        table = self._table(store, keys, labels)
        rules = Rules(
            table.vocabulary,
            table.groups,
            detail=self._setup.detail,
            unusual=table.unusual,
            false_rejects=table.false_rejects,
        )
        # A skip, an audit or a moved cut teaches nothing, so then the last fit serves.
        lesson = (table.rows, table.answers.tobytes(), table.vocabulary.written(), table.groups)
        if self._last_fit is None or self._last_fit[0] != lesson:
            examples = self._encoded_examples(table, keys)
            earlier = self._setup.saved_for_reuse(store)
            self._last_fit = (lesson, self._fitter.fit(examples, rules, earlier))
        contents = self._last_fit[1]

        cuts = dict(table.cuts)
        if table.cut_shares:
            carried = cuts_at_shares(contents, self._sample.pictures, table.cut_shares)
            # Where the scores are still the same, the cut stays exactly as it was set.
            cuts |= {name: cut for name, cut in carried.items() if not isclose(cut, cuts[name])}
        return replace(contents, rules=contents.rules.with_cuts(cuts))

    def _encoded_examples(self, table: LabelTable, keys: list[str]) -> EncodedExamples:
        saved = self._setup.saved.examples if self._setup.saved else None
        saved_digests = saved.digests if saved else []
        rows = [self.gallery.rows[key] for key in keys[len(saved_digests) :]]
        digests = [*saved_digests, *(self.gallery.file_digests[row] for row in rows)]
        pictures = self.gallery.pictures(np.array(rows, np.intp), self._progress)
        if saved and saved.pictures is not None:
            pictures = JoinedPictures([saved.pictures, pictures])
        return EncodedExamples(table, digests, pictures)
