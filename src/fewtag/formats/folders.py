"""One folder per label, perhaps inside folders that wrap or split the set."""

import logging
import os
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from fewtag._common.errors import FewtagError, listing
from fewtag._common.files import real
from fewtag.formats.links import Manifest
from fewtag.formats.masks import PICTURE_FOLDER, masks_among
from fewtag.formats.reading import Reading
from fewtag.formats.splits import split_of_folder, splits_in
from fewtag.formats.tables.cells import number_of
from fewtag.formats.tables.marks import mark_of
from fewtag.images.find import is_clutter, walk_images
from fewtag.labels.names import label_key
from fewtag.labels.table import Answer, ImageAnswers, LabelTable, Row

log = logging.getLogger(__name__)
_PLAIN = re.compile(rf"{PICTURE_FOLDER.pattern}|data(set)?|masks|labels|annotations")
# How cameras and people file pictures, whatever they show.
_DATED = re.compile(r"(19|20)\d\d([-_. ]?\d\d\b.*)?|dcim|\d{3}[a-z_]{5}")


@dataclass(eq=False)
class Folder:
    """A folder that has pictures in it or below it. `loose` ones lie directly in it.

    The top folder also lists the `masks` that were left out, wherever they lie.
    """

    path: Path
    loose: list[Path] = field(default_factory=list)
    inner: dict[str, "Folder"] = field(default_factory=dict)
    masks: set[Path] = field(default_factory=set)

    @classmethod
    def walked(cls, root: Path) -> "Folder":
        """Return the tree of the pictures below `root`."""
        images = list(walk_images(root))
        top = cls(root, masks=masks_among(root, images))
        for image in images:
            if image in top.masks:
                continue
            folder = top
            for name in image.relative_to(root).parent.parts:
                folder = folder.inner.setdefault(name, cls(folder.path / name))
            folder.loose.append(image)
        return top

    def images(self) -> list[Path]:
        """Return the pictures in it and below it."""
        images = list(self.loose)
        for folder in self.inner.values():
            images += folder.images()
        return images

    def is_plain(self) -> bool:
        """Return whether its name could stand over any pictures, as `images` or `train` can."""
        return bool(_PLAIN.fullmatch(self.path.name.lower()) or split_of_folder(self.path))

    def may_hold_labels(self) -> bool:
        """Return whether folders in it could be labels, unlike in `cat/2019` or `cat/train`."""
        for name, folder in self.inner.items():
            if folder.is_plain():
                if folder.may_hold_labels():
                    return True
            elif not _DATED.fullmatch(name.lower()):
                return True
        return False

    def answers(self, reading: Reading) -> dict[str, bool]:
        """Return whether each folder in it means yes, if it is a question such as `blurry`.

        It is one if the folders in it are words for yes and no. Otherwise the result is empty.
        """
        # Digits and single letters are more likely to be classes.
        if any(len(name) < 2 or number_of(name) is not None for name in self.inner):
            return {}
        marks = {name: mark_of(name, reading) for name in self.inner}
        if set(marks.values()) != {"yes", "no"}:
            return {}
        return {name: mark == "yes" for name, mark in marks.items()}


def read_table(root: Path, reading: Reading) -> LabelTable:
    """Return one row per file. Whoever reads the images merges the copies of one picture."""
    top = Folder.walked(root)
    manifest = Manifest(root)
    label_folders = _label_folders(top, reading)
    if not label_folders and not manifest.links:
        raise FewtagError(
            f"{root} has no folders with images in them. Make one folder per label, "
            "or give a table with the columns image,labels."
        )
    entries = list(_entries(root, label_folders, reading))
    _report_unused(top, [folder for folder, _ in label_folders])
    if manifest.links:
        keep_guesses = reading.guesses == "keep" or not reading.as_examples
        entries = _corrections(root, entries, manifest, keep_guesses)

    parents = [os.path.relpath(folder.path.parent, root) for folder, _ in label_folders]
    how = "" if set(parents) <= {".", ".."} else f"inside {listing(dict.fromkeys(parents))}"
    return replace(LabelTable.from_entries(entries), how=how)


def _label_folders(top: Folder, reading: Reading, split: str = "") -> list[tuple[Folder, str]]:
    """Return the folders that are labels, each with the split that it lies in."""
    if top.answers(reading):
        return [(top, split)]
    wrappers = [] if reading.level == "outer" else _wrappers(top, reading)
    if not wrappers:
        return [(folder, split) for folder in top.inner.values()]
    label_folders = []
    for wrapper in wrappers:
        named_splits = splits_in(wrapper.path.name)
        inner_split = named_splits[0] if named_splits else split
        # Under `train`, the folders `yes` and `no` answer the question of the whole set.
        if wrapper.is_plain() and wrapper.answers(reading):
            label_folders.append((Folder(top.path, inner=wrapper.inner), inner_split))
        else:
            label_folders += _label_folders(wrapper, replace(reading, level=None), inner_split)
    return label_folders


