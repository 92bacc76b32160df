"""Finding each result's row in the truth."""

import os
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from fewtag._common.errors import ImageError
from fewtag.formats.locate import only_match
from fewtag.formats.path_index import PathIndex
from fewtag.images.content import content_digest
from fewtag.labels.table import LabelTable, Row

Answers = NDArray[np.uint8]


def match(rows: list[Row], truth: LabelTable) -> dict[int, Answers]:
    """By their place in `rows`, the true answers (labels,) of those that the truth lists."""
    # In a folder per label, a picture's labels are spread over its copies.
    matches = {} if truth.format == "folders" else _match_by_path(rows, truth)
    rest = {at: row for at, row in enumerate(rows) if at not in matches}
    return matches | _match_by_content(rest, truth)


def _match_by_path(rows: list[Row], truth: LabelTable) -> dict[int, Answers]:
    """The truth for each result that has the same path, or else the one path that ends alike."""
    truth = truth.merged([os.path.realpath(row.image) for row in truth.rows])
    reals = [Path(os.path.realpath(row.image)) for row in rows]
    paths, known = PathIndex(reals), {}
    for row, answers in zip(truth.rows, truth.answers, strict=True):
        real = Path(os.path.realpath(row.image))
        if os.path.lexists(real) or real in paths.ending_in(real):
            known[real] = answers
        elif found := only_match(row, paths):
            known.setdefault(found, answers)
    return {index: known[real] for index, real in enumerate(reals) if real in known}


def _match_by_content(rows: dict[int, Row], truth: LabelTable) -> dict[int, Answers]:
    """The truth for each result that is a copy of one of its pictures."""
    wanted = {index: digest for index, row in rows.items() if (digest := _digest(row))}
    if not wanted:
        return {}
    digests = [_digest(row) for row in truth.rows]
    known = dict(
        zip(dict.fromkeys(digests), truth.merged(digests, strict=False).answers, strict=True)
    )
    return {index: known[digest] for index, digest in wanted.items() if digest in known}


def _digest(row: Row) -> str | None:
    try:
        return content_digest(row.image)
    except ImageError:
        return None
