"""Copying examples, groups and a saved tagger's answers into a review."""

from collections.abc import Iterator, Sequence

import numpy as np

from fewtag.encoders.cache import cache_key
from fewtag.formats.answers.edits import WORDS, Cut, Edit, Grouping, Imported, Name, Said
from fewtag.formats.answers.store import AnswerStore
from fewtag.labels.groups import Groups
from fewtag.labels.names import Vocabulary
from fewtag.labels.table import Answer, LabelTable


def taking_in(
    store: AnswerStore, table: LabelTable, digests: Sequence[str], has_files: bool = True
) -> Iterator[Edit]:
    """Row i of `table` has `digests[i]`. A yes, a no, a cut or a group that is here stands.

    A table is taken in once, so that a label renamed or removed since does not come back.
    """
    boxes = [row.boxes for row in table.rows if row.boxes]
    digest = cache_key(list(digests), table.labels, table.answers.tobytes(), *boxes).hex()
    if store.get(Imported(digest)).done:
        return
    yield Imported(digest, True)
    known, numbers = Vocabulary(store.written.values()), {}
    for column, (name, written) in enumerate(
        zip(table.labels, table.vocabulary.written(), strict=True)
    ):
        if (found := known.find(name)) is None:
            yield Name(label := store.next_label + column, written)
        else:
            label = list(store.written)[found]
        numbers[name] = label
        if name in table.cuts and store.get(Cut(label)).cut is None:
            yield Cut(label, table.cuts[name])
        group = next((one.labels for one in store.groupings if label in one.labels), ())
        for at in np.flatnonzero(table.answers[:, column]):
            picture, answer = digests[at], int(table.answers[at, column])
            said = store.get(Said(label, picture))
            marks = tuple(box for of, box in table.rows[at].boxes if of == name)
            is_taken = any(store.get(Said(rival, picture)).answer == "yes" for rival in group)
            if said.value < Answer.NO and not is_taken:
                yield Said(
                    label, picture, WORDS[answer], marks, said.skipped and answer < Answer.NO
                )
            elif marks and said.answer == "yes" and not said.boxes:
                yield Said(label, picture, "yes", marks)
    grouped = {label for one in store.groupings for label in one.labels}
    for name, (labels, required) in table.groups.items():
        if not grouped & {numbers[one] for one in labels} and not store.get(Grouping(name)).labels:
            yield Grouping(name, tuple(numbers[one] for one in labels), required)
    for picture, row in zip(digests, table.rows if has_files else (), strict=False):
        yield from store.noting(picture, row.image)


def grouping(store: AnswerStore, groups: Groups) -> Iterator[Edit]:
    """The groups that the command names. They take the place of any of the same name."""
    numbers = {name: label for label, name in store.names.items()}
    for name, (labels, required) in groups.items():
        edit = Grouping(name, tuple(numbers[one] for one in labels), required)
        if edit != store.get(Grouping(name)):
            yield edit
