"""Telling which format a file or folder is in, and which files hold its labels."""

import os
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path

from fewtag._common.errors import FewtagError, listing
from fewtag.formats import answers
from fewtag.formats.folders import Folder
from fewtag.formats.reading import Reading
from fewtag.formats.sidecars.base import Finder
from fewtag.formats.sidecars.reader import KINDS, has_tags
from fewtag.formats.splits import split_of_folder
from fewtag.formats.tables.sheets import read_grid
from fewtag.formats.text import NoLabelsError, read_text
from fewtag.formats.tools import celeba, labelme, voc, yolo
from fewtag.formats.tools.json_shapes import format_of_json
from fewtag.formats.tools.markup import read_xml
from fewtag.images.find import is_clutter, walk_images
from fewtag.images.kinds import SUFFIXES

Found = tuple[str, list[Path]]
_TABLES = (".csv", ".tsv", ".txt", ".xlsx", ".parquet", ".jsonl", ".json")
# Below a data set's folder, or below a folder for each of its splits.
_PUBLISHED = (
    *("annotations/instances_*.json", "_annotations.coco.json", "annotations.xml"),
    *("train.json", "validation.json", f"{celeba.ATTRIBUTES}.*", f"Anno/{celeba.ATTRIBUTES}.*"),
    *("metadata.jsonl", "metadata.csv", "metadata.parquet", "_classes.csv"),
)


def detect(path: Path, reading: Reading) -> Found:
    """The format, and the files or folders to give its reader."""
    if not path.exists():
        raise FewtagError(f"There is no file {path}. Check the path.")
    if reading.format in ("folders", "embedded", *KINDS):
        if not path.is_dir():
            raise FewtagError(f"The format {reading.format} is read from a folder, not {path}.")
        return reading.format, [path]
    if not path.is_dir():
        return "answers" if answers.is_answers(path) else reading.format or _of_file(path), [path]
    if found := _annotated(path, reading):
        return found
    found = _only_label_file(path) if reading.format else _by_contents(path, reading)
    if found and reading.format in (None, found[0]):
        return found
    raise FewtagError(f"{path} holds no labels in the format {reading.format}. Give their file.")


def label_files(path: Path | None, reading: Reading) -> list[Path]:
    """The files that reading `path` would use, which no output may replace."""
    return [path, *detect(path, reading)[1]] if path else []


def _of_file(path: Path) -> str:
    suffix = path.suffix.lower()
    if path.stem.lower() == celeba.ATTRIBUTES:
        return "celeba"
    if suffix in (".yaml", ".yml") or path.name in yolo.NAME_LISTS:
        return "yolo"
    if suffix == ".xmp" or suffix in SUFFIXES:
        raise FewtagError(f"{path} is one picture or its sidecar. Give the folder that holds them.")
    if suffix == ".xml":
        return "voc" if read_xml(path).tag == "annotation" else "cvat"
    if suffix != ".json":
        return "jsonl" if suffix in (".jsonl", ".ndjson") else "table"
    return format_of_json(path)


def _annotated(root: Path, reading: Reading) -> Found | None:
    """A data set in its publisher's or its tool's layout, perhaps inside one more folder."""
    searches: list[Callable[[Path], Found | None]] = [
        _published,
        _fiftyone,
        _shards,
        _yolo,
        _voc,
        _labelme,
    ]
    for search in searches:
        if (found := search(root)) and reading.format in (None, found[0]):
            return found
    entries = [one for one in _entries(root) if not _is_about(one)]
    is_wrapper = len(entries) == 1 and entries[0].is_dir() and not entries[0].is_symlink()
    return _annotated(entries[0], reading) if is_wrapper else None


def _is_about(path: Path) -> bool:
    return path.name.lower().startswith(("readme", "licen"))


def _entries(folder: Path) -> list[Path]:
    return sorted(one for one in folder.iterdir() if not is_clutter(one.name))


def _with_splits(root: Path) -> list[Path]:
    return [root, *(one for one in _entries(root) if one.is_dir() and split_of_folder(one))]


def _published(root: Path) -> Found | None:
    for places in ([root], _with_splits(root)[1:]):
        files = [file for place in places for one in _PUBLISHED for file in sorted(place.glob(one))]
        if not files:
            continue
        kinds = {_of_file(file) for file in files}
        if len(kinds) > 1 or len(files) > max(len(places), 2):
            raise _several(root, files)
        return kinds.pop(), files
    return None


def _fiftyone(root: Path) -> Found | None:
    """`labels.json` beside `data/`, which is also how FiftyOne exports COCO."""
    places = [
        one for one in _with_splits(root) if any(one.glob("data")) or any(one.glob("data.json"))
    ]
    files = [one / "labels.json" for one in places if (one / "labels.json").is_file()]
    kinds = {_of_file(file) for file in files}
    return (kinds.pop(), files) if len(kinds) == 1 else None


