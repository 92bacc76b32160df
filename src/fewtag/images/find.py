"""Finding the image files in a folder."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

SUFFIXES = frozenset(
    f".{suffix}"
    for kind in ("jpg jpeg jpe jfif", "png webp tif tiff bmp gif", "avif heic heif hif")
    for suffix in kind.split()
)
# Thumbnails and bins that operating systems and file servers keep beside the pictures.
_CLUTTER = frozenset({"@eaDir", "@Recycle", "#recycle", "__MACOSX", "$RECYCLE.BIN"})
# Camera raw files start like a TIFF, but Pillow would see only their thumbnail.
_RAW = frozenset({".arw", ".cr2", ".dng", ".nef", ".nrw", ".pef", ".srw"})
SIGNATURE_BYTES = 12
HEIC_SIGNATURE = re.compile(rb"....ftyp(hei[cxms]|hev[cx]|m[is]f1)", re.DOTALL)
_SIGNATURE = re.compile(
    rb"\xff\xd8\xff|\x89PNG|GIF8[79]a|RIFF....WEBP|II\*\0|MM\0\*|BM....\0{4}|....ftypavi[fs]|"
    + HEIC_SIGNATURE.pattern,
    re.DOTALL,
)


def walk_images(root: Path) -> Iterator[Path]:
    """Yield the image files below `root` in name order, entering each folder once."""
    real_root = root.resolve()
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
                continue
            real = path.resolve()
            leads_back = real.is_relative_to(real_root) or real_root.is_relative_to(real)
            if real not in entered and not (path.is_symlink() and leads_back):
                entered.add(real)
                yield from walk(path)

    return walk(root)


def is_clutter(name: str) -> bool:
    return name.startswith(".") or name in _CLUTTER


def _looks_like_image(path: Path) -> bool:
    suffix = path.suffix.lower()
    if suffix in SUFFIXES:
        return True
    try:
        if suffix in _RAW or not path.is_file():
            return False
        with path.open("rb") as file:
            return bool(_SIGNATURE.match(file.read(SIGNATURE_BYTES)))
    except OSError:
        return False
