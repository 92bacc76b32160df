"""A labelled data set, and the pools of images that episodes are drawn from."""

import logging
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from fewtag._common.errors import FewtagError, listing
from fewtag._common.files import PathLike
from fewtag.formats.locate import folder_of, locate_images
from fewtag.formats.reading import AUTOMATIC, Reading
from fewtag.formats.registry import read_labels
from fewtag.labels.table import Answer, LabelTable
from fewtag.training.splits import OPEN_MIC, Split, by_exhibition, choose_split

log = logging.getLogger(__name__)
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

    def folder_pool(self) -> LabelTable:
        """Every `train` row, also with no label, under the training and validation classes."""
        pool = self.table.only_labels([*self.split.train, *self.split.validation])
        unsplit = not any(row.split for row in pool.rows)
        return pool.select(
            [at for at, row in enumerate(pool.rows) if unsplit or row.split == "train"]
        )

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


def open_dataset(
    sources: PathLike | Sequence[PathLike],
    split: PathLike | Split = "seeded",
    reading: Reading = AUTOMATIC,
) -> Dataset:
    """`sources` are label files, or folders in a publisher's layout."""
    sources = [sources] if isinstance(sources, str | os.PathLike) else sources
    split = split if isinstance(split, Split) else str(split)
    name = split if isinstance(split, str) else split.name
    reading = replace(reading, crowds=name != "coco-laso")
    table = LabelTable.concat(
        [_read(Path(one), reading) for one in sources], lacking=Answer.UNLISTED
    )
    splits: dict[Path, str] = {}
    for row in table.rows:
        if row.split not in ("", *_ROW_SPLITS):
            raise FewtagError(
                f"{row.origin} has the split {row.split!r}. Write train, validation or test."
            )
        if splits.setdefault(row.image, row.split) != row.split:
            raise FewtagError(f"{row.origin}: {row.reference} is in two splits. Keep it in one.")
    table = table.merged([row.image for row in table.rows], strict=False)
    if name in OPEN_MIC:
        table = by_exhibition(table)
    chosen = choose_split(split, table) if isinstance(split, str) else split
    classes = [*chosen.train, *chosen.validation, *chosen.test]
    if all(table.vocabulary.find(label) is None for label in classes):
        raise FewtagError(
            f"The data has no class of the split {name}: its labels are {listing(table.labels)}. "
            "Choose another --split."
        )
    return Dataset(_fully_known(table, classes).with_labels(classes), chosen)


def _fully_known(table: LabelTable, classes: Sequence[str]) -> LabelTable:
    """Episodes and their metrics need every answer, so an image with an unknown one is left out."""
    columns = [at for at in map(table.vocabulary.find, classes) if at is not None]
    unknown = table.answers[:, columns] == Answer.UNKNOWN
    incomplete = unknown[:, ~unknown.all(0)].any(1)
    if incomplete.all():
        raise FewtagError(
            "Every image has a label whose answer is unknown. Episodes need them all."
        )
    if incomplete.any():
        log.warning("Left out %d images that have unknown answers.", incomplete.sum())
    return table.select(np.flatnonzero(~incomplete))


def _read(source: Path, reading: Reading) -> LabelTable:
    table = read_labels(source, reading)
    # A publisher's file often lists more images than anybody has.
    lenient = source.is_dir() or table.format in ("coco", "imaterialist", "celeba")
    missing = reading.missing or ("skip" if lenient else "stop")
    return locate_images(table, folder_of(source), missing=missing)
