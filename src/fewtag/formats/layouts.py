"""Finding the label files of a data set that lies in its publisher's or its tool's layout."""

from pathlib import Path
from typing import NamedTuple

from fewtag._common.errors import FewtagError, listing
from fewtag.formats.reading import Reading
from fewtag.formats.splits import split_of_folder
from fewtag.formats.tools import celeba, label_studio_exports, labelme, voc, yolo
from fewtag.formats.tools.json_shapes import format_of_json
from fewtag.formats.tools.markup import read_xml
from fewtag.images.find import is_clutter, walk_images
from fewtag.images.kinds import SUFFIXES

# Below a data set's folder, or below a folder for each of its splits.
_PUBLISHED_FILES = (
    *("annotations/instances_*.json", "_annotations.coco.json", "annotations.xml"),
    *("train.json", "validation.json", f"{celeba.ATTRIBUTES}.*", f"Anno/{celeba.ATTRIBUTES}.*"),
    *("metadata.jsonl", "metadata.csv", "metadata.parquet", "_classes.csv"),
)


class LabelFiles(NamedTuple):
    """A format, and the files or folders to give its reader."""

    format: str
    paths: list[Path]


def format_of_file(path: Path) -> str:
    """Return the format of one label file, by its name or else by its content."""
    suffix = path.suffix.lower()
    if path.stem.lower() == celeba.ATTRIBUTES:
        return "celeba"
    if suffix in (".yaml", ".yml") or path.name in yolo.NAME_LISTS:
        return "yolo"
    if suffix == ".xmp" or suffix in SUFFIXES:
        raise FewtagError(f"{path} is one picture or its sidecar. Give the folder that holds them.")
    if suffix == ".xml":
        return "voc" if read_xml(path).tag == "annotation" else "cvat"
    if suffix == ".json":
        return format_of_json(path)
    if suffix in (".jsonl", ".ndjson"):
        return "jsonl"
    return "label-studio" if label_studio_exports.is_csv_export(path) else "table"


def data_set_in(root: Path, reading: Reading) -> LabelFiles | None:
    """Return the label files of the data set in `root`, or inside one more folder, or None."""
    for search in (_published, _fiftyone, _shards, _yolo, _voc, _labelme):
        files = search(root, reading)
        if files and reading.format in (None, files.format):
            return files
    entries = entries_of(root)
    if len(entries) == 1 and entries[0].is_dir() and not entries[0].is_symlink():
        return data_set_in(entries[0], reading)
    return None


def entries_of(folder: Path) -> list[Path]:
    """Return what lies in a folder, but for clutter, its README and its licence."""
    entries = []
    for entry in sorted(folder.iterdir()):
        if not is_clutter(entry.name) and not entry.name.lower().startswith(("readme", "licen")):
            entries.append(entry)
    return entries


def several_files_error(root: Path, files: list[Path]) -> FewtagError:
    """Return the error for a folder in which several files could hold the labels."""
    names = listing(file.relative_to(root) for file in files)
    return FewtagError(f"{root} holds {names}. Give the file that you mean.")


def _split_folders(root: Path) -> list[Path]:
    return [entry for entry in entries_of(root) if entry.is_dir() and split_of_folder(entry)]


def _published(root: Path, reading: Reading) -> LabelFiles | None:
    for folders in ([root], _split_folders(root)):
        files = []
        for folder in folders:
            for pattern in _PUBLISHED_FILES:
                files += sorted(folder.glob(pattern))
        if not files:
            continue
        formats = {format_of_file(file) for file in files}
        # A set has a file for training and one for validation, or one in each split's folder.
        if len(formats) > 1 or len(files) > max(len(folders), 2):
            raise several_files_error(root, files)
        return LabelFiles(formats.pop(), files)
    return None


def _fiftyone(root: Path, reading: Reading) -> LabelFiles | None:
    """`labels.json` beside `data/`, which is also how FiftyOne exports COCO."""
    files = []
    for folder in (root, *_split_folders(root)):
        has_data = (folder / "data").exists() or (folder / "data.json").exists()
        if has_data and (folder / "labels.json").is_file():
            files.append(folder / "labels.json")
    formats = {format_of_file(file) for file in files}
    return LabelFiles(formats.pop(), files) if len(formats) == 1 else None


def _shards(root: Path, reading: Reading) -> LabelFiles | None:
    """As a Hugging Face repository has them: `data/train-00000-of-00002.parquet`."""
    pattern = "*-*-of-*.parquet"
    files = sorted([*root.glob(pattern), *root.glob(f"data/{pattern}")])
    return LabelFiles("table", files) if files else None


def _yolo(root: Path, reading: Reading) -> LabelFiles | None:
    files = []
    for entry in entries_of(root):
        if entry.suffix.lower() in (".yaml", ".yml") and yolo.class_names(entry, reading):
            files.append(entry)
    if len(files) > 1:
        raise several_files_error(root, files)
    files = files or yolo.name_lists_in(root)[:1]
    if not files or _has_pictures_but_no_boxes(root):
        return None
    return LabelFiles("yolo", files)


def _has_pictures_but_no_boxes(root: Path) -> bool:
    """A set for classification lists its classes too, but has a folder for each and no boxes."""
    if any(root.glob("**/[Ll]abels")):
        return False
    has_pictures = False
    for image in walk_images(root):
        has_pictures = True
        if image.with_suffix(".txt").exists() or image.with_suffix(".TXT").exists():
            return False
    return has_pictures


def _voc(root: Path, reading: Reading) -> LabelFiles | None:
    candidates = [entry for entry in entries_of(root) if entry.name.lower() == "annotations"]
    candidates += sorted(root.glob("VOC*/Annotations"))
    candidates += sorted(root.glob("VOCdevkit/*/Annotations"))
    candidates += [root, *_split_folders(root)]
    folders = []
    for folder in candidates:
        files = voc.annotation_files(folder) if folder.is_dir() else []
        if files and read_xml(files[0]).tag == "annotation":
            folders.append(folder)
    return LabelFiles("voc", folders) if folders else None


def _labelme(root: Path, reading: Reading) -> LabelFiles | None:
    return LabelFiles("labelme", [root]) if labelme.annotation_files(root) else None
