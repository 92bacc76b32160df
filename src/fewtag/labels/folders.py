"""Examples kept as one folder per label."""

import logging
from pathlib import Path

from fewtag.errors import FewtagError, listing
from fewtag.images.find import SUFFIXES, is_clutter, walk_images
from fewtag.labels.table import Answer, LabelTable, Row

log = logging.getLogger(__name__)


def read_table(root: Path) -> LabelTable:
    """One row per file. Whoever reads the images merges the copies of one picture."""
    entries = sorted(entry for entry in root.iterdir() if not is_clutter(entry.name))
    found = {folder: list(walk_images(folder)) for folder in entries if folder.is_dir()}
    if not any(found.values()):
        raise FewtagError(
            f"{root} has no folders with images in them. Make one folder per label, "
            "or give a table with the columns image,labels."
        )
    unused = [folder for folder, images in found.items() if not images]
    unused += [entry for entry in entries if entry.suffix.lower() in SUFFIXES and entry.is_file()]
    if unused:
        names = listing(entry.name for entry in unused)
        log.warning("Not used, being empty or outside every label's folder: %s.", names)
    return LabelTable.from_lists(
        (
            (Row(image.absolute(), str(folder), str(image.relative_to(root))), [folder.name])
            for folder, images in found.items()
            for image in images
        ),
        others=Answer.UNFILED,
    )
