"""What a person can do in a review, each as the edits that it makes."""

from collections.abc import Container, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from msgspec.structs import replace

from fewtag._common.errors import FewtagError, listing
from fewtag.formats.answers.edits import (
    AnswerEdit,
    Corners,
    CutEdit,
    Edit,
    GroupEdit,
    LabelEdit,
    ShareEdit,
)
from fewtag.formats.answers.store import AnswerStore, bare_name
from fewtag.labels.names import Vocabulary, label_key, tidy
from fewtag.review.validity import pictures_with_two_yeses

Reply = Literal["yes", "no", "skip", "clear"]
Card = tuple[str, int]
"""A picture's key, and the label that is asked about."""
_REPLY_NAMES = {
    "yes": "the yes",
    "no": "the no",
    "skip": "the skip",
    "clear": "clearing the answer",
}


class UndoableChange(NamedTuple):
    """`description` completes "Undid ...". `notice` tells the person of a side effect."""

    edits: Sequence[Edit]
    description: str
    notice: str = ""


def answer(
    store: AnswerStore,
    cards: Sequence[Card],
    reply: Reply,
    paths: Mapping[str, Path],
    box: Corners | None = None,
    is_second_look: bool = False,
) -> UndoableChange:
    """Return the change that gives the same reply to all `cards`.

    With `is_second_look`, the answers looked wrong, and are not to be questioned again.
    """
    for picture, label in cards:
        name_of(store, label)
        if picture not in paths:
            raise FewtagError("That picture is no longer in the folder, so nothing was saved.")
    cards = _cards_that_take(store, cards, reply)

    answers: dict[Card, AnswerEdit] = {}
    for picture, label in cards:
        edit = _replied(store.answer(label, picture), reply, box)
        answers[picture, label] = replace(edit, checked=is_second_look and edit.is_firm)
        if reply != "yes":
            continue
        for rival in _rivals(store, label):
            rival_edit = answers.get((picture, rival), store.answer(rival, picture))
            if rival_edit.answer == "yes":
                answers[picture, rival] = AnswerEdit(rival, picture, "no")

    edits: list[Edit] = list(answers.values())
    pictures = list(dict.fromkeys(picture for picture, _ in cards))
    for picture in pictures:
        edits += store.edits_to_place(picture, paths[picture])

    what = "the place" if box and reply == "yes" else _REPLY_NAMES[reply]
    names = dict.fromkeys(f"“{store.names[label]}”" for _, label in cards)
    where = paths[pictures[0]].name if len(pictures) == 1 else f"{len(pictures):,} pictures"
    return UndoableChange(edits, f"{what} for {listing(names, 3)} on {where}")


def firm_answer(store: AnswerStore, card: Card) -> bool | None:
    """Return the card's yes or no, if it has one. A yes in its group is a no for it."""
    picture, label = card
    edit = store.answer(label, picture)
    if edit.is_firm:
        return edit.answer == "yes"
    group = store.group_of(label)
    if group and any(store.answer(member, picture).answer == "yes" for member in group.labels):
        return False
    return None


def add_label(store: AnswerStore, written: str) -> UndoableChange:
    """Return the change that adds a label. Its number is `store.next_label`."""
    edit = LabelEdit(store.next_label, _tidied(written))
    return UndoableChange([edit], f"adding “{bare_name(written)}”")


def rename_label(store: AnswerStore, label: int, written: str) -> UndoableChange:
    """Return the change that gives a label another name or description."""
    edit = LabelEdit(label, _tidied(written))
    return UndoableChange([edit], f"renaming “{name_of(store, label)}” to “{edit.written}”")


def remove_label(store: AnswerStore, label: int) -> UndoableChange:
    """Return the change that hides a label. Its answers stay in the store."""
    return UndoableChange([LabelEdit(label)], f"removing “{name_of(store, label)}”")


def restore_label(store: AnswerStore, label: int) -> UndoableChange:
    """Return the change that brings a removed label back, with its answers."""
    if label not in store.last_written:
        raise FewtagError("There has never been such a label.")
    edit = with_free_name(store, LabelEdit(label, store.last_written[label]))
    return UndoableChange([edit], f"bringing back “{bare_name(edit.written)}”")


def move_cut(store: AnswerStore, label: int, cut: float | None) -> UndoableChange:
    """Return the change that sets a label's cut, or with None gives it back to the tagger."""
    name = name_of(store, label)
    group = store.group_of(label)
    if group and group.required:
        if cut is not None:
            raise FewtagError(f"“{name}” has no cut: the likeliest label of its group is given.")
        edits: list[Edit] = [CutEdit(member) for member in group.labels]
        return UndoableChange(edits, f"resetting the cut of the group “{group.group}”")
    if cut is None:
        return UndoableChange([CutEdit(label)], f"resetting the cut of “{name}”")
    # What this cut once let pass is forgotten. The next ranking notes it anew.
    edits = [CutEdit(label, cut), ShareEdit(label, cut)]
    return UndoableChange(edits, f"moving the cut of “{name}” to {cut:.0%}")