def _shards(root: Path) -> Found | None:
    """As a Hugging Face repository has them: `data/train-00000-of-00002.parquet`."""
    files = [one for place in (root, root / "data") for one in place.glob("*-*-of-*.parquet")]
    return ("table", sorted(files)) if files else None


def _labelme(root: Path) -> Found | None:
    return ("labelme", [root]) if labelme.annotation_files(root) else None


def _yolo(root: Path) -> Found | None:
    files = [one for one in _entries(root) if one.suffix.lower() in (".yaml", ".yml")]
    files = [one for one in files if yolo.class_names(one)]
    if len(files) > 1:
        raise _several(root, files)
    lists = [place / name for place in (root, root / "labels") for name in yolo.NAME_LISTS]
    files = files or [one for one in lists if one.is_file()][:1]
    # A set for classification lists its classes too, but has a folder for each and no boxes.
    if not files or (any(walk_images(root)) and not any(_sidecars(root, boxes=True))):
        return None
    return "yolo", files


def _voc(root: Path) -> Found | None:
    nested = sorted(root.glob("VOC*/Annotations")) + sorted(root.glob("VOCdevkit/*/Annotations"))
    named = [one for one in _entries(root) if one.name.lower() == "annotations"]
    folders = [
        folder
        for folder in (*named, *nested, *_with_splits(root))
        if folder.is_dir()
        and any(read_xml(one).tag == "annotation" for one in voc.annotation_files(folder)[:1])
    ]
    return ("voc", folders) if folders else None


def _only_label_file(root: Path, fits: Callable[[Path], bool] = Path.is_file) -> Found | None:
    files = [one for one in _entries(root) if one.suffix.lower() in (*_TABLES, ".xml")]
    sidecars = {one for _, one in _sidecars(root)}
    files = [one for one in files if not _is_about(one) and one not in sidecars and fits(one)]
    if len(files) > 1:
        raise _several(root, files)
    return (_of_file(files[0]), files) if files else None


def _by_contents(root: Path, reading: Reading) -> Found:
    """Sidecars, a lone label file, keywords in the photos, or a folder per label."""
    top = Folder.walked(root)
    named = [one for one in top.inner.values() if not one.is_plain()]
    nested = any(one.may_hold_labels() for one in top.inner.values())
    present = {kind for kind, _ in _sidecars(root)}

    def tagged(copied_answers: bool) -> list[str]:
        options = {"keep_guesses": reading.guesses == "keep", "copied_answers": copied_answers}
        return [one for one in KINDS if one in present and has_tags(root, one, None, **options)]

    # Answers that fewtag copied into sidecars must not outrank the file that they came from.
    peoples = tagged(copied_answers=False)
    kinds = peoples or tagged(copied_answers=True)
    if kinds and not peoples and (found := _only_label_file(root, _is_peoples)):
        return found
    by_label = bool(named or nested) and not (kinds and top.loose)
    if len(rivals := kinds + ["folders"] * by_label) > 1:
        raise FewtagError(
            f"{root} can be read in several ways. Add "
            + " or ".join(f"--read format={kind}" for kind in rivals)
            + "."
        )
    if kinds:
        return kinds[0], [root]
    if reading.level or (named and len(top.inner) > 1):
        return "folders", [root]
    if named or nested:
        # `Photos/Holiday/` with keywords in it is a library of albums, and `train/cat/` is not.
        is_library = not named and not any(split_of_folder(one.path) for one in top.inner.values())
        kind = "embedded" if is_library and has_tags(root, "embedded", among=20) else "folders"
        return _only_label_file(root, _is_peoples) or (kind, [root])
    if found := _only_label_file(root):
        return found
    if has_tags(root, "embedded"):
        return "embedded", [root]
    if {name.lower() for name in top.inner} - {"train"}:
        raise FewtagError(
            f"{root} has no label file, and {listing(top.inner)} seem not to be labels. "
            "Give the label file, or add --read format=folders if they are."
        )
    return "folders", [root]


def _is_peoples(path: Path) -> bool:
    """Whether a file outranks folders that could be labels, unlike notes and results."""
    try:
        if (kind := _of_file(path)) == "jsonl":
            return not answers.is_answers(path) and '"scores"' not in read_text(path)
        return not read_grid(path).has_scores if kind == "table" else kind != "yolo"
    except (NoLabelsError, OSError):
        return False


def _sidecars(root: Path, boxes: bool = False) -> Iterator[tuple[str, Path]]:
    """Each sidecar with its kind. With `boxes`, a `labels` folder counts too."""
    if boxes:
        yield from (("txt", one) for one in islice(root.glob("**/[Ll]abels"), 1))
    finders = {kind: Finder(KINDS[kind]) for kind in KINDS}
    for image in walk_images(root):
        yield from ((kind, one) for kind in KINDS if (one := finders[kind].existing(image)))


def _several(root: Path, files: list[Path]) -> FewtagError:
    names = listing(os.path.relpath(file, root) for file in files)
    return FewtagError(f"{root} holds {names}. Give the file that you mean.")
