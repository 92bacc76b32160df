"""Starting a review from files, and exporting from it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import cast

from filelock import FileLock, Timeout

from fewtag._common.errors import FewtagError
from fewtag._common.files import check_output
from fewtag._common.progress import Progress, silent
from fewtag.encoders.cache import cache_key
from fewtag.encoders.devices import choose_device
from fewtag.formats import jsonl
from fewtag.formats.destination import SUFFIXES, Destination
from fewtag.formats.detect import label_files
from fewtag.formats.label_studio import config_path
from fewtag.formats.reading import AUTOMATIC, Reading
from fewtag.images.collection import collect
from fewtag.regions.method import Regions
from fewtag.review.book import Book, whole_path
from fewtag.review.gallery import MAX_IMAGES, Gallery
from fewtag.review.ranker import Ranker
from fewtag.review.session import Session
from fewtag.tagging.examples import read_examples
from fewtag.tagging.model import open_model
from fewtag.tagging.tagger import Tagger


@dataclass(frozen=True)
class Review:
    images: Path
    answers: Path
    examples: Path | None = None
    reading: Reading = AUTOMATIC
    encoder: str | None = None
    device: str = "auto"

    @contextmanager
    def open(self, progress: Progress = silent) -> Iterator[Session]:
        """Go on from the answers file, which only one review may have open."""
        folder = collect(self.images)
        if len(folder) > MAX_IMAGES:
            raise FewtagError(
                f"A review takes up to {MAX_IMAGES:,} pictures. Give a part of the folder."
            )
        if self.answers.suffix.lower() != ".jsonl":
            raise FewtagError(f"Cannot keep answers in {self.answers}. End its name in .jsonl.")
        examples = self.examples
        if (
            examples
            and self.answers.exists()
            and examples.exists()
            and examples.samefile(self.answers)
            and jsonl.read_header(examples)
        ):
            examples = None
        check_output(self.answers, label_files(examples, self.reading), "--answers")
        with _alone(self.answers):
            book = Book.open(self.answers)
            if examples:
                given = read_examples(examples, folder.files(), self.reading, progress)
                digest = cache_key(
                    given.digests, given.table.labels, given.table.answers.tobytes()
                ).hex()
                # Taken in once, so that a label renamed or removed since does not come back.
                if digest not in book.imported:
                    book.take_in(given.table)
                    book.imported.append(digest)
                    book.save()
            model, encoder = open_model(None, None, self.encoder, choose_device(self.device))
            gallery = Gallery(
                [whole_path(one) for one in folder.files()], book.images(), encoder, progress
            )
            if not len(gallery.folder):
                raise FewtagError(f"No picture in {self.images} can be read.")
            session = Session(book, Ranker(cast(Regions, model.method), gallery))
            with session.running():
                yield session

    def export(self, session: Session, kind: str) -> str:
        """Write the tagger or the tags beside the answers, under a new name. Says what it did."""
        book, numbers = session.book, session.gallery.numbers
        stem = self.answers.absolute().with_name(
            self.answers.stem.removesuffix("-answers") + ("" if kind == "tagger" else "-tags")
        )
        suffix = ".fewtag" if kind == "tagger" else SUFFIXES.get(kind, "")
        names = (Path(f"{stem}{f'-{number}' * (number > 1)}{suffix}") for number in count(1))
        out = next(
            one
            for one in names
            if not os.path.lexists(one)
            and not (kind == "label-studio" and config_path(one).exists())
        )
        destination = (
            None
            if kind == "tagger"
            else Destination.choose(None if kind in ("xmp", "txt") else out, kind)
        )
        table = book.table()
        table = table.select([at for at, row in enumerate(table.rows) if row.image in numbers])
        tagger = Tagger.fit(table, self.images, encoder=self.encoder, device=self.device)
        tagger.set_cuts(
            {
                one.name: one.cut
                for one in book.labels
                if one.cut is not None and one.name in tagger.labels
            }
        )
        if destination is None:
            tagger.save(out)
        elif changes := destination.write(tagger.labels, tagger.tag(self.images)):
            left = f", and left {changes.skipped:,} alone" if changes.skipped else ""
            return f"Added {changes.tags:,} tags to {changes.files:,} sidecars{left}."
        return f"Wrote {out}"


@contextmanager
def _alone(answers: Path) -> Iterator[None]:
    answers = answers.resolve()
    answers.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(answers.with_name(f".{answers.name}.lock"), timeout=0)
    try:
        lock.acquire()
    except Timeout as error:
        raise FewtagError(
            f"Another review has {answers} open. Use that one, or give --answers another name."
        ) from error
    try:
        yield
    finally:
        lock.release()
