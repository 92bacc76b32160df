"""Finding the labels that an update leaves as they were, so that they keep their scores."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from fewtag._common.errors import FewtagError
from fewtag.core.checks import Check
from fewtag.labels.results import Box
from fewtag.labels.table import Answer, LabelTable
from fewtag.tagging.contents import Contents, EncodedExamples
from fewtag.tagging.rules import Rules
from fewtag.tagging.scorers import ModelPart


def check_updatable(earlier: Contents) -> None:
    """Refuse a tagger that has no features to learn from."""
    if earlier.examples.pictures is None:
        raise FewtagError(
            "This tagger is too old to be updated, for it keeps nothing of its examples. It still "
            "tags. Fit once more from all the example files, and the new one can be updated."
        )


def reusable_parts(earlier: Contents, examples: EncodedExamples, rules: Rules) -> list[ModelPart]:
    """Return the earlier tagger's models, each for those of its labels that are unchanged."""
    unchanged = unchanged_labels(earlier, examples, rules)
    row_of = {digest: row for row, digest in enumerate(examples.digests)}
    new_rows = {}
    for old_row, digest in enumerate(earlier.examples.digests):
        if digest in row_of:
            new_rows[old_row] = row_of[digest]

    parts = []
    for part in earlier.scorers.parts:
        columns = {label: column for label, column in part.columns.items() if label in unchanged}
        if columns:
            checks = [_renumbered(check, new_rows) for check in part.checks]
            parts.append(ModelPart(part.model, columns, checks))
    return parts


def unchanged_labels(earlier: Contents, examples: EncodedExamples, rules: Rules) -> set[str]:
    """Return the labels with the same wording, firm answers and boxes, and no newly implied no.

    A group is fitted as one, because its labels' scores are compared.
    """
    if _settings(earlier.rules) != _settings(rules):
        return set()
    old = earlier.examples
    row_of = {digest: row for row, digest in enumerate({*old.digests, *examples.digests})}

    def firm_answers(table: LabelTable, source: EncodedExamples) -> dict[str, NDArray[np.uint8]]:
        firm = np.zeros((len(row_of), len(table.labels)), np.uint8)
        rows = [row_of[digest] for digest in source.digests]
        firm[rows] = np.where(table.answers >= Answer.NO, table.answers, Answer.UNKNOWN)
        return dict(zip(table.labels, firm.T, strict=True))

    old_given = firm_answers(old.table, old)
    new_given = firm_answers(examples.table, examples)
    old_implied = firm_answers(earlier.rules.with_implied_answers(old.table), old)
    new_implied = firm_answers(rules.with_implied_answers(examples.table), examples)
    old_texts = _texts(earlier.rules)
    differently_boxed = {label for label, _, _ in _boxes(old) ^ _boxes(examples)}

    unchanged = set()
    for label, text in _texts(rules).items():
        if old_texts.get(label) != text or label in differently_boxed:
            continue
        same_answers = np.array_equal(new_given[label], old_given[label])
        newly_implied = (new_implied[label] > old_implied[label]).any()
        if same_answers and not newly_implied:
            unchanged.add(label)
    for group in rules.groups.values():
        if not unchanged.issuperset(group.labels):
            unchanged.difference_update(group.labels)
    return unchanged


def _settings(rules: Rules) -> tuple[object, ...]:
    """Return the choices that bear on every label."""
    return rules.detail, rules.unusual, rules.false_rejects


def _texts(rules: Rules) -> dict[str, str]:
    return dict(zip(rules.vocabulary.names, rules.vocabulary.texts(), strict=True))


def _boxes(examples: EncodedExamples) -> set[tuple[str, str, Box]]:
    boxes = set()
    for digest, row in zip(examples.digests, examples.table.rows, strict=True):
        for label, box in row.boxes:
            boxes.add((label, digest, box))
    return boxes


def _renumbered(check: Check, new_rows: Mapping[int, int]) -> Check:
    suspects = []
    for suspect in check.suspects:
        if suspect.example in new_rows:
            suspects.append(suspect._replace(example=new_rows[suspect.example]))
    return replace(check, suspects=tuple(suspects))
