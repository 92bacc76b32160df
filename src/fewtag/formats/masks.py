"""Telling segmentation masks from the pictures in a data set's folders.

A name alone is not enough, since a shop may sell masks, and a study may look for them on faces.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from PIL import Image

from fewtag._common.errors import ImageError
from fewtag.images.decode import explained
from fewtag.images.headers import opened

PICTURE_FOLDER = re.compile(r"(jpeg)?(image|img)s?|photos|pictures")
_NAMES_PICTURES = re.compile(rf"((train|val|valid|test)[-_ ])?({PICTURE_FOLDER.pattern})")
_MASK_WORD = r"mask|gt|ground[-_ ]?truth|seg|segmentation(class|object)?|trimap|label|annotation"
_MASK_FOLDER = re.compile(rf"(.*[-_ ])?({_MASK_WORD})s?")
_MASK_ENDING = re.compile(rf"[-_. ]({_MASK_WORD})([-_ ]?\d+)?$")
_LOSSLESS = (".png", ".bmp", ".gif", ".tif", ".tiff", ".pgm", ".pbm")
_SAMPLE_SIZE = (64, 64)
_MOST_COLOURS = 8
_LEAST_SHARE = 0.95


def masks_among(root: Path, images: Sequence[Path]) -> set[Path]:
    """Return the masks among `images`, which are all the image files below `root`."""
    files_below: dict[Path, list[Path]] = defaultdict(list)
    files_by_stem: dict[tuple[Path, str], list[Path]] = defaultdict(list)
    for image in images:
        files_by_stem[image.parent, image.stem.lower()].append(image)
        for folder in image.relative_to(root).parents[:-1]:
            files_below[root / folder].append(image)

    masks = set()
    for folder, files in files_below.items():
        if _is_mask_folder(folder, files_below):
            masks.update(files)
    for (folder, stem), files in files_by_stem.items():
        lossless = [file for file in files if file.suffix.lower() in _LOSSLESS]
        picture_stem = _MASK_ENDING.sub("", stem)
        if picture_stem != stem and (folder, picture_stem) in files_by_stem:
            masks.update(lossless)  # `a_mask.png` beside `a.png`.
        elif len(lossless) < len(files):
            masks.update(filter(_looks_like_mask, lossless))  # `a.png` beside `a.jpg`.
    return masks


def _is_mask_folder(folder: Path, files_below: dict[Path, list[Path]]) -> bool:
    """Return whether a folder is named like one of masks, and something else says so too."""
    if not _MASK_FOLDER.fullmatch(folder.name.lower()):
        return False
    siblings = [other for other in files_below if other.parent == folder.parent and other != folder]
    if any(_NAMES_PICTURES.fullmatch(sibling.name.lower()) for sibling in siblings):
        return True
    # `Masks/Anomaly` beside `Anomaly`, or `ground_truth/crack` beside `test/crack`.
    first_file = files_below[folder][0]
    inner_name = first_file.relative_to(folder).parts[0]
    if folder.parent / inner_name in siblings:
        return True
    if any(folder.parent / split / inner_name in files_below for split in ("train", "test")):
        return True
    return _looks_like_mask(first_file)


def _looks_like_mask(path: Path) -> bool:
    """Return whether a picture is a few flat colours, of which one is black."""
    with suppress(ImageError), explained(), path.open("rb") as file:
        sample = opened(file).resize(_SAMPLE_SIZE, Image.Resampling.NEAREST).convert("RGB")
        pixel_count = sample.width * sample.height
        commonest = sorted(sample.getcolors(pixel_count) or [], reverse=True)[:_MOST_COLOURS]
        has_black = any(colour == (0, 0, 0) for _, colour in commonest)
        return has_black and sum(count for count, _ in commonest) >= _LEAST_SHARE * pixel_count
    return False
