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
    """Return the table with every row pointing at a file that exists.

    A path that is not where the label file says it is, is looked for by its ending among `others`
    and below `folder`. `missing` says what happens to a row without a file: stop, skip or keep.
    """
    misplaced = []
    for number, row in enumerate(table.rows):
        if not (_is_file(row.image) or row.image in in_memory or is_packed(row.image)):
            misplaced.append(number)
    if not misplaced:
        return table

    index = _index_of(others, folder)
    rows_in_place = {row.image: row for row in table.rows}
    moved_rows: dict[Path, Row] = {}
    rows = list(table.rows)
    lost = []
    for number in misplaced:
        row = rows[number]
        image = only_match(row, index)
        if image is None:
            lost.append(number)
            continue
        # A row that was cut down to an ending may have come upon another row's picture.
        if image in rows_in_place and row.endings:
            raise _same_picture(row, rows_in_place[image], image)
        first_row = moved_rows.setdefault(image, row)
        if first_row is not row and (row.endings or first_row.endings):
            raise _same_picture(row, first_row, image)
        rows[number] = replace(row, image=image)

    table = _without_lost_rows(replace(table, rows=rows), lost, missing)
    if moved_rows:
        image, row = next(iter(moved_rows.items()))
        log.info("Found %d images by name: %s is %s.", len(moved_rows), row.reference, image)
    return table


def folder_of(source: Path) -> Path:
    """Return where the images of a label file, or of a data set's folder, are looked for."""
    return real(source if source.is_dir() else source.parent)


def only_match(row: Row, index: PathIndex) -> Path | None:
    """Return the one path in `index` that the row can mean, or None. Several are an error."""
    for ending in (str(row.image), row.reference, *row.endings):
        paths = index.ending_in(ending)
        if len(paths) > 1:
            # Links to one picture are that picture.
            paths = list(dict.fromkeys(map(real, paths)))
        if len(paths) > 1:
            raise FewtagError(
                f"{row.origin}: {row.reference} could be {listing(paths)}. Write more of its "
                "path, or add --read folder=COLUMN if a column has its folder."
            )
        if paths:
            return paths[0]
    return None


def _is_file(path: Path) -> bool:
    """A broken link counts, so that it is reported as unreadable and not replaced by a namesake."""
    return os.path.lexists(path) and not os.path.isdir(path)  # noqa: PTH112 (is_dir can raise)


def _index_of(others: Iterable[Path], folder: Path | None) -> PathIndex:
    nearby = islice(walk_images(folder), _MOST_SEARCHED) if folder else ()
    real_folder = functools.cache(real)
    return PathIndex(real_folder(path.parent) / path.name for path in chain(others, nearby))


def _same_picture(row: Row, other_row: Row, image: Path) -> FewtagError:
    return FewtagError(
        f"{row.origin}: {row.reference} and {other_row.reference} both lead to {image}. "
        "Put each picture where its path says."
    )


def _without_lost_rows(table: LabelTable, lost: list[int], missing: str) -> LabelTable:
    """Do with the rows that have no file what `missing` says."""
    if not lost:
        return table
    row = table.rows[lost[0]]
    all_are_lost = len(lost) == len(table.rows)
    if missing == "keep":
        log.warning("%d images are not on disk, such as %s.", len(lost), row.image)
        return table
    if missing == "skip" and not all_are_lost:
        log.warning("Left out %d images that are not on disk, such as %s.", len(lost), row.image)
        return table.select(np.setdiff1d(np.arange(len(table.rows)), lost))

    cure = f"add --read missing=skip for all {len(lost):,}"
    if len(lost) == 1 or all_are_lost:
        cure = "delete the row"
    raise FewtagError(
        f"{row.origin}: there is no file {row.image}. "
        f"Correct the path, which is relative to the table, or {cure}."
    )
