"""Fitting from files: all is read and checked before the long work of encoding."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from fewtag._common.errors import FewtagError, listing
from fewtag._common.progress import Progress
from fewtag.encoders.cached import CachedEncoder
from fewtag.encoders.views import Pictures
from fewtag.formats.reading import Reading
from fewtag.images.collection import ImageCollection, Images, collect
from fewtag.labels.groups import WrittenGroups, with_groups
from fewtag.labels.names import Vocabulary
from fewtag.labels.table import LabelTable
from fewtag.tagging.background import encode, sample_folder
from fewtag.tagging.examples import Examples, ExamplesLike, read_examples, unreadable
from fewtag.tagging.fitting import Fitter, check_detail, check_learnable, learnable, reads_names
from fewtag.tagging.model import Model
from fewtag.tagging.support import Support
from fewtag.tagging.tagger import Tagger
from fewtag.tagging.updating import check_updatable, merged

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Request:
    """What `Tagger.fit` or `Tagger.update` was asked for."""

    examples: "ExamplesLike | None"
    images: Images | None
    labels: Sequence[str]
    only: Sequence[str]
    groups: WrittenGroups
    at_most_one: WrittenGroups
    cuts: Mapping[str, float]
    detail: int | None
    reading: Reading
    progress: Progress
    base: Tagger | None = None
    drop: Sequence[str] = ()

    def fit(self, open_model: Callable[[], tuple[Model, CachedEncoder]]) -> Tagger:
        """`open_model` may download an encoder, so it waits until the files are found sound."""
        check_detail(self.detail)
        if self.base:
            check_updatable(self.base.contents)
        folder, given = collect([] if self.images is None else self.images), Examples()
        if self.examples is not None:
            given = read_examples(
                self.examples, folder.files(), self.reading, self.progress, self.only
            )
        given = replace(given, table=given.table.with_labels(self.labels))
        if not (given.table.labels or self.base):
            raise FewtagError("There are no labels. Give --examples that have some, or --labels.")
        whole, needed = self._checked(given)

        model, encoder = open_model()
        named = reads_names(model, encoder)
        able = zip(whole.labels, learnable(whole, named), strict=True)
        idle = Vocabulary(label for label, can in able if not can and needed.find(label) is None)
        table = given.table
        if 0 < len(idle.names) < len(whole.labels):
            log.warning("Left out %s, which no example shows.", listing(idle.names))
            table, whole = (
                one.only_labels([label for label in one.labels if idle.find(label) is None])
                for one in (table, whole)
            )
        check_learnable(whole, named)

        sources = given.sources()
        pictures, errors = encode(sources, encoder, "Encoding examples", self.progress)
        for source, reason in errors.items():
            raise unreadable(table.rows[sources.index(source)], reason)
        fitter = Fitter(model, encoder, self._usual(folder, encoder), self.progress)
        return fitter.fit(
            table,
            pictures,
            given.digests,
            groups=self.groups,
            at_most_one=self.at_most_one,
            cuts=self.cuts,
            detail=self.detail,
            base=self.base,
            drop=self.drop,
        )

    def _checked(self, given: Examples) -> tuple[LabelTable, Vocabulary]:
        """All the answers, the base's too, and the labels that must not be left out."""
        support, rules = merged(
            self.base and self.base.contents,
            Support(given.table, given.digests),
            self.groups,
            self.at_most_one,
            self.drop,
        )
        grouped = [label for group in rules.groups.values() for label in group.labels]
        needed = [*self.labels, *self.only, *grouped, *rules.with_cuts(self.cuts).cuts]
        return with_groups(support.table, rules.groups), Vocabulary(needed)

    def _usual(self, folder: ImageCollection, encoder: CachedEncoder) -> Pictures:
        kept = self.base.contents.support.folder if self.base and self.images is None else None
        return sample_folder(folder, encoder, self.progress) if kept is None else kept
