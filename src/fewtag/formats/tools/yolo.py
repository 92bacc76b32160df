"""YOLO: a list of class names, and one text file of boxes per image."""

import functools
import logging
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from fewtag._common.errors import FewtagError, first_line
from fewtag._common.files import real
from fewtag.formats.boxes import around, with_fractions
from fewtag.formats.splits import split_named, split_of_folder
from fewtag.formats.text import read_text
from fewtag.images.find import walk_images
from fewtag.labels.results import Box
from fewtag.labels.table import Answer, ImageAnswers, LabelTable, Row

log = logging.getLogger(__name__)
NAME_LISTS = ("classes.txt", "obj.names")
_MOST_YAML_BYTES = 1_000_000


def class_names(path: Path) -> dict[str, str]:
    """By class number. Empty for a YAML file that has none."""
    names = _settings(path).get("names", {})
    if isinstance(names, list):
        names = {str(at): name for at, name in enumerate(names)}
    if not isinstance(names, dict) or not all(isinstance(one, str) for one in names.values()):
        raise FewtagError(f"In {path}, 'names' must list the classes. Correct it.")
    return names


def read_table(path: Path) -> LabelTable:
    """`path` holds the names, and a YAML file also says where the images are."""
    if not (names := class_names(path)):
        raise FewtagError(f"{path} has no class 'names'. Give YOLO's data.yaml or classes.txt.")
    settings, disk = _settings(path), _Disk()
    root = _root(path, settings, disk)
    entries = []
    for image, split in dict(_images(path, root, settings, disk)).items():
        file = disk.label_file(image)
        row = Row(image, str(file or path), os.path.relpath(image, root), split)
        if file is None:
            entries.append(ImageAnswers(row, [], others=Answer.UNKNOWN))
            continue
        lines = [line.split() for line in read_text(file).splitlines() if line.strip()]
        numbers = [words[0].removesuffix(".0") for words in lines]
        if strange := [number for number in numbers if number not in names]:
            raise FewtagError(f"{file} uses the class {strange[0]}, which {path} does not name.")
        found = [names[number] for number in numbers]
        boxes = [
            (name, _box(words[1:], file, "kpt_shape" in settings))
            for name, words in zip(found, lines, strict=True)
            if words[1:]
        ]
        entries.append(ImageAnswers(with_fractions(row, boxes), found, others=Answer.NO))
    if all(entry.others == Answer.UNKNOWN for entry in entries):
        raise FewtagError(
            f"No image below {root} has a YOLO label file. Put {path.name} above them."
        )
    return LabelTable.from_entries(entries, labels=names.values())


class _Disk:
    """Finds paths in any letter case, as the system that they were written on did."""

    def __init__(self) -> None:
        self._listing = functools.cache(self._list)

    def find(self, start: Path, written: str) -> Path | None:
        if os.path.exists(start / written):  # noqa: PTH110 (Path.exists can raise)
            return Path(os.path.normpath(start / written))
        place = Path("/") if written.startswith("/") else start
        for part in filter(None, re.split(r"[\\/]", written)):
            if part not in (".", "..") and not os.path.lexists(place / part):
                part = self._listing(place).get(part.casefold(), "")
            if not part:
                return None
            place = place / part
        return Path(os.path.normpath(place))

    def label_file(self, image: Path) -> Path | None:
        """Under `labels` in place of the last `images`, or else beside the image."""
        parts = image.with_suffix(".txt").parts
        cuts = [at for at, part in enumerate(parts[:-1]) if part.lower() == "images"][-1:]
        places = [(Path(*parts[:at]), "/".join(["labels", *parts[at + 1 :]])) for at in cuts]
        found = (self.find(*place) for place in (*places, (image.parent, parts[-1])))
        return next(filter(None, found), None)

    @staticmethod
    def _list(folder: Path) -> dict[str, str]:
        return (
            {one.name.casefold(): one.name for one in folder.iterdir()} if folder.is_dir() else {}
        )


