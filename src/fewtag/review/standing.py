"""How one label stands: its answers as they are now, over the latest ranking."""

from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fewtag._common.arrays import Floats, Indices, Mask
from fewtag.formats.answers.edits import Audit, Cut, Said
from fewtag.formats.answers.store import AnswerStore
from fewtag.labels.table import Answer
from fewtag.review import audit
from fewtag.review.gallery import Gallery
from fewtag.review.questions import CANDIDATES, best_questions
from fewtag.review.ranking import Ranking

Json = dict[str, Any]


@dataclass(frozen=True)
class Moment:
    """What one request sees. The ranking may lag behind the store."""

    store: AnswerStore
    gallery: Gallery
    ranking: Ranking | None


class Standing:
    """Its arrays are (pictures,), by the gallery's rows."""

    def __init__(self, moment: Moment, label: int) -> None:
        store, gallery, ranking = moment.store, moment.gallery, moment.ranking
        self.store, self.gallery, self.label, self._ranking = store, gallery, label, ranking
        self.answers, self.skipped = np.zeros(len(gallery), np.uint8), np.zeros(len(gallery), bool)
        self.given = [said for said in store.said(label).values() if said.picture in gallery.rows]
        for said in self.given:
            row = gallery.rows[said.picture]
            self.answers[row], self.skipped[row] = said.value, said.skipped
        group = next((one.labels for one in store.groupings if label in one.labels), ())
        for said in (said for rival in group for said in store.said(rival).values()):
            if said.label != label and said.answer == "yes" and said.picture in gallery.rows:
                self.answers[gallery.rows[said.picture]] = Answer.NO

        self.column = ranking.columns.get(label) if ranking else None
        self.chances: Floats = np.full(len(gallery), np.nan)
        self.tags, self.doubts = np.zeros((2, len(gallery)), bool)
        self.cut, self.unreliable = store.get(Cut(label)).cut, False
        if ranking and ranking.tagger and ranking.verdicts and self.column is not None:
            verdicts, name = ranking.verdicts, ranking.tagger.labels[self.column]
            self.chances[ranking.rows] = verdicts.scores[:, self.column]
            self.tags[ranking.rows] = verdicts.tags[:, self.column]
            self.doubts[ranking.rows] = verdicts.doubts[:, self.column]
            self.cut = ranking.tagger.cuts[name] if self.cut is None else self.cut
            self.unreliable = ranking.tagger.checks[name].unreliable
        self.open: Mask = self.answers < Answer.NO
        """An unlisted label is probably absent, but nobody has said so."""
        self.tags = np.where(self.open, self.tags, self.answers == Answer.YES)

    @cached_property
    def unanswered(self) -> Indices:
        """The folder's. Those that wait to be encoded count only while there is no ranking."""
        rows = np.flatnonzero(self.open[: self.gallery.in_folder])
        if self.column is not None:
            return rows[~np.isnan(self.chances[rows])]
        rows = self.gallery.by_name[self.open[self.gallery.by_name]]
        return rows[~np.isin(rows, list(self.gallery.failures))]

    def ranked(self) -> Indices:
        return self.unanswered[np.argsort(-self.chances[self.unanswered], kind="stable")]

    def askable(self) -> Indices:
        rows = self.unanswered
        return rows[~np.isnan(self.chances[rows]) & ~self.skipped[rows]]

    @property
    def questions_left(self) -> int:
        return min(len(self.askable()), CANDIDATES)

    def questions(self, count: int) -> list[int]:
        # Seeded by the label, so that the questions change only when the ranking does.
        wholes, random = self.gallery.features.whole, np.random.default_rng(self.label)
        return best_questions(self.chances, self.answers, self.askable(), wholes, count, random)

    def listed(self, show: str) -> list[int]:
        """The pictures with the answer "yes" or "no", or those "skipped", the latest first."""
        chosen = (
            said for said in self.given if show == ("skipped" if said.skipped else said.answer)
        )
        return [self.gallery.rows[said.picture] for said in chosen][::-1]

    def audit_questions(self) -> list[int]:
        drawn = self.store.get(Audit(self.label))
        asked = audit.open_questions(drawn, self._verdict, self._is_passed)
        return [self.gallery.rows[picture] for picture in asked]

    def card(self, row: int, is_blind: bool = False) -> Json:
        """A blind card says nothing of what the tagger thinks, which would sway an audit."""
        picture, ranking, evidence = self.gallery.digests[row], self._ranking, None
        is_told = not is_blind and not np.isnan(self.chances[row])
        if is_told and ranking and ranking.verdicts and ranking.verdicts.boxes is not None:
            box = ranking.verdicts.boxes[ranking.rows.searchsorted(row), self.column]
            evidence = [round(edge, 3) for edge in box.tolist()]
        return plain_card(self.gallery, row) | {
            "label": self.label,
            "chance": float(self.chances[row]) if is_told else None,
            "tagged": bool(self.tags[row]) and not is_blind,
            "answer": Answer(self.answers[row]).name.lower(),
            "skipped": bool(self.skipped[row] and self.open[row]),
            "boxes": self.store.get(Said(self.label, picture)).boxes,
            "evidence": evidence if evidence != [0, 0, 1, 1] else None,
        }

    def summary(self) -> Json:
        """`tagged` and `doubts` count the folder's files, as an export has them."""
        store, copies, drawn = self.store, self.gallery.copies, self.store.get(Audit(self.label))
        firm = sum(said.value >= Answer.NO for said in store.said(self.label).values())
        counts = {show: len(self.listed(show)) for show in ("yes", "no", "skipped")}
        estimate = None
        if drawn.sizes:
            found = audit.estimate(drawn, self._verdict, self._is_passed, np.random.default_rng(0))
            estimate = asdict(found) | {"cut": drawn.cut}
        return counts | {
            "id": self.label,
            "name": store.names[self.label],
            "written": store.written[self.label],
            "missing": firm - counts["yes"] - counts["no"],
            "tagged": int(copies[self.tags].sum()),
            "doubts": int(copies[self.doubts & self.open].sum()),
            "above": int(self.tags[self.unanswered].sum()),
            "cut": self.cut,
            "moved": store.get(Cut(self.label)).cut is not None,
            "ranked": self.column is not None,
            "unreliable": self.unreliable,
            "audit": estimate,
        }

    def _verdict(self, picture: str) -> bool | None:
        row = self.gallery.rows.get(picture)
        answer = (
            self.store.get(Said(self.label, picture)).value if row is None else self.answers[row]
        )
        return None if answer < Answer.NO else bool(answer == Answer.YES)

    def _is_passed(self, picture: str) -> bool:
        row = self.gallery.rows.get(picture)
        return row is None or row in self.gallery.failures or bool(self.skipped[row])


def plain_card(gallery: Gallery, row: int) -> Json:
    picture = gallery.digests[row]
    return BLANK_CARD | {"picture": picture, "name": gallery.paths[picture].name}


BLANK_CARD: Json = {
    "label": None,
    "chance": None,
    "tagged": False,
    "answer": "unknown",
    "skipped": False,
    "boxes": [],
    "evidence": None,
    "gone": False,
}
