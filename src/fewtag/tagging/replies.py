"""Answers that a program gives to a tagger's questions."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from fewtag._common.errors import FewtagError
from fewtag.images.pictures import Picture
from fewtag.labels.results import Question
from fewtag.labels.table import Answer, ImageAnswers, LabelTable, Row


@dataclass(frozen=True)
class InMemoryQuestion(Question):
    """A question about a picture that has no file. It holds the picture, for its answer."""

    picture: Picture = field(kw_only=True, repr=False)


def as_replies(examples: object) -> list[tuple[Question, object]] | None:
    """Return the pairs of question and answer, if that is what `examples` holds."""
    if isinstance(examples, Mapping):
        examples = list(examples.items())
    if not isinstance(examples, list | tuple) or not examples:
        return None
    for pair in examples:
        if not (isinstance(pair, list | tuple) and len(pair) == 2):
            return None
        if not isinstance(pair[0], Question):
            return None
    return list(examples)


def read_replies(replies: list[tuple[Question, object]]) -> tuple[LabelTable, dict[Path, Picture]]:
    """Return the answers as asked ones, and the pictures in memory under their rows' names."""
    entries = []
    pictures = {}
    for number, (question, reply) in enumerate(replies, start=1):
        origin = f"The answer to question {number}"
        image = question.image.absolute()
        if isinstance(question, InMemoryQuestion):
            image = Path.cwd() / f"<question {number}>"
            pictures[image] = question.picture
        if reply not in (True, False, None):
            raise FewtagError(f"{origin} is {reply!r}. Give True, False, or None to skip it.")
        row = Row(image, origin, str(question.image), asked=frozenset([question.label]))
        labels = [question.label]
        if reply is None:
            entries.append(ImageAnswers(row, [], unknown=labels, others=Answer.UNKNOWN))
        elif reply:
            entries.append(ImageAnswers(row, labels, others=Answer.UNKNOWN))
        else:
            entries.append(ImageAnswers(row, [], no=labels, others=Answer.UNKNOWN))
    return LabelTable.from_entries(entries), pictures
