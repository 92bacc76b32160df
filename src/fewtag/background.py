"""The unlabelled images that show a method what is usual."""

import heapq
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from fewtag.encoders.base import Encoder
from fewtag.encoders.cached import CachedEncoder
from fewtag.encoders.features import Features
from fewtag.encoders.generic import generic_photos
from fewtag.errors import ImageError
from fewtag.images.content import content_digest
from fewtag.progress import Progress, track

FOLDER_SAMPLE = 1_000
_ENOUGH_WITHOUT_EXAMPLES = 100
_ENOUGH_WITHOUT_GENERIC = 24
_GENERIC_PER_MISSING = 4


def sample_folder(paths: Sequence[Path], encoder: CachedEncoder, progress: Progress) -> Features:
    """A bounded sample of distinct pictures, chosen by content and not by name or order."""
    by_digest = {}
    for path in track(paths, "Listing images", progress):
        with suppress(ImageError):
            by_digest[content_digest(path)] = path
    chosen = [by_digest[digest] for digest in heapq.nsmallest(FOLDER_SAMPLE, by_digest)]
    blocks = encoder.blocks(chosen, "Encoding the folder", progress)
    return Features.concat([encoder.no_images(), *(block.features for block in blocks)])


def topped_up(folder: Features, examples: Features, encoder: Encoder) -> Features:
    """The folder; if that is small, the examples too; and if those are few, generic photos."""
    if len(folder) >= _ENOUGH_WITHOUT_EXAMPLES:
        return folder
    missing = max(_ENOUGH_WITHOUT_GENERIC - len(folder) - len(examples), 0)
    generic = generic_photos(encoder)[: _GENERIC_PER_MISSING * missing]
    return Features.concat([folder, examples[:FOLDER_SAMPLE], generic])
