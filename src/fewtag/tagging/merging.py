"""Merging an earlier tagger, new examples and the options into one table and one set of rules."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from fewtag._common.errors import FewtagError
from fewtag.images.pictures import Source
from fewtag.labels.groups import Groups, resolve_groups
from fewtag.labels.names import Vocabulary
from fewtag.labels.table import Answer, LabelGroup, LabelTable
from fewtag.tagging.contents import Contents
from fewtag.tagging.examples import MAX_EXAMPLES, Examples
from fewtag.tagging.request import Request
from fewtag.tagging.rules import Rules, spelled


@dataclass(frozen=True)
class Merged:
    """All that a fit learns from, before any encoding. Row i of `table` has `digests[i]`.

    new_sources: by digest, the pictures that the earlier tagger lacks. Its own come first.
    inherited_cuts: the labels whose moved cut is the earlier tagger's.
    cut_shares: for the cuts that a review moved, the share of the folder that they let pass.
    forgotten: the digests of the pictures that were examples of dropped labels alone.
    """

    table: LabelTable
    digests: list[str]
    rules: Rules
    new_sources: dict[str, Source]
    inherited_cuts: set[str]
    cut_shares: dict[str, float]
    forgotten: frozenset[str] = frozenset()

    def without_labels(self, labels: Collection[str]) -> "Merged":
        """Return it without these labels, and without the pictures that served only them."""
        if not labels:
            return self
        table = self.table.only_labels([name for name in self.table.labels if name not in labels])
        rules = _rules_for(table.vocabulary, self.rules)

        columns = [self.table.vocabulary.column(label) for label in labels]
        showed_one = self.table.present[:, columns].any(1)
        has_firm_answer = (table.answers >= Answer.NO).any(1)
        forgotten = showed_one & ~has_firm_answer
        teaches = rules.with_implied_answers(table).answers.any(1)
        kept_rows = np.flatnonzero(teaches & ~forgotten)
        forgotten_digests = {self.digests[row] for row in np.flatnonzero(forgotten)}
        return replace(
            self,
            table=table.select(kept_rows),
            digests=[self.digests[row] for row in kept_rows],
            rules=rules,
            forgotten=self.forgotten | forgotten_digests,
        )


def merge(request: Request, given: Examples, earlier: Contents | None) -> Merged:
    """Return the answers and rules of all three. Where they differ, the newer stands."""
    old_table = earlier.examples.table if earlier else LabelTable()
    old_digests = list(earlier.examples.digests) if earlier else []
    old_rules = earlier.rules if earlier else Rules(Vocabulary())

    new_table = given.table.with_labels(request.labels)
    if request.unusual is not None:
        new_table = new_table.with_labels([request.unusual])
    table = LabelTable.concat([_without_descriptions_of(new_table, old_table), new_table])
    if not table.labels:
        raise FewtagError(
            "There are no labels. Give --examples that have some, --labels or --unusual."
        )
    if not given.table.labels:
        table.answers[len(old_digests) :] = Answer.NO
    rules, inherited_cuts = _merged_rules(request, table, old_rules)
    table = _with_new_answers(table, old_digests, given.digests, rules.groups)

    digests = list(dict.fromkeys([*old_digests, *given.digests]))
    if len(digests) > MAX_EXAMPLES:
        raise FewtagError(f"With the tagger's own, that is over {MAX_EXAMPLES:,} examples.")
    new_sources = dict(zip(given.digests, given.sources(), strict=True))
    for digest in old_digests:
        new_sources.pop(digest, None)
    cut_shares = dict(table.cut_shares)
    for label in request.cuts:
        cut_shares.pop(spelled(label, table.vocabulary), None)
    merged = Merged(table, digests, rules, new_sources, inherited_cuts, cut_shares)

    dropped = {spelled(label, table.vocabulary) for label in request.drop}
    if len(dropped) == len(table.labels):
        raise FewtagError("That would drop every label. Keep at least one.")
    return merged.without_labels(dropped)


def _without_descriptions_of(new_table: LabelTable, old_table: LabelTable) -> LabelTable:
    """Return the old table, without the descriptions that the new one replaces."""
    vocabulary = Vocabulary(old_table.vocabulary.written())
    for label in new_table.vocabulary.descriptions:
        if vocabulary.find(label) is not None:
            vocabulary.descriptions.pop(spelled(label, vocabulary), None)
    return replace(old_table, vocabulary=vocabulary)


def _with_new_answers(
    table: LabelTable, old_digests: list[str], new_digests: list[str], groups: Groups
) -> LabelTable:
    """Return one row for each picture, from the old rows followed by the new ones.

    A firm new answer replaces the old one. A new yes also replaces the answers of its group.
    """
    answers = table.answers.copy()
    old_row_of = {digest: row for row, digest in enumerate(old_digests)}
    group_columns = [list(map(table.vocabulary.column, group.labels)) for group in groups.values()]
    for new_row, digest in enumerate(new_digests, start=len(old_digests)):
        if digest not in old_row_of:
            continue
        old_row = old_row_of[digest]
        answers[old_row, answers[new_row] >= Answer.NO] = Answer.UNKNOWN
        for columns in group_columns:
            if (answers[new_row, columns] == Answer.YES).any():
                answers[old_row, columns] = Answer.UNKNOWN
    return replace(table, answers=answers).merged([*old_digests, *new_digests])


def _merged_rules(request: Request, table: LabelTable, old: Rules) -> tuple[Rules, set[str]]:
    """Return the rules, and the labels whose cuts are the old ones."""
    vocabulary = table.vocabulary
    groups = _merged_groups(request, table, old.groups)
    old_cuts = dict(old.cuts)
    for name, group in old.groups.items():
        # A cut that a whole group shares is also that of the labels that join it.
        group_cuts = {old.cuts.get(label) for label in group.labels}
        if len(group_cuts) == 1 and None not in group_cuts:
            for label in groups[name].labels:
                old_cuts.setdefault(label, old.cuts[group.labels[0]])
    new_cuts = Rules(vocabulary).with_cuts(table.cuts).with_cuts(request.cuts).cuts

    unusual = table.unusual or old.unusual
    if request.unusual is not None:
        unusual = spelled(Vocabulary([request.unusual]).names[0], vocabulary)
    dropped = {spelled(label, vocabulary) for label in request.drop}
    if old.unusual not in (None, unusual, *dropped):
        raise FewtagError(
            f"This tagger calls the unusual {old.unusual!r}. Keep that name, or --drop it."
        )
    rules = Rules(
        vocabulary,
        groups,
        old_cuts | new_cuts,
        request.detail or old.detail,
        unusual,
        request.false_rejects or table.false_rejects or old.false_rejects,
    )
    return rules, old_cuts.keys() - new_cuts.keys()


def _merged_groups(request: Request, table: LabelTable, old_groups: Groups) -> Groups:
    """Return the old groups and the new. A new group with an old one's name adds to it."""
    new_groups: Groups = {}
    for name, group in old_groups.items():
        if table.fields.get(name):
            new_groups[name] = LabelGroup(table.fields[name], group.required)
    for name, group in request.groups.items():
        if not group.labels and name not in table.fields:
            raise FewtagError(
                f"The examples have no column {name!r}. List the group's labels, as in {name}=A,B."
            )
        new_groups[name] = LabelGroup(group.labels or table.fields[name], group.required)

    # The groups that a review's answers state give way to those of the options.
    grouped = Vocabulary(label for group in new_groups.values() for label in group.labels)
    for name, group in table.groups.items():
        free_labels = [label for label in group.labels if grouped.find(label) is None]
        if len(free_labels) > 1 and name not in new_groups:
            new_groups[name] = LabelGroup(free_labels, group.required)

    exactly_one: dict[str, list[str]] = {}
    at_most_one: dict[str, list[str]] = {}
    for name, group in (old_groups | new_groups).items():
        old_labels = old_groups[name].labels if name in old_groups else []
        of_its_kind = exactly_one if group.required else at_most_one
        of_its_kind[name] = [*old_labels, *group.labels]
    return resolve_groups(exactly_one, table.vocabulary, at_most_one)


def _rules_for(vocabulary: Vocabulary, rules: Rules) -> Rules:
    """Return the rules for fewer labels."""
    labels = set(vocabulary.names)
    groups = {}
    for name, group in rules.groups.items():
        members = [label for label in group.labels if label in labels]
        if len(members) > 1:
            groups[name] = LabelGroup(members, group.required)
    cuts = {label: cut for label, cut in rules.cuts.items() if label in labels}
    unusual = rules.unusual if rules.unusual in labels else None
    return replace(rules, vocabulary=vocabulary, groups=groups, cuts=cuts, unusual=unusual)
