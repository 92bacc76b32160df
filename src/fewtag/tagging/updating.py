"""Adding to what an earlier tagger knows, and finding the labels that this leaves as they were."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from fewtag._common.errors import FewtagError
from fewtag.labels.groups import Groups, WrittenGroups, resolve_groups, with_groups
from fewtag.labels.names import split_label_list
from fewtag.labels.table import Answer, LabelTable
from fewtag.tagging.decision import Rules
from fewtag.tagging.examples import MAX_EXAMPLES
from fewtag.tagging.storing import Contents
from fewtag.tagging.support import Support, extended


def check_updatable(old: Contents) -> None:
    if old.support.examples is None:
        raise FewtagError(
            "This tagger is too old to be updated, for it keeps nothing of its examples. It still "
            "tags. Fit once more from all the example files, and the new one can be updated."
        )


def merged(
    old: Contents | None,
    new: Support,
    groups: WrittenGroups,
    at_most_one: WrittenGroups,
    drop: Iterable[str],
) -> tuple[Support, Rules]:
    """The examples and rules of both. A group with an old one's name adds to its labels."""
    if old is None:
        vocabulary = new.table.vocabulary
        return new, Rules(vocabulary, resolve_groups(groups, vocabulary, at_most_one))
    check_updatable(old)
    known = old.support.table
    dropped = {known.labels[known.vocabulary.column(label)] for label in drop}
    known = known.only_labels([label for label in known.labels if label not in dropped])
    for label, description in new.table.vocabulary.descriptions.items():
        if (column := known.vocabulary.find(label)) is not None:
            known.vocabulary.descriptions[known.labels[column]] = description
    vocabulary = known.with_labels(new.table.vocabulary.written()).vocabulary
    if not vocabulary.names:
        raise FewtagError("That would drop every label. Keep at least one.")

    written: dict[bool, dict[str, list[str]]] = {True: {}, False: {}}
    added = {name: (labels, True) for name, labels in groups.items()}
    added |= {name: (labels, False) for name, labels in at_most_one.items()}
    for name, (labels, required) in old.rules.groups.items():
        left = [label for label in labels if label not in dropped]
        if name in added or len(left) > 1:
            # Pictures of a dropped label show none of the others.
            required = added[name][1] if name in added else required and left == labels
            written[required][name] = left
    for name, (more, required) in added.items():
        written[required].setdefault(name, []).extend(split_names(more))
    resolved = resolve_groups(written[True], vocabulary, written[False])

    rivals = [group.labels for group in resolved.values()]
    support = extended(replace(old.support, table=known), new, rivals)
    if len(support.digests) > MAX_EXAMPLES:
        raise FewtagError(f"With the tagger's own, that is over {MAX_EXAMPLES:,} examples.")
    cuts = {label: cut for label, cut in old.rules.cuts.items() if label not in dropped}
    return support, Rules(support.table.vocabulary, resolved, cuts)


def unchanged_labels(old: Contents, support: Support, rules: Rules) -> set[str]:
    """Those with the same wording, firm answers and boxes as before.

    A group is fitted as one, because its labels' scores are compared.
    """
    before = _taught(old.support.table, old.rules.groups)
    same = {
        label
        for label, taught in _taught(support.table, rules.groups).items()
        if before.get(label) == taught
    }
    for group in rules.groups.values():
        if not same.issuperset(group.labels):
            same.difference_update(group.labels)
    return same


def _taught(table: LabelTable, groups: Groups) -> dict[str, object]:
    """By label, what decides its model. An update keeps the old examples in their rows."""
    answers = with_groups(table, groups).answers
    boxes: dict[str, set[object]] = {label: set() for label in table.labels}
    for at, row in enumerate(table.rows):
        for label, box in row.boxes:
            boxes[label].add((at, box))
    return {
        label: (
            text,
            [np.flatnonzero(said == firm).tobytes() for firm in (Answer.YES, Answer.NO)],
            boxes[label],
        )
        for label, text, said in zip(table.labels, table.vocabulary.texts(), answers.T, strict=True)
    }


def split_names(labels: Iterable[str]) -> list[str]:
    """A list of labels, which may have been typed as one text."""
    return split_label_list(labels) if isinstance(labels, str) else list(labels)