def _wrappers(top: Folder, reading: Reading) -> list[Folder]:
    """Return the folders of `top` that only wrap or split the set: none, if they are the labels."""
    folders = list(top.inner.values())
    if reading.level == "inner":
        return folders
    # These hold folders, and no pictures of their own.
    deep = [folder for folder in folders if folder.inner and not folder.loose]
    splits = [folder for folder in folders if split_of_folder(folder.path)]
    splits += [folder for folder in deep if splits_in(folder.path.name) and folder not in splits]
    if len(splits) > 1 and any(folder.inner for folder in splits):
        return splits
    if all(folder.is_plain() for folder in folders) and any(folder.inner for folder in folders):
        return folders
    deep = [folder for folder in deep if folder.may_hold_labels() and not folder.answers(reading)]
    if len(folders) == 1:
        return deep

    uses: Counter[str] = Counter()
    for folder in deep:
        uses.update(map(label_key, folder.inner))
    repeated = [name for name, count in uses.items() if count > 1]
    if repeated:
        raise FewtagError(
            f"Which folders of {top.path} are the labels: {listing(top.inner)}, or "
            f"{listing(repeated)} inside them? Add --read level=outer or --read level=inner."
        )
    return []


def _entries(
    root: Path, label_folders: list[tuple[Folder, str]], reading: Reading
) -> Iterator[ImageAnswers]:
    """Yield what its folder says of each picture. It says nothing of the other questions."""
    questions = [real(folder.path).name for folder, _ in label_folders if folder.answers(reading)]
    for folder, split in label_folders:
        answers = folder.answers(reading)
        if answers:
            label = real(folder.path).name
            parts = [(folder.inner[name], is_yes) for name, is_yes in answers.items()]
        else:
            label = folder.path.name
            parts = [(folder, True)]
        for part, is_yes in parts:
            yes = [label] if is_yes else []
            no = [] if is_yes else [label]
            for image in part.images():
                place = real(image) if image.is_symlink() else image.absolute()
                row = Row(place, str(part.path), str(image.relative_to(root)), split)
                yield ImageAnswers(row, yes, no, questions, Answer.UNFILED)


def _corrections(
    root: Path, entries: list[ImageAnswers], manifest: Manifest, keep_guesses: bool
) -> list[ImageAnswers]:
    """Return a person's part of a folder from `--to links`.

    A link that fewtag guessed is no example. One that was deleted, or moved to another label, is
    a firm no. A label's folder that is gone as a whole says nothing.
    """
    guesses = {(link.label, link.target) for link in manifest.links if link.is_guess}
    present = set()
    corrections = []
    for entry in entries:
        original = manifest.original_of(root / entry.row.reference) or entry.row.image
        filed = (Path(entry.row.reference).parts[0], str(original))
        present.add(filed)
        if keep_guesses or filed not in guesses:
            corrections.append(replace(entry, row=replace(entry.row, image=original)))
    guess_count = len(entries) - len(corrections)

    for link in manifest.links:
        folder = root / link.label
        is_there = (link.label, link.target) in present or os.path.lexists(folder / link.name)
        if folder.is_dir() and not is_there and Path(link.target).is_file():
            row = Row(Path(link.target), str(folder), link.target)
            corrections.append(ImageAnswers(row, [], [link.label], others=Answer.UNKNOWN))
    hint = "--read guesses=keep takes them too."
    if not corrections:
        raise FewtagError(f"All links in {root} are fewtag's guesses. Correct some. {hint}")
    if guess_count:
        log.info("Left out %d links in %s that fewtag guessed. %s", guess_count, root, hint)
    return corrections


def _report_unused(top: Folder, label_folders: list[Folder]) -> None:
    root = top.path
    if top.masks:
        example = min(top.masks).relative_to(root)
        log.warning("Not used, being masks: %d files, such as %s.", len(top.masks), example)
    used = set()
    for folder in label_folders:
        used.update(folder.images())
    unused = [image for image in top.images() if image not in used]
    for parent in {folder.path.parent for folder in label_folders if folder.path != root}:
        for path in sorted(parent.iterdir()):
            if path.is_dir() and not is_clutter(path.name) and not any(walk_images(path)):
                unused.append(path)
    if unused:
        names = listing(path.relative_to(root) for path in unused)
        log.warning("Not used, being empty or outside every label's folder: %s.", names)
