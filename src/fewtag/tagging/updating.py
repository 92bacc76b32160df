"""Adding to what an earlier tagger knows, and finding the labels that this leaves as they were."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from fewtag._common.errors import FewtagError
from fewtag.labels.groups import WrittenGroups, resolve_groups, with_groups
from fewtag.labels.names import split_label_list
from fewtag.labels.results import Box
from fewtag.labels.table import Answer
from fewtag.tagging.decision import Rules
from fewtag.tagging.examples import MAX_EXAMPLES
from fewtag.tagging.storing import Contents
from fewtag.tagging.support import SupportSet, extended


def check_updatable(old: Contents) -> None:
    if old.support.examples is None:
        raise FewtagError(
            "This tagger is too old to be updated, for it keeps nothing of its examples. It still "
            "tags. Fit once more from all the example files, and the new one can be updated."
        )


def merged(
    old: Contents | None,
    new: SupportSet,
    groups: WrittenGroups,
    at_most_one: WrittenGroups,
    drop: Iterable[str],
) -> tuple[SupportSet, Rules]:
    """The examples and rules of both. A group with an old one's name adds to its labels."""
    if old is None:
        vocabulary = new.table.vocabulary
        return new, Rules(vocabulary, resolve_groups(groups, vocabulary, at_most_one))
    check_updatable(old)
    known = old.support.table
    dropped = {known.labels[known.vocabulary.column(label)] for label in drop}

    def is_kept(label: str) -> bool:
        return label not in dropped

    known = known.only_labels([*filter(is_kept, known.labels)])
    for label, description in new.table.vocabulary.descriptions.items():
        if (column := known.vocabulary.find(label)) is not None:
            known.vocabulary.descriptions[known.labels[column]] = description
    vocabulary = known.with_labels(new.table.vocabulary.written()).vocabulary
    if not vocabulary.names:
        raise FewtagError("That would drop every label. Keep at least one.")

    rules = old.rules
    written: dict[bool, dict[str, list[str]]] = {True: {}, False: {}}
    for required, added in ((True, groups), (False, at_most_one)):
        for name, more in added.items():
            earlier = rules.groups[name].labels if name in rules.groups else []
            written[required][name] = [*filter(is_kept, earlier), *split_names(more)]
    for name, (labels, required) in rules.groups.items():
        if name not in {*groups, *at_most_one} and len(left := [*filter(is_kept, labels)]) > 1:
            written[required][name] = left
    resolved = resolve_groups(written[True], vocabulary, written[False])
    resolved = {name: resolved[name] for name in [*rules.groups, *resolved] if name in resolved}

    rivals = [group.labels for group in resolved.values()]
    support = extended(replace(old.support, table=known), new, rivals)
    if len(support.digests) > MAX_EXAMPLES:
        raise FewtagError(f"With the tagger's own, that is over {MAX_EXAMPLES:,} examples.")
    cuts = {label: cut for label, cut in rules.cuts.items() if is_kept(label)}
    for name in resolved.keys() & rules.groups.keys():
        # A cut that a whole group shares is also that of the labels that join it.
        shared = {rules.cuts.get(label) for label in rules.groups[name].labels}
        if len(shared) == 1 and (cut := shared.pop()) is not None:
            cuts = dict.fromkeys(resolved[name].labels, cut) | cuts
    return support, Rules(support.table.vocabulary, resolved, cuts)


def unchanged_labels(old: Contents, new: SupportSet, rules: Rules) -> set[str]:
    """Those with the same wording, firm answers and boxes as before, and no newly implied no.

    A group is fitted as one, because its labels' scores are compared.
    """
    every = {digest: at for at, digest in enumerate({*old.support.digests, *new.digests})}
    was, was_implied = _firm(old.support, old.rules, every)
    now, now_implied = _firm(new, rules, every)
    boxed = {label for label, *_ in _boxes(old.support) ^ _boxes(new)}
    before, after = old.rules.vocabulary, rules.vocabulary
    earlier = {one: at for at, one in enumerate(zip(before.names, before.texts(), strict=True))}
    same = {
        label
        for at, (label, text) in enumerate(zip(after.names, after.texts(), strict=True))
        if (then := earlier.get((label, text))) is not None
        and label not in boxed
        and (now[at] == was[then]).all()
        and (now_implied[at] <= was_implied[then]).all()
    }
    for group in rules.groups.values():
        if not same.issuperset(group.labels):
            same.difference_update(group.labels)
    return same


def _firm(support: SupportSet, rules: Rules, places: dict[str, int]) -> NDArray[np.uint8]:
    """(2, labels, places): the firm answers as given, and with those that groups imply."""
    table, rows = support.table, [places[digest] for digest in support.digests]
    firm = np.zeros((2, len(table.labels), len(places)), np.uint8)
    firm[:, :, rows] = [table.answers.T, with_groups(table, rules.groups).answers.T]
    return firm * (firm >= Answer.NO)


def _boxes(support: SupportSet) -> set[tuple[str, str, Box]]:
    rows = zip(support.digests, support.table.rows, strict=True)
    return {(label, digest, box) for digest, row in rows for label, box in row.boxes}


def split_names(labels: Iterable[str]) -> list[str]:
    """A list of labels, which may have been typed as one text."""
    return split_label_list(labels) if isinstance(labels, str) else list(labels)
