"""Telling which format a file or folder is in, and which files hold its labels."""

from collections.abc import Iterator
from pathlib import Path

from fewtag._common.errors import FewtagError, listing
from fewtag.formats import answers
from fewtag.formats.folders import Folder
from fewtag.formats.layouts import (
    LabelFiles,
    data_set_in,
    entries_of,
    format_of_file,
    several_files_error,
)
from fewtag.formats.reading import Reading
from fewtag.formats.sidecars.finder import Finder
from fewtag.formats.sidecars.reader import has_tags
from fewtag.formats.sidecars.record import KINDS
from fewtag.formats.splits import split_of_folder
from fewtag.formats.tables.files import read_sheet
from fewtag.formats.text import NoLabelsError, read_text
from fewtag.images.find import walk_images

_LABEL_FILE_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".parquet", ".jsonl", ".json", ".xml")


def detect(path: Path, reading: Reading) -> LabelFiles:
    """Return the format of a file or folder, and the paths to give its reader."""
    if not path.exists():
        raise FewtagError(f"There is no file {path}. Check the path.")
    if reading.format in ("folders", "embedded", *KINDS):
        if not path.is_dir():
            raise FewtagError(f"The format {reading.format} is read from a folder, not {path}.")
        return LabelFiles(reading.format, [path])
    if not path.is_dir():
        if answers.is_answers(path):
            return LabelFiles("answers", [path])
        return LabelFiles(reading.format or format_of_file(path), [path])

    data_set = data_set_in(path, reading)
    if data_set:
        return data_set
    if reading.format is None:
        return _by_contents(path, reading)
    label_file = _only_one(path, _possible_label_files(path))
    if label_file and label_file.format == reading.format:
        return label_file
    raise FewtagError(f"{path} holds no labels in the format {reading.format}. Give their file.")


def label_files(path: Path | None, reading: Reading) -> list[Path]:
    """Return the files that reading `path` would use, which no output may replace."""
    return [path, *detect(path, reading).paths] if path else []


def _by_contents(root: Path, reading: Reading) -> LabelFiles:
    """Choose among sidecars, a lone label file, keywords in the photos and a folder per label."""
    top = Folder.walked(root)
    folders = top.inner.values()
    has_named_folders = not all(folder.is_plain() for folder in folders)
    has_label_folders = has_named_folders or any(folder.may_hold_labels() for folder in folders)

    sidecar_kinds = _kinds_with_tags(root, reading, copied_answers=False)
    if not sidecar_kinds:
        sidecar_kinds = _kinds_with_tags(root, reading, copied_answers=True)
        # Answers that fewtag copied into sidecars must not outrank the file that they came from.
        persons_file = _persons_label_file(root, reading) if sidecar_kinds else None
        if persons_file:
            return persons_file
    if sidecar_kinds:
        rivals = list(sidecar_kinds)
        if has_label_folders and not top.loose:
            rivals.append("folders")
        if len(rivals) > 1:
            flags = " or ".join(f"--read format={kind}" for kind in rivals)
            raise FewtagError(f"{root} can be read in several ways. Add {flags}.")
        return LabelFiles(sidecar_kinds[0], [root])

    if reading.level or (has_named_folders and len(folders) > 1):
        return LabelFiles("folders", [root])
    if has_label_folders:
        persons_file = _persons_label_file(root, reading)
        if persons_file:
            return persons_file
        # `Photos/Holiday/` with keywords in it is a library of albums, and `train/cat/` is not.
        has_splits = any(split_of_folder(folder.path) for folder in folders)
        if not has_named_folders and not has_splits and has_tags(root, "embedded", among=20):
            return LabelFiles("embedded", [root])
        return LabelFiles("folders", [root])

    label_file = _only_one(root, _possible_label_files(root))
    if label_file:
        return label_file
    if has_tags(root, "embedded"):
        return LabelFiles("embedded", [root])
    # A lone folder `train` may well hold pictures of trains.
    if any(name.lower() != "train" for name in top.inner):
        raise FewtagError(
            f"{root} has no label file, and {listing(top.inner)} seem not to be labels. "
            "Give the label file, or add --read format=folders if they are."
        )
    return LabelFiles("folders", [root])


def _kinds_with_tags(root: Path, reading: Reading, copied_answers: bool) -> list[str]:
    """Return the kinds of sidecar that hold tags which would be read."""
    present = {kind for kind, _ in _sidecars(root)}
    keep_guesses = reading.guesses == "keep"
    kinds: list[str] = []
    for kind in KINDS:
        if kind in present and has_tags(
            root, kind, None, keep_guesses=keep_guesses, copied_answers=copied_answers
        ):
            kinds.append(kind)
    return kinds


def _sidecars(root: Path) -> Iterator[tuple[str, Path]]:
    """Yield each sidecar with its kind."""
    finders = {kind: Finder(KINDS[kind]) for kind in KINDS}
    for image in walk_images(root):
        for kind, finder in finders.items():
            sidecar = finder.existing(image)
            if sidecar:
                yield kind, sidecar


def _possible_label_files(root: Path) -> list[Path]:
    sidecars = {sidecar for _, sidecar in _sidecars(root)}
    files = []
    for entry in entries_of(root):
        is_possible = entry.suffix.lower() in _LABEL_FILE_SUFFIXES and entry.is_file()
        if is_possible and entry not in sidecars:
            files.append(entry)
    return files


def _persons_label_file(root: Path, reading: Reading) -> LabelFiles | None:
    files = [file for file in _possible_label_files(root) if _is_a_persons(file, reading)]
    return _only_one(root, files)


def _is_a_persons(path: Path, reading: Reading) -> bool:
    """Return whether a file outranks folders that could be labels, unlike notes and results."""
    try:
        kind = format_of_file(path)
        if kind == "jsonl":
            return not answers.is_answers(path) and '"scores"' not in read_text(path)
        if kind == "table":
            return not read_sheet(path, reading).is_result
    except (NoLabelsError, OSError):
        return False
    return kind != "yolo"


def _only_one(root: Path, files: list[Path]) -> LabelFiles | None:
    if len(files) > 1:
        raise several_files_error(root, files)
    return LabelFiles(format_of_file(files[0]), files) if files else None
