"""Finding the image files in a folder."""

import os
from bisect import bisect_left
from collections.abc import Callable, Iterator
from pathlib import Path

from fewtag._common.files import real
from fewtag.images.kinds import RAW_SUFFIXES, SIGNATURE, SIGNATURE_BYTES, SUFFIXES

# Thumbnails and bins that operating systems and file servers keep beside the pictures.
_CLUTTER = frozenset({"@eaDir", "@Recycle", "#recycle", "__MACOSX", "$RECYCLE.BIN"})


def walk_images(root: Path, skipped: Callable[[Path], None] | None = None) -> Iterator[Path]:
    """Yield the image files below `root` in name order, entering each folder once.

    `skipped` is told of each file of another type, but for sidecars.
    """
    real_root = real(root)
    entered = {real_root}

    def walk(folder: Path) -> Iterator[Path]:
        try:
            names = sorted(os.listdir(folder))  # noqa: PTH208 (paths take far more memory)
        except OSError:
            yield folder  # Opening it fails in turn, so the result says what was left out.
            return
        for path in (folder / name for name in names if not is_clutter(name)):
            if not os.path.isdir(path):  # noqa: PTH112 (Path.is_dir can raise)
                if _looks_like_image(path):
                    yield path
                elif skipped and not _is_sidecar(path, names):
                    skipped(path)
                continue
            place = real(path)
            leads_back = place.is_relative_to(real_root) or real_root.is_relative_to(place)
            if place not in entered and not (path.is_symlink() and leads_back):
                entered.add(place)
                yield from walk(path)

    return walk(root)


def distinct_images(root: Path, skipped: Callable[[Path], None] | None = None) -> Iterator[Path]:
    """`walk_images`, without the links to files that it finds anyway, as `--to links` makes."""
    real_root = real(root)

    def is_second_name(path: Path) -> bool:
        if not os.path.islink(path) or not (target := real(path)).is_relative_to(real_root):  # noqa: PTH114
            return False
        hidden = any(map(is_clutter, target.relative_to(real_root).parts))
        return not hidden and target.is_file() and _looks_like_image(target)

    return (path for path in walk_images(root, skipped) if not is_second_name(path))


def stand_in(path: Path) -> Path:
    """The JPEG that a camera wrote beside a raw file, so that both get the same tags; or `path`."""
    if path.suffix.lower() not in RAW_SUFFIXES or not os.path.isfile(path):  # noqa: PTH113
        return path
    twins = (path.with_suffix(suffix) for suffix in (".JPG", ".jpg", ".JPEG", ".jpeg"))
    return next(filter(os.path.isfile, twins), path)


def is_clutter(name: str) -> bool:
    return name.startswith(".") or name in _CLUTTER


def _is_sidecar(path: Path, names: list[str]) -> bool:
    """`names` are those of its folder, sorted. A sidecar is named after another of them."""
    if path.suffix.lower() not in (".txt", ".xmp"):
        return False
    # "/" is the character after ".".
    alike = names[bisect_left(names, f"{path.stem}.") : bisect_left(names, f"{path.stem}/")]
    return len(alike) > 1 or names[bisect_left(names, path.stem)] == path.stem


def _looks_like_image(path: Path) -> bool:
    if path.suffix.lower() in SUFFIXES:
        return True
    try:
        # exiftool keeps a photo that it changes as `a.jpg_original`.
        if path.suffix.endswith("_original") or not path.is_file():
            return False
        with path.open("rb") as file:
            return bool(SIGNATURE.match(file.read(SIGNATURE_BYTES)))
    except OSError:
        return False
