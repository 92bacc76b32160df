"""Encoding the sample of a folder that shows a method what is usual."""

from collections.abc import Container
from dataclasses import dataclass

import numpy as np

from fewtag._common.errors import FewtagError
from fewtag._common.progress import Progress
from fewtag.core.task import FOLDER_SAMPLE
from fewtag.encoders.cached import CachedEncoder
from fewtag.encoders.digests import hashed
from fewtag.encoders.features import Features
from fewtag.encoders.views import Pictures
from fewtag.images.collection import ImageCollection
from fewtag.images.pictures import Source, name_of


@dataclass(frozen=True)
class FolderSample:
    """Up to `FOLDER_SAMPLE` distinct, readable pictures, each with its source and digest."""

    pictures: Pictures
    sources: list[Source]
    digests: list[str]


def sample_folder(
    images: ImageCollection,
    encoder: CachedEncoder,
    progress: Progress,
    excluded: Container[str] = (),
) -> FolderSample:
    """Return the pictures with the lowest digests, so that names and order do not matter.

    excluded: the digests of pictures to leave out.
    """
    sources: dict[str, Source] = {}
    reason = None
    for source, digest in hashed(images, encoder.cache, progress):
        if not isinstance(digest, str):
            reason = reason or f"{name_of(source)}: {digest}"
        elif digest not in excluded:
            sources.setdefault(digest, source)
        if len(sources) == 2 * FOLDER_SAMPLE:
            sources = _lowest(sources)
    sources = _lowest(sources)
    pictures, errors = encode(list(sources.values()), encoder, "Encoding the folder", progress)
    digests = [digest for digest, source in sources.items() if source not in errors]
    for source, error in errors.items():
        reason = reason or f"{name_of(source)}: {error}"
    if reason and not digests:
        raise FewtagError(f"No picture could be read, such as {reason}. Check the images.")
    return FolderSample(pictures, [sources[digest] for digest in digests], digests)


def encode(
    sources: list[Source], encoder: CachedEncoder, activity: str, progress: Progress
) -> tuple[Pictures, dict[Source, str]]:
    """Return the readable pictures of `sources`, and why each of the others cannot be read."""
    # Filled in place: joining the blocks would take twice the memory.
    features = Features.zeros(len(sources), encoder.main.dim, encoder.main.layout)
    sizes = np.zeros((len(sources), 2), np.intp)
    readable: list[Source] = []
    errors: dict[Source, str] = {}
    for block in encoder.blocks(sources, activity, progress):
        rows = slice(len(readable), len(readable) + len(block.digests))
        features.whole[rows] = block.features.whole
        features.regions[rows] = block.features.regions
        sizes[rows] = block.pictures.sizes()
        readable += block.digests
        errors |= block.errors
    filled = slice(len(readable))
    return encoder.pictures(readable, features[filled], progress, sizes[filled]), errors


def _lowest(sources: dict[str, Source]) -> dict[str, Source]:
    return {digest: sources[digest] for digest in sorted(sources)[:FOLDER_SAMPLE]}
