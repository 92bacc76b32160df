"""What an annotation tool is told of each picture, from results or from a label table."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import compress
from pathlib import Path

from fewtag.formats.boxes import LabelledBoxes, Size, upright_size_of
from fewtag.labels.results import Result
from fewtag.labels.table import Answer, LabelTable


@dataclass(frozen=True)
class TaggedImage:
    """A picture with its tags, as an annotation tool gets it."""

    image: Path
    labels: Sequence[str]
    is_final: bool
    """Whether people gave every answer."""
    certainty: float = 1.0
    """How sure the tagger is of its closest call."""
    boxes: LabelledBoxes = ()
    size: Size | None = None


def images_of_results(results: Iterable[Result]) -> Iterator[TaggedImage]:
    """Yield the pictures that could be read.

    A result's boxes are only its evidence. Handed over, they would return as people's boxes.
    """
    for result in results:
        if result.error:
            continue
        certainties = [max(score, 1 - score) for score in result.scores.values()]
        is_final = result.source == "given" and not result.scores
        yield TaggedImage(result.image, result.labels, is_final, min(certainties, default=1.0))


def images_of_table(table: LabelTable) -> Iterator[TaggedImage]:
    """Yield the pictures of which anything is known.

    In a tool a missing tag is a no, so a picture with an unknown answer is not a finished one.
    """
    for row, answers in zip(table.rows, table.answers, strict=True):
        unknown = answers == Answer.UNKNOWN
        if table.labels and unknown.all():
            continue
        size = row.size
        if size is None and row.boxes:
            size = upright_size_of(row.image)
        labels = list(compress(table.labels, answers == Answer.YES))
        yield TaggedImage(row.image, labels, not unknown.any(), boxes=row.boxes, size=size)
