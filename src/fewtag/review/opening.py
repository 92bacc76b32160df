"""Starting a review from files, or going on with one."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from filelock import FileLock, Timeout

from fewtag._common.errors import FewtagError
from fewtag._common.files import real
from fewtag._common.progress import Progress, silent
from fewtag.formats.answers.edits import FOLDER, TAGGER
from fewtag.formats.answers.log import AnswerLog, is_answers
from fewtag.formats.reading import AUTOMATIC, Reading
from fewtag.labels.groups import Groups, resolve_groups
from fewtag.labels.names import Vocabulary
from fewtag.labels.table import Answer
from fewtag.review import importing
from fewtag.review.finding import find_review, remember
from fewtag.review.history import History
from fewtag.review.ranking import FitSetup
from fewtag.review.scan import FolderScan
from fewtag.review.session import Session
from fewtag.tagging.examples import Examples, read_examples
from fewtag.tagging.model import open_model
from fewtag.tagging.rules import check_detail, check_false_rejects
from fewtag.tagging.tagger import Tagger
from fewtag.tagging.updating import check_updatable


@dataclass(frozen=True)
class Review:
    """The options of `fewtag review`. Without `answers`, the folder's earlier review is used.

    A group whose labels are None takes them from that column of the examples.
    """

    images: Path
    answers: Path | None = None
    examples: Sequence[Path] = ()
    labels: Sequence[str] = ()
    tagger: Path | None = None
    groups: Mapping[str, str | None] = field(default_factory=dict)
    at_most_one: Mapping[str, str | None] = field(default_factory=dict)
    unusual: str | None = None
    false_rejects: float | None = None
    detail: int | None = None
    reading: Reading = AUTOMATIC
    encoder: str | None = None
    fast: bool = False
    device: str = "auto"

    @contextmanager
    def open(self, progress: Progress = silent) -> Iterator[Session]:
        """Yield the running session. Only one review may have an answers file open."""
        check_detail(self.detail)
        check_false_rejects(self.false_rejects)
        scan = FolderScan(self.images, progress)
        path, notices = (self.answers, []) if self.answers else find_review(scan)
        path = real(path)
        _check_answers_path(path)
        with _locked(path):
            history = History(AnswerLog.read(path) if path.exists() else AnswerLog(path))
            earlier_folder = history.store.place(FOLDER)
            if earlier_folder and real(earlier_folder) != scan.folder:
                notices.insert(0, f"This goes on with the review of {real(earlier_folder)}.")

            setup = self._fit_setup(history)
            if setup.saved is None and history.store.place(TAGGER):
                notices.append(
                    f"The saved tagger {history.store.place(TAGGER)} is gone, so its examples "
                    "teach nothing. Start again with --tagger and its new place."
                )
            self._import_options(history, scan, progress)
            session = Session(history, scan, setup, notices)
            remember(path)
            with session.running():
                yield session

    def _fit_setup(self, history: History) -> FitSetup:
        """Return what to fit with: the saved tagger that the review began with, if there is one."""
        noted_path = history.store.place(TAGGER)
        path = self.tagger or (noted_path if noted_path and noted_path.exists() else None)
        if path is None:
            model, encoder = open_model(None, None, self.encoder, self.device, fast=self.fast)
            return FitSetup(model, encoder, None, self.detail)

        tagger = Tagger.load(path, encoder=self.encoder, device=self.device)
        if self.fast and not tagger.fast:
            raise FewtagError(
                f"{path} was fitted without --fast. Leave it out, or fit again with it."
            )
        saved = tagger.contents
        check_updatable(saved)
        importing.import_tagger(history, saved)
        history.make(history.store.edits_to_place(TAGGER, path))
        return FitSetup(saved.model, tagger.encoder, saved, self.detail or saved.rules.detail)

    def _import_options(self, history: History, scan: FolderScan, progress: Progress) -> None:
        files = [file for file in self.examples if real(file) != history.store.path]
        columns: dict[str, list[str]] = {}
        if files:
            examples = self._read_examples(files, scan, progress)
            if not examples.table.labels:
                examples = self._as_noes(examples, list(history.store.written.values()))
            importing.import_examples(history, examples, files)
            columns = examples.table.fields
        if self.labels:
            importing.import_labels(history, self.labels)
        if self.unusual:
            importing.import_labels(history, [self.unusual])
        importing.set_inspection(history, self.unusual, self.false_rejects)
        if self.groups or self.at_most_one:
            options = [dict(self.groups), dict(self.at_most_one), columns]
            importing.import_groups(history, options, lambda known: self._groups(known, columns))

    def _read_examples(self, files: list[Path], scan: FolderScan, progress: Progress) -> Examples:
        groups = {**self.groups, **self.at_most_one}
        reading = replace(
            self.reading,
            groups=tuple(name for name, labels in groups.items() if not labels),
            known_groups=tuple(name for name, labels in groups.items() if labels),
        )
        examples = read_examples(files, scan.files, reading, progress)
        if examples.pictures:
            raise FewtagError(
                "A review needs its examples as picture files. "
                "Make a tagger of these with `fewtag fit`, and give that as --tagger."
            )
        return examples

    def _as_noes(self, examples: Examples, known_labels: list[str]) -> Examples:
        """Return examples that have no label at all as a firm no for each, as `fit` takes them."""
        labels = [*known_labels, *self.labels]
        if self.unusual:
            labels.append(self.unusual)
        table = examples.table.with_labels(labels)
        table.answers[:] = Answer.NO
        return replace(examples, table=table)

    def _groups(self, vocabulary: Vocabulary, columns: Mapping[str, list[str]]) -> Groups:
        exactly_one = _with_columns(self.groups, columns)
        return resolve_groups(exactly_one, vocabulary, _with_columns(self.at_most_one, columns))


def _with_columns(
    groups: Mapping[str, str | None], columns: Mapping[str, list[str]]
) -> dict[str, str | list[str]]:
    """Return each group's labels: as they were typed, or else from its column of the examples."""
    for name, labels in groups.items():
        if not labels and name not in columns:
            raise FewtagError(
                f"The examples have no column {name!r}. List the group's labels, as in {name}=A,B."
            )
    return {name: labels or columns[name] for name, labels in groups.items()}


def _check_answers_path(path: Path) -> None:
    if path.suffix.lower() != ".jsonl":
        raise FewtagError(f"Cannot keep answers in {path}. End its name in .jsonl.")
    if path.exists() and not (path.is_file() and is_answers(path)):
        raise FewtagError(f"{path} is not a file of review answers. Give --answers another name.")


@contextmanager
def _locked(answers: Path) -> Iterator[None]:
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
