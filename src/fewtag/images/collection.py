"""The images that a caller named, gone through without holding them all."""

import os
from collections.abc import Collection, Iterable, Iterator
from functools import cached_property
from pathlib import Path

from fewtag._common.errors import FewtagError
from fewtag.images.find import walk_images
from fewtag.images.pictures import ImageLike, Source, as_source, is_one_image

Images = ImageLike | Iterable[ImageLike]


class ImageCollection:
    """Folders, files and pictures. Each pass lists the folders again."""

    def __init__(self, places: Collection[ImageLike]) -> None:
        self._places = places

    def __iter__(self) -> Iterator[Source]:
        return _expanded(self._places)

    def __len__(self) -> int:
        return self._count

    def files(self) -> Iterator[Path]:
        paths = (one for one in self._places if _is_path(one))
        return (one for one in _expanded(paths) if isinstance(one, Path))

    @cached_property
    def _count(self) -> int:
        return sum(1 for _ in self.files()) + sum(not _is_path(one) for one in self._places)


def collect(images: Images) -> ImageCollection:
    """Among many, a missing file is one error row. Alone, it is an error now."""
    if not is_one_image(images):
        return ImageCollection(list(images))  # type: ignore[arg-type]
    found = ImageCollection([images])  # type: ignore[list-item]
    if isinstance(images, str | os.PathLike) and not Path(images).exists():
        raise FewtagError(f"{images} does not exist. Give a folder of images, or one image.")
    if not found:
        raise FewtagError(f"No images in {images}. fewtag reads JPEG, PNG, WebP, TIFF and others.")
    return found


def stream(images: Images) -> Iterable[Source]:
    """Like `collect`, for one pass: an iterator is read only as far as is needed."""
    return _expanded(images) if isinstance(images, Iterator) else collect(images)


def _is_path(image: ImageLike) -> bool:
    return isinstance(image, str | os.PathLike)


def _expanded(places: Iterable[ImageLike]) -> Iterator[Source]:
    for position, place in enumerate(places):
        source = as_source(place, position)
        if isinstance(source, Path) and source.is_dir():
            yield from walk_images(source)
        else:
            yield source
