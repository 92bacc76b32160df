"""A review's labels and answers, and the file that keeps them. `--examples` reads that file."""

import os
from dataclasses import asdict, dataclass, field
from pathlib import Path

import msgspec
import numpy as np

from fewtag._common.errors import FewtagError, first_line
from fewtag.formats import jsonl
from fewtag.formats.reading import AUTOMATIC
from fewtag.labels.names import Vocabulary, label_key
from fewtag.labels.table import Answer, LabelTable, Row
from fewtag.review.audit import Audit


@dataclass
class Label:
    """`written` is the name, with any description. `cut` is None until a person moves it."""

    written: str
    cut: float | None = None
    audit: Audit | None = None
    answers: dict[Path, Answer] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return Vocabulary([self.written]).names[0]

    def verdict(self, image: str) -> bool | None:
        answer = self.answers.get(Path(image), Answer.UNKNOWN)
        return None if answer < Answer.NO else answer == Answer.YES


@dataclass
class Book:
    """`imported` holds a digest of each examples file that has been taken in."""

    path: Path
    labels: list[Label] = field(default_factory=list)
    imported: list[str] = field(default_factory=list)

    @classmethod
    def open(cls, path: Path) -> "Book":
        if not path.exists():
            return cls(path)
        if (header := jsonl.read_header(path)) is None:
            raise FewtagError(
                f"{path} is not a file of review answers. Give --answers another name."
            )
        try:
            book = cls(path, imported=list(header["imported"]))
            for one in header["labels"]:
                audit = msgspec.convert(one["audit"], Audit | None)
                book.labels.append(Label(one["name"], one["cut"], audit))
        except (KeyError, TypeError, msgspec.ValidationError) as error:
            raise FewtagError(f"Line 1 of {path} is damaged ({first_line(error)}).") from error
        book.take_in(jsonl.read_table(path, AUTOMATIC))
        return book

    def vocabulary(self) -> Vocabulary:
        return Vocabulary(label.written for label in self.labels)

    def label(self, name: str) -> Label:
        return self.labels[self.vocabulary().column(name)]

    def check_new(self, written: str, replacing: Label | None = None) -> str:
        """`written` tidied, if it can be one more label."""
        (tidied,) = Vocabulary([written]).written()
        others = [label for label in self.labels if label is not replacing]
        if any(label_key(label.name) == label_key(Label(tidied).name) for label in others):
            raise FewtagError(f"There already is a label {Label(tidied).name!r}.")
        Vocabulary([*(label.written for label in others), tidied])
        return tidied

    def images(self) -> list[Path]:
        return list(dict.fromkeys(image for label in self.labels for image in label.answers))

    def take_in(self, table: LabelTable) -> None:
        """Add the table's labels and answers. A yes or no that is already here stands."""
        for written, name, column in zip(
            table.vocabulary.written(), table.labels, table.answers.T, strict=True
        ):
            if self.vocabulary().find(name) is None:
                self.labels.append(Label(written))
            answers = self.label(name).answers
            for at in np.flatnonzero(column):
                image = whole_path(table.rows[at].image)
                if answers.get(image, Answer.UNKNOWN) < Answer.NO:
                    answers[image] = max(Answer(column[at]), Answer.UNLISTED)

    def table(self) -> LabelTable:
        images = self.images()
        places = {image: at for at, image in enumerate(images)}
        answers = np.zeros((len(images), len(self.labels)), np.uint8)
        for column, label in enumerate(self.labels):
            answers[[places[image] for image in label.answers], column] = list(
                label.answers.values()
            )
        return LabelTable(
            [Row(one, str(self.path), str(one)) for one in images], self.vocabulary(), answers
        )

    def save(self) -> None:
        """Atomically, and through to the disk."""
        labels = [
            {"name": one.written, "cut": one.cut, "audit": one.audit and asdict(one.audit)}
            for one in self.labels
        ]
        jsonl.write_table(self.path, self.table(), {"labels": labels, "imported": self.imported})


def whole_path(image: Path) -> Path:
    """The spelling that a picture's path has after it is written and read again."""
    return Path(os.path.realpath(image.parent), image.name)
