"""The options of a fit or an update, each in one form."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TypeAlias

from fewtag._common.errors import FewtagError
from fewtag._common.progress import Progress, silent
from fewtag.formats.reading import Reading
from fewtag.images.collection import ImageCollection, Images, collect
from fewtag.labels.groups import Groups
from fewtag.labels.names import split_label_list
from fewtag.labels.table import LabelGroup
from fewtag.tagging.examples import ExamplesLike
from fewtag.tagging.rules import check_detail, check_false_rejects

GroupsLike: TypeAlias = Mapping[str, Iterable[str] | None] | Iterable[str]
"""Each group's labels by its name. A name with none stands for that column of the examples."""


@dataclass(frozen=True)
class Request:
    """What `Tagger.fit` or `Tagger.update` was asked for, as they describe it.

    groups: both kinds. One with no labels takes them from that column of the examples.
    """

    examples: "ExamplesLike | None"
    images: ImageCollection | None
    labels: list[str]
    only: list[str]
    drop: list[str]
    groups: Groups
    cuts: Mapping[str, float]
    detail: int | None
    unusual: str | None
    false_rejects: float | None
    reading: Reading
    progress: Progress

    @classmethod
    def of(
        cls,
        examples: "ExamplesLike | None",
        images: Images | None,
        *,
        labels: Iterable[str] = (),
        only: Iterable[str] = (),
        drop: Iterable[str] = (),
        groups: GroupsLike | None = None,
        at_most_one: GroupsLike | None = None,
        cuts: Mapping[str, float] | None = None,
        detail: int | None = None,
        unusual: str | None = None,
        false_rejects: float | None = None,
        read: Mapping[str, str] | None = None,
        progress: Progress = silent,
    ) -> "Request":
        """Return the request, from the forms that a caller may give."""
        check_detail(detail)
        check_false_rejects(false_rejects)
        return cls(
            examples,
            None if images is None else collect(images),
            _as_list(labels),
            _as_list(only),
            _as_list(drop),
            _all_groups(groups, at_most_one),
            cuts or {},
            detail,
            unusual,
            false_rejects,
            Reading.of(read),
            progress,
        )


def _as_list(labels: Iterable[str]) -> list[str]:
    """Return a list of labels, which may have been typed as one text."""
    return split_label_list(labels) if isinstance(labels, str) else list(labels)


def _all_groups(exactly_one: GroupsLike | None, at_most_one: GroupsLike | None) -> Groups:
    groups: Groups = {}
    for given, required in ((exactly_one, True), (at_most_one, False)):
        by_name = given if isinstance(given, Mapping) else dict.fromkeys(_as_list(given or ()))
        for name, labels in by_name.items():
            if name in groups:
                raise FewtagError(f"Two groups are called {name!r}. Rename one.")
            groups[name] = LabelGroup(_as_list(labels or ()), required)
    return groups
