"""A running review: its answers, and the threads that encode and rank behind the page."""

import copy
import logging
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from fewtag._common.errors import FewtagError, first_line
from fewtag.labels.table import Answer
from fewtag.review.book import Book, Label
from fewtag.review.ranker import Ranker, Ranking
from fewtag.tagging.examples import MAX_EXAMPLES

log = logging.getLogger(__name__)
# While the folder is encoded, ranking it again waits until it has grown by this factor.
_GROWTH = 1.15


class Session:
    """`book` and `ranking` are replaced and never changed, so any thread may read them."""

    def __init__(self, book: Book, ranker: Ranker) -> None:
        self.book, self.gallery, self._ranker = book, ranker.gallery, ranker
        self.ranking: Ranking | None = None
        self.problem: str | None = None
        self.skipped: set[tuple[str, int]] = set()
        self.version = 0
        """Rises whenever the page has something new to show."""
        self._stopped: str | None = None
        self._wanted, self._ranked = 1, 0
        self._removed: dict[str, Label] = {}
        self._changed, self._stopping = threading.Condition(), False
        self._threads = [
            threading.Thread(target=self._guarded, args=[work], daemon=True)
            for work in (self._encode, self._rank)
        ]

    @contextmanager
    def running(self) -> Iterator[None]:
        for thread in self._threads:
            thread.start()
        try:
            yield
        finally:
            with self._changed:
                self._stopping = True
                self._changed.notify_all()
            for thread in self._threads:
                thread.join()

    @property
    def busy(self) -> bool:
        return self._ranked < self._wanted

    def wait(self, until: Callable[[], bool], seconds: float) -> bool:
        with self._changed:
            return self._changed.wait_for(until, seconds)

    def answers(self, label: Label) -> NDArray[np.uint8]:
        """(pictures,). An answer whose file is gone stays in the book, and is not here."""
        answers, numbers = np.zeros(len(self.gallery), np.uint8), self.gallery.numbers
        for image, answer in label.answers.items():
            if image in numbers:
                answers[numbers[image]] = max(answers[numbers[image]], answer)
        return answers

    @contextmanager
    def editing(self, refit: bool = True) -> Iterator[Book]:
        """Yield a copy of the book. It takes the book's place once it is on disk."""
        with self._changed:
            labels = [
                replace(one, answers=dict(one.answers), audit=copy.copy(one.audit))
                for one in self.book.labels
            ]
            book = replace(self.book, labels=labels)
            yield book
            if len(book.images()) > MAX_EXAMPLES:
                raise FewtagError(f"A review holds answers for up to {MAX_EXAMPLES:,} pictures.")
            book.save()
            self.book = book
            self._announce(refit)

    def answer(self, answers: Sequence[tuple[int, str, Answer]]) -> list[Answer]:
        """Each is a picture, a label and an answer. Returns those that they replace."""
        before, numbers = [], self.gallery.numbers
        with self.editing() as book:
            for picture, name, answer in answers:
                said = book.label(name).answers
                copies = [image for image in said if numbers.get(image) == picture]
                before.append(max((said.pop(image) for image in copies), default=Answer.UNKNOWN))
                if answer != Answer.UNKNOWN:
                    said.update(dict.fromkeys([*copies, self.gallery.paths[picture]], answer))
        return before

    def skip(self, pictures: Sequence[int], name: str, skipped: bool) -> None:
        with self.editing(refit=False) as book:
            label = book.label(name)
            pairs = {(label.name, picture) for picture in pictures}
            self.skipped = self.skipped | pairs if skipped else self.skipped - pairs
            if audit := label.audit:
                drawn = {
                    one
                    for order in audit.drawn
                    for one in order
                    if self.gallery.numbers.get(Path(one)) in pictures
                }
                audit.skipped = sorted(
                    {*audit.skipped, *drawn} if skipped else {*audit.skipped} - drawn
                )

    def add_label(self, written: str, picture: int | None = None) -> str:
        with self.editing() as book:
            book.labels.append(label := Label(book.check_new(written)))
            if picture is not None:
                label.answers[self.gallery.paths[picture]] = Answer.YES
        return label.name

    def rename_label(self, name: str, written: str) -> str:
        with self.editing() as book:
            label = book.label(name)
            label.written = book.check_new(written, replacing=label)
        return label.name

    def remove_label(self, name: str) -> None:
        with self.editing() as book:
            self._removed[name] = book.labels.pop(book.vocabulary().column(name))

    def restore_label(self, name: str) -> None:
        with self.editing() as book:
            if name not in self._removed:
                raise FewtagError(f"No label {name!r} was removed in this review.")
            book.check_new(self._removed[name].written)
            book.labels.append(self._removed[name])

    def _announce(self, refit: bool) -> None:
        with self._changed:
            self.version += 1
            self._wanted += refit
            self._changed.notify_all()

    def _guarded(self, work: Callable[[], None]) -> None:
        try:
            work()
        except Exception as error:  # A thread has nobody to raise to; the page shows this.
            self._report(error)
            self._stopped = self.problem

    def _report(self, error: Exception) -> None:
        self.problem = str(error) if isinstance(error, FewtagError) else first_line(error)
        log.error("%s", self.problem)
        self._announce(refit=False)

    def _encode(self) -> None:
        gallery, ranked = self.gallery, 0
        for _ in gallery.encode():
            if self._stopping:
                return
            grown = gallery.done >= _GROWTH * ranked or gallery.done == len(gallery)
            ranked = gallery.done if grown else ranked
            self._announce(refit=grown)

    def _rank(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self.busy or self._stopping)
                wanted, book = self._wanted, self.book
            if self._stopping:
                return
            answers = np.array([self.answers(label) for label in book.labels], np.uint8)
            try:
                self.ranking = self._ranker.rank(
                    book.vocabulary(), answers.reshape(-1, len(self.gallery)).T
                )
                self.problem = self._stopped
            except Exception as error:  # The answers are safe, and the next one may rank.
                self._report(error)
            self._ranked = wanted
            self._announce(refit=False)
