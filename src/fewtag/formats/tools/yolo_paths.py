"""Finding a YOLO set's files, from paths that were often written on another machine."""

import logging
import os
import re
from pathlib import Path
from typing import Any

from fewtag._common.errors import FewtagError
from fewtag._common.files import real
from fewtag.formats.reading import Reading
from fewtag.formats.splits import split_named
from fewtag.formats.text import read_text
from fewtag.images.find import walk_images

log = logging.getLogger(__name__)
# An image that two of these list counts for the later one.
_SPLIT_KEYS = ("test", "val", "valid", "train")
# An absolute path, a Windows drive, or a folder above.
_LEADS_OUTSIDE = re.compile(r"/|\w:|\.\./")


class PathFinder:
    """Finds paths in any letter case, as the system that they were written on did."""

    def __init__(self) -> None:
        self._names_in_folder: dict[Path, dict[str, str]] = {}

    def find(self, start: Path, written: str) -> Path | None:
        """Return the existing path that `written` means from `start`, or None."""
        if os.path.exists(start / written):  # noqa: PTH110 (Path.exists can raise)
            return Path(os.path.normpath(start / written))
        path = Path("/") if written.startswith("/") else start
        for part in re.split(r"[\\/]", written):
            if part in ("", ".", "..") or os.path.lexists(path / part):
                path = path / part
                continue
            name = self._names_in(path).get(part.casefold())
            if name is None:
                return None
            path = path / name
        return Path(os.path.normpath(path))

    def label_file(self, image: Path) -> Path | None:
        """Return an image's label file: under `labels` for the last `images`, or beside it."""
        text_file = image.with_suffix(".txt")
        for folder in text_file.parents:
            if folder.name.lower() == "images":
                inner_path = text_file.relative_to(folder).as_posix()
                file = self.find(folder.parent, f"labels/{inner_path}")
                if file:
                    return file
                break
        return self.find(image.parent, text_file.name)

    def _names_in(self, folder: Path) -> dict[str, str]:
        if folder not in self._names_in_folder:
            entries = folder.iterdir() if folder.is_dir() else ()
            self._names_in_folder[folder] = {entry.name.casefold(): entry.name for entry in entries}
        return self._names_in_folder[folder]


def root_of(path: Path, settings: dict[str, Any], finder: PathFinder) -> Path:
    """Return the set's folder, which `path:` in the settings names, or else that of the file."""
    here = real(path.parent)
    written = str(settings.get("path") or "").replace("\\", "/").rstrip("/")
    if not written:
        return here.parent if here.name.lower() == "labels" else here

    # Ultralytics looks for it in a folder called `datasets`.
    candidates = [finder.find(here, start + written) for start in ("", "datasets/", "../datasets/")]
    # The file may have been moved into its set, or the set from another machine.
    name = written.rpartition("/")[2]
    if here.name.casefold() == name.casefold():
        candidates.append(here)
    candidates.append(finder.find(here, name))
    if _LEADS_OUTSIDE.match(written):
        candidates.append(here)
    for candidate in candidates:
        if candidate and candidate.is_dir():
            return candidate
    raise FewtagError(f"{path} has 'path: {written}', and there is no such folder. Correct it.")


def listed_images(
    path: Path, root: Path, settings: dict[str, Any], finder: PathFinder, reading: Reading
) -> dict[Path, str] | None:
    """Return the split of each image that `train`, `val` and `test` list, or None without them."""
    sources = []
    lost = []
    for key in _SPLIT_KEYS:
        value = settings.get(key) or []
        for written in value if isinstance(value, list) else [value]:
            source = _found_in(root, str(written), finder)
            if source:
                sources.append((source, split_named(key)))
            else:
                lost.append(f"'{key}: {written}'")
    if not sources and not lost:
        return None
    if not sources:
        raise FewtagError(f"{path} has {lost[-1]}, which is not in {root}. Correct it.")
    if lost:
        log.warning("Left out %s of %s, which is not in %s.", " and ".join(lost), path, root)

    split_of_image = {}
    for source, split in sources:
        images = walk_images(source) if source.is_dir() else _listed(source, root, finder, reading)
        for image in images:
            split_of_image[image] = split
    return split_of_image


def _listed(file: Path, root: Path, finder: PathFinder, reading: Reading) -> list[Path]:
    """Return the images of a text file that has one on each line."""
    images = []
    for line in read_text(file, reading.encoding).splitlines():
        written = line.strip()
        if written:
            image = finder.find(file.parent, written) or _found_in(root, written, finder)
            images.append(image or root / written)
    return images


def _found_in(root: Path, written: str, finder: PathFinder) -> Path | None:
    """Roboflow writes `../train` for `train`, and a notebook the paths of its own machine."""
    spellings = [written.removeprefix("../"), written]
    if _LEADS_OUTSIDE.match(written):
        parts = re.split(r"[\\/]", written)
        for start in range(1, len(parts)):
            if parts[start]:
                spellings.append("/".join(parts[start:]))
    for spelling in spellings:
        path = finder.find(root, spelling)
        if path:
            return path
    return None
