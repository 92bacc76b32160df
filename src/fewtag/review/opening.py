"""Starting a review from files, or going on with one."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from filelock import FileLock, Timeout

from fewtag._common.errors import FewtagError
from fewtag._common.files import real
from fewtag._common.progress import Progress, silent
from fewtag.formats.answers.log import AnswerLog, is_answers
from fewtag.formats.answers.store import AnswerStore
from fewtag.formats.reading import AUTOMATIC, Reading
from fewtag.labels.groups import Groups, resolve_groups
from fewtag.labels.names import Vocabulary
from fewtag.review.gallery import Gallery, Listing
from fewtag.review.history import History
from fewtag.review.importing import grouping, naming, once, take_in
from fewtag.review.places import TAGGER, answers_for, remember
from fewtag.review.ranking import Ranker
from fewtag.review.session import Session
from fewtag.tagging.examples import read_examples
from fewtag.tagging.fitting import check_detail
from fewtag.tagging.model import open_model
from fewtag.tagging.tagger import Tagger
from fewtag.tagging.updating import check_updatable

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Review:
    """Without `answers`, the folder's earlier review is looked for.

    A group whose labels are None takes them from that column of the examples.
    """

    images: Path
    answers: Path | None = None
    examples: Sequence[Path] = ()
    labels: Sequence[str] = ()
    tagger: Path | None = None
    groups: Mapping[str, str | None] = field(default_factory=dict)
    at_most_one: Mapping[str, str | None] = field(default_factory=dict)
    detail: int | None = None
    reading: Reading = AUTOMATIC
    encoder: str | None = None
    device: str = "auto"

    @contextmanager
    def open(self, progress: Progress = silent) -> Iterator[Session]:
        """Only one review may have an answers file open."""
        check_detail(self.detail)
        listing = Listing(self.images, progress)
        path = real(self.answers or answers_for(listing))
        if path.suffix.lower() != ".jsonl":
            raise FewtagError(f"Cannot keep answers in {path}. End its name in .jsonl.")
        if path.exists() and not (path.is_file() and is_answers(path)):
            raise FewtagError(
                f"{path} is not a file of review answers. Give --answers another name."
            )
        with _alone(path):
            history = History(AnswerLog.read(path) if path.exists() else AnswerLog(path))
            base = self._base(history)
            self._take_in(history, listing, progress)
            model, encoder = (
                (base.contents.model, base.encoder)
                if base
                else open_model(None, None, self.encoder, self.device)
            )

            def ranker_for(listing: Listing, others: dict[str, Path], report: Progress) -> Ranker:
                return Ranker(model, Gallery(listing, others, encoder), base, self.detail, report)

            session = Session(history, listing, ranker_for)
            if self.answers is None:
                remember(path)
            with session.running():
                yield session

    def _base(self, history: History) -> Tagger | None:
        """The saved tagger that the review starts from, or once started from."""
        if (path := self.tagger or history.store.place(TAGGER)) is None:
            return None
        if not self.tagger and not path.exists():
            log.warning("%s is gone, so its examples teach nothing. Name it with --tagger.", path)
            return None
        base = Tagger.load(path, encoder=self.encoder, device=self.device)
        check_updatable(base.contents)
        support, rules = base.contents.support, base.contents.rules
        table = replace(support.table, groups=rules.groups, cuts=rules.cuts)
        take_in(history, table, support.digests, has_files=False)
        history.do(history.store.noting(TAGGER, path))
        return base

    def _take_in(self, history: History, listing: Listing, progress: Progress) -> None:
        """The examples, labels and groups that the command names."""
        both, fields = {**self.groups, **self.at_most_one}, dict[str, list[str]]()
        if examples := [one for one in self.examples if real(one) != history.store.path]:
            columns = tuple(name for name in both if not both[name])
            known = tuple(name for name in both if both[name])
            reading = replace(self.reading, groups=columns, known_groups=known)
            given = read_examples(examples, listing.files, reading, progress)
            if given.pictures:
                raise FewtagError(
                    "A review needs its examples as picture files. "
                    "Make a tagger of these with `fewtag fit`, and give that as --tagger."
                )
            take_in(history, given.table, given.digests, has_files=True)
            fields = given.table.fields
        if self.labels:
            once(history, list(self.labels), lambda store: naming(store, Vocabulary(self.labels)))
        if both:
            what = [dict(self.groups), dict(self.at_most_one), fields]
            once(history, what, lambda store: grouping(store, self._groups(store, fields)))

    def _groups(self, store: AnswerStore, columns: Mapping[str, list[str]]) -> Groups:
        for name, labels in {**self.groups, **self.at_most_one}.items():
            if not labels and name not in columns:
                raise FewtagError(
                    f"The examples have no column {name!r}. "
                    f"List the group's labels, as in {name}=A,B."
                )
        exactly_one, at_most_one = (
            {name: labels or columns[name] for name, labels in groups.items()}
            for groups in (self.groups, self.at_most_one)
        )
        return resolve_groups(exactly_one, Vocabulary(store.written.values()), at_most_one)


@contextmanager
def _alone(answers: Path) -> Iterator[None]:
    lock = FileLock(answers.with_name(f".{answers.name}.lock"), timeout=0)
    try:
        answers.parent.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except Timeout as error:
        raise FewtagError(
            f"Another review has {answers} open. Use that one, or give --answers another name."
        ) from error
    except OSError as error:
        raise FewtagError(
            f"Cannot write in {answers.parent}. Give --answers a place that is writable."
        ) from error
    try:
        yield
    finally:
        lock.release()
