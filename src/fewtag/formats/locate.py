"""Finding the image file that each row of a label table means."""

import functools
import logging
import os
from collections.abc import Container, Iterable
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path

import numpy as np

from fewtag._common.errors import FewtagError, listing
from fewtag._common.files import real
from fewtag.formats.path_index import PathIndex
from fewtag.images.find import walk_images
from fewtag.images.packed import is_packed
from fewtag.labels.table import LabelTable, Row

log = logging.getLogger(__name__)
_MOST_SEARCHED = 200_000


def locate_images(
    table: LabelTable,
    folder: Path | None,
    others: Iterable[Path] = (),
    missing: str = "stop",
    in_memory: Container[Path] = (),
) -> LabelTable:
    """Point every row at a file that exists.

    A path that is not where the label file says it is, is looked for by its ending among `others`
    and below `folder`. `missing` says what happens to a row without one: stop, skip or keep.
    """

    @functools.cache
    def index() -> PathIndex:
        nearby = islice(walk_images(folder) if folder else (), _MOST_SEARCHED)
        return PathIndex(real(path.parent) / path.name for path in chain(others, nearby))

    rows, lost = list(table.rows), []
    moved: dict[Path, Row] = {}
    in_place = {row.image: row for row in rows}
    for at, row in enumerate(table.rows):
        is_file = os.path.lexists(row.image) and not os.path.isdir(row.image)  # noqa: PTH112
        if is_file or row.image in in_memory or is_packed(row.image):
            continue
        if (found := only_match(row, index())) is None:
            lost.append(at)
            continue
        first = in_place.get(found) or moved.get(found) or row
        moved.setdefault(found, row)
        if first is not row and (row.endings or (first.endings and found not in in_place)):
            raise FewtagError(
                f"{row.origin}: {row.reference} and {first.reference} both lead to {found}. "
                "Put each picture where its path says."
            )
        rows[at] = replace(row, image=found)
    if lost and (missing == "stop" or (missing == "skip" and len(lost) == len(rows))):
        row = rows[lost[0]]
        cure = (
            "delete the row"
            if len(lost) in (1, len(rows))
            else f"add --read missing=skip for all {len(lost):,}"
        )
        raise FewtagError(
            f"{row.origin}: there is no file {row.image}. "
            f"Correct the path, which is relative to the table, or {cure}."
        )
    if lost and missing == "keep":
        log.warning("%d images are not on disk, such as %s.", len(lost), rows[lost[0]].image)
    if moved:
        found, first = next(iter(moved.items()))
        log.info("Found %d images by name: %s is %s.", len(moved), first.reference, found)
    table = replace(table, rows=rows)
    if lost and missing == "skip":
        log.warning(
            "Left out %d images that are not on disk, such as %s.", len(lost), rows[lost[0]].image
        )
        return table.select(np.setdiff1d(np.arange(len(rows)), lost))
    return table


def folder_of(source: Path) -> Path:
    """Where the images of a label file, or of a data set's folder, are looked for."""
    return real(source if source.is_dir() else source.parent)


def only_match(row: Row, index: PathIndex) -> Path | None:
    """The one path in `index` that the row can mean. Several are an error."""
    spellings = (str(row.image), row.reference, *row.endings)
    found = next(filter(None, map(index.ending_in, spellings)), [])
    if len(found) > 1:
        found = list(dict.fromkeys(map(real, found)))  # Links to one picture are that picture.
    if len(found) > 1:
        raise FewtagError(
            f"{row.origin}: {row.reference} could be {listing(found)}. Write more of its path, or "
            "add --read folder=COLUMN if a column has its folder."
        )
    return found[0] if found else None
