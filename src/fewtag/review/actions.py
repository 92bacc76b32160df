"""What a person can do in a review, each as the edits that it makes."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import count
from pathlib import Path
from typing import Literal, NamedTuple

from msgspec.structs import replace

from fewtag._common.errors import FewtagError, listing
from fewtag.formats.answers.edits import Corners, Cut, Edit, Grouping, Name, Said
from fewtag.formats.answers.store import AnswerStore
from fewtag.labels.names import Vocabulary, label_key, tidy
from fewtag.tagging.examples import MAX_EXAMPLES

MAX_ANSWERS = 1_000_000
Reply = Literal["yes", "no", "skip", "clear"]
_CALLED = {"yes": "the yes", "no": "the no", "skip": "the skip", "clear": "clearing the answer"}


class Deed(NamedTuple):
    """`did` completes "Undid ..."."""

    edits: Sequence[Edit]
    did: str


def answer(
    store: AnswerStore,
    cards: Sequence[tuple[str, int]],
    reply: Reply,
    paths: Mapping[str, Path],
    box: Corners | None = None,
) -> Deed:
    """`cards` are pictures with labels. A yes takes the yes away from the rest of its group."""
    edits: dict[tuple[str, int], Said] = {}
    for picture, label in cards:
        name_of(store, label)
        said = store.get(Said(label, picture))
        if reply == "skip":
            kept = said.answer if said.answer not in ("yes", "no") else None
            edits[picture, label] = Said(label, picture, kept, (), True) if kept else said
        elif reply == "yes":
            boxes = tuple(dict.fromkeys([*said.boxes, box] if box else said.boxes))
            edits[picture, label] = Said(label, picture, "yes", boxes)
            for rival in rivals(store, label):
                if edits.get((picture, rival), store.get(Said(rival, picture))).answer == "yes":
                    edits[picture, rival] = Said(rival, picture, "no")
        else:
            edits[picture, label] = Said(label, picture, "no" if reply == "no" else "unknown")
    pictures = list(dict.fromkeys(picture for picture, _ in cards))
    places = [place for one in pictures for place in store.noting(one, paths[one])]
    labels = listing(dict.fromkeys(f"“{name_of(store, label)}”" for _, label in cards), 3)
    which = paths[pictures[0]].name if len(pictures) == 1 else f"{len(pictures):,} pictures"
    what = "the place" if box and reply == "yes" else _CALLED[reply]
    return Deed([*edits.values(), *places], f"{what} for {labels} on {which}")


def add_label(store: AnswerStore, written: str) -> Deed:
    vocabulary = Vocabulary([written])
    return Deed([Name(store.next_label, *vocabulary.written())], f"adding “{vocabulary.names[0]}”")


def rename_label(store: AnswerStore, label: int, written: str) -> Deed:
    (written,) = Vocabulary([written]).written()
    return Deed([Name(label, written)], f"renaming “{name_of(store, label)}” to “{written}”")


def remove_label(store: AnswerStore, label: int) -> Deed:
    return Deed([Name(label)], f"removing “{name_of(store, label)}”")


def move_cut(store: AnswerStore, label: int, cut: float | None) -> Deed:
    how = "resetting the cut of “{}”" if cut is None else f"moving the cut of “{{}}” to {cut:.0%}"
    return Deed([Cut(label, cut)], how.format(name_of(store, label)))


def group(store: AnswerStore, name: str, labels: Iterable[int], required: bool) -> Deed:
    name, labels = tidy(name), tuple(dict.fromkeys(labels))
    if not name or len([name_of(store, label) for label in labels]) < 2:
        raise FewtagError("A group needs a name, and at least two labels.")
    if any(label_key(one.group) == label_key(name) for one in store.groupings):
        raise FewtagError(f"There already is a group {name!r}.")
    # What is left of a group whose other labels were removed must not come back to claim these.
    remains = [
        Grouping(one.group)
        for one in store.cells.values()
        if isinstance(one, Grouping) and one.group != name and {*one.labels} & {*labels}
        if not one.among(store.written).labels
    ]
    return Deed([*remains, Grouping(name, labels, required)], f"making the group “{name}”")


def ungroup(store: AnswerStore, name: str) -> Deed:
    if not store.get(Grouping(name)).labels:
        raise FewtagError(f"There is no group {name!r}.")
    return Deed([Grouping(name)], f"dissolving the group “{name}”")


def name_of(store: AnswerStore, label: int) -> str:
    if label not in store.names:
        raise FewtagError("That label has been removed, so nothing was saved.")
    return store.names[label]


def rivals(store: AnswerStore, label: int) -> list[int]:
    """The rest of its group, with any that were removed and may be brought back."""
    groups = (one.labels for one in store.cells.values() if isinstance(one, Grouping))
    return [other for one in groups if label in one for other in one if other != label]


def free_name(store: AnswerStore, edit: Name) -> Name:
    """With a number added, if another label has taken the name meanwhile."""
    if not edit.written:
        return edit
    name = Vocabulary([edit.written]).names[0]
    taken = {label_key(other) for label, other in store.names.items() if label != edit.label}
    names = (f"{name} {number}" if number > 1 else name for number in count(1))
    free = next(one for one in names if label_key(one) not in taken)
    return replace(edit, written=free + edit.written.removeprefix(name))


def check(store: AnswerStore) -> None:
    """Refuse a state that could not be fitted, or read back."""
    names = {label_key(name): label for label, name in store.names.items()}
    for label, name in store.names.items():
        if names[label_key(name)] != label:
            raise FewtagError(f"There already is a label {name!r}.")
    Vocabulary(store.written.values())
    for label, times in Counter(label for one in store.groupings for label in one.labels).items():
        if times > 1:
            raise FewtagError(f"{store.names[label]!r} would be in two groups. Keep it in one.")
    for one in store.groupings:
        said = (said for label in one.labels for said in store.said(label).values())
        for picture, times in Counter(one.picture for one in said if one.answer == "yes").items():
            if times > 1:
                raise FewtagError(
                    f"{(store.place(picture) or Path(picture)).name} would have a yes for two "
                    f"labels of the group {one.group!r}. Change one of them first."
                )
    if len(store.pictures) > MAX_EXAMPLES:
        raise FewtagError(f"A review holds answers for up to {MAX_EXAMPLES:,} pictures.")
    if sum(len(store.said(label)) for label in store.written) > MAX_ANSWERS:
        raise FewtagError(f"A review holds up to {MAX_ANSWERS:,} answers. Use fewer labels.")
