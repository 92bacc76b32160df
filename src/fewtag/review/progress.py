"""How far one label has come: its answers as they are now, over the latest ranking."""

from collections.abc import Container
from dataclasses import asdict
from functools import cached_property
from typing import Any

import numpy as np

from fewtag._common.arrays import Floats, Indices, Mask
from fewtag.formats.answers.edits import AuditEdit
from fewtag.formats.answers.store import AnswerStore
from fewtag.labels.table import Answer
from fewtag.review import audit
from fewtag.review.actions import firm_answer
from fewtag.review.gallery import Gallery
from fewtag.review.ranking import Ranking
from fewtag.tagging.expectations import describe_label

Json = dict[str, Any]
_WHOLE_PICTURE = [0, 0, 1, 1]


class LabelProgress:
    """One label, as one request sees it. Its arrays are (pictures,), by the gallery's rows.

    answers: with the noes that follow from its group. scores: NaN where there is none yet.
    is_open: whether there is no firm answer. An unlisted label is probably absent, but no more.
    """

    def __init__(
        self, label: int, store: AnswerStore, gallery: Gallery, ranking: Ranking | None
    ) -> None:
        self.label = label
        self._store = store
        self._gallery = gallery
        self._ranking = ranking
        self._column = ranking.columns.get(label) if ranking else None

        self.answers = np.zeros(len(gallery), np.uint8)
        self.skipped = np.zeros(len(gallery), bool)
        self._fill_in_answers()
        self.is_open: Mask = self.answers < Answer.NO

        self.scores: Floats = np.full(len(gallery), np.nan)
        predicted = np.zeros(len(gallery), bool)
        if ranking and ranking.verdicts and self.is_ranked:
            self.scores[ranking.rows] = ranking.verdicts.scores[:, self._column]
            predicted[ranking.rows] = ranking.verdicts.tags[:, self._column]
        # The ranking may lag behind the answers.
        self.tags: Mask = np.where(self.is_open, predicted, self.answers == Answer.YES)

    @property
    def is_ranked(self) -> bool:
        """Return whether the label has been learned, so that pictures have scores for it."""
        return self._column is not None

    @property
    def cut(self) -> float | None:
        """Return the score from which the label is given."""
        moved_cut = self._store.moved_cut(self.label)
        if self._ranking is None or self._ranking.contents is None or self._column is None:
            return moved_cut
        was_just_moved = moved_cut is not None and self._store.cut_share(self.label) is None
        return moved_cut if was_just_moved else float(self._ranking.contents.cuts[self._column])

    @cached_property
    def ranked_rows(self) -> Indices:
        """Return the folder's unanswered rows, likeliest first, or by name without a ranking."""
        if not self.is_ranked:
            rows = self._gallery.rows_by_name()
            return rows[self.is_open[rows]]
        rows = np.flatnonzero(self.is_open & ~np.isnan(self.scores))
        return rows[np.argsort(-self.scores[rows], kind="stable")]

    def pictures_with(self, reply: str) -> list[str]:
        """Return the pictures at hand that have a "yes", a "no" or were "skipped", latest first."""
        pictures = []
        for edit in reversed(list(self._store.answers(self.label).values())):
            given_reply = "skipped" if edit.skipped else edit.answer
            if given_reply == reply and edit.picture in self._gallery.rows:
                pictures.append(edit.picture)
        return pictures

    @cached_property
    def suspects(self) -> list[str]:
        """Return the pictures at hand whose answers look wrong, worst first."""
        if self._ranking is None:
            return []
        pictures = []
        for picture in self._ranking.suspects.get(self.label, {}):
            edit = self._store.answer(self.label, picture)
            is_unchanged = edit == self._ranking.store.answer(self.label, picture)
            if is_unchanged and not edit.checked and picture in self._gallery.rows:
                pictures.append(picture)
        return pictures

    def new_audit(self, random: np.random.Generator) -> AuditEdit:
        """Return an audit of the label's tags as they are now."""
        tagged: list[str] = []
        untagged: list[str] = []
        for row in self.ranked_rows.tolist():
            stratum = tagged if self.tags[row] else untagged
            stratum.append(self._gallery.keys[row])
        confirmed = np.count_nonzero(self.answers[: self._gallery.folder_size] == Answer.YES)
        return audit.draw_audit(self.label, self.cut or 0, int(confirmed), tagged, untagged, random)

    def audit_questions(self) -> list[str]:
        """Return the pictures that the audit still asks about, in order."""
        return audit.open_questions(self._store.get(AuditEdit(self.label)), *self._audit_replies())

    def card(self, row: int, is_blind: bool = False) -> Json:
        """Return a picture's card. A blind one hides the score, which would sway an audit."""
        picture = self._gallery.keys[row]
        shows_score = not is_blind and not np.isnan(self.scores[row])
        return plain_card(self._gallery, row) | {
            "label": self.label,
            "chance": float(self.scores[row]) if shows_score else None,
            "evidence": self._evidence(row) if shows_score else None,
            "tagged": bool(self.tags[row]) and not is_blind,
            "answer": Answer(self.answers[row]).name.lower(),
            "skipped": bool(self.skipped[row] and self.is_open[row]),
            "boxes": self._store.answer(self.label, picture).boxes,
        }

    def summary(self, saved_keys: Container[str]) -> Json:
        """Return the label's counts and figures. `saved_keys` are the saved tagger's examples.

        `tagged` and `scored` count the folder's files, as an export has them.
        """
        store = self._store
        copies = self._gallery.copies
        answered = [edit.picture for edit in store.answers(self.label).values() if edit.is_firm]
        absent = [picture for picture in answered if picture not in self._gallery.rows]
        in_tagger = [picture for picture in absent if picture in saved_keys]
        return {
            "id": self.label,
            "name": store.names[self.label],
            "written": store.written[self.label],
            "answers": len(answered),
            "yes": len(self.pictures_with("yes")),
            "no": len(self.pictures_with("no")),
            "skipped": len(self.pictures_with("skipped")),
            "suspects": len(self.suspects),
            "in_tagger": len(in_tagger),
            "missing": len(absent) - len(in_tagger),
            "ranked": self.is_ranked,
            "tagged": int(copies[self.tags].sum()),
            "scored": int(copies[~np.isnan(self.scores) | ~self.is_open].sum()),
            "above": int(np.count_nonzero(self.tags & self.is_open)),
            "cut": self.cut,
            "moved": store.moved_cut(self.label) is not None,
            "expected": self._expected_quality(),
            "audit": self._audit_estimate(),
        }

    def _fill_in_answers(self) -> None:
        rows = self._gallery.rows
        for edit in self._store.answers(self.label).values():
            if edit.picture in rows:
                self.answers[rows[edit.picture]] = edit.value
                self.skipped[rows[edit.picture]] = edit.skipped
        group = self._store.group_of(self.label)
        for member in group.labels if group else ():
            for edit in self._store.answers(member).values():
                if member != self.label and edit.answer == "yes" and edit.picture in rows:
                    self.answers[rows[edit.picture]] = Answer.NO

    def _evidence(self, row: int) -> list[float] | None:
        assert self._ranking and self._ranking.verdicts
        boxes = self._ranking.verdicts.boxes
        if boxes is None:
            return None
        position = self._ranking.rows.searchsorted(row)
        box = [round(edge, 3) for edge in boxes[position, self._column].tolist()]
        return None if box == _WHOLE_PICTURE else box

    def _expected_quality(self) -> str:
        if self._ranking is None or self._ranking.contents is None or not self.is_ranked:
            return ""
        name = self._ranking.store.names[self.label]
        return describe_label(self._ranking.contents, name)

    def _audit_estimate(self) -> Json | None:
        edit = self._store.get(AuditEdit(self.label))
        if not edit.sizes:
            return None
        # With a fixed seed, the figures change only when the answers do.
        estimate = audit.estimate(edit, *self._audit_replies(), np.random.default_rng(0))
        return asdict(estimate) | {"confirmed": edit.confirmed}

    def _audit_replies(self) -> tuple[dict[str, bool], set[str]]:
        """Return the answers for the audit's pictures, and those that are skipped or gone."""
        answers = {}
        skipped = set()
        for stratum in self._store.get(AuditEdit(self.label)).drawn:
            for picture in stratum:
                answer = firm_answer(self._store, (picture, self.label))
                row = self._gallery.rows.get(picture)
                if answer is not None:
                    answers[picture] = answer
                elif row is None or row in self._gallery.failures or self.skipped[row]:
                    skipped.add(picture)
        return answers, skipped


def plain_card(gallery: Gallery, row: int) -> Json:
    """Return the card of a picture that is about no label."""
    picture = gallery.keys[row]
    return {
        "picture": picture,
        "name": gallery.paths[picture].name,
        "gone": row in gallery.failures,
        "label": None,
        "chance": None,
        "evidence": None,
        "tagged": False,
        "answer": "unknown",
        "skipped": False,
        "boxes": [],
    }
