"""Copying what the command names into a review: examples, a tagger's answers, labels and groups.

Each is copied once, so that what was renamed or removed on the page does not come back. What a
person set on the page always stands. Examples that have been corrected since they were copied
replace their earlier edition.
"""

import dataclasses
import logging
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from fewtag.encoders.cache import Cache, cache_key
from fewtag.encoders.digests import hashed
from fewtag.formats.answers.edits import (
    ANSWER_WORDS,
    FILE_KEY,
    AnswerEdit,
    AskedEdit,
    CutEdit,
    Edit,
    GroupEdit,
    ImportEdit,
    InspectionEdit,
    LabelEdit,
    UnlabelledEdit,
    cell_of,
)
from fewtag.formats.answers.store import AnswerStore, bare_name
from fewtag.formats.references import reference_to
from fewtag.labels.groups import Groups
from fewtag.labels.names import Vocabulary, label_key
from fewtag.labels.table import LabelTable
from fewtag.review.actions import find_label, with_free_name
from fewtag.review.history import History
from fewtag.review.places import identify
from fewtag.tagging.contents import Contents
from fewtag.tagging.examples import Examples, unreadable

log = logging.getLogger(__name__)


def import_examples(history: History, examples: Examples, files: Sequence[Path]) -> None:
    """Copy in the examples that were read from `files`, and note where their pictures are."""
    rows = examples.table.rows
    pixel_digests = dict(hashed([row.image for row in rows], Cache(), pixels=True))
    keys = []
    for row in rows:
        key = pixel_digests[row.image]
        if not isinstance(key, str):
            raise unreadable(row, key)
        keys.append(key)
    file_keys = [FILE_KEY + digest for digest in examples.digests]
    history.make(identify(history.store, dict(zip(file_keys, keys, strict=True))))

    references = tuple(reference_to(file, history.store.path.parent) for file in files)
    note = ImportEdit(_digest_of(examples.table, examples.digests), done=True, files=references)
    # Files that differ only in their metadata are one picture.
    table = examples.table.merged(keys)
    keys = list(dict.fromkeys(keys))
    earlier_note = history.store.get(ImportEdit(note.digest))
    if not earlier_note.done:
        _TableImport(history, note, table, keys).run()
        set_inspection(history, table.unusual, table.false_rejects)
    elif earlier_note != note:
        history.make([note])

    places: list[Edit] = []
    for key, row in zip(keys, table.rows, strict=True):
        places += history.store.edits_to_place(key, row.image)
    history.make(places)


def import_tagger(history: History, contents: Contents) -> None:
    """Copy in a saved tagger's labels, answers and rules."""
    examples = contents.examples
    rules = contents.rules
    note = ImportEdit(_digest_of(examples.table, examples.digests), done=True, tagger=True)
    if history.store.get(ImportEdit(note.digest)).done:
        return
    keys = [history.store.key_of_file(digest) for digest in examples.digests]
    table = examples.table.merged(keys, strict=False)
    table = dataclasses.replace(table, groups=rules.groups, cuts=rules.cuts)
    _TableImport(history, note, table, list(dict.fromkeys(keys))).run()
    set_inspection(history, rules.unusual, rules.false_rejects)


def import_labels(history: History, labels: Sequence[str]) -> None:
    """Add these labels, or describe those that the review already has."""
    _once(history, labels, lambda store: _label_edits(store, Vocabulary(labels)))


def import_groups(
    history: History, options: Sequence[object], resolve: Callable[[Vocabulary], Groups]
) -> None:
    """Add the groups that `resolve` gives for the labels. `options` tell them from any others."""

    def group_edits(store: AnswerStore) -> list[Edit]:
        edits: list[Edit] = []
        label_of = {name: label for label, name in store.names.items()}
        for name, group in resolve(Vocabulary(store.written.values())).items():
            members = tuple(label_of[member] for member in group.labels)
            edits.append(GroupEdit(name, members, group.required))
        return edits

    _once(history, options, group_edits)


def set_inspection(history: History, unusual: str | None, false_rejects: float | None) -> None:
    """Note the label for the unusual and the share of false rejects, where either is given."""
    before = history.store.get(InspectionEdit())
    label = None if unusual is None else find_label(history.store, unusual)
    after = InspectionEdit(label or before.unusual, false_rejects or before.false_rejects)
    if after != before:
        history.make([after])


def _once(
    history: History, options: Sequence[object], edits_for: Callable[[AnswerStore], list[Edit]]
) -> None:
    digest = cache_key(*options).hex()
    if not history.store.get(ImportEdit(digest)).done:
        history.make([ImportEdit(digest, done=True), *edits_for(history.store)])


