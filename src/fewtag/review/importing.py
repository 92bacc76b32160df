"""Copying what the command names into a review: examples, a tagger's answers, labels, groups.

Each is taken in once, so that what was renamed or removed on the page since does not come back.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np

from fewtag.encoders.cache import cache_key
from fewtag.formats.answers.edits import WORDS, Cut, Edit, Grouping, Imported, Name, Said
from fewtag.formats.answers.store import AnswerStore
from fewtag.labels.groups import Groups
from fewtag.labels.names import Vocabulary
from fewtag.labels.table import Answer, LabelTable
from fewtag.review.history import History

Importer = Callable[[AnswerStore], Iterable[Edit]]


def once(history: History, what: Sequence[object], *steps: Importer) -> None:
    """`what` tells this import from any other. It is saved whole, or not at all."""
    store, digest = history.store, cache_key(*what).hex()
    if store.get(Imported(digest)).done:
        return
    edits: list[Edit] = [Imported(digest, True)]
    for step in steps:
        edits += (more := list(step(store)))
        store = store.after(more)
    history.do(edits)


def take_in(history: History, table: LabelTable, digests: Sequence[str], has_files: bool) -> None:
    """Row i of `table` has `digests[i]`. A yes, a no, a cut or a group that is here stands."""
    boxes = [row.boxes for row in table.rows if row.boxes]
    files = list(zip(digests, table.rows, strict=True)) if has_files else []
    once(
        history,
        (list(digests), table.labels, table.answers.tobytes(), *boxes),
        lambda store: naming(store, table.vocabulary),
        lambda store: _answers(store, table, digests),
        lambda store: _rules(store, table),
        lambda store: (one for digest, row in files for one in store.noting(digest, row.image)),
    )


def naming(store: AnswerStore, vocabulary: Vocabulary) -> Iterator[Edit]:
    """New labels, and descriptions of those that have none."""
    known, numbers, label = Vocabulary(store.written.values()), [*store.written], store.next_label
    for name, written in zip(vocabulary.names, vocabulary.written(), strict=True):
        if (at := known.find(name)) is None:
            yield Name(label, written)
            label += 1
        elif name in vocabulary.descriptions and known.names[at] not in known.descriptions:
            yield Name(numbers[at], f"{known.names[at]} = {vocabulary.descriptions[name]}")


def grouping(store: AnswerStore, groups: Groups) -> Iterator[Grouping]:
    for name, (labels, required) in groups.items():
        yield Grouping(name, tuple(_numbers(store, labels)), required)


def _answers(store: AnswerStore, table: LabelTable, digests: Sequence[str]) -> Iterator[Edit]:
    for column, label in enumerate(_numbers(store, table.labels)):
        group = next((one.labels for one in store.groupings if label in one.labels), ())
        for at in np.flatnonzero(table.answers[:, column]).tolist():
            picture, answer = digests[at], int(table.answers[at, column])
            said = store.get(Said(label, picture))
            boxes = tuple(box for of, box in table.rows[at].boxes if of == table.labels[column])
            is_taken = any(store.get(Said(rival, picture)).answer == "yes" for rival in group)
            if said.value < Answer.NO and not is_taken:
                yield Said(
                    label, picture, WORDS[answer], boxes, said.skipped and answer < Answer.NO
                )
            elif boxes and said.answer == "yes" and not said.boxes:
                yield Said(label, picture, "yes", boxes)


def _rules(store: AnswerStore, table: LabelTable) -> Iterator[Edit]:
    for label, cut in zip(_numbers(store, table.cuts), table.cuts.values(), strict=True):
        if store.get(Cut(label)).cut is None:
            yield Cut(label, cut)
    grouped = {label for one in store.groupings for label in one.labels}
    for group in grouping(store, table.groups):
        if grouped.isdisjoint(group.labels) and not store.get(Grouping(group.group)).labels:
            yield group


def _numbers(store: AnswerStore, names: Iterable[str]) -> list[int]:
    known, numbers = Vocabulary(store.written.values()), list(store.written)
    return [numbers[known.column(name)] for name in names]
