"""A labelled data set, and the pools of images that episodes are drawn from."""

import logging
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fewtag.errors import FewtagError, first_line, listing
from fewtag.labels import celeba, coco, imaterialist
from fewtag.labels.formats import read_labels
from fewtag.labels.locate import locate_images
from fewtag.labels.table import LabelTable
from fewtag.labels.text import read_json_object
from fewtag.research.splits import OPEN_MIC, Split, by_exhibition, choose_split, published

log = logging.getLogger(__name__)
_PUBLISHERS_FILES = (
    *("annotations/instances_*.json", "train.json", "validation.json"),
    *(f"{celeba.ATTRIBUTES}.*", f"Anno/{celeba.ATTRIBUTES}.*"),
)
_ROW_SPLITS = ("train", "validation", "test")


@dataclass(frozen=True)
class Dataset:
    table: LabelTable
    split: Split

    def training_pool(self, hide_only: bool = False) -> LabelTable:
        """The `train` rows that show no validation or test class.

        With `hide_only`, as in LaSO, images may show those classes, and only the labels are hidden.
        """
        held_out = [] if hide_only else [*self.split.validation, *self.split.test]
        return self._pool(self.split.train, ["train"], without=held_out)

    def validation_pool(self) -> LabelTable:
        return self._pool(self.split.validation, ["train", "validation"], without=self.split.test)

    def base_pool(self) -> LabelTable:
        """Training classes, on the `test` rows."""
        if not any(row.split == "test" for row in self.table.rows):
            raise FewtagError(
                "Base classes are tested on rows whose split is 'test', and there are none. "
                "Add a split column, or use --classes novel."
            )
        return self._pool(self.split.train, ["test"])

    def novel_pool(self) -> LabelTable:
        """Test classes, on any row: episodic training never sees an image that shows one."""
        return self._pool(self.split.test, _ROW_SPLITS)

    def _pool(
        self, classes: Sequence[str], splits: Sequence[str], without: Sequence[str] = ()
    ) -> LabelTable:
        pool = self.table.only_labels(classes)
        unsplit = not any(row.split for row in self.table.rows)
        allowed = np.array([(row.split or (unsplit and "train")) in splits for row in pool.rows])
        allowed &= pool.present.any(1) & ~self.table.only_labels(without).present.any(1)
        return pool.select(np.flatnonzero(allowed))


def open_dataset(sources: Sequence[Path], split: str | Split) -> Dataset:
    """`sources` are label files, or folders in a publisher's layout."""
    name = split if isinstance(split, str) else split.name
    paths = [path for source in sources for path in _label_files(source)]
    table = LabelTable.concat([_read(path, crowds=name != "coco-laso") for path in paths])
    splits: dict[Path, str] = {}
    for row in table.rows:
        if row.split not in ("", *_ROW_SPLITS):
            raise FewtagError(
                f"{row.origin} has the split {row.split!r}. Write train, validation or test."
            )
        if splits.setdefault(row.image, row.split) != row.split:
            raise FewtagError(f"{row.origin}: {row.reference} is in two splits. Keep it in one.")
    table = table.merged([row.image for row in table.rows])
    if name in OPEN_MIC:
        table = by_exhibition(table)
    chosen = choose_split(split, table) if isinstance(split, str) else split
    classes = [*chosen.train, *chosen.validation, *chosen.test]
    if all(table.vocabulary.find(label) is None for label in classes):
        raise FewtagError(
            f"The data has no class of the split {name}: its labels are {listing(table.labels)}. "
            "Choose another --split."
        )
    return Dataset(table.with_labels(classes), chosen)


def _label_files(source: Path) -> list[Path]:
    found = [path for pattern in _PUBLISHERS_FILES for path in sorted(source.glob(pattern))]
    if len(found) > 2:
        raise FewtagError(
            f"{source} holds {listing(path.name for path in found)}. "
            "Give the training file and the validation file to use."
        )
    return found or [source]


def _read(path: Path, crowds: bool) -> LabelTable:
    if path.is_file() and path.stem.lower() == celeba.ATTRIBUTES:
        return _on_disk(celeba.read_table(path), path)
    if path.suffix.lower() != ".json" or not path.is_file():
        return locate_images(read_labels(path), path)
    document = read_json_object(path)
    # Both publishers keep their test labels back, so the papers test on the validation file.
    split = "test" if "val" in path.stem.casefold() else "train"
    try:
        if "categories" in document:
            table = coco.table_from(document, path, split, crowds)
        else:
            table = imaterialist.table_from(document, path, split, published()["imaterialist-ids"])
    except (AttributeError, KeyError, TypeError) as error:
        raise FewtagError(
            f"{path} is no COCO or iMaterialist annotation file (at {first_line(error)})."
        ) from error
    return _on_disk(table, path)


def _on_disk(table: LabelTable, path: Path) -> LabelTable:
    """A publisher's file often lists more images than anybody has."""
    on_disk = [at for at, row in enumerate(table.rows) if os.path.lexists(row.image)]
    if not on_disk:
        example = f", such as {table.rows[0].image}" if table.rows else ""
        raise FewtagError(f"No image of {path} is on disk{example}. Put the images there.")
    if missing := len(table.rows) - len(on_disk):
        log.warning("Left out %d images of %s that are not on disk.", missing, path)
    return table.select(on_disk)
