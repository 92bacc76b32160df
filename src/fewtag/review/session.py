"""A running review: its answers, and the threads that encode and rank behind the page."""

import logging
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from fewtag._common.errors import FewtagError, first_line
from fewtag._common.progress import Progress
from fewtag.formats.answers.edits import Change, Edit
from fewtag.formats.answers.store import AnswerStore
from fewtag.review.actions import Deed
from fewtag.review.drift import Drift, DriftWatch
from fewtag.review.gallery import Gallery, Listing
from fewtag.review.history import Direction, History
from fewtag.review.places import whereabouts
from fewtag.review.ranking import Ranker, Ranking

log = logging.getLogger(__name__)
# While the folder is encoded, ranking it again waits until it has grown by this factor.
_GROWTH = 1.3
RankerFor = Callable[[Listing, dict[str, Path], Progress], Ranker]


class _StoppedError(Exception):
    """Ends a thread's work in the middle."""


class Session:
    """`store`, `gallery` and `ranking` are replaced as a whole, so any thread may read them."""

    def __init__(self, history: History, listing: Listing, ranker_for: RankerFor) -> None:
        self._history, self._ranker_for = history, ranker_for
        self._changed, self._stopping = threading.Condition(), False
        self.version = 0
        """Rises whenever the page has something new to show."""
        self.ranking: Ranking | None = None
        self.drifts: dict[int, Drift] = {}
        self.activity = ""
        self._problems: dict[str, str] = {}
        self._wanted = self._ranked = self._listings_wanted = self._listed = 0
        self._adopt(listing)

    @property
    def store(self) -> AnswerStore:
        return self._history.store

    @property
    def gallery(self) -> Gallery:
        return self._ranker.gallery

    @property
    def problem(self) -> str | None:
        return next(iter(dict(self._problems).values()), None)

    @property
    def busy(self) -> bool:
        """Until the ranking is that of the answers and the whole folder, or that has failed."""
        with self._changed:
            is_encoding = self._encoded is not self.gallery
            return (
                is_encoding or self._ranked < self._wanted or self._listed < self._listings_wanted
            )

    @contextmanager
    def running(self) -> Iterator[None]:
        threads = [
            threading.Thread(target=work, daemon=True) for work in (self._encode, self._rank)
        ]
        for thread in threads:
            thread.start()
        try:
            yield
        finally:
            self.stop()
            for thread in threads:
                thread.join()

    def stop(self) -> None:
        self._stopping = True
        self._announce()

    def wait(self, until: Callable[[], bool], seconds: float | None = None) -> bool:
        with self._changed:
            return self._changed.wait_for(lambda: until() or self._stopping, seconds) and until()

    def do(self, action: Callable[[AnswerStore], Deed], tab: str) -> Deed:
        """The page hears of a change only once it is on disk."""
        with self._changed:
            self._history.do(*(deed := action(self.store)), tab)
            self._announce(rank=True)
        return deed

    def travel(self, direction: Direction, tab: str) -> tuple[str, Sequence[Edit]]:
        with self._changed:
            done = self._history.travel(direction, tab)
            self._announce(rank=True)
        return done

    def next(self, direction: Direction, tab: str) -> Change | None:
        with self._changed:
            return self._history.next(direction, tab)

    def list_again(self) -> None:
        """Have the folder looked through, for files that were moved, replaced, added or deleted."""
        with self._changed:
            self._listings_wanted += 1
            self._announce()

    def final_ranking(self) -> Ranking:
        """That of the answers given so far, for all the files that the folder has now."""
        self.list_again()
        with self._changed:
            if not self.wait(lambda: not self.busy) or self.problem or not self.ranking:
                raise FewtagError(self.problem or "The review was stopped.")
            return self.ranking

    def _announce(self, rank: bool = False) -> None:
        with self._changed:
            self.version += 1
            self._wanted += rank
            self._changed.notify_all()

    def _progress(self, activity: str, done: int, total: int) -> None:
        if self._stopping:
            raise _StoppedError
        self.activity = f"{activity} {done:,} of {total:,}" if 0 < done < total else ""

    @contextmanager
    def _reporting(self, work: str) -> Iterator[None]:
        """A thread has nobody to raise to, so the page shows the error. The answers are safe."""
        try:
            with suppress(_StoppedError):
                yield
            self._problems.pop(work, None)
        except Exception as error:
            message = str(error) if isinstance(error, FewtagError) else first_line(error)
            if message != self._problems.get(work):
                log.error("%s", message)
            self._problems[work] = message

    def _adopt(self, listing: Listing, current: Gallery | None = None) -> None:
        others, edits = whereabouts(self.store, listing)
        if current and current.is_of(listing, others):
            return
        ranker = self._ranker_for(listing, others, self._progress)
        with self._changed:
            self._history.do(edits)
            self._ranker, self._watch = ranker, DriftWatch()
            self._encoded: Gallery | None = None
            self._announce(rank=True)

    def _encode(self) -> None:
        while not self._stopping:
            wanted = self._listings_wanted
            with self._reporting("encoding"):
                if self._listed < wanted:
                    self._adopt(Listing(self.gallery.listing.folder), self.gallery)
                gallery, ranked = self.gallery, 0
                for _ in () if gallery.is_encoded else gallery.encode_folder():
                    if self._stopping:
                        return
                    is_due = gallery.done >= _GROWTH * ranked or gallery.is_encoded
                    ranked = gallery.done if is_due else ranked
                    self._announce(rank=is_due)
            self._encoded, self._listed = self.gallery, wanted
            self._announce()
            self.wait(lambda: self._listed < self._listings_wanted)

    def _rank(self) -> None:
        while self.wait(lambda: self._ranked < self._wanted) and not self._stopping:
            with self._changed:
                wanted, store, ranker, watch = self._wanted, self.store, self._ranker, self._watch
            with self._reporting("ranking"):
                for ranking in ranker.rank(store):
                    self.ranking = ranking
                    if ranking.is_whole:
                        self.drifts = watch.observe(ranking)
                    self._announce()
                    if self._wanted > wanted:
                        break
            if "ranking" in self._problems:
                # A file may have gone. If the folder has changed, it is ranked again.
                self.list_again()
            self._ranked, self.activity = wanted, ""
            self._announce()
