"""Fitting from files: all is read and checked before the long work of encoding."""

import logging
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace

from fewtag._common.errors import FewtagError, listing
from fewtag._common.progress import Progress
from fewtag.encoders.cached import CachedEncoder
from fewtag.formats.reading import Reading
from fewtag.images.collection import Images, collect
from fewtag.labels.groups import with_groups
from fewtag.labels.names import Vocabulary
from fewtag.labels.table import LabelTable
from fewtag.tagging.background import encode, sample_folder
from fewtag.tagging.decision import GroupsLike, Rules
from fewtag.tagging.examples import Examples, ExamplesLike, read_examples, unreadable
from fewtag.tagging.fitting import Fitter, check_detail, check_learnable, learnable, reads_names
from fewtag.tagging.model import Model
from fewtag.tagging.storing import Contents
from fewtag.tagging.support import SupportSet
from fewtag.tagging.tagger import Tagger
from fewtag.tagging.updating import check_updatable, merged, split_names

log = logging.getLogger(__name__)
_Groups = dict[str, list[str]]


@dataclass(frozen=True)
class Request:
    """What `Tagger.fit` or `Tagger.update` was asked for. A group with no labels is a column."""

    examples: "ExamplesLike | None"
    images: Images | None
    labels: list[str]
    only: list[str]
    drop: list[str]
    groups: _Groups
    at_most_one: _Groups
    cuts: Mapping[str, float]
    detail: int | None
    reading: Reading
    progress: Progress

    @classmethod
    def of(
        cls,
        examples: "ExamplesLike | None",
        images: Images | None,
        labels: Iterable[str],
        only: Iterable[str],
        drop: Iterable[str],
        groups: GroupsLike | None,
        at_most_one: GroupsLike | None,
        cuts: Mapping[str, float] | None,
        detail: int | None,
        read: Mapping[str, str] | None,
        progress: Progress,
    ) -> "Request":
        check_detail(detail)
        names = split_names(labels), split_names(only), split_names(drop)
        rules = _by_name(groups), _by_name(at_most_one), cuts or {}
        return cls(examples, images, *names, *rules, detail, Reading.of(read), progress)

    def fit(
        self, open_model: Callable[[], tuple[Model, CachedEncoder]], base: Tagger | None = None
    ) -> Tagger:
        """`open_model` may download an encoder, so it waits until the files are found sound."""
        old = base.contents if base else None
        if old:
            check_updatable(old)
        folder, given = collect([] if self.images is None else self.images), Examples()
        if self.examples is not None:
            both = self.groups | self.at_most_one
            columns = tuple(name for name in both if not both[name])
            known = (*(name for name in both if both[name]), *(old.rules.groups if old else ()))
            reading = replace(self.reading, groups=columns, known_groups=known)
            given = read_examples(self.examples, folder.files(), reading, self.progress, self.only)
        asked, table = self._completed(given.table.with_labels(self.labels), old)
        if not (table.labels or old):
            raise FewtagError("There are no labels. Give --examples that have some, or --labels.")
        support, rules = asked._merged(SupportSet(table, given.digests), old)
        whole = with_groups(support.table, rules.groups)
        grouped = [label for group in rules.groups.values() for label in group.labels]
        needed = Vocabulary([*self.labels, *self.only, *grouped, *self.cuts])

        model, encoder = open_model()
        named = reads_names(model, encoder)
        able = zip(whole.labels, learnable(whole, named), strict=True)
        idle = [label for label, can in able if not can and needed.find(label) is None]
        if 0 < len(idle) < len(whole.labels):
            log.warning("Left out %s, which no example shows.", listing(idle))
            table, whole = _without(table, idle), _without(whole, idle)
            earlier = old.rules.vocabulary.names if old else []
            cuts = {label: cut for label, cut in asked.cuts.items() if label not in idle}
            asked = replace(asked, cuts=cuts, drop=[*asked.drop, *set(idle).intersection(earlier)])
        check_learnable(whole, named)

        sources = given.sources()
        pictures, errors = encode(sources, encoder, "Encoding examples", self.progress)
        for source, reason in errors.items():
            raise unreadable(table.rows[sources.index(source)], reason)
        usual = old.support.folder if old and self.images is None else None
        if usual is None:
            usual = sample_folder(folder, encoder, self.progress)
        support, rules = asked._merged(SupportSet(table, given.digests, pictures), old)
        assert support.examples is not None
        return Fitter(model, encoder, usual, self.progress).fit(
            support.table,
            support.examples,
            support.digests,
            groups=rules.groups_where(required=True),
            at_most_one=rules.groups_where(required=False),
            cuts=rules.cuts,
            detail=self.detail,
            reuse=base,
        )

    def _completed(self, table: LabelTable, old: Contents | None) -> tuple["Request", LabelTable]:
        """With the groups and cuts that the examples' file has, and without the dropped labels."""
        earlier = old.rules.vocabulary if old else Vocabulary()
        every = Vocabulary([*earlier.names, *table.labels])
        table = _without(table, [every.names[every.column(label)] for label in self.drop])
        written = {True: dict(self.groups), False: dict(self.at_most_one)}
        for name, group in (old.rules.groups if old else {}).items():
            if table.fields.get(name) and name not in self.groups | self.at_most_one:
                written[group.required][name] = []
        for groups in written.values():
            for name in (name for name in groups if not groups[name]):
                if name not in table.fields:
                    raise FewtagError(
                        f"The examples have no column {name!r}. List the group's labels, "
                        f"as in {name}=A,B."
                    )
                groups[name] = table.fields[name]
        taken = Vocabulary(
            one for groups in written.values() for own in groups.values() for one in own
        )
        for name, (labels, required) in table.groups.items():
            free = [one for one in labels if taken.find(one) is None and one in table.labels]
            if len(free) > 1 and name not in written[True] | written[False]:
                written[required][name] = free
        cuts = {label: cut for label, cut in table.cuts.items() if label in table.labels}
        drop = [label for label in self.drop if earlier.find(label) is not None]
        asked = replace(self, groups=written[True], at_most_one=written[False])
        return replace(asked, cuts={**cuts, **self.cuts}, drop=drop), table

    def _merged(self, new: SupportSet, old: Contents | None) -> tuple[SupportSet, Rules]:
        support, rules = merged(old, new, self.groups, self.at_most_one, self.drop)
        return support, rules.with_cuts(self.cuts)


def _by_name(groups: GroupsLike | None) -> _Groups:
    if isinstance(groups, Mapping):
        return {name: split_names(labels or ()) for name, labels in groups.items()}
    return {name: [] for name in split_names(groups or ())}


def _without(table: LabelTable, labels: list[str]) -> LabelTable:
    gone = Vocabulary(labels)
    return table.only_labels([label for label in table.labels if gone.find(label) is None])