def _digest_of(table: LabelTable, file_digests: Sequence[str]) -> str:
    """Return what tells these answers from others. Answers files hold it, so it must not change."""
    boxes = [row.boxes for row in table.rows if row.boxes]
    return cache_key(list(file_digests), table.labels, table.answers.tobytes(), *boxes).hex()


def _label_edits(store: AnswerStore, vocabulary: Vocabulary) -> list[Edit]:
    """Return edits for the new labels, and for descriptions of those that have none."""
    edits: list[Edit] = []
    label_of = {label_key(name): label for label, name in store.names.items()}
    next_label = store.next_label
    for name, written in zip(vocabulary.names, vocabulary.written(), strict=True):
        label = label_of.get(label_key(name))
        if label is None:
            edits.append(LabelEdit(next_label, written))
            next_label += 1
        elif name in vocabulary.descriptions and store.written[label] == store.names[label]:
            description = vocabulary.descriptions[name]
            edits.append(LabelEdit(label, f"{store.names[label]} = {description}"))
    return edits


class _TableImport:
    """Works out the one change that copies in a table, whose row i is the picture `keys[i]`."""

    def __init__(
        self, history: History, note: ImportEdit, table: LabelTable, keys: Sequence[str]
    ) -> None:
        self._history = history
        self._note = note
        self._table = table
        self._keys = keys
        self._store = history.store
        self._edits: list[Edit] = [note]

    def run(self) -> None:
        """Save the change, whole or not at all."""
        before = self._store
        editions = self._earlier_editions()
        labels = self._add_labels(is_new_edition=bool(editions))
        self._withdraw(editions)
        for column, label in enumerate(labels.values()):
            self._add_answers(column, label)
        self._add_row_facts(labels)
        self._add_rules(labels)
        self._remove_emptied_labels(editions, kept=set(labels.values()))

        # Of a withdrawal and an answer for the same cell, only the answer needs a line.
        last_edits = {cell_of(edit): edit for edit in self._edits}
        self._history.make(list(last_edits.values()))
        withdrawn = _yeses(before) - _yeses(self._store)
        if withdrawn:
            log.info("The examples have changed, and take back %d of their yeses.", len(withdrawn))

    def _add(self, edits: Iterable[Edit]) -> None:
        edits = list(edits)
        self._edits += edits
        self._store = self._store.after(edits)

    def _earlier_editions(self) -> dict[ImportEdit, list[AnswerEdit]]:
        """Return the imports that this one replaces, each with its answers that still stand.

        They came from the same files, or this table repeats most of their yeses.
        """
        if self._note.tagger:
            return {}
        standing: dict[ImportEdit, list[AnswerEdit]] = defaultdict(list)
        for answers in self._store.answers_by_label.values():
            for edit in answers.values():
                source = self._history.import_that_set(cell_of(edit))
                if source and not source.tagger:
                    standing[source].append(edit)

        known_labels = self._labels_by_any_name()
        table_yeses = set()
        for row, column in np.argwhere(self._table.present).tolist():
            label = known_labels.get(label_key(self._table.labels[column]))
            table_yeses.add((label, self._keys[row]))

        editions = {}
        for source in self._store.every(ImportEdit):
            yeses = {
                (edit.label, edit.picture) for edit in standing[source] if edit.answer == "yes"
            }
            is_repeated = len(yeses & table_yeses) > len(yeses) / 2
            if source.done and (self._has_files_of(source) or is_repeated):
                editions[source] = standing[source]
        return editions

    def _has_files_of(self, source: ImportEdit) -> bool:
        return bool(source.files) and set(source.files) <= set(self._note.files)

    def _labels_by_any_name(self) -> dict[str, int]:
        """Return each label by its present name and its former ones, also if it was removed."""
        labels = {}
        for change in self._history.changes:
            for edit in change.edits:
                if isinstance(edit, LabelEdit) and edit.written:
                    labels[label_key(bare_name(edit.written))] = edit.label
        for label, name in self._store.names.items():
            labels[label_key(name)] = label
        return labels

    def _add_labels(self, is_new_edition: bool) -> dict[str, int]:
        """Add the labels that are new, and return the number of each of the table's labels."""
        former_labels = self._labels_by_any_name() if is_new_edition else {}
        present_names = {label_key(name) for name in self._store.names.values()}
        labels = {}
        unmatched = Vocabulary()
        for name, written in zip(self._table.labels, self._table.vocabulary.written(), strict=True):
            label = former_labels.get(label_key(name))
            if label is None or label_key(name) in present_names:
                unmatched.add(written)
                continue
            # It was renamed or removed on the page, or an edition in between lacked it.
            labels[name] = label
            if not self._history.was_set_on_the_page(LabelEdit(label)):
                self._add([with_free_name(self._store, LabelEdit(label, written))])
        self._add(_label_edits(self._store, unmatched))

        label_of = {label_key(name): label for label, name in self._store.names.items()}
        return {name: labels.get(name) or label_of[label_key(name)] for name in self._table.labels}

    def _withdraw(self, editions: dict[ImportEdit, list[AnswerEdit]]) -> None:
        """Take back what the earlier editions said, so that this one can say it anew."""
        listed = set(self._keys)
        edits: list[Edit] = []
        for source, answers in editions.items():
            # Without this, going back to that edition would be taken for nothing new.
            edits.append(replace(source, done=not self._has_files_of(source)))
            for edit in answers:
                # Of other files, a picture that this table lacks may still be meant as an example.
                if edit.picture in listed or self._has_files_of(source):
                    edits.append(cell_of(edit))
        for fact in self._store.every(UnlabelledEdit):
            source_of_fact = self._history.import_that_set(cell_of(fact))
            is_replaced = source_of_fact is not None and self._has_files_of(source_of_fact)
            if is_replaced or (source_of_fact in editions and fact.picture in listed):
                edits.append(cell_of(fact))
        self._add(edits)

    def _add_answers(self, column: int, label: int) -> None:
        edits = []
        name = self._table.labels[column]
        for row in np.flatnonzero(self._table.answers[:, column]).tolist():
            answer = int(self._table.answers[row, column])
            boxes = tuple(box for owner, box in self._table.rows[row].boxes if owner == name)
            edit = self._merged(AnswerEdit(label, self._keys[row], ANSWER_WORDS[answer], boxes))
            if edit:
                edits.append(edit)
        self._add(edits)

    def _merged(self, new: AnswerEdit) -> AnswerEdit | None:
        """Return the edit that takes in one answer, or None where the review's own stands."""
        old = self._store.answer(new.label, new.picture)
        if old.answer == "yes" and new.answer == "yes":
            return replace(old, boxes=new.boxes) if new.boxes and not old.boxes else None
        if self._history.was_set_on_the_page(cell_of(new)) and not old.skipped:
            return None
        # Of two imports, the later firm answer stands, and else the stronger one.
        if new.value == old.value or (new.value < old.value and not new.is_firm):
            return None
        group = self._store.group_of(new.label)
        for rival in group.labels if group else ():
            if rival != new.label and self._store.answer(rival, new.picture).answer == "yes":
                return None
        return replace(new, skipped=old.skipped and not new.is_firm)

    def _add_row_facts(self, labels: dict[str, int]) -> None:
        edits: list[Edit] = []
        for key, row in zip(self._keys, self._table.rows, strict=True):
            edits += [AskedEdit(labels[name], key, asked=True) for name in sorted(row.asked)]
            if row.unlabelled:
                edits.append(UnlabelledEdit(key, unlabelled=True))
        self._add(edits)

    def _add_rules(self, labels: dict[str, int]) -> None:
        for name, cut in self._table.cuts.items():
            if not self._history.was_set_on_the_page(CutEdit(labels[name])):
                self._add([CutEdit(labels[name], cut)])
        for name, group in self._table.groups.items():
            members = tuple(labels[member] for member in group.labels)
            is_free = not any(map(self._store.group_of, members))
            is_new = not self._store.get(GroupEdit(name)).labels
            if is_free and is_new and not self._history.was_set_on_the_page(GroupEdit(name)):
                self._add([GroupEdit(name, members, group.required)])

    def _remove_emptied_labels(self, editions: Iterable[ImportEdit], kept: set[int]) -> None:
        """Remove the labels that only an earlier edition had. Their names alone would give tags."""
        for label in self._store.written.keys() - kept:
            source = self._history.import_that_set(LabelEdit(label))
            is_from_edition = source is not None and (source in editions or not source.done)
            if is_from_edition and not self._store.answers(label):
                self._add([LabelEdit(label)])


def _yeses(store: AnswerStore) -> set[tuple[int, str]]:
    yeses = set()
    for label, answers in store.answers_by_label.items():
        for edit in answers.values():
            if edit.answer == "yes":
                yeses.add((label, edit.picture))
    return yeses
