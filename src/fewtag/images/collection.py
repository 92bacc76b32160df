"""The images that a caller named, gone through without holding them all."""

import logging
import os
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sized
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from fewtag._common.errors import FewtagError, listing
from fewtag.images.find import distinct_images, is_bundle
from fewtag.images.packed import holds_pictures, pictures_of, title_of
from fewtag.images.pictures import ImageLike, Source, as_source, is_file_object, is_one_image

log = logging.getLogger(__name__)
Images = ImageLike | Iterable[ImageLike]


class _Census(NamedTuple):
    """What one pass over the folders counted."""

    image_count: int
    skipped_suffixes: Counter[str]
    skipped_bundles: list[str]


class ImageCollection:
    """Folders, files, pictures and data sets. Each pass lists the folders again."""

    def __init__(self, places: Collection[ImageLike]) -> None:
        self._places = places

    def __iter__(self) -> Iterator[Source]:
        return _expand(self._places)

    def __len__(self) -> int:
        return self._census.image_count

    def files(self) -> Iterator[Path]:
        """Yield those of the images that are files."""
        for source in _expand(filter(_is_path, self._places)):
            if isinstance(source, Path):
                yield source

    def note_skipped(self) -> None:
        """Log what `skipped` says, if anything."""
        sentences = self.skipped()
        if sentences:
            log.info("%s", sentences)

    def skipped(self) -> str:
        """Return sentences on what the folders hold that is not read, if they hold any."""
        sentences = []
        suffixes = self._census.skipped_suffixes
        if suffixes:
            counts = listing(f"{count:,} {suffix}" for suffix, count in suffixes.most_common())
            files = "1 file" if suffixes.total() == 1 else f"{suffixes.total():,} files"
            sentences.append(f"Skipped {files} of a type that is not read as a picture: {counts}.")
        if self._census.skipped_bundles:
            bundles = listing(self._census.skipped_bundles)
            sentences.append(f"Skipped the library or previews of another program: {bundles}.")
        return " ".join(sentences)

    @cached_property
    def _census(self) -> _Census:
        suffixes: Counter[str] = Counter()
        bundles = []

        def note(path: Path) -> None:
            if is_bundle(path.name):
                bundles.append(path.name)
            else:
                suffixes[path.suffix.lower() or "(no suffix)"] += 1

        count = 0
        for place in self._places:
            if _is_path(place) or holds_pictures(place):
                count += sum(1 for _ in _expand([place], note))
            else:
                count += 1  # Without converting a picture in memory.
        return _Census(count, suffixes, bundles)


def collect(images: Images) -> ImageCollection:
    """Return `images` as a collection that can be gone through many times.

    Among many, a missing file is one error row. Alone, it is an error now.
    """
    if isinstance(images, ImageCollection):
        return images
    if isinstance(images, str | os.PathLike) and not os.path.lexists(images):
        raise FewtagError(f"{images} does not exist. Give a folder of images, or one image.")
    is_alone = is_one_image(images) or holds_pictures(images)
    given: Any = [images] if is_alone else images
    places = []
    for position, place in enumerate(given):
        # A file object may not last, or be readable twice.
        places.append(as_source(place, position) if is_file_object(place) else place)
    collection = ImageCollection(places)
    if is_alone and not collection:
        cure = collection.skipped() or "fewtag reads JPEG, PNG, WebP, TIFF and others."
        raise FewtagError(f"No images in {title_of(images)}. {cure}")
    return collection


def stream(images: Images) -> Iterable[Source]:
    """Return `images` for one pass, in which an iterator is read only as far as is needed."""
    if isinstance(images, Iterator) and not is_one_image(images):
        return _expand(images)
    if holds_pictures(images) and not isinstance(images, Sized | os.PathLike):
        return pictures_of(images)  # A streamed data set has no length, and may have no end.
    collection = collect(images)
    collection.note_skipped()
    return collection


def _is_path(image: ImageLike) -> bool:
    return isinstance(image, str | os.PathLike)


def _expand(
    places: Iterable[Any], skipped: Callable[[Path], None] | None = None
) -> Iterator[Source]:
    """Yield the images of each folder or data set, and any other place as one image."""
    for position, place in enumerate(places):
        if holds_pictures(place):
            yield from pictures_of(place)
        elif _is_path(place) and os.path.isdir(place):  # noqa: PTH112 (is_dir can raise)
            yield from distinct_images(Path(place), skipped)
        else:
            yield as_source(place, position)
