"""The unlabelled images that show a method what is usual."""

from fewtag._common.progress import Progress
from fewtag._common.streams import batched
from fewtag.encoders.base import Encoder
from fewtag.encoders.cached import CachedEncoder, threads
from fewtag.encoders.digests import digests_of
from fewtag.encoders.features import Features
from fewtag.encoders.generic import generic_photos
from fewtag.images.collection import ImageCollection
from fewtag.images.pictures import Source

FOLDER_SAMPLE = 1_000
_LISTED_AT_ONCE = 512
_ENOUGH_WITHOUT_EXAMPLES = 100
_ENOUGH_WITHOUT_GENERIC = 24
_GENERIC_PER_MISSING = 4


def sample_folder(images: ImageCollection, encoder: CachedEncoder, progress: Progress) -> Features:
    """A bounded sample of distinct pictures, chosen by content and not by name or order."""
    chosen: dict[str, Source] = {}
    with threads() as pool:
        for number, part in enumerate(batched(images, _LISTED_AT_ONCE)):
            progress("Listing images", number * _LISTED_AT_ONCE, len(images))
            found = zip(digests_of(part, encoder.cache, pool), part, strict=True)
            chosen |= {digest: source for digest, source in found if isinstance(digest, str)}
            chosen = {digest: chosen[digest] for digest in sorted(chosen)[:FOLDER_SAMPLE]}
    progress("Listing images", len(images), len(images))
    blocks = encoder.blocks(chosen.values(), "Encoding the folder", progress)
    return Features.concat([encoder.no_images(), *(block.features for block in blocks)])


def is_enough_alone(folder_size: int) -> bool:
    return folder_size >= _ENOUGH_WITHOUT_EXAMPLES


def topped_up(folder: Features, examples: Features, encoder: Encoder) -> Features:
    """The folder; if that is small, the examples too; and if those are few, generic photos."""
    if is_enough_alone(len(folder)):
        return folder
    missing = max(_ENOUGH_WITHOUT_GENERIC - len(folder) - len(examples), 0)
    generic = generic_photos(encoder)[: _GENERIC_PER_MISSING * missing]
    return Features.concat([folder, examples[:FOLDER_SAMPLE], generic])
