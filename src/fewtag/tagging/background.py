"""The unlabelled images that show a method what is usual."""

import numpy as np

from fewtag._common.progress import Progress
from fewtag.core.task import FOLDER_SAMPLE
from fewtag.encoders.cached import CachedEncoder
from fewtag.encoders.digests import hashed
from fewtag.encoders.features import Features
from fewtag.encoders.views import Pictures
from fewtag.images.collection import ImageCollection
from fewtag.images.pictures import Source


def sample_folder(images: ImageCollection, encoder: CachedEncoder, progress: Progress) -> Pictures:
    """A bounded sample of distinct pictures, chosen by content and not by name or order."""
    chosen: dict[str, Source] = {}
    for source, digest in hashed(images, encoder.cache, progress):
        if isinstance(digest, str):
            chosen.setdefault(digest, source)
            if len(chosen) == 2 * FOLDER_SAMPLE:
                chosen = _first(chosen)
    return encode(list(_first(chosen).values()), encoder, "Encoding the folder", progress)[0]


def encode(
    sources: list[Source], encoder: CachedEncoder, activity: str, progress: Progress
) -> tuple[Pictures, dict[Source, str]]:
    """The readable ones of `sources`, and the reasons of the others."""
    none, errors = Features.empty(encoder.main.dim, encoder.main.layout), dict[Source, str]()
    # Filled in place: joining the blocks would take twice the memory.
    shape = (len(sources), *none.regions.shape[1:])
    whole, regions = np.empty((len(sources), shape[2]), np.float32), np.empty(shape, np.int8)
    readable: list[Source] = []
    for block in encoder.blocks(sources, activity, progress):
        rows, features = slice(len(readable), len(readable) + len(block.digests)), block.features
        whole[rows], regions[rows] = features.whole, features.regions
        readable += block.digests
        errors |= block.errors
    features = Features(whole, regions, none.layout)[: len(readable)]
    return encoder.pictures(readable, features, progress), errors


def _first(by_digest: dict[str, Source]) -> dict[str, Source]:
    return {digest: by_digest[digest] for digest in sorted(by_digest)[:FOLDER_SAMPLE]}