def _settings(path: Path) -> dict[str, Any]:
    if path.suffix.lower() not in (".yaml", ".yml"):
        return {"names": read_text(path).strip().splitlines()}
    if path.stat().st_size > _MOST_YAML_BYTES:
        raise FewtagError(f"{path} is over the limit of 1 MB for YAML.")
    try:
        # This loader builds only texts, lists and dicts, so `no` and `010` stay as written.
        document = yaml.load(read_text(path), yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        place = f"{path}, line {mark.line + 1}" if mark else path
        raise FewtagError(f"{place} is not valid YAML ({first_line(error)}).") from error
    return {key.lower(): document[key] for key in document} if isinstance(document, dict) else {}


def _root(path: Path, settings: dict[str, Any], disk: _Disk) -> Path:
    """The folder that `path:` means. Ultralytics looks for it in a folder called `datasets`."""
    here = real(path.parent)
    if not (written := str(settings.get("path") or "").replace("\\", "/").rstrip("/")):
        return here.parent if here.name.lower() == "labels" else here
    last = written.rpartition("/")[2]
    found = [disk.find(here, start + written) for start in ("", "datasets/", "../datasets/")]
    # The file may have been moved into its set, or the set from another machine.
    found += [here if here.name.casefold() == last.casefold() else None, disk.find(here, last)]
    found += [here if re.match(r"/|\w:|\.\./", written) else None]
    if root := next((one for one in found if one and one.is_dir()), None):
        return root
    raise FewtagError(f"{path} has 'path: {written}', and there is no such folder. Correct it.")


def _images(
    path: Path, root: Path, settings: dict[str, Any], disk: _Disk
) -> Iterator[tuple[Path, str]]:
    """Each image with its split."""
    keys = [key for key in ("test", "val", "valid", "train") if settings.get(key)]
    if not keys:
        yield from _all_images(path, root)
    listed = [
        (key, str(written), _place(root, str(written), disk))
        for key in keys
        for written in (settings[key] if isinstance(settings[key], list) else [settings[key]])
    ]
    if lost := [f"'{key}: {written}'" for key, written, place in listed if not place]:
        if len(lost) == len(listed):
            raise FewtagError(f"{path} has {lost[-1]}, which is not in {root}. Correct it.")
        log.warning("Left out %s of %s, which is not in %s.", " and ".join(lost), path, root)
    for key, _, place in listed:
        if place and place.is_dir():
            yield from ((image, split_named(key)) for image in walk_images(place))
        elif place:
            for line in filter(None, map(str.strip, read_text(place).splitlines())):
                image = disk.find(place.parent, line) or _place(root, line, disk) or root / line
                yield image, split_named(key)


def _place(root: Path, written: str, disk: _Disk) -> Path | None:
    """Roboflow writes `../train` for `train`, and a notebook the paths of its own machine."""
    parts = re.split(r"[\\/]", written)
    spellings = [written.removeprefix("../"), written]
    if re.match(r"/|\w:|\.\./", written):
        spellings += ["/".join(parts[at:]) for at in range(1, len(parts)) if parts[at]]
    return next(filter(None, (disk.find(root, one) for one in spellings)), None)


def _all_images(path: Path, root: Path) -> Iterator[tuple[Path, str]]:
    """Those below `root`, but for another set's, which has other names of its own."""
    names = class_names(path)

    @functools.cache
    def is_foreign(folder: Path) -> bool:
        if folder == root:
            return False
        lists = [place / name for place in (folder, folder / "labels") for name in NAME_LISTS]
        others = [class_names(one) for one in (*lists, *folder.glob("*.y*ml")) if one.is_file()]
        return (any(others) and names not in others) or is_foreign(folder.parent)

    for image in walk_images(root):
        if image != root and not is_foreign(image.parent):
            splits = map(split_of_folder, reversed(image.relative_to(root).parents))
            yield image, next(filter(None, splits), "")


def _box(words: list[str], file: Path, has_keypoints: bool) -> Box:
    """A centre and a size, or the corners of a polygon. A confidence may follow either."""
    try:
        if len(words) >= 6 and not has_keypoints:
            return around(words[: len(words) // 2 * 2])
        x, y, width, height = map(float, words[:4])
    except ValueError as error:
        raise FewtagError(
            f"{file} has {' '.join(words)[:60]!r}, which is no box or polygon. Correct it."
        ) from error
    return x - width / 2, y - height / 2, x + width / 2, y + height / 2
