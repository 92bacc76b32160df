"""Groups of labels of which exactly one applies."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np

from fewtag._common.errors import FewtagError, listing
from fewtag.labels.names import Vocabulary, split_label_list
from fewtag.labels.table import Answer, LabelTable

Groups = dict[str, list[str]]


def resolve_groups(groups: Mapping[str, Iterable[str]], vocabulary: Vocabulary) -> Groups:
    """The groups, with their labels spelled as the vocabulary spells them."""
    resolved: Groups = {}
    for group, labels in groups.items():
        written = split_label_list(labels) if isinstance(labels, str) else labels
        names = list(dict.fromkeys(vocabulary.names[vocabulary.column(one)] for one in written))
        if len(names) < 2:
            raise FewtagError(f"The group {group!r} needs at least two labels.")
        if taken := [name for name in names if any(name in other for other in resolved.values())]:
            raise FewtagError(f"{taken[0]!r} is in two groups. Keep it in one.")
        resolved[group] = names
    return resolved


def with_groups(table: LabelTable, groups: Groups) -> LabelTable:
    """A yes is a firm no for the rest of its group. Without one, an unlisted label is unknown."""
    answers = table.answers.copy()
    for group, names in groups.items():
        columns = [table.vocabulary.column(name) for name in names]
        said = answers[:, columns]
        yes = said == Answer.YES
        for at in np.flatnonzero(yes.sum(1) > 1):
            raise FewtagError(
                f"{table.rows[at].origin} has {listing(np.array(names)[yes[at]])}, but only one "
                f"label of the group {group!r} can apply. Keep one."
            )
        said[said < Answer.NO] = Answer.UNKNOWN
        said[yes.any(1, keepdims=True) & ~yes] = Answer.NO
        answers[:, columns] = said
    return replace(table, answers=answers)
