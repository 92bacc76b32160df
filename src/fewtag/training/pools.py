"""A pool's images in memory: decoded or encoded once, however many episodes use them."""

import logging
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np

from fewtag._common.arrays import Indices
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
class Loaded(Generic[Inputs]):
    """Distinct, readable pictures: row i of `table` has `digests[i]` and `inputs[i]`."""

    table: LabelTable
    digests: list[str]
    inputs: Inputs


def load_features(
    pool: LabelTable, encoder: CachedEncoder, progress: Progress, regions: bool = False
) -> Loaded[Features]:
    digests: dict[Source, str] = {}
    errors: dict[Source, str] = {}
    parts = [encoder.no_images()]
    for block in encoder.blocks([row.image for row in pool.rows], "Encoding", progress):
        digests |= block.digests
        errors |= block.errors
        parts.append(block.features if regions else Features.of_wholes(block.features.whole))
    table, distinct, firsts = _distinct(pool, digests, errors)
    return Loaded(table, distinct, Features.concat(parts[1:] or parts)[firsts])


def load_pixels(pool: LabelTable, steps: Preprocessing, progress: Progress) -> Loaded[Pixels]:
    """`inputs`: (images, 3, side, side), uint8, paged to a scratch file when memory is short."""
    digests: dict[Source, str] = {}
    errors: dict[Source, str] = {}
    seen: set[str] = set()
    with tempfile.TemporaryFile() as scratch:
        shape = (max(len(pool.rows), 1), steps.side, steps.side, 3)
        pixels = np.memmap(scratch, np.uint8, "w+", shape=shape).transpose(0, 3, 1, 2)
    for row in track(pool.rows, "Decoding", progress):
        try:
            with open_image_file(row.image) as (file, digest):
                if digest not in seen:
                    pixels[len(seen)] = steps.read(file)
            digests[row.image] = digest
            seen.add(digest)
        except ImageError as error:
            errors[row.image] = str(error)
    table, distinct, _ = _distinct(pool, digests, errors)
    return Loaded(table, distinct, pixels[: len(distinct)])


def _distinct(
    pool: LabelTable, digests: dict[Source, str], errors: dict[Source, str]
) -> tuple[LabelTable, list[str], Indices]:
    """Merge copies of a picture, so that none is its own support.

    Also returns each picture's digest, and its first place (pictures,) among the readable rows.
    """
    if errors:
        path, reason = next(iter(errors.items()))
        log.warning("Left out %d unreadable images, such as %s: %s.", len(errors), path, reason)
    readable = pool.select([at for at, row in enumerate(pool.rows) if row.image in digests])
    keys: Sequence[str] = [digests[row.image] for row in readable.rows]
    firsts: dict[str, int] = {}
    for at, key in enumerate(keys):
        firsts.setdefault(key, at)
    places = np.array(list(firsts.values()), np.intp)
    return readable.merged(keys, strict=False), list(firsts), places
