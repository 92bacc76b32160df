"""A folder of images with their tags, as a table. An image with no tags anywhere is unknown."""

import logging
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from fewtag._common.errors import ImageError
from fewtag.formats.sidecars.base import Finder, Sidecar, load
from fewtag.formats.sidecars.embedded import embedded_keywords
from fewtag.formats.sidecars.txt import TextSidecar
from fewtag.formats.sidecars.xmp import XmpSidecar
from fewtag.images.find import walk_images
from fewtag.labels.table import LabelTable, Row

log = logging.getLogger(__name__)
KINDS: dict[str, type[Sidecar]] = {"txt": TextSidecar, "xmp": XmpSidecar}


def read_table(root: Path, kind: str) -> LabelTable:
    """`kind` is txt, xmp or embedded."""
    found = list(_tagged(root, kind))
    # Photo tools write a sidecar for any edit, so only an empty .txt file says "none".
    listed = [
        (Row(image.absolute(), str(image), str(image.relative_to(root))), tags)
        for image, tags in found
        if tags or (tags is not None and kind == "txt")
    ]
    if untagged := len(found) - len(listed):
        log.info("Left out %d images of %s that have no tags.", untagged, root)
    return LabelTable.from_lists(listed)


def has_tags(root: Path, kind: str, among: int | None = None) -> bool:
    """Whether any image has some, or any `among` the first ones."""
    return any(tags for _, tags in islice(_tagged(root, kind), among))


def _tagged(root: Path, kind: str) -> Iterator[tuple[Path, list[str] | None]]:
    """Each image with its tags, or with None if it has no place for any."""
    finder = Finder(KINDS.get(kind, XmpSidecar))
    for image in walk_images(root):
        if kind in KINDS and (path := finder.existing(image)):
            yield image, load(KINDS[kind], path, image).tags()
        elif kind == "txt":
            yield image, None
        else:
            try:
                yield image, [path[-1] for path in embedded_keywords(image)]
            except (ImageError, OSError):
                yield image, None
