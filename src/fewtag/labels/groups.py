"""Groups of labels that exclude each other."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np

from fewtag._common.errors import FewtagError, listing
from fewtag.labels.names import Vocabulary, split_label_list
from fewtag.labels.table import Answer, LabelGroup, LabelTable

Groups = dict[str, LabelGroup]
WrittenGroups = Mapping[str, Iterable[str]]


def resolve_groups(
    exactly_one: WrittenGroups, vocabulary: Vocabulary, at_most_one: WrittenGroups | None = None
) -> Groups:
    """Return the groups, with their labels spelled as the vocabulary spells them."""
    resolved: Groups = {}
    grouped_labels: set[str] = set()
    for written_groups, required in ((exactly_one, True), (at_most_one or {}, False)):
        for group, written_labels in written_groups.items():
            labels = _spelled(written_labels, vocabulary)
            if group in resolved:
                raise FewtagError(f"Two groups are called {group!r}. Rename one.")
            if len(labels) < 2:
                raise FewtagError(f"The group {group!r} needs at least two labels.")
            for label in labels:
                if label in grouped_labels:
                    raise FewtagError(f"{label!r} is in two groups. Keep it in one.")
                grouped_labels.add(label)
            resolved[group] = LabelGroup(labels, required)
    return resolved


def with_groups(table: LabelTable, groups: Groups) -> LabelTable:
    """Return the table in which a yes is a firm no for the rest of its group.

    Where one label must apply and none is listed, the row does not say which: all are unknown.
    The noes that follow from an asked yes count as asked too.
    """
    answers = table.answers.copy()
    asked = table.asked
    rows = list(table.rows)
    for name, group in groups.items():
        columns = [table.vocabulary.column(label) for label in group.labels]
        group_answers = answers[:, columns]
        yes = group_answers == Answer.YES
        clashes = np.flatnonzero(yes.sum(1) > 1)
        if len(clashes):
            labels = np.array(group.labels)[yes[clashes[0]]]
            raise FewtagError(
                f"{rows[clashes[0]].origin} has {listing(labels)}, but only one "
                f"label of the group {name!r} can apply. Keep one."
            )
        if group.required:
            group_answers[group_answers < Answer.NO] = Answer.UNKNOWN
        group_answers[yes.any(1, keepdims=True) & ~yes] = Answer.NO
        answers[:, columns] = group_answers

        members = {table.labels[column] for column in columns}
        for number in np.flatnonzero((yes & asked[:, columns]).any(1)):
            rows[number] = replace(rows[number], asked=rows[number].asked | members)
    return replace(table, rows=rows, answers=answers)


def _spelled(labels: Iterable[str], vocabulary: Vocabulary) -> list[str]:
    if isinstance(labels, str):
        labels = split_label_list(labels)
    columns = dict.fromkeys(map(vocabulary.column, labels))
    return [vocabulary.names[column] for column in columns]
