"""What the page shows of a session, as plain data."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Literal

import numpy as np

from fewtag._common.errors import FewtagError
from fewtag.review.actions import Deed, name_of
from fewtag.review.audit import draw_audit
from fewtag.review.drift import Drift
from fewtag.review.questions import turns
from fewtag.review.session import Session
from fewtag.review.standing import Json, Moment, Standing, plain_card

PAGE = 60
_MOST_FILES_LISTED = 1_000
Show = Literal["ranked", "questions", "audit", "yes", "no", "skipped", "unreadable"]
Card = tuple[str, int | None]
"""A picture's digest, and the label that is asked about."""


class Views:
    """All that one request shows is of one moment."""

    def __init__(self, session: Session) -> None:
        self._session = session
        # Read first, so that the page asks again if anything below is already older.
        self._version, self._busy = session.version, session.busy
        self.store, self.gallery, ranking = session.store, session.gallery, session.ranking
        self._ranking = ranking if ranking and ranking.gallery is self.gallery else None
        moment = Moment(self.store, self.gallery, self._ranking)
        self.labels = {label: Standing(moment, label) for label in self.store.written}

    def overview(self, tab: str) -> Json:
        session, gallery = self._session, self.gallery
        undo, redo = session.next("undo", tab), session.next("redo", tab)
        unreadable = len(gallery.unreadable())
        tagger = self._ranking and self._ranking.tagger
        return {
            "version": self._version,
            "busy": self._busy,
            "problem": session.problem,
            "encoded": gallery.done,
            "distinct": gallery.in_folder,
            "total": len(gallery.listing.files) - unreadable,
            "unreadable": unreadable,
            "file": str(self.store.path),
            "undo": undo and f"Undo {undo.did} (Z)",
            "redo": redo and f"Redo {redo.did} (Shift+Z)",
            "choices": tagger.choices if tagger else [],
            "labels": [
                one.summary() | {"drift": asdict(session.drifts.get(label, Drift()))}
                for label, one in self.labels.items()
            ],
            "groups": [
                {"name": one.group, "labels": one.labels, "required": one.required}
                for one in self.store.groupings
            ],
        }

    def grid(self, label: int | None, show: Show, start: int, held: Sequence[Card] = ()) -> Json:
        """A page of cards as they rank now, and the `held` ones, which the page already shows."""
        is_waiting = self._is_waiting(label, show)
        pairs, total = ([], 0) if is_waiting else self._page(label, show, start)
        if start and not pairs and not is_waiting:
            return self.grid(label, show, max(min(start, total) - PAGE, 0), held)
        rows = self.gallery.rows
        known = [(rows[one], of) for one, of in held if one in rows and of in {None, *self.labels}]
        files = list(self.gallery.unreadable().items()) if show == "unreadable" else []
        return {
            "cards": [self._card(row, of, show) for row, of in pairs],
            "held": [self._card(row, of, show) for row, of in known],
            "files": [(str(path), reason) for path, reason in files[:_MOST_FILES_LISTED]],
            "start": start,
            "total": total,
            "size": PAGE,
            "waiting": is_waiting,
        }

    def details(self, picture: str, is_blind: bool = False) -> Json | None:
        if (row := self.gallery.rows.get(picture)) is None:
            return None
        cards = [one.card(row, is_blind) for one in self.labels.values()]
        return plain_card(self.gallery, row) | {"cards": cards}

    def new_audit(self, label: int, random: np.random.Generator) -> Deed:
        name = name_of(self.store, label)
        one, digests = self.labels[label], self.gallery.digests
        if one.column is None or one.cut is None:
            raise FewtagError(f"There are no tags for {name!r} to audit yet.")
        ranked = one.ranked()
        tagged, rest = ([digests[row] for row in ranked[one.tags[ranked] == it]] for it in (1, 0))
        return Deed(
            [draw_audit(label, tagged, rest, one.cut, random)], f"starting an audit of “{name}”"
        )

    def _is_waiting(self, label: int | None, show: Show) -> bool:
        """Cards hold still once they are shown, so they must not be shown before their order."""
        if label is None or show not in ("ranked", "questions") or not self._busy:
            return False
        ranking = self._ranking
        if not ranking or label not in ranking.store.written:
            return True
        return self.labels[label].column is None and (
            ranking.store is not self.store or not len(ranking.rows)
        )

    def _page(
        self, label: int | None, show: Show, start: int
    ) -> tuple[list[tuple[int, int | None]], int]:
        """The rows and labels of the cards from `start` on, and how many the whole list has."""
        if label is None and show == "questions":
            every = list(self.labels.values())
            return [*queue(every, start + PAGE)[start:]], sum(one.questions_left for one in every)
        rows: Sequence[int] = []
        if label is None:
            shown = self.gallery.by_name[
                ~np.isin(self.gallery.by_name, list(self.gallery.failures))
            ]
            rows = shown.tolist() if show == "ranked" else []
        elif show == "questions":
            asked = self.labels[label].questions(start + PAGE)[start:]
            return [(row, label) for row in asked], self.labels[label].questions_left
        elif show == "ranked":
            rows = self.labels[label].ranked().tolist()
        elif show == "audit":
            rows = self.labels[label].audit_questions()
        else:
            rows = self.labels[label].listed(show)
        return [(row, label) for row in rows[start : start + PAGE]], len(rows)

    def _card(self, row: int, label: int | None, show: Show) -> Json:
        """`belongs` says whether the list still has it."""
        if label is None:
            card, belongs = plain_card(self.gallery, row), True
        else:
            card = self.labels[label].card(row, is_blind=show == "audit")
            state = "skipped" if card["skipped"] else card["answer"]
            belongs = state == show
            if show in ("ranked", "questions", "audit"):
                belongs = state not in ("yes", "no") and (show == "ranked" or state != "skipped")
        is_gone = row in self.gallery.failures
        return card | {"belongs": belongs and not is_gone, "gone": is_gone}


def queue(labels: Sequence[Standing], count: int) -> list[tuple[int, int]]:
    """The rows and labels of the next `count` questions of all labels."""
    if not labels:
        return []
    answers = np.stack([one.answers for one in labels], 1)
    order = turns(answers, np.array([one.questions_left for one in labels]), count)
    asked = {at: iter(labels[at].questions(order.count(at))) for at in set(order)}
    return [(next(asked[at]), labels[at].label) for at in order]
