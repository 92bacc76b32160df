"""Where each picture's sidecar is."""

import os
from collections import defaultdict
from functools import lru_cache
from pathlib import Path

from fewtag._common.errors import FewtagError
from fewtag.formats.sidecars.base import Sidecar
from fewtag.images.find import stand_in
from fewtag.images.kinds import RAW_SUFFIXES, SUFFIXES


class Finder:
    """Finds sidecars of one kind. It remembers the pictures in a folder, so it serves one run.

    The picture `a.jpg` has a sidecar under the full name `a.jpg.xmp` or the short name `a.xmp`.
    """

    def __init__(self, kind: type[Sidecar]) -> None:
        self._kind = kind
        self._pictures_by_stem = lru_cache(maxsize=64)(_pictures_by_stem)

    def existing(self, image: Path) -> Path | None:
        """Return the sidecar of the full name, or else of the short one if it can be its own."""
        return self._full(image) or self.short(image)

    def short(self, image: Path) -> Path | None:
        """Return the sidecar of the short name, if it exists and is not another picture's."""
        path = self._with_suffix(image.parent, image.stem)
        return path if path and image in self._claimants(image) else None

    def of_shot(self, image: Path) -> list[Path]:
        """Return all sidecars of the picture's shot, those of a full name first."""
        paths = [self._full(member) for member in self.shot(image)]
        if self._has_short_name_to_itself(image):
            paths.append(self.short(image))
        return [path for path in paths if path]

    def place(self, image: Path) -> Path:
        """Return where the sidecar is, or would be made. Raise if that could be another's."""
        full_path = self._full(image)
        if full_path:
            return full_path
        full_path = image.with_name(image.name + self._kind.suffix)
        short_path = self._with_suffix(image.parent, image.stem)
        if self._kind.prefers_full_name:
            claimants = self._claimants(image)
            # Lightroom reads a raw file's sidecar only under the short name.
            is_for_lightroom = any(is_raw(path) and not self._full(path) for path in claimants)
            if image not in claimants or not (short_path or is_for_lightroom):
                return full_path
        short_path = short_path or image.with_suffix(self._kind.suffix)
        if not self._has_short_name_to_itself(image):
            raise FewtagError(
                f"{short_path} could belong to {image.name} or to another picture of that name. "
                f"Rename one of the pictures, or name its sidecar {full_path.name}."
            )
        return short_path

    def shot(self, image: Path) -> list[Path]:
        """Return the files of one exposure: raw files and then their JPEG, or `image` alone."""
        claimants = self._claimants(image)
        return claimants if image in claimants and is_raw(claimants[0]) else [image]

    def _has_short_name_to_itself(self, image: Path) -> bool:
        return self._claimants(image) == self.shot(image)

    def _claimants(self, image: Path) -> list[Path]:
        """Return the pictures that the short name could mean. A raw file and its JPEG win it."""
        names = self._pictures_by_stem(image.parent).get(image.stem.casefold(), [])
        others = [image.with_name(name) for name in names if not _is_name_of(image, name)]
        pictures = sorted([image, *others])
        raws = [path for path in pictures if is_raw(path)]
        if not raws:
            return pictures
        twin_names = {stand_in(raw).name.casefold() for raw in raws}
        twins = [path for path in pictures if path.name.casefold() in twin_names]
        return list(dict.fromkeys(raws + twins))

    def _full(self, image: Path) -> Path | None:
        return self._with_suffix(image.parent, image.name)

    def _with_suffix(self, folder: Path, stem: str) -> Path | None:
        for suffix in (self._kind.suffix, self._kind.suffix.upper()):
            path = folder / (stem + suffix)
            if os.path.lexists(path):
                return path
        return None


def is_raw(path: Path) -> bool:
    """Return whether the name is that of a camera raw file."""
    return path.suffix.lower() in RAW_SUFFIXES


def _is_name_of(image: Path, name: str) -> bool:
    """Return whether `name` is the picture's, as it is in any letter case on some disks."""
    if name == image.name:
        return True
    if name.casefold() != image.name.casefold():
        return False
    other = image.with_name(name)
    return image.exists() and other.exists() and image.samefile(other)


def _pictures_by_stem(folder: Path) -> dict[str, list[str]]:
    names = defaultdict(list)
    for path in folder.iterdir():
        if path.suffix.lower() in SUFFIXES:
            names[path.stem.casefold()].append(path.name)
    return names
