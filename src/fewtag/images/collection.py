"""The images that a caller named, gone through without holding them all."""

import logging
import os
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sized
from functools import cached_property
from pathlib import Path
from typing import Any

from fewtag._common.errors import FewtagError, listing
from fewtag.images.find import distinct_images
from fewtag.images.packed import holds_pictures, pictures_of, title_of
from fewtag.images.pictures import ImageLike, Source, as_source, is_file_object, is_one_image

log = logging.getLogger(__name__)
Images = ImageLike | Iterable[ImageLike]


class ImageCollection:
    """Folders, files, pictures and data sets. Each pass lists the folders again."""

    def __init__(self, places: Collection[ImageLike]) -> None:
        self._places = places

    def __iter__(self) -> Iterator[Source]:
        return _expanded(self._places)

    def __len__(self) -> int:
        return self._census[0]

    def files(self) -> Iterator[Path]:
        paths = (one for one in self._places if _is_path(one))
        return (one for one in _expanded(paths) if isinstance(one, Path))

    def note_skipped(self) -> None:
        if skipped := self.skipped():
            log.info("%s", skipped)

    def skipped(self) -> str:
        """A sentence that counts the folders' files of other types, if they have any."""
        if not (kinds := self._census[1]):
            return ""
        counts = (f"{count:,} {kind}" for kind, count in kinds.most_common())
        files = "1 file" if kinds.total() == 1 else f"{kinds.total():,} files"
        return f"Skipped {files} of a type that is not read as a picture: {listing(counts)}."

    @cached_property
    def _census(self) -> tuple[int, Counter[str]]:
        kinds: Counter[str] = Counter()
        many = [one for one in self._places if _is_path(one) or holds_pictures(one)]
        found = _expanded(many, lambda path: kinds.update([path.suffix.lower() or "(no suffix)"]))
        return sum(1 for _ in found) + len(self._places) - len(many), kinds


def collect(images: Images) -> ImageCollection:
    """Among many, a missing file is one error row. Alone, it is an error now."""
    if isinstance(images, ImageCollection):
        return images
    alone = is_one_image(images) or holds_pictures(images)
    places: Any = [images] if alone else images
    # A file object may not last, or be readable twice.
    found = ImageCollection(
        [as_source(one, at) if is_file_object(one) else one for at, one in enumerate(places)]
    )
    if isinstance(images, str | os.PathLike) and not os.path.lexists(images):
        raise FewtagError(f"{images} does not exist. Give a folder of images, or one image.")
    if alone and not found:
        cure = found.skipped() or "fewtag reads JPEG, PNG, WebP, TIFF and others."
        raise FewtagError(f"No images in {title_of(images)}. {cure}")
    return found


def stream(images: Images) -> Iterable[Source]:
    """Like `collect`, for one pass: an iterator is read only as far as is needed."""
    if isinstance(images, Iterator) and not is_one_image(images):
        return _expanded(images)
    if holds_pictures(images) and not isinstance(images, Sized | os.PathLike):
        return pictures_of(images)  # A streamed data set has no length, and may have no end.
    (found := collect(images)).note_skipped()
    return found


def _is_path(image: ImageLike) -> bool:
    return isinstance(image, str | os.PathLike)


def _expanded(
    places: Iterable[Any], skipped: Callable[[Path], None] | None = None
) -> Iterator[Source]:
    for position, place in enumerate(places):
        if holds_pictures(place):
            yield from pictures_of(place)
        elif _is_path(place) and os.path.isdir(place):  # noqa: PTH112 (is_dir can raise)
            yield from distinct_images(Path(place), skipped)
        else:
            yield as_source(place, position)
