"""All that a tagger holds, but for its encoder."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import cached_property
from importlib.metadata import version
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from fewtag._common.arrays import Floats
from fewtag.core.method import Prediction
from fewtag.core.task import Mark
from fewtag.encoders.views import WHOLE, Pictures, View
from fewtag.labels.table import Answer, LabelTable
from fewtag.tagging.decision import DOUBT_FROM, Verdicts, decide
from fewtag.tagging.model import Model
from fewtag.tagging.pictures import JoinedPictures, StoredPictures
from fewtag.tagging.rules import Rules
from fewtag.tagging.scorers import Scorers

_STORED_OF_FOLDER = 200
_STORED_OF_FOLDER_WITH_VIEWS = 100
_MOST_BYTES_WITH_VIEWS = 250_000_000


@dataclass(frozen=True)
class EncodedExamples:
    """Row i of `table` is `pictures[i]`, whose content has `digests[i]`.

    The answers are as people gave them, before any rule implies more.
    Taggers of the first releases kept no `pictures`.
    """

    table: LabelTable
    digests: Sequence[str]
    pictures: Pictures | None = None

    def marks(self) -> list[Mark]:
        """Return the boxes that the examples have."""
        marks = []
        for number, row in enumerate(self.table.rows):
            for label, box in row.boxes:
                marks.append(Mark(number, self.table.vocabulary.column(label), box))
        return marks


@dataclass(frozen=True)
class SuspectAnswer:
    """A person's answer that looks wrong.

    image: the picture's file, if that is known. digest: its content's.
    answer: "yes", "no", or "left out" where the picture was given with other labels only.
    chance: how likely the answer is wrong, from 0 to 1, by a fit that did not see it.
    origin: where the answer was read, such as a file and line.
    glaring: whether it is worth mentioning to someone who did not ask.
    """

    image: Path
    label: str
    answer: str
    chance: float
    origin: str
    digest: str
    glaring: bool

    @property
    def is_located(self) -> bool:
        """Return whether `image` is the picture's path, and no placeholder."""
        return not self.image.name.startswith("<")


@dataclass(frozen=True)
class Contents:
    """A fitted tagger. Taggers of the first releases have no `folder`, `date` or `release`.

    folder: unlabelled pictures that showed what is usual.
    doubt_from: the chance of being wrong from which a decision is in doubt.
    """

    model: Model
    scorers: Scorers
    rules: Rules
    examples: EncodedExamples
    folder: Pictures | None
    doubt_from: float = DOUBT_FROM
    date: str | None = field(default_factory=lambda: datetime.now(UTC).date().isoformat())
    release: str | None = field(default_factory=lambda: version("fewtag"))

    @cached_property
    def cuts(self) -> Floats:
        """Return the score from which each label is given (labels,)."""
        return self.rules.cuts_from(self.scorers.cuts)

    def decide(self, prediction: Prediction, digests: Sequence[str] | None = None) -> Verdicts:
        """Return the tags. Examples are known by their `digests`, and keep their answers."""
        answers = None if digests is None else self.answers_of(digests)
        return decide(prediction, self.rules, self.scorers.cuts, answers, self.doubt_from)

    def answers_of(self, digests: Sequence[str]) -> NDArray[np.uint8]:
        """Return what the examples say or imply of these pictures (pictures, labels)."""
        answers = np.zeros((len(digests), len(self.scorers.labels)), np.uint8)
        for row, digest in enumerate(digests):
            if digest in self._answers_by_digest:
                answers[row] = self._answers_by_digest[digest]
        return answers

    def suspects(self) -> list[SuspectAnswer]:
        """Return the answers that look wrong, worst first."""
        table = self.examples.table
        suspects = []
        for column, (label, check) in enumerate(self.scorers.checks.items()):
            for suspect in check.suspects:
                answer = table.answers[suspect.example, column]
                # A no that only follows from a rule is not the person's answer.
                if answer == Answer.UNKNOWN:
                    continue
                row = table.rows[suspect.example]
                # A label that cannot tell its own examples is no judge of them.
                is_glaring = suspect.glaring and answer >= Answer.NO and not check.unreliable
                suspects.append(
                    SuspectAnswer(
                        row.image,
                        label,
                        {Answer.YES: "yes", Answer.NO: "no"}.get(answer, "left out"),
                        suspect.chance,
                        row.origin,
                        self.examples.digests[suspect.example],
                        glaring=bool(is_glaring),
                    )
                )
        return sorted(suspects, key=lambda suspect: -suspect.chance)

    def without_files(self) -> "Contents":
        """Return the contents with features in place of files, for the examples and some folder.

        They have the other views than the whole picture too, if those are not too large.
        """
        if self.examples.pictures is None or self.folder is None:
            return self
        views = _storable_views(self.examples.pictures, self.folder, self.scorers.views)
        # Rows by number make a copy. A slice would keep the features of all the folder alive.
        folder = self.folder[np.arange(min(len(self.folder), stored_folder_size(views)))]
        pictures = StoredPictures.made_of(self.examples.pictures, views)
        examples = replace(self.examples, pictures=pictures)
        return replace(self, examples=examples, folder=StoredPictures.made_of(folder, views))

    @cached_property
    def _answers_by_digest(self) -> dict[str, NDArray[np.uint8]]:
        table = self.rules.with_implied_answers(self.examples.table)
        return dict(zip(self.examples.digests, table.answers, strict=True))


def stored_folder_size(views: Sequence[View]) -> int:
    """Return how many pictures of the folder a tagger with these views keeps."""
    return _STORED_OF_FOLDER if len(views) == 1 else _STORED_OF_FOLDER_WITH_VIEWS


def _storable_views(examples: Pictures, folder: Pictures, wanted: Sequence[View]) -> list[View]:
    pictures = JoinedPictures([examples, folder[:_STORED_OF_FOLDER_WITH_VIEWS]])
    views = [WHOLE] + [view for view in wanted if view != WHOLE and pictures.offers(view)]
    if len(views) == 1:
        return views
    bytes_each = sum(len(features.to_bytes()) for features in pictures[:1].views(views))
    return views if bytes_each * len(pictures) <= _MOST_BYTES_WITH_VIEWS else [WHOLE]
