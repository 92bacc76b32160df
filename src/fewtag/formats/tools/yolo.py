"""YOLO: a list of class names, and one text file of boxes per image."""

from pathlib import Path
from typing import Any

import yaml

from fewtag._common.errors import FewtagError, first_line
from fewtag.formats.boxes import around, centred, with_fractions
from fewtag.formats.reading import Reading
from fewtag.formats.references import references_in
from fewtag.formats.splits import split_of_folder
from fewtag.formats.text import read_text, unique_keys
from fewtag.formats.tools.yolo_paths import PathFinder, listed_images, root_of
from fewtag.images.find import walk_images
from fewtag.labels.results import Box
from fewtag.labels.table import Answer, ImageAnswers, LabelTable, Row

NAME_LISTS = ("classes.txt", "obj.names")
_MOST_YAML_BYTES = 1_000_000


class _TextLoader(yaml.BaseLoader):  # type: ignore[misc]
    """Builds only texts, lists and dicts, so `no` and `010` stay as they are written."""

    def construct_mapping(self, node: Any, deep: bool = False) -> dict[Any, Any]:
        """Return a mapping, but refuse a key that stands twice in it."""
        mapping = super().construct_mapping(node, deep)
        keys = [(str(key.value), None) for key, _ in node.value]
        unique_keys(keys, self.name)
        return mapping


def class_names(path: Path, reading: Reading) -> dict[str, str]:
    """Return the name of each class number. It is empty for a YAML file that has none."""
    return _names_in(_settings(path, reading), path)


def name_lists_in(folder: Path) -> list[Path]:
    """Return the text files of class names in a set's folder, or in its `labels`."""
    files = []
    for place in (folder, folder / "labels"):
        files += [place / name for name in NAME_LISTS if (place / name).is_file()]
    return files


def read_table(path: Path, reading: Reading) -> LabelTable:
    """Return a set's labels. `path` has the names, and as YAML also says where the images are."""
    settings = _settings(path, reading)
    names = _names_in(settings, path)
    if not names:
        raise FewtagError(f"{path} has no class 'names'. Give YOLO's data.yaml or classes.txt.")
    finder = PathFinder()
    root = root_of(path, settings, finder)
    split_of_image = listed_images(path, root, settings, finder, reading)
    if split_of_image is None:
        split_of_image = _all_images(root, names, reading)

    references = references_in(root)
    has_keypoints = "kpt_shape" in settings
    image_of_file: dict[Path, Path] = {}
    entries = []
    for image, split in split_of_image.items():
        file = finder.label_file(image)
        row = Row(image, str(file or path), references(image), split)
        if file is None:
            entries.append(ImageAnswers(row, [], others=Answer.UNKNOWN))
            continue
        other_image = image_of_file.setdefault(file, image)
        if other_image != image:
            raise FewtagError(
                f"{file} could be about {other_image} or {image}. Move one of them away."
            )
        entries.append(_image_answers(row, file, names, has_keypoints))
    if not image_of_file:
        raise FewtagError(
            f"No image below {root} has a YOLO label file. Put {path.name} above them."
        )
    return LabelTable.from_entries(entries, labels=names.values())


def _settings(path: Path, reading: Reading) -> dict[str, Any]:
    """Return the keys of a YAML file in lower case. A text file gives only `names`."""
    if path.suffix.lower() not in (".yaml", ".yml"):
        return {"names": read_text(path, reading.encoding).strip().splitlines()}
    if path.stat().st_size > _MOST_YAML_BYTES:
        raise FewtagError(f"{path} is over the limit of 1 MB for YAML.")
    try:
        loader = _TextLoader(read_text(path, reading.encoding))
        loader.name = str(path)
        document = loader.get_single_data()
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        origin = f"{path}, line {mark.line + 1}" if mark else path
        raise FewtagError(f"{origin} is not valid YAML ({first_line(error)}).") from error
    if not isinstance(document, dict):
        return {}
    return {key.lower(): value for key, value in document.items()}


def _names_in(settings: dict[str, Any], path: Path) -> dict[str, str]:
    names = settings.get("names", {})
    if isinstance(names, list):
        names = {str(number): name for number, name in enumerate(names)}
    if not isinstance(names, dict) or not all(isinstance(name, str) for name in names.values()):
        raise FewtagError(f"In {path}, 'names' must list the classes. Correct it.")
    return names


def _all_images(root: Path, names: dict[str, str], reading: Reading) -> dict[Path, str]:
    """Return the split of each image below `root`, but for those of a set with other names."""
    is_foreign: dict[Path, bool] = {}
    split_of_image = {}
    for image in walk_images(root):
        # From the innermost outwards, without the root itself.
        folders = [root / folder for folder in image.relative_to(root).parents[:-1]]
        for folder in folders:
            if folder not in is_foreign:
                is_foreign[folder] = _has_other_names(folder, names, reading)
        if image == root or any(is_foreign[folder] for folder in folders):
            continue
        splits = [split_of_folder(folder) for folder in folders if split_of_folder(folder)]
        split_of_image[image] = splits[-1] if splits else ""
    return split_of_image


def _has_other_names(folder: Path, names: dict[str, str], reading: Reading) -> bool:
    files = name_lists_in(folder) + [file for file in folder.glob("*.y*ml") if file.is_file()]
    names_of_files = [class_names(file, reading) for file in files]
    return any(names_of_files) and names not in names_of_files


def _image_answers(
    row: Row, file: Path, names: dict[str, str], has_keypoints: bool
) -> ImageAnswers:
    """Return what a label file says: a class on each line, mostly with a box."""
    labels = []
    boxes = []
    for line in read_text(file).splitlines():
        if not line.strip():
            continue
        first_word, *coordinates = line.split()
        number = first_word.removesuffix(".0")
        if number not in names:
            raise FewtagError(f"{file} uses the class {number}, which has no name. Add it.")
        labels.append(names[number])
        if coordinates:
            boxes.append((names[number], _box(coordinates, file, has_keypoints)))
    return ImageAnswers(with_fractions(row, boxes), labels, others=Answer.NO)


def _box(words: list[str], file: Path, has_keypoints: bool) -> Box:
    """Return the box of a centre and a size, or of a polygon. A confidence may follow either."""
    try:
        if len(words) >= 6 and not has_keypoints:
            has_confidence = len(words) % 2 == 1
            return around(words[:-1] if has_confidence else words)
        x, y, width, height = map(float, words[:4])
    except ValueError as error:
        raise FewtagError(
            f"{file} has {' '.join(words)[:60]!r}, which is no box or polygon. Correct it."
        ) from error
    return centred(x, y, width, height)
