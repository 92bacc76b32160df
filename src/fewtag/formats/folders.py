"""One folder per label, perhaps inside folders that wrap or split the set."""

import logging
import os
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from fewtag._common.errors import FewtagError, listing
from fewtag._common.files import real
from fewtag.formats.reading import Reading
from fewtag.formats.splits import split_of_folder, splits_in
from fewtag.formats.tables.cells import number_of
from fewtag.formats.tables.marks import mark_of
from fewtag.images.find import is_clutter, walk_images
from fewtag.images.packed import is_packed
from fewtag.labels.names import label_key
from fewtag.labels.results import Result
from fewtag.labels.table import Answer, ImageAnswers, LabelTable, Row

log = logging.getLogger(__name__)
_NOT_IN_NAMES = re.compile(r'[<>:"/\\|?*]|\.$' if os.name == "nt" else r"[/\\]")
_LONGEST_NAME = 255
_PLAIN = re.compile(r"(jpeg)?(image|img)s?|photos|pictures|data(set)?|masks|labels|annotations")
# How cameras and people file pictures, whatever they show.
_DATED = re.compile(r"(19|20)\d\d([-_. ]?\d\d\b.*)?|dcim|\d{3}[a-z_]{5}")


@dataclass(eq=False)
class Folder:
    """A folder that has pictures in it or below it. `loose` ones lie directly in it."""

    path: Path
    loose: list[Path] = field(default_factory=list)
    inner: dict[str, "Folder"] = field(default_factory=dict)

    @classmethod
    def walked(cls, root: Path) -> "Folder":
        top = cls(root)
        for image in walk_images(root):
            folder = top
            for name in image.relative_to(root).parts[:-1]:
                folder = folder.inner.setdefault(name, cls(folder.path / name))
            folder.loose.append(image)
        return top

    def images(self) -> list[Path]:
        return [*self.loose, *(image for one in self.inner.values() for image in one.images())]

    def is_plain(self) -> bool:
        """Whether its name could stand over any pictures."""
        return bool(_PLAIN.fullmatch(self.path.name.lower()) or split_of_folder(self.path))

    def may_hold_labels(self) -> bool:
        """Not where the folders in it are dates or splits, as in `cat/2019` or `cat/train`."""
        return any(
            one.may_hold_labels() if one.is_plain() else not _DATED.fullmatch(name.lower())
            for name, one in self.inner.items()
        )

    def answers(self, reading: Reading) -> dict[str, bool]:
        """For a question such as `blurry`, with the folders `yes` and `no` in it."""
        marks = {name: number_of(name) is None and mark_of(name, reading) for name in self.inner}
        if set(marks.values()) != {"yes", "no"} or any(len(name) < 2 for name in marks):
            return {}
        return {name: mark == "yes" for name, mark in marks.items()}


def label_folders(top: Folder, reading: Reading, split: str = "") -> list[tuple[Folder, str]]:
    """The folders that are labels, each with the split that it lies in."""
    if top.answers(reading):
        return [(top, split)]
    folders = list(top.inner.values())
    if reading.level == "outer":
        return [(one, split) for one in folders]
    if not (wrappers := _wrappers(top, reading)):
        return [(one, split) for one in folders]
    inside = Reading(yes=reading.yes, no=reading.no)
    found = []
    for one in wrappers:
        part = next(iter(splits_in(one.path.name)), split)
        # Under `train`, the folders `yes` and `no` answer the question of the whole set.
        if one.is_plain() and one.answers(reading):
            found.append((Folder(top.path, inner=one.inner), part))
        else:
            found += label_folders(one, inside, part)
    return found


def _wrappers(top: Folder, reading: Reading) -> list[Folder]:
    """The folders of `top` that only wrap or split the set. None, if its folders are the labels."""
    folders = list(top.inner.values())
    deep = [one for one in folders if one.inner and not one.loose]
    splits = [one for one in folders if split_of_folder(one.path)]
    splits += [one for one in deep if splits_in(one.path.name) and one not in splits]
    if reading.level == "inner":
        return folders
    if len(splits) > 1 and any(one.inner for one in splits):
        return splits
    if all(one.is_plain() for one in folders) and any(one.inner for one in folders):
        return folders
    deep = [one for one in deep if one.may_hold_labels() and not one.answers(reading)]
    if len(folders) == 1:
        return deep
    uses = Counter(label_key(name) for one in deep for name in one.inner)
    if shared := [name for name, count in uses.items() if count > 1]:
        raise FewtagError(
            f"Which folders of {top.path} are the labels: {listing(top.inner)}, or "
            f"{listing(shared)} inside them? Add --read level=outer or --read level=inner."
        )
    return []


def read_table(root: Path, reading: Reading) -> LabelTable:
    """One row per file. Whoever reads the images merges the copies of one picture."""
    top = Folder.walked(root)
    if not (found := label_folders(top, reading)):
        raise FewtagError(
            f"{root} has no folders with images in them. Make one folder per label, "
            "or give a table with the columns image,labels."
        )
    entries, used = [], set[Path]()
    questions = [real(folder.path).name for folder, _ in found if folder.answers(reading)]
    for folder, split in found:
        said = folder.answers(reading)
        name = [real(folder.path).name if said else folder.path.name]
        for part, is_yes in [(folder.inner[x], said[x]) for x in said] or [(folder, True)]:
            for image in part.images():
                place = real(image) if image.is_symlink() else image.absolute()
                row = Row(place, str(part.path), str(image.relative_to(root)), split)
                yes, no = (name, []) if is_yes else ([], name)
                entries.append(ImageAnswers(row, yes, no, questions, Answer.UNFILED))
                used.add(image)
    unused = [image.relative_to(root) for image in top.images() if image not in used]
    unused += [
        one.relative_to(root)
        for parent in {folder.path.parent for folder, _ in found if folder.path != root}
        for one in sorted(parent.iterdir())
        if one.is_dir() and not is_clutter(one.name) and not any(walk_images(one))
    ]
    if unused:
        log.warning("Not used, being empty or outside every label's folder: %s.", listing(unused))
    parents = dict.fromkeys(os.path.relpath(folder.path.parent, root) for folder, _ in found)
    how = "" if set(parents) <= {".", ".."} else f"inside {listing(parents)}"
    return replace(LabelTable.from_entries(entries), how=how)


def write_links(root: Path, labels: Sequence[str], results: Iterable[Result]) -> None:
    """In the new folder `root`, a folder per label of symbolic links to the images."""
    for label in labels:
        if is_clutter(label) or _NOT_IN_NAMES.search(label) or len(label.encode()) > _LONGEST_NAME:
            raise FewtagError(f"The label {label!r} cannot be a folder's name. Rename it.")
    root.mkdir(parents=True)
    copies: Counter[Path] = Counter()
    for result in results:
        if result.labels and is_packed(result.image):
            raise FewtagError(
                f"{result.image} is no file that a link could lead to. Write a table."
            )
        for label in result.labels:
            (root / label).mkdir(exist_ok=True)
            link = first = root / label / result.image.name
            while os.path.lexists(link):
                copies[first] += 1
                link = first.with_stem(f"{first.stem} ({copies[first] + 1})")
            link.symlink_to(real(result.image))
