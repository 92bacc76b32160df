"""YOLO: a list of class names, and one text file of boxes per image."""

from pathlib import Path

import yaml

from fewtag._common.errors import FewtagError, first_line
from fewtag.formats.reading import Reading
from fewtag.formats.text import read_text, split_of_folder
from fewtag.images.find import walk_images
from fewtag.labels.table import Answer, Entry, LabelTable, Row

NAME_LISTS = ("classes.txt", "obj.names")
_MOST_YAML_BYTES = 1_000_000


def class_names(path: Path) -> dict[str, str]:
    """By class number. Empty for a YAML file that has none."""
    if path.suffix.lower() not in (".yaml", ".yml"):
        return {str(at): line for at, line in enumerate(read_text(path).strip().splitlines())}
    if path.stat().st_size > _MOST_YAML_BYTES:
        raise FewtagError(f"{path} is over the limit of 1 MB for YAML.")
    try:
        # This loader builds only texts, lists and dicts, so `no` and `010` stay as written.
        document = yaml.load(read_text(path), yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        place = f"{path}, line {mark.line + 1}" if mark else path
        raise FewtagError(f"{place} is not valid YAML ({first_line(error)}).") from error
    names = document.get("names", {}) if isinstance(document, dict) else {}
    if isinstance(names, list):
        names = {str(at): name for at, name in enumerate(names)}
    if not isinstance(names, dict) or not all(isinstance(one, str) for one in names.values()):
        raise FewtagError(f"In {path}, 'names' must list the classes. Correct it.")
    return names


def read_table(path: Path, reading: Reading) -> LabelTable:
    """`path` holds the names. The images are all those below its folder."""
    if not (names := class_names(path)):
        raise FewtagError(f"{path} has no class 'names'. Give YOLO's data.yaml or classes.txt.")
    root = path.resolve().parent
    root = root.parent if root.name == "labels" else root
    entries = []
    for image in walk_images(root):
        parts = image.relative_to(root).parts
        split = next(filter(None, (split_of_folder(Path(part)) for part in parts[:-1])), "")
        mirrored = root.joinpath(*("labels" if part == "images" else part for part in parts))
        boxes = [one.with_suffix(".txt") for one in (mirrored, image)]
        file = next((one for one in boxes if one.is_file()), None)
        row = Row(image, str(file or path), "/".join(parts), split)
        if file is None:
            entries.append(Entry(row, [], others=Answer.UNKNOWN))
            continue
        numbers = [
            line.split()[0].removesuffix(".0")
            for line in read_text(file).splitlines()
            if line.strip()
        ]
        if strange := [number for number in numbers if number not in names]:
            raise FewtagError(f"{file} uses the class {strange[0]}, which {path} does not name.")
        entries.append(Entry(row, [names[number] for number in numbers], others=Answer.NO))
    if all(entry.others == Answer.UNKNOWN for entry in entries):
        raise FewtagError(
            f"No image below {root} has a YOLO label file. Put {path.name} above them."
        )
    return LabelTable.from_entries(entries, labels=names.values())
