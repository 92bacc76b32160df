"""What the page may ask of a session. Each action takes a request, and returns plain data."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Annotated, Any

import numpy as np
from msgspec import Meta, Struct

from fewtag._common.errors import FewtagError
from fewtag.formats.answers.edits import AnswerEdit, Corners, Fraction, GroupEdit
from fewtag.formats.answers.store import AnswerStore
from fewtag.review import actions
from fewtag.review.actions import Card, Reply, UndoableChange
from fewtag.review.asked import note_asked
from fewtag.review.exports import write_export
from fewtag.review.history import Direction
from fewtag.review.progress import Json
from fewtag.review.session import Session
from fewtag.review.snapshot import ListedCard, ListName, Snapshot

# No label has this number, so an action that needs a label refuses it.
_NO_LABEL = 0


class PageRequest(Struct, forbid_unknown_fields=True):
    """The fields that any request may have. `tab` names the browser's tab, for undo."""

    tab: Annotated[str, Meta(min_length=1, max_length=100)]
    label: int | None = None
    name: str = ""
    picture: str | None = None
    # Which list the page shows: see `Snapshot.card_list`.
    show: ListName = "ranked"
    start: Annotated[int, Meta(ge=0)] = 0
    passed: list[ListedCard] = []
    held: list[ListedCard] = []
    # An answer. `offered` has the page's cards that fewtag chose, in order.
    cards: list[Card] = []
    word: Reply | None = None
    box: Corners | None = None
    offered: list[Card] = []
    # A cut, a group, and an export that is to go ahead without a lost tagger's examples.
    cut: Fraction | None = None
    labels: list[int] = []
    required: bool = True
    anyway: bool = False

    def __post_init__(self) -> None:
        if self.box and (self.box[0] > self.box[2] or self.box[1] > self.box[3]):
            raise ValueError("A box is left, top, right and bottom")


def version(session: Session, request: PageRequest) -> Json:
    """Return what the page polls for."""
    return {"version": session.version, "activity": session.activity}


def view(session: Session, request: PageRequest) -> Json:
    """Return all that the page shows. A label that has been removed has no list."""
    snapshot = Snapshot(session)
    card_list = None
    if request.label is None or request.label in snapshot.labels:
        card_list = snapshot.card_list(
            request.label, request.show, request.start, request.passed, request.held
        )
    details = snapshot.details(request.picture or "", is_blind=request.show == "audit")
    return {"overview": snapshot.overview(request.tab), "list": card_list, "details": details}


def answer(session: Session, request: PageRequest, store: AnswerStore) -> UndoableChange:
    """Return the change that gives one reply to the request's cards."""
    if not request.cards or not request.word:
        raise FewtagError("An answer needs a picture and a word.")
    return _answered(session, request, store, request.cards, request.word)


def point(session: Session, request: PageRequest, store: AnswerStore) -> UndoableChange:
    """Return the yes that pointing gives. Unlike an answer, it never overturns a no."""
    if not request.cards or not request.box:
        raise FewtagError("Pointing needs a picture and a place.")
    if any(actions.firm_answer(store, card) is False for card in request.cards):
        raise FewtagError("That has a no, so the place was not saved. Say yes first.")
    return _answered(session, request, store, request.cards, "yes")


def add(session: Session, request: PageRequest, store: AnswerStore) -> UndoableChange:
    """Return the change that adds a label. With a picture, that gets a yes for the name."""
    if request.picture is None:
        return actions.add_label(store, request.name)
    label = actions.find_label(store, request.name)
    if label is not None:
        return _answered(session, request, store, [(request.picture, label)], "yes")
    added = actions.add_label(store, request.name)
    cards = [(request.picture, store.next_label)]
    first_yes = _answered(session, request, store.after(added.edits), cards, "yes")
    return UndoableChange([*added.edits, *first_yes.edits], added.description)


def rename(session: Session, request: PageRequest, store: AnswerStore) -> UndoableChange:
    """Return the change that renames the request's label."""
    return actions.rename_label(store, request.label or _NO_LABEL, request.name)


def remove(session: Session, request: PageRequest, store: AnswerStore) -> UndoableChange:
    """Return the change that removes the request's label."""
    return actions.remove_label(store, request.label or _NO_LABEL)


