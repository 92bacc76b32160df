"""What the page may ask of a session."""

from collections.abc import Callable
from typing import Annotated, Any

import numpy as np
from msgspec import Meta, Struct

from fewtag._common.errors import FewtagError
from fewtag.formats.answers.edits import Corners, Fraction, Said
from fewtag.formats.answers.store import AnswerStore
from fewtag.review import actions
from fewtag.review.actions import Deed, Reply
from fewtag.review.exports import export
from fewtag.review.history import Direction
from fewtag.review.session import Session
from fewtag.review.standing import Json
from fewtag.review.views import Card, Show, Views


class Order(Struct, forbid_unknown_fields=True):
    """The fields that any request may have."""

    tab: Annotated[str, Meta(min_length=1, max_length=100)]
    label: int | None = None
    name: str = ""
    picture: str | None = None
    cards: list[tuple[str, int]] = []
    word: Reply | None = None
    box: Corners | None = None
    cut: Fraction | None = None
    labels: list[int] = []
    required: bool = True
    show: Show = "ranked"
    start: Annotated[int, Meta(ge=0)] = 0
    held: list[Card] = []

    def __post_init__(self) -> None:
        if self.box and (self.box[0] > self.box[2] or self.box[1] > self.box[3]):
            raise ValueError("A box is left, top, right and bottom")


def view(session: Session, order: Order) -> Json:
    """There is no grid for a label that has been removed, and no details for a lost picture."""
    views, label = Views(session), order.label
    is_there = label is None or label in views.labels
    return {
        "overview": views.overview(order.tab),
        "grid": views.grid(label, order.show, order.start, order.held) if is_there else None,
        "details": views.details(order.picture or "", is_blind=order.show == "audit"),
    }


def answer(session: Session, order: Order) -> None:
    if not order.cards or not (word := order.word):
        raise FewtagError("An answer needs a picture and a word.")
    session.do(lambda store: _answer(session, store, order.cards, word, order.box), order.tab)


def add(session: Session, order: Order) -> int:
    """With a picture, that is its first yes."""

    def deed(store: AnswerStore) -> Deed:
        added = actions.add_label(store, order.name)
        if order.picture is None:
            return added
        cards = [(order.picture, store.next_label)]
        yes = _answer(session, store.after(added.edits), cards, "yes", order.box)
        return Deed([*added.edits, *yes.edits], added.did)

    return _label_of(session.do(deed, order.tab).edits[0])


def audit(session: Session, order: Order) -> None:
    """The tags to be audited are those of all the answers so far."""
    if not session.gallery.is_encoded:
        raise FewtagError("An audit needs the whole folder. Try again once it is encoded.")
    session.wait(lambda: not session.busy)
    deed = Views(session).new_audit(order.label or 0, np.random.default_rng())
    session.do(lambda _: deed, order.tab)


def travel(session: Session, direction: Direction, order: Order) -> Json:
    """Says what happened, and where."""
    message, edits = session.travel(direction, order.tab)
    said = [(one.picture, one.label) for one in edits if isinstance(one, Said)]
    if len({picture for picture, _ in said}) == 1:
        said = said[:1]  # The rest of its group followed from that one.
    return {
        "message": message,
        "cards": [card for card in said if card[1] in session.store.written],
        "label": _label_of(edits[0]) if edits else 0,
    }


def _answer(
    session: Session,
    store: AnswerStore,
    cards: list[tuple[str, int]],
    word: Reply,
    box: Corners | None,
) -> Deed:
    paths = session.gallery.paths
    if any(picture not in paths for picture, _ in cards):
        raise FewtagError("That picture is no longer in the folder, so nothing was saved.")
    return actions.answer(store, cards, word, paths, box)


def _label_of(edit: object) -> int:
    return getattr(edit, "label", 0)


def _change(deed: Callable[[AnswerStore, Order], Deed]) -> Callable[[Session, Order], None]:
    def act(session: Session, order: Order) -> None:
        session.do(lambda store: deed(store, order), order.tab)

    return act


ACTIONS: dict[str, Callable[[Session, Order], Any]] = {
    "version": lambda session, _: [session.version, session.activity],
    "view": view,
    "answer": answer,
    "add": add,
    "rename": _change(lambda store, one: actions.rename_label(store, one.label or 0, one.name)),
    "remove": _change(lambda store, one: actions.remove_label(store, one.label or 0)),
    "cut": _change(lambda store, one: actions.move_cut(store, one.label or 0, one.cut)),
    "group": _change(lambda store, one: actions.group(store, one.name, one.labels, one.required)),
    "ungroup": _change(lambda store, one: actions.ungroup(store, one.name)),
    "audit": audit,
    "undo": lambda session, order: travel(session, "undo", order),
    "redo": lambda session, order: travel(session, "redo", order),
    "export": lambda session, order: export(session.final_ranking(), order.name),
}
