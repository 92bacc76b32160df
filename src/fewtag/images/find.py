"""Finding the image files in a folder."""

import os
from bisect import bisect_left
from collections.abc import Callable, Iterator
from pathlib import Path

from fewtag._common.files import real
from fewtag.images.kinds import RAW_SUFFIXES, SIGNATURE, SUFFIXES, read_signature

# Thumbnails and bins that operating systems and file servers keep beside the pictures.
_CLUTTER = frozenset(
    {
        "@eadir",
        "@recycle",
        "@recently-snapshot",
        "#recycle",
        "#snapshot",
        "__macosx",
        "$recycle.bin",
        "system volume information",
    }
)
# Folders that a program keeps as one document. Most pictures in them are its previews.
_BUNDLE_ENDINGS = (
    ".photoslibrary",
    ".photolibrary",
    ".migratedphotolibrary",
    ".aplibrary",
    ".migratedaplibrary",
    "iphoto library",
    ".lrdata",
    ".lrlibrary",
    ".lrcat-data",
    ".cocatalog",
    ".imovielibrary",
    ".fcpbundle",
)
_ORIGINALS = ("originals", "masters")
LINKS_MARKER = ".fewtag-links.json"
"""It marks a folder that `--to links` filled with hard links or copies."""


def walk_images(root: Path, skipped: Callable[[Path], None] | None = None) -> Iterator[Path]:
    """Yield the image files below `root` in name order, entering each folder once.

    `skipped` is told of each bundle, and of each file of another type but for sidecars.
    If `root` is itself a bundle, only its original pictures count.
    """
    real_root = real(root)
    entered = {real_root}

    def is_new(folder: Path) -> bool:
        place = real(folder)
        leads_back = place.is_relative_to(real_root) or real_root.is_relative_to(place)
        return place not in entered and not (folder.is_symlink() and leads_back)

    def walk(folder: Path) -> Iterator[Path]:
        try:
            names = sorted(os.listdir(folder))  # noqa: PTH208 (paths take far more memory)
        except OSError:
            yield folder  # Opening it fails in turn, so the result says what was left out.
            return
        if folder != root and LINKS_MARKER in names:
            return
        if folder == root and is_bundle(real_root.name):
            names = [name for name in names if name.lower() in _ORIGINALS]
        for name in names:
            if is_clutter(name):
                if skipped and is_bundle(name):
                    skipped(folder / name)
                continue
            path = folder / name
            if os.path.isdir(path):  # noqa: PTH112 (Path.is_dir can raise)
                if is_new(path):
                    entered.add(real(path))
                    yield from walk(path)
            elif _looks_like_image(path):
                yield path
            elif skipped and not _is_sidecar(path, names):
                skipped(path)

    return walk(root)


def distinct_images(root: Path, skipped: Callable[[Path], None] | None = None) -> Iterator[Path]:
    """Yield what `walk_images` does, without links to files that it finds anyway."""
    real_root = real(root)
    for path in walk_images(root, skipped):
        if not _is_second_name(path, real_root):
            yield path


def stand_in(path: Path) -> Path:
    """Return the JPEG that a camera wrote beside a raw file, or else `path`.

    It is read in the raw file's place, so that both get the same tags.
    """
    if path.suffix.lower() not in RAW_SUFFIXES or not os.path.isfile(path):  # noqa: PTH113
        return path
    for suffix in (".JPG", ".jpg", ".JPEG", ".jpeg"):
        twin = path.with_suffix(suffix)
        if os.path.isfile(twin):  # noqa: PTH113
            return twin
    return path


def is_clutter(name: str) -> bool:
    """Return whether a file or folder of this name is hidden, or is some program's own."""
    is_hidden_or_unfinished = name.startswith(".") or name.endswith(".partial")
    return is_hidden_or_unfinished or name.lower() in _CLUTTER or is_bundle(name)


def is_bundle(name: str) -> bool:
    """Return whether a folder of this name is a program's library, as that of Apple's Photos is."""
    return name.lower().endswith(_BUNDLE_ENDINGS)


def _is_second_name(path: Path, real_root: Path) -> bool:
    """Return whether `path` links to a picture that a walk of `real_root` finds."""
    if not os.path.islink(path):  # noqa: PTH114
        return False
    target = real(path)
    if not target.is_relative_to(real_root):
        return False
    is_hidden = any(is_clutter(part) for part in target.relative_to(real_root).parts)
    return not is_hidden and target.is_file() and _looks_like_image(target)


def _is_sidecar(path: Path, names: list[str]) -> bool:
    """Return whether `path` is named after another of `names`, those of its folder, sorted."""
    if path.suffix.lower() not in (".txt", ".xmp"):
        return False
    if names[bisect_left(names, path.stem)] == path.stem:
        return True
    # "/" is the character after ".", so this counts the names that start with the stem and a dot.
    same_stem_count = bisect_left(names, f"{path.stem}/") - bisect_left(names, f"{path.stem}.")
    return same_stem_count > 1


def _looks_like_image(path: Path) -> bool:
    if path.suffix.lower() in SUFFIXES:
        return True
    try:
        # exiftool keeps a photo that it changes as `a.jpg_original`.
        if path.suffix.endswith("_original") or not path.is_file():
            return False
        with path.open("rb") as file:
            return bool(SIGNATURE.match(read_signature(file)))
    except OSError:
        return False
