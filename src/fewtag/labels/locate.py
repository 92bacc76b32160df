"""Finding the image file that each row of a label table means."""

import functools
import logging
import os
from collections.abc import Iterable
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path

from fewtag.errors import FewtagError, listing
from fewtag.images.find import walk_images
from fewtag.images.references import PathIndex
from fewtag.labels.table import LabelTable, Row

log = logging.getLogger(__name__)
_MOST_SEARCHED = 200_000


def locate_images(table: LabelTable, source: Path, others: Iterable[Path] = ()) -> LabelTable:
    """Point every row at a file that exists.

    A path that is not where `source`, the label file, says it is, is looked for by its ending
    among `others` and below `source`'s folder.
    """

    @functools.cache
    def index() -> PathIndex:
        nearby = islice(walk_images(source.resolve().parent), _MOST_SEARCHED)
        return PathIndex(path.parent.resolve() / path.name for path in chain(others, nearby))

    def locate(row: Row) -> Row:
        if os.path.lexists(row.image):
            return row
        found = only_match(row, index())
        if found is None:
            raise FewtagError(
                f"{row.origin}: there is no file {row.image}. "
                "Correct the path, which is relative to the table, or delete the row."
            )
        return replace(row, image=found)

    rows = [locate(row) for row in table.rows]
    moved = [new for old, new in zip(table.rows, rows, strict=True) if new is not old]
    if moved:
        first = moved[0]
        log.info("Found %d images by name: %s is %s.", len(moved), first.reference, first.image)
    return replace(table, rows=rows)


def only_match(row: Row, index: PathIndex) -> Path | None:
    """The one path in `index` that the row can mean. Several are an error."""
    found = index.ending_in(row.image) or index.ending_in(row.reference)
    if len(found) > 1:
        raise FewtagError(
            f"{row.origin}: {row.reference} could be {listing(found)}. Write more of its path."
        )
    return found[0] if found else None
