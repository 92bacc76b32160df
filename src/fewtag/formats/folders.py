"""One folder per label."""

import logging
import os
import re
import tempfile
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

from fewtag._common.errors import FewtagError, listing
from fewtag.images.find import SUFFIXES, is_clutter, walk_images
from fewtag.labels.results import Result
from fewtag.labels.table import Answer, LabelTable, Row

log = logging.getLogger(__name__)
_NOT_IN_NAMES = re.compile(r'[<>:"/\\|?*]|\.$' if os.name == "nt" else r"[/\\]")
_LONGEST_NAME = 255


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
            (
                Row(
                    image.resolve() if image.is_symlink() else image.absolute(),
                    str(folder),
                    str(image.relative_to(root)),
                ),
                [folder.name],
            )
            for folder, images in found.items()
            for image in images
        ),
        others=Answer.UNFILED,
    )


def check_empty(root: Path) -> None:
    if root.exists() and (not root.is_dir() or any(root.iterdir())):
        raise FewtagError(f"{root} is not an empty folder. Give --out a new one.")


def write_links(root: Path, labels: Sequence[str], results: Iterable[Result]) -> None:
    """A folder per label, of symbolic links to the images. It appears only once it is whole."""
    for label in labels:
        if is_clutter(label) or _NOT_IN_NAMES.search(label) or len(label.encode()) > _LONGEST_NAME:
            raise FewtagError(f"The label {label!r} cannot be a folder's name. Rename it.")
    check_empty(root := root.resolve())
    root.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".", dir=root.parent) as scratch:
        (made := Path(scratch, "links")).mkdir()
        copies: Counter[Path] = Counter()
        for result in results:
            image = result.image.resolve()
            for label in result.labels:
                (made / label).mkdir(exist_ok=True)
                link = first = made / label / result.image.name
                while os.path.lexists(link):
                    copies[first] += 1
                    link = first.with_stem(f"{first.stem} ({copies[first] + 1})")
                link.symlink_to(image)
        if root.exists():
            root.rmdir()
        made.rename(root)