def make_group(
    store: AnswerStore, name: str, labels: Iterable[int], required: bool, shown: Container[str]
) -> UndoableChange:
    """Return the change that makes labels exclude each other.

    Nobody can settle two yeses on a picture that is not among those `shown`, so both are cleared.
    """
    name = tidy(name)
    members = tuple(dict.fromkeys(labels))
    for label in members:
        name_of(store, label)
    if not name or len(members) < 2:
        raise FewtagError("A group needs a name, and at least two labels.")
    if any(label_key(group.group) == label_key(name) for group in store.groups):
        raise FewtagError(f"There already is a group {name!r}.")

    edits: list[Edit] = [GroupEdit(name, members, required)]
    for group in store.every(GroupEdit):
        # A group whose other labels were removed must not come back to claim these.
        is_dormant = not group.among(store.written).labels
        if is_dormant and group.group != name and set(group.labels) & set(members):
            edits.append(GroupEdit(group.group))
    for label in members:
        if required and store.get(CutEdit(label)).cut is not None:
            edits.append(CutEdit(label))

    clashes = pictures_with_two_yeses(store, members)
    hidden_clashes = [picture for picture in clashes if picture not in shown]
    for picture in hidden_clashes:
        for label in members:
            if store.answer(label, picture).answer == "yes":
                edits.append(AnswerEdit(label, picture))
    notice = ""
    if hidden_clashes:
        notice = (
            f"Two of its labels had a yes on {len(hidden_clashes):,} of the examples that cannot "
            "be shown here. Those yeses were cleared. Undo brings them back."
        )
    return UndoableChange(edits, f"making the group “{name}”", notice)


def dissolve_group(store: AnswerStore, name: str) -> UndoableChange:
    """Return the change that makes a group's labels independent again."""
    if not store.get(GroupEdit(name)).labels:
        raise FewtagError(f"There is no group {name!r}.")
    return UndoableChange([GroupEdit(name)], f"dissolving the group “{name}”")


def name_of(store: AnswerStore, label: int) -> str:
    """Return a label's name, or raise an error if it has been removed."""
    if label not in store.names:
        raise FewtagError("That label has been removed, so nothing was saved.")
    return store.names[label]


def find_label(store: AnswerStore, written: str) -> int | None:
    """Return the label that has this name, in any spelling."""
    wanted = label_key(bare_name(written))
    for label, name in store.names.items():
        if label_key(name) == wanted:
            return label
    return None


def with_free_name(store: AnswerStore, edit: LabelEdit) -> LabelEdit:
    """Return the edit with a number after its name, if another label has taken that name."""
    if not edit.written:
        return edit
    name = bare_name(edit.written)
    free_name = name
    number = 1
    while find_label(store, free_name) not in (None, edit.label):
        number += 1
        free_name = f"{name} {number}"
    return replace(edit, written=free_name + edit.written.removeprefix(name))


def _cards_that_take(store: AnswerStore, cards: Sequence[Card], reply: Reply) -> Sequence[Card]:
    """Return the cards for which the reply makes sense, or raise an error if there is none."""
    if reply == "skip":
        cards = [card for card in cards if firm_answer(store, card) is None]
        if not cards:
            raise FewtagError("That is already answered, so it was not skipped. Delete clears it.")
    if reply == "clear":
        cards = [(picture, label) for picture, label in cards if picture in store.answers(label)]
        if not cards:
            raise FewtagError("There is no answer to clear.")
    return cards


def _replied(before: AnswerEdit, reply: Reply, box: Corners | None) -> AnswerEdit:
    if reply == "skip":
        return replace(before, skipped=True)
    if reply == "yes":
        boxes = before.boxes
        if box and box not in boxes:
            boxes = (*boxes, box)
        return AnswerEdit(before.label, before.picture, "yes", boxes)
    if reply == "no":
        return AnswerEdit(before.label, before.picture, "no")
    return AnswerEdit(before.label, before.picture)


def _rivals(store: AnswerStore, label: int) -> list[int]:
    """Return the rest of the label's group, with any that were removed and may come back."""
    rivals = []
    for group in store.every(GroupEdit):
        if label in group.labels:
            rivals += [member for member in group.labels if member != label]
    return rivals


def _tidied(written: str) -> str:
    return Vocabulary([written]).written()[0]
