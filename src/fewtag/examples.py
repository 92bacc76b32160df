"""Reading a user's examples, and checking their images before any long work."""

import logging
from collections.abc import Sequence
from pathlib import Path

from fewtag.errors import FewtagError, ImageError
from fewtag.images.content import open_image_file
from fewtag.images.decode import decode
from fewtag.labels.formats import read_labels
from fewtag.labels.locate import locate_images
from fewtag.labels.table import LabelTable, Row
from fewtag.progress import Progress, track

log = logging.getLogger(__name__)
MAX_EXAMPLES = 5_000
_CHECK_SIDE = 32


def read_examples(
    source: Path, folder: Sequence[Path], progress: Progress
) -> tuple[LabelTable, list[str]]:
    """The examples, one row per distinct picture, and each one's content digest.

    `folder` holds the images being tagged, which a row may name by their file name alone.
    """
    table = read_labels(source)
    if len({row.image for row in table.rows}) > MAX_EXAMPLES:
        raise FewtagError(
            f"{source} has over {MAX_EXAMPLES:,} examples, which is the limit. Keep fewer."
        )
    table = locate_images(table, source, folder)
    digests = [_checked_digest(row) for row in track(table.rows, "Checking examples", progress)]
    table = table.merged(digests)
    log.info("Read %s: %s.", source, table.summary())
    return table, list(dict.fromkeys(digests))


def unreadable(row: Row, reason: object) -> FewtagError:
    return FewtagError(f"{row.origin}: cannot use {row.image}: {reason}. Replace or remove it.")


def _checked_digest(row: Row) -> str:
    try:
        with open_image_file(row.image) as (file, digest):
            decode(file, _CHECK_SIDE)
    except ImageError as error:
        raise unreadable(row, error) from error
    return digest
