"""Finding the labels that an update leaves as they were, so that they keep their scores."""

from itertools import compress

import numpy as np
from numpy.typing import NDArray

from fewtag._common.errors import FewtagError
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
    """Return the earlier tagger's models, each for those of its labels that are unchanged.

    Its examples come first in `examples`, in their order, so its suspects keep their rows.
    """
    unchanged = unchanged_labels(earlier, examples, rules)
    parts = []
    for part in earlier.scorers.parts:
        columns = {label: column for label, column in part.columns.items() if label in unchanged}
        if columns:
            parts.append(ModelPart(part.model, columns))
    return parts


def unchanged_labels(earlier: Contents, examples: EncodedExamples, rules: Rules) -> set[str]:
    """Return the labels with the same wording, firm answers and boxes, and no newly implied no.

    A group is fitted as one, because its labels' scores are compared.
    """
    if _settings(earlier.rules) != _settings(rules) or _forgets(earlier.examples, examples):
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


def _forgets(old: EncodedExamples, new: EncodedExamples) -> bool:
    """Return whether a picture, or a label with examples, is gone.

    Every label was learned with those, so only a new fit leaves no trace of them.
    """
    taught = compress(old.table.labels, old.table.present.sum(0) > 0)
    keeps_labels = set(taught) <= set(new.table.labels)
    keeps_pictures = list(new.digests[: len(old.digests)]) == list(old.digests)
    return not (keeps_labels and keeps_pictures)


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
