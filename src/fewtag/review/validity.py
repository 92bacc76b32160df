"""Refusing a state of the answers that could not be fitted, or read back."""

from collections import Counter
from collections.abc import Iterable

from fewtag._common.errors import FewtagError
from fewtag.formats.answers.edits import InspectionEdit
from fewtag.formats.answers.store import AnswerStore
from fewtag.labels.names import Vocabulary, label_key
from fewtag.tagging.examples import MAX_EXAMPLES

MAX_ANSWERS = 1_000_000


def check_store(store: AnswerStore) -> None:
    """Raise an error that says what is wrong with the store, if anything is."""
    _check_names(store)
    _check_groups(store)
    if len(store.answered_pictures) > MAX_EXAMPLES:
        raise FewtagError(f"A review holds answers for up to {MAX_EXAMPLES:,} pictures.")
    if sum(len(store.answers(label)) for label in store.written) > MAX_ANSWERS:
        raise FewtagError(f"A review holds up to {MAX_ANSWERS:,} answers. Use fewer labels.")


def pictures_with_two_yeses(store: AnswerStore, labels: Iterable[int]) -> list[str]:
    """Return the pictures that have a yes for more than one of these labels."""
    yeses: Counter[str] = Counter()
    for label in labels:
        for edit in store.answers(label).values():
            if edit.answer == "yes":
                yeses[edit.picture] += 1
    return [picture for picture, count in yeses.items() if count > 1]


def _check_names(store: AnswerStore) -> None:
    first_spellings: dict[str, str] = {}
    for name in store.names.values():
        key = label_key(name)
        if key in first_spellings:
            raise FewtagError(f"There already is a label {first_spellings[key]!r}.")
        first_spellings[key] = name
    # A vocabulary refuses more labels than a tagger takes.
    Vocabulary(store.written.values())


def _check_groups(store: AnswerStore) -> None:
    grouped_labels: set[int] = set()
    for group in store.groups:
        for label in group.labels:
            if label in grouped_labels:
                raise FewtagError(f"{store.names[label]!r} would be in two groups. Keep it in one.")
            if label == store.get(InspectionEdit()).unusual:
                raise FewtagError(
                    f"{store.names[label]!r} is for anything unusual, so it cannot be in a group."
                )
            grouped_labels.add(label)
        for picture in pictures_with_two_yeses(store, group.labels):
            place = store.place(picture)
            name = place.name if place else "An example of the saved tagger"
            raise FewtagError(
                f"{name} would have a yes for two labels of the group {group.group!r}. "
                "Change one of them first."
            )
