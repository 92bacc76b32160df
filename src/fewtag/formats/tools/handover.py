"""What an annotation tool is told of each picture, from results or from a label table."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import compress
from pathlib import Path

from fewtag.formats.boxes import Named, Size, upright_size_of
from fewtag.labels.results import Result
from fewtag.labels.table import Answer, LabelTable


@dataclass(frozen=True)
class Item:
    """`is_final` says that people gave every answer. `certainty` is that of the closest call."""

    image: Path
    labels: Sequence[str]
    is_final: bool
    certainty: float = 1.0
    boxes: Named = ()
    size: Size | None = None


def items_of_results(results: Iterable[Result]) -> Iterator[Item]:
    """A result's boxes are only its evidence. Handed over, they would return as people's boxes."""
    for one in results:
        if not one.error:
            certainty = min((max(score, 1 - score) for score in one.scores.values()), default=1.0)
            yield Item(one.image, one.labels, one.source == "given" and not one.scores, certainty)


def items_of_table(table: LabelTable) -> Iterator[Item]:
    """There a missing tag is a no, so a picture with an unknown answer is not a finished one."""
    unknown = table.answers == Answer.UNKNOWN
    for row, yes, unsaid in zip(table.rows, table.present, unknown, strict=True):
        if not (unsaid.any() and unsaid.all()):
            size = row.size or (upright_size_of(row.image) if row.boxes else None)
            labels = list(compress(table.labels, yes))
            yield Item(row.image, labels, not unsaid.any(), boxes=row.boxes, size=size)
