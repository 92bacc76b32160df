"""Groups of labels that exclude each other."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fewtag._common.errors import FewtagError, listing
from fewtag.labels.names import Vocabulary, split_label_list
from fewtag.labels.table import Answer, LabelTable


class LabelGroup(NamedTuple):
    """Exactly one of the labels applies if `required`, and else at most one."""

    labels: list[str]
    required: bool = True


Groups = dict[str, LabelGroup]
WrittenGroups = Mapping[str, Iterable[str]]


def resolve_groups(
    exactly_one: WrittenGroups, vocabulary: Vocabulary, at_most_one: WrittenGroups | None = None
) -> Groups:
    """The groups, with their labels spelled as the vocabulary spells them."""
    resolved: Groups = {}
    for groups, required in ((exactly_one, True), (at_most_one or {}, False)):
        for group, labels in groups.items():
            written = split_label_list(labels) if isinstance(labels, str) else labels
            names = list(dict.fromkeys(vocabulary.names[vocabulary.column(one)] for one in written))
            if group in resolved:
                raise FewtagError(f"Two groups are called {group!r}. Rename one.")
            if len(names) < 2:
                raise FewtagError(f"The group {group!r} needs at least two labels.")
            grouped = {name for other in resolved.values() for name in other.labels}
            if taken := [name for name in names if name in grouped]:
                raise FewtagError(f"{taken[0]!r} is in two groups. Keep it in one.")
            resolved[group] = LabelGroup(names, required)
    return resolved


def with_groups(table: LabelTable, groups: Groups) -> LabelTable:
    """A yes is a firm no for the rest of its group.

    Where one label must apply and none is listed, the row does not say which: all are unknown.
    """
    answers = table.answers.copy()
    for group, (names, required) in groups.items():
        columns = [table.vocabulary.column(name) for name in names]
        said = answers[:, columns]
        yes = said == Answer.YES
        for at in np.flatnonzero(yes.sum(1) > 1):
            raise FewtagError(
                f"{table.rows[at].origin} has {listing(np.array(names)[yes[at]])}, but only one "
                f"label of the group {group!r} can apply. Keep one."
            )
        if required:
            said[said < Answer.NO] = Answer.UNKNOWN
        said[yes.any(1, keepdims=True) & ~yes] = Answer.NO
        answers[:, columns] = said
    return replace(table, answers=answers)
