"""Reading a user's examples, and checking their images before any long work."""

import logging
from collections.abc import Iterable, Sequence
from pathlib import Path

from fewtag.encoders.cache import Cache, cache_key
from fewtag.encoders.cached import threads
from fewtag.encoders.digests import digests_of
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
    source: Path, folder: Iterable[Path], progress: Progress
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
    digests = _checked_digests(table.rows, progress)
    table = table.merged(digests)
    log.info("Read %s: %s.", source, table.summary())
    return table, list(dict.fromkeys(digests))


def unreadable(row: Row, reason: object) -> FewtagError:
    return FewtagError(f"{row.origin}: cannot use {row.image}: {reason}. Replace or remove it.")


def _checked_digests(rows: Sequence[Row], progress: Progress) -> list[str]:
    """Decode each picture, unless an earlier run already did."""
    cache, digests = Cache(), []
    with threads() as pool:
        for row, found in zip(
            rows, digests_of([row.image for row in rows], cache, pool), strict=True
        ):
            if isinstance(found, ImageError):
                raise unreadable(row, found)
            digests.append(found)
        by_key = {cache_key("readable", one): row for one, row in zip(digests, rows, strict=True)}
        known = cache.get(list(by_key))
        checks = {key: pool.submit(_check, row) for key, row in by_key.items() if key not in known}
        for check in track(list(checks.values()), "Checking examples", progress):
            check.result()
    cache.put(dict.fromkeys(checks, b"yes"))
    return digests


def _check(row: Row) -> None:
    try:
        with open_image_file(row.image) as (file, _):
            decode(file, _CHECK_SIDE)
    except ImageError as error:
        raise unreadable(row, error) from error
