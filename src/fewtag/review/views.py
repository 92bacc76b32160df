"""What the page shows of a session, as plain data."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewtag._common.errors import FewtagError
from fewtag.encoders.windows import window_masks
from fewtag.labels.table import Answer
from fewtag.review.audit import Audit
from fewtag.review.book import Label
from fewtag.review.questions import best_questions, turns
from fewtag.review.ranker import Ranking
from fewtag.review.session import Session

PAGE = 60
_QUESTIONS = 12
_HEAT_GRID = 14
Json = dict[str, Any]


class LabelView:
    """One label's answers and chances (pictures,), as they stand now."""

    def __init__(self, session: Session, label: Label) -> None:
        self.session, self.label, self.name = session, label, label.name
        self.answers = session.answers(label)
        self.chances, self.cut, self.unreliable = (
            np.full(len(self.answers), np.nan),
            label.cut,
            False,
        )
        self.ranking, self.column = session.ranking, None
        if self.ranking and self.name in self.ranking.labels:
            self.column = self.ranking.labels.index(self.name)
            self.chances[: len(self.ranking.chances)] = self.ranking.chances[:, self.column]
            self.cut = float(self.ranking.cuts[self.column]) if label.cut is None else label.cut
            self.unreliable = self.ranking.checks[self.column].unreliable

    def unanswered(self) -> NDArray[np.intp]:
        """An unlisted label is probably absent, but nobody has said so."""
        folder = self.session.gallery.in_folder()
        return folder[self.answers[folder] < Answer.NO]

    def ranked(self) -> NDArray[np.intp]:
        pictures = self.unanswered()
        return pictures[np.argsort(-self.chances[pictures], kind="stable")]

    def tagged(self) -> int:
        return 0 if self.cut is None else int((self.chances[self.unanswered()] >= self.cut).sum())

    def askable(self) -> NDArray[np.intp]:
        skipped = [picture for name, picture in self.session.skipped if name == self.name]
        pictures = self.unanswered()
        return pictures[~np.isnan(self.chances[pictures]) & ~np.isin(pictures, skipped)]

    def questions(self, count: int) -> list[int]:
        return best_questions(
            self.chances, self.answers, self.askable(), self.session.gallery.features.whole, count
        )

    def card(self, picture: int) -> Json:
        chance = self.chances[picture]
        return _card(self.session, picture) | {
            "label": self.name,
            "chance": None if np.isnan(chance) else float(chance),
            "answer": Answer(self.answers[picture]).name.lower(),
            "tagged": bool(self.cut is not None and chance >= self.cut),
        }

    def summary(self) -> Json:
        audit = self.label.audit
        return {
            "name": self.name,
            "written": self.label.written,
            "yes": int((self.answers == Answer.YES).sum()),
            "no": int((self.answers == Answer.NO).sum()),
            "tagged": self.tagged(),
            "cut": self.cut,
            "moved": self.label.cut is not None,
            "ranked": self.column is not None,
            "unreliable": self.unreliable,
            "audit": audit
            and asdict(audit.estimate(self.label.verdict, np.random.default_rng(0)))
            | {"cut": audit.cut},
        }


def overview(session: Session) -> Json:
    gallery, version, busy = session.gallery, session.version, session.busy
    return {
        "version": version,
        "busy": busy,
        "problem": session.problem,
        "encoded": gallery.done,
        "total": len(gallery),
        "unreadable": gallery.unreadable,
        "file": str(session.book.path),
        "labels": [LabelView(session, label).summary() for label in session.book.labels],
    }


def grid(session: Session, name: str | None, show: str, start: int) -> Json:
    """`show` is ranked, yes, no, questions or audit. With no label, ranked is every picture."""
    if name is None and show == "questions":
        cards = _queue(session)
        return {"cards": cards, "total": len(cards), "start": 0}
    view = None if name is None else LabelView(session, session.book.label(name))
    if view is None:
        pictures = session.gallery.by_name
    elif show == "questions":
        pictures = view.questions(_QUESTIONS)
    elif show == "audit":
        asked = view.label.audit.open_questions(view.label.verdict) if view.label.audit else []
        numbers = (session.gallery.numbers.get(Path(one)) for one in asked)
        pictures = [number for number in numbers if number is not None][:_QUESTIONS]
    elif show in ("yes", "no"):
        pictures = np.flatnonzero(view.answers == Answer[show.upper()]).tolist()
    else:
        pictures = view.ranked().tolist()
    start = max(min(start, (len(pictures) - 1) // PAGE * PAGE), 0)
    cards = [
        view.card(one) if view else _card(session, one) for one in pictures[start : start + PAGE]
    ]
    return {"cards": cards, "total": len(pictures), "start": start}


def holding(session: Session, shown: Json, picture: int, name: str) -> Json:
    """A `grid`, with the open question that a person is looking at, wherever it now ranks."""
    cards = shown["cards"]
    labels = [label for label in session.book.labels if label.name == name]
    if not labels or any((card["id"], card.get("label")) == (picture, name) for card in cards):
        return shown
    view = LabelView(session, labels[0])
    if view.answers[picture] >= Answer.NO or (name, picture) in session.skipped:
        return shown
    return shown | {"held": view.card(picture)}


def details(session: Session, picture: int) -> Json:
    views, heats = [LabelView(session, label) for label in session.book.labels], {}
    if (ranking := session.ranking) and session.gallery.ready[picture]:
        heats = dict(zip(ranking.labels, _heats(session, ranking, picture), strict=True))
    labels = [view.card(picture) | {"heat": heats.get(view.name)} for view in views]
    return _card(session, picture) | {"labels": labels}


def start_audit(session: Session, name: str, random: np.random.Generator) -> None:
    with session.editing(refit=False) as book:
        view = LabelView(session, book.label(name))
        if (
            session.gallery.done < len(session.gallery)
            or session.busy
            or view.column is None
            or view.cut is None
        ):
            raise FewtagError("An audit needs the whole folder ranked. Try again in a moment.")
        ranked = [str(session.gallery.paths[one]) for one in view.ranked()]
        view.label.audit = Audit.draw(ranked, view.tagged(), view.cut, random)


def _queue(session: Session) -> list[Json]:
    """The next questions of all labels."""
    views = [LabelView(session, label) for label in session.book.labels]
    answers = np.array([view.answers for view in views]).reshape(-1, len(session.gallery)).T
    order = turns(answers, np.array([len(view.askable()) for view in views]), _QUESTIONS)
    asked = {at: iter(views[at].questions(order.count(at))) for at in set(order)}
    return [views[at].card(next(asked[at])) for at in order]


def _card(session: Session, picture: int) -> Json:
    return {"id": picture, "name": session.gallery.paths[picture].name}


def _heats(session: Session, ranking: Ranking, picture: int) -> list[list[list[float]]]:
    """(labels, rows, columns) from 0 to 1: the mean evidence of the windows over each patch."""
    features = session.gallery.features[picture : picture + 1]
    masks = window_masks(_HEAT_GRID, features.levels).float()
    # A small window says more about where.
    weights = masks / masks.sum(1, keepdim=True)
    heat = ranking.evidence(features).T @ weights / weights.sum(0)
    floor = (
        heat.median(1, keepdim=True).values.minimum(heat.amax(1, keepdim=True) - 1).clamp_min(-0.5)
    )
    heat = (heat - floor) / (heat.amax(1, keepdim=True) - floor).clamp_min(1)
    return heat.clamp(0, 1).round(decimals=2).view(-1, _HEAT_GRID, _HEAT_GRID).tolist()
