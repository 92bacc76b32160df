"""A running review: its answers, and the threads that encode and rank behind the page."""

import logging
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from fewtag._common.errors import FewtagError, first_line
from fewtag.formats.answers.edits import Change, Edit
from fewtag.formats.answers.store import AnswerStore
from fewtag.review.actions import UndoableChange
from fewtag.review.gallery import Gallery
from fewtag.review.history import Direction, History
from fewtag.review.places import follow_pictures
from fewtag.review.ranking import FitSetup, Ranker, Ranking
from fewtag.review.scan import FolderScan

log = logging.getLogger(__name__)
# While the folder is encoded, ranking it again waits until it has grown by this factor.
_GROWTH_BETWEEN_RANKINGS = 1.3


class _StoppedError(Exception):
    """Ends a thread's work in the middle."""


class Session:
    """`store`, `gallery` and `ranking` are replaced as a whole, so any thread may read them.

    notices: what the person should know of how the review began.
    version: rises whenever the page has something new to show.
    activity: what takes long at the moment, if anything does.
    """

    def __init__(
        self, history: History, scan: FolderScan, setup: FitSetup, notices: Sequence[str] = ()
    ) -> None:
        self.setup = setup
        self.notices = notices
        self.version = 0
        self.activity = ""
        self.ranking: Ranking | None = None
        self._history = history
        self._condition = threading.Condition()
        self._is_stopping = False
        self._problems: dict[str, str] = {}
        # Each thread works until it has served as many requests as were made.
        self._rankings_requested = 0
        self._rankings_served = 0
        self._scans_requested = 0
        self._scans_served = 0
        self._encoded_gallery: Gallery | None = None
        self._use_gallery(Gallery(scan, follow_pictures(history, scan), setup.encoder))

    @property
    def store(self) -> AnswerStore:
        """Return the answers as they are now."""
        return self._history.store

    @property
    def gallery(self) -> Gallery:
        """Return the pictures as the folder last had them."""
        return self._ranker.gallery

    @property
    def problem(self) -> str | None:
        """Return why encoding or ranking has failed, if it has."""
        problems = list(self._problems.values())
        return problems[0] if problems else None

    @property
    def busy(self) -> bool:
        """Return whether the ranking still lags behind the answers or the folder."""
        with self._condition:
            is_encoding = self._encoded_gallery is not self.gallery
            return is_encoding or self._is_ranking_due() or self._is_scan_due()

    @contextmanager
    def running(self) -> Iterator[None]:
        """Encode and rank in the background until the block ends."""
        encoding = threading.Thread(target=self._keep_encoding, daemon=True)
        ranking = threading.Thread(target=self._keep_ranking, daemon=True)
        encoding.start()
        ranking.start()
        try:
            yield
        finally:
            self.stop()
            encoding.join()
            ranking.join()

    def stop(self) -> None:
        """End the background work, and release whoever waits for it."""
        self._is_stopping = True
        self._announce()

    def wait(self, until: Callable[[], bool], seconds: float | None = None) -> bool:
        """Return whether `until` has come true, before the time ran out or the review stopped."""
        with self._condition:
            self._condition.wait_for(lambda: until() or self._is_stopping, seconds)
            return until()

    def perform(self, action: Callable[[AnswerStore], UndoableChange], tab: str) -> UndoableChange:
        """Make the change that `action` gives for the present answers, and return it once saved."""
        with self._condition:
            change = action(self.store)
            self._history.make(change.edits, change.description, tab)
            self._request_ranking()
        return change

    def step(self, direction: Direction, tab: str) -> tuple[str, Sequence[Edit]]:
        """Undo or redo, and return a message with the edits made."""
        with self._condition:
            outcome = self._history.step(direction, tab)
            self._request_ranking()
        return outcome

    def next_change(self, direction: Direction, tab: str) -> Change | None:
        """Return the change that this tab would undo or redo next."""
        with self._condition:
            return self._history.next_change(direction, tab)

    def request_scan(self) -> None:
        """Have the folder looked through, for files that were moved, replaced, added or deleted."""
        with self._condition:
            self._scans_requested += 1
            self._announce()

    def final_ranking(self) -> Ranking:
        """Return the ranking of all answers so far, for all the files that the folder has now."""
        self.request_scan()
        with self._condition:
            if not self.wait(lambda: not self.busy) or self.problem or not self.ranking:
                raise FewtagError(self.problem or "The review was stopped.")
            return self.ranking

    def _is_ranking_due(self) -> bool:
        return self._rankings_served < self._rankings_requested

    def _is_scan_due(self) -> bool:
        return self._scans_served < self._scans_requested

    def _announce(self) -> None:
        with self._condition:
            self.version += 1
            self._condition.notify_all()

    def _request_ranking(self) -> None:
        with self._condition:
            self._rankings_requested += 1
            self._announce()

    def _note_progress(self, activity: str, done: int, total: int) -> None:
        if self._is_stopping:
            raise _StoppedError
        self.activity = f"{activity} {done:,} of {total:,}" if 0 < done < total else ""

    @contextmanager
    def _showing_errors(self, work: str) -> Iterator[None]:
        """Keep an error for the page, since a thread has nobody to raise it to."""
        try:
            yield
        except _StoppedError:
            return
        except Exception as error:
            message = str(error) if isinstance(error, FewtagError) else first_line(error)
            if message != self._problems.get(work):
                log.error("%s", message)
            self._problems[work] = message
        else:
            self._problems.pop(work, None)

    def _use_gallery(self, gallery: Gallery) -> None:
        with self._condition:
            self._ranker = Ranker(self.setup, gallery, self._note_progress)
            self._request_ranking()

    def _keep_encoding(self) -> None:
        while not self._is_stopping:
            requested = self._scans_requested
            with self._showing_errors("encoding"):
                if self._scans_served < requested:
                    self._scan_again()
                if not self.gallery.is_encoded:
                    self._encode()
            self._encoded_gallery = self.gallery
            self._scans_served = requested
            self._announce()
            self.wait(self._is_scan_due)

    def _scan_again(self) -> None:
        scan = FolderScan(self.gallery.scan.folder)
        with self._condition:
            outside = follow_pictures(self._history, scan)
        if not self.gallery.is_up_to_date(scan, outside):
            self._use_gallery(Gallery(scan, outside, self.setup.encoder))

    def _encode(self) -> None:
        gallery = self.gallery
        tried_at_last_ranking = 0
        for tried in gallery.encode_folder():
            if self._is_stopping:
                return
            if gallery.is_encoded or tried >= _GROWTH_BETWEEN_RANKINGS * tried_at_last_ranking:
                tried_at_last_ranking = tried
                self._request_ranking()
            else:
                self._announce()

    def _keep_ranking(self) -> None:
        while self.wait(self._is_ranking_due) and not self._is_stopping:
            with self._condition:
                requested = self._rankings_requested
                store = self.store
                ranker = self._ranker
            with self._showing_errors("ranking"):
                for ranking in ranker.rank(store):
                    self.ranking = ranking
                    self._announce()
                    if ranking.is_whole:
                        self._note_shares(ranking)
                    if self._rankings_requested > requested:
                        break
            if "ranking" in self._problems:
                # A file may have gone. If the folder has changed, it is ranked again.
                self.request_scan()
            self._rankings_served = requested
            self.activity = ""
            self._announce()

    def _note_shares(self, ranking: Ranking) -> None:
        shares = ranking.new_shares()
        with self._condition:
            self._history.make(shares)