def restore(session: Session, request: PageRequest, store: AnswerStore) -> UndoableChange:
    """Return the change that brings the request's label back."""
    return actions.restore_label(store, request.label or _NO_LABEL)


def cut(session: Session, request: PageRequest, store: AnswerStore) -> UndoableChange:
    """Return the change that moves or resets the cut of the request's label."""
    return actions.move_cut(store, request.label or _NO_LABEL, request.cut)


def group(session: Session, request: PageRequest, store: AnswerStore) -> UndoableChange:
    """Return the change that groups the request's labels."""
    shown = session.gallery.rows
    return actions.make_group(store, request.name, request.labels, request.required, shown)


def ungroup(session: Session, request: PageRequest, store: AnswerStore) -> UndoableChange:
    """Return the change that dissolves the named group."""
    return actions.dissolve_group(store, request.name)


def start_audit(session: Session, request: PageRequest) -> Json:
    """Draw an audit of the tags that all the answers so far give."""
    if not session.gallery.is_encoded:
        raise FewtagError("An audit needs the whole folder. Try again once it is encoded.")
    session.wait(lambda: not session.busy)
    snapshot = Snapshot(session)
    label = request.label or _NO_LABEL
    name = actions.name_of(snapshot.store, label)
    if not snapshot.labels[label].is_ranked:
        raise FewtagError(f"There are no tags for {name!r} to audit yet.")
    edit = snapshot.labels[label].new_audit(np.random.default_rng())
    session.perform(lambda _: UndoableChange([edit], f"starting an audit of “{name}”"), request.tab)
    return {"label": label}


def step(direction: Direction, session: Session, request: PageRequest) -> Json:
    """Undo or redo, and return what happened and to which cards or label."""
    message, edits = session.step(direction, request.tab)
    cards = [(edit.picture, edit.label) for edit in edits if isinstance(edit, AnswerEdit)]
    if len({picture for picture, _ in cards}) == 1:
        # The answers for the rest of its group followed from the first.
        cards = cards[:1]
    if any(isinstance(edit, GroupEdit) for edit in edits):
        cards = []
    return {
        "message": message,
        "cards": [(picture, label) for picture, label in cards if label in session.store.written],
        "label": getattr(edits[0], "label", None) if edits else None,
    }


def export(session: Session, request: PageRequest) -> str:
    """Write the tags or the tagger, and return what was written."""
    ranking = session.final_ranking()
    snapshot = Snapshot(session)
    if snapshot.lost_with_tagger() and not request.anyway:
        raise FewtagError("The saved tagger is gone, so the export would lack its examples.")
    return write_export(ranking, request.name, len(snapshot.missing_examples()))


def _answered(
    session: Session, request: PageRequest, store: AnswerStore, cards: Sequence[Card], reply: Reply
) -> UndoableChange:
    is_second_look = request.show == "suspects"
    change = actions.answer(store, cards, reply, session.gallery.paths, request.box, is_second_look)
    asked = note_asked(store.after(change.edits), cards, request.offered, request.show == "ranked")
    return UndoableChange([*change.edits, *asked], change.description)


def _perform(
    action: Callable[[Session, PageRequest, AnswerStore], UndoableChange],
    session: Session,
    request: PageRequest,
) -> Json:
    """Save the change that `action` gives, and return its label and any notice."""
    change = session.perform(partial(action, session, request), request.tab)
    return {"label": getattr(change.edits[0], "label", None), "notice": change.notice}


ACTIONS: dict[str, Callable[[Session, PageRequest], Any]] = {
    "version": version,
    "view": view,
    "answer": partial(_perform, answer),
    "point": partial(_perform, point),
    "add": partial(_perform, add),
    "rename": partial(_perform, rename),
    "remove": partial(_perform, remove),
    "restore": partial(_perform, restore),
    "cut": partial(_perform, cut),
    "group": partial(_perform, group),
    "ungroup": partial(_perform, ungroup),
    "audit": start_audit,
    "undo": partial(step, "undo"),
    "redo": partial(step, "redo"),
    "export": export,
}
