"""What the page shows of a session, as plain data."""

from collections.abc import Sequence
from functools import cached_property
from typing import Literal

from fewtag.formats.answers.edits import TAGGER
from fewtag.formats.answers.store import bare_name
from fewtag.review.progress import Json, LabelProgress, plain_card
from fewtag.review.questions import best_questions
from fewtag.review.session import Session
from fewtag.tagging.expectations import budget_caution

PAGE_SIZE = 60
_MOST_FILES_LISTED = 1_000
ListName = Literal["ranked", "questions", "audit", "yes", "no", "skipped", "suspects", "unreadable"]
ListedCard = tuple[str, int | None]
"""A picture's key, and the label that is asked about, if any."""


class Snapshot:
    """The session at one moment, so that all that one request shows fits together."""

    def __init__(self, session: Session) -> None:
        self._session = session
        # Read first, so that the page asks again if anything below is already older.
        self._version = session.version
        self._busy = session.busy
        self.store = session.store
        self.gallery = session.gallery
        ranking = session.ranking
        self._ranking = ranking if ranking and ranking.gallery is self.gallery else None
        self.labels = {
            label: LabelProgress(label, self.store, self.gallery, self._ranking)
            for label in self.store.written
        }

    @cached_property
    def saved_keys(self) -> set[str]:
        """Return the saved tagger's examples, which teach without their files."""
        return set(self._session.setup.saved_keys(self.store))

    def missing_examples(self) -> list[str]:
        """Return the answered pictures that teach nothing, since they are not here."""
        absent = [key for key in self.store.answered_pictures if key not in self.gallery.rows]
        return [key for key in absent if key not in self.saved_keys]

    def lost_with_tagger(self) -> int:
        """Return how many examples are missing because the saved tagger is gone."""
        if self._session.setup.saved or not self.store.place(TAGGER):
            return 0
        return len([key for key in self.missing_examples() if not self.store.place(key)])

    def overview(self, tab: str) -> Json:
        """Return all that the page shows around the cards."""
        undo = self._session.next_change("undo", tab)
        redo = self._session.next_change("redo", tab)
        unreadable = len(self.gallery.unreadable())
        groups = []
        for group in self.store.groups:
            groups.append({"name": group.group, "labels": group.labels, "required": group.required})
        return {
            "version": self._version,
            "busy": self._busy,
            "problem": self._session.problem,
            "notices": self._session.notices,
            "lost_with_tagger": self.lost_with_tagger(),
            "encoded": self.gallery.tried,
            "distinct": self.gallery.folder_size,
            "total": len(self.gallery.scan.files) - unreadable,
            "unreadable": unreadable,
            "file": str(self.store.path),
            "undo": f"Undo {undo.did} (Z)" if undo else None,
            "redo": f"Redo {redo.did} (Shift+Z)" if redo else None,
            "choices": self._choices(),
            "labels": [progress.summary(self.saved_keys) for progress in self.labels.values()],
            "removed": self._removed_labels(),
            "groups": groups,
        }

    def card_list(
        self,
        label: int | None,
        show: ListName,
        start: int = 0,
        passed: Sequence[ListedCard] = (),
        held: Sequence[ListedCard] = (),
    ) -> Json:
        """Return a page of a list as it ranks now, from its card number `start` on.

        passed: the cards of earlier pages, which are left out.
        held: the cards that the page already shows, whose present state is returned too.
        """
        is_waiting = self._is_waiting(label, show)
        cards: list[ListedCard] = []
        total = 0
        if show == "questions" and not is_waiting:
            cards, total = self._questions(label, passed)
        elif not is_waiting:
            passed_pictures = {picture for picture, _ in passed}
            pictures = self._pictures_of(label, show)[start:]
            pictures = [picture for picture in pictures if picture not in passed_pictures]
            cards = [(picture, label) for picture in pictures[:PAGE_SIZE]]
            total = len(pictures)

        unreadable = list(self.gallery.unreadable().items()) if show == "unreadable" else []
        is_by_score = show == "ranked" and label is not None and self.labels[label].is_ranked
        return {
            "cards": [self._card(card, show) for card in cards],
            "held": [self._card(card, show) for card in held if self._exists(card)],
            "files": [(str(path), reason) for path, reason in unreadable[:_MOST_FILES_LISTED]],
            "total": total,
            "size": PAGE_SIZE,
            "waiting": is_waiting,
            "is_offered": is_by_score or show in ("questions", "audit"),
        }

    def details(self, picture: str, is_blind: bool) -> Json | None:
        """Return a picture with its card for every label, or None if it is not here."""
        row = self.gallery.rows.get(picture)
        if row is None:
            return None
        cards = [progress.card(row, is_blind) for progress in self.labels.values()]
        return plain_card(self.gallery, row) | {"cards": cards}

    def _choices(self) -> list[str]:
        contents = self._ranking.contents if self._ranking else None
        if contents is None:
            return []
        caution = budget_caution(contents)
        return [*contents.scorers.choices, caution] if caution else contents.scorers.choices

    def _removed_labels(self) -> list[Json]:
        """Return the removed labels that have answers to bring back."""
        removed = []
        for label, written in self.store.last_written.items():
            answers = [edit for edit in self.store.answers(label).values() if edit.is_firm]
            if answers and label not in self.store.written:
                removed.append({"id": label, "name": bare_name(written), "answers": len(answers)})
        return removed

    def _is_waiting(self, label: int | None, show: ListName) -> bool:
        """Return whether the list's order is still to come. Cards hold still once shown."""
        is_by_ranking = show == "questions" or (show == "ranked" and label is not None)
        if not is_by_ranking or not self._busy:
            return False
        ranking = self._ranking
        if ranking is None or not len(ranking.sample.rows):
            return True
        for listed_label in self.labels if label is None else [label]:
            is_new_or_renamed = (
                ranking.store.written.get(listed_label) != self.store.written[listed_label]
            )
            # Its first yes may be in the answers that are being fitted.
            may_become_ranked = listed_label not in ranking.columns and (
                ranking.store.answers(listed_label) != self.store.answers(listed_label)
            )
            if is_new_or_renamed or may_become_ranked:
                return True
        return False

    def _questions(
        self, label: int | None, passed: Sequence[ListedCard]
    ) -> tuple[list[ListedCard], int]:
        """Return a page of questions, for one label or all, and how many there are in all."""
        if self._ranking is None:
            return [], 0
        wanted = self.labels if label is None else [label]
        labels = tuple(number for number in wanted if number in self._ranking.store.written)
        questions, more = best_questions(self._ranking, labels, frozenset(passed), PAGE_SIZE)
        # Some may have been answered since that ranking.
        cards = [card for card in questions if self._card(card, "questions")["belongs"]]
        return list(cards), len(cards) + more

    def _pictures_of(self, label: int | None, show: ListName) -> list[str]:
        keys = self.gallery.keys
        if label is None:
            rows = self.gallery.rows_by_name().tolist() if show == "ranked" else []
            return [keys[row] for row in rows]
        progress = self.labels[label]
        if show == "ranked":
            return [keys[row] for row in progress.ranked_rows.tolist()]
        if show == "audit":
            return progress.audit_questions()
        if show == "suspects":
            return progress.suspects
        return progress.pictures_with(show)

    def _exists(self, card: ListedCard) -> bool:
        picture, label = card
        return picture in self.gallery.rows and (label is None or label in self.labels)

    def _card(self, listed: ListedCard, show: ListName) -> Json:
        """Return a card with `belongs`, which says whether the list still has it."""
        picture, label = listed
        row = self.gallery.rows[picture]
        if label is None:
            card = plain_card(self.gallery, row)
            return card | {"belongs": not card["gone"]}

        progress = self.labels[label]
        card = progress.card(row, is_blind=show == "audit")
        reply = "skipped" if card["skipped"] else card["answer"]
        if show == "ranked":
            belongs = reply not in ("yes", "no")
        elif show in ("questions", "audit"):
            belongs = reply not in ("yes", "no", "skipped")
        elif show == "suspects":
            belongs = picture in progress.suspects
            # The tagger doubts that the thing is there, so its best evidence is no place to zoom.
            card["evidence"] = None
        else:
            belongs = reply == show
        return card | {"belongs": belongs and not card["gone"]}
