"""A pool's images in memory: decoded or encoded once, however many episodes use them."""

import logging
import tempfile
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np

from fewtag._common.errors import ImageError
from fewtag._common.progress import Progress, track
from fewtag.encoders.cached import CachedEncoder
from fewtag.encoders.features import Features
from fewtag.encoders.preprocessing import Pixels, Preprocessing
from fewtag.images.content import open_image_file
from fewtag.images.pictures import Source
from fewtag.labels.table import LabelTable

log = logging.getLogger(__name__)
Inputs = TypeVar("Inputs")


@dataclass(frozen=True)
class LoadedPool(Generic[Inputs]):
    """Distinct, readable pictures: row i of `table` has `digests[i]` and `inputs[i]`."""

    table: LabelTable
    digests: list[str]
    inputs: Inputs


def load_features(
    pool: LabelTable, encoder: CachedEncoder, progress: Progress, regions: bool = False
) -> LoadedPool[Features]:
    """Return the features of a pool's images: whole-image vectors, and `regions` if asked for."""
    digest_of: dict[Source, str] = {}
    errors: dict[Source, str] = {}
    parts = []
    for block in encoder.blocks([row.image for row in pool.rows], "Encoding", progress):
        digest_of |= block.digests
        errors |= block.errors
        parts.append(block.features if regions else Features.of_wholes(block.features.whole))
    features = Features.concat(parts) if parts else encoder.no_images()

    first_rows: dict[str, int] = {}
    for row, digest in enumerate(digest_of.values()):
        first_rows.setdefault(digest, row)
    distinct_features = features[np.array(list(first_rows.values()), np.intp)]
    return LoadedPool(_merge_copies(pool, digest_of, errors), list(first_rows), distinct_features)


def load_pixels(
    pool: LabelTable, preprocessing: Preprocessing, progress: Progress
) -> LoadedPool[Pixels]:
    """Return a pool's images as uint8 (images, 3, side, side).

    They are mapped to a scratch file, so a pool may be larger than the memory.
    """
    side = preprocessing.side
    with tempfile.TemporaryFile() as scratch:
        shape = (max(len(pool.rows), 1), side, side, 3)  # An empty file cannot be mapped.
        channels_last = np.memmap(scratch, np.uint8, "w+", shape=shape)
    pixels = channels_last.transpose(0, 3, 1, 2)

    digest_of: dict[Source, str] = {}
    errors: dict[Source, str] = {}
    row_of_digest: dict[str, int] = {}
    for row in track(pool.rows, "Decoding", progress):
        try:
            with open_image_file(row.image) as (file, digest):
                if digest not in row_of_digest:
                    next_row = len(row_of_digest)
                    pixels[next_row] = preprocessing.read(file)
                    row_of_digest[digest] = next_row
            digest_of[row.image] = digest
        except ImageError as error:
            errors[row.image] = str(error)
    digests = list(row_of_digest)
    return LoadedPool(_merge_copies(pool, digest_of, errors), digests, pixels[: len(digests)])


def _merge_copies(
    pool: LabelTable, digest_of: dict[Source, str], errors: dict[Source, str]
) -> LabelTable:
    """Return the readable rows, one for all copies of a picture, so none is its own support."""
    if errors:
        path, reason = next(iter(errors.items()))
        log.warning("Left out %d unreadable images, such as %s: %s.", len(errors), path, reason)
    is_readable = [row.image in digest_of for row in pool.rows]
    readable = pool.select(np.flatnonzero(is_readable))
    return readable.merged([digest_of[row.image] for row in readable.rows], strict=False)
