"""A labelled data set, and the pools of images that episodes are drawn from."""

import logging
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from fewtag._common.arrays import Mask
from fewtag._common.errors import FewtagError, listing
from fewtag._common.files import PathLike
from fewtag.formats.locate import folder_of, locate_images
from fewtag.formats.reading import AUTOMATIC, Reading
from fewtag.formats.registry import read_labels
from fewtag.labels.table import Answer, LabelTable
from fewtag.training.splits import OPEN_MIC, PARTS, Split, choose_split, prefix_with_exhibition

log = logging.getLogger(__name__)
# A publisher's file often lists more images than anybody has.
_PUBLISHERS_FORMATS = ("coco", "imaterialist", "celeba")


@dataclass(frozen=True)
class Dataset:
    """Labelled images, split in two ways.

    `split` divides the classes into training, validation and test classes. Apart from that, each
    row of `table` may say that its image is for "train", "validation" or "test".
    """

    table: LabelTable
    split: Split

    def training_pool(self, hide_only: bool = False) -> LabelTable:
        """Return the training classes, on the `train` rows that show no held-out class.

        With `hide_only`, as in LaSO, images may show those classes, and only the labels are hidden.
        """
        held_out = [] if hide_only else [*self.split.validation, *self.split.test]
        return self._pool(self.split.train, ["train"], excluded_classes=held_out)

    def folder_pool(self) -> LabelTable:
        """Return the training and validation classes on every `train` row, even one with none."""
        pool = self.table.only_labels([*self.split.train, *self.split.validation])
        return pool.select(np.flatnonzero(self._rows_in(["train"])))

    def validation_pool(self) -> LabelTable:
        """Return the validation classes, without `test` rows and images of a test class."""
        return self._pool(
            self.split.validation, ["train", "validation"], excluded_classes=self.split.test
        )

    def base_pool(self) -> LabelTable:
        """Return the training classes, on the `test` rows."""
        if not self._rows_in(["test"]).any():
            raise FewtagError(
                "Base classes are tested on rows whose split is 'test', and there are none. "
                "Add a split column, or use --classes novel."
            )
        return self._pool(self.split.train, ["test"])

    def novel_pool(self) -> LabelTable:
        """Return the test classes, on any row: episodic training sees no image that shows one."""
        return self._pool(self.split.test, PARTS)

    def _pool(
        self, classes: Sequence[str], parts: Sequence[str], excluded_classes: Sequence[str] = ()
    ) -> LabelTable:
        """Return the rows of `parts` that show one of `classes` and none of the excluded."""
        pool = self.table.only_labels(classes)
        shows_a_class = pool.present.any(1)
        shows_an_excluded_class = self.table.only_labels(excluded_classes).present.any(1)
        is_allowed = self._rows_in(parts) & shows_a_class & ~shows_an_excluded_class
        return pool.select(np.flatnonzero(is_allowed))

    def _rows_in(self, parts: Sequence[str]) -> Mask:
        """Return which rows belong to `parts` (images,). A table with no splits is all "train"."""
        row_parts = [row.split for row in self.table.rows]
        if not any(row_parts):
            row_parts = ["train"] * len(row_parts)
        return np.array([part in parts for part in row_parts], bool)


def open_dataset(
    sources: PathLike | Sequence[PathLike],
    split: PathLike | Split = "seeded",
    reading: Reading = AUTOMATIC,
) -> Dataset:
    """Read label files, or folders in a publisher's layout, and split their classes.

    `split` is one of the names that `--split` takes, or the path of a JSON file.
    """
    if isinstance(sources, str | os.PathLike):
        sources = [sources]
    split_name = split.name if isinstance(split, Split) else str(split)
    # LaSO's authors leave COCO's crowd annotations out.
    reading = replace(reading, crowds=split_name != "coco-laso")

    tables = [_read_source(Path(source), reading) for source in sources]
    table = LabelTable.concat(tables, lacking=Answer.UNLISTED)
    _check_row_splits(table)
    table = table.merged([row.image for row in table.rows], strict=False)
    if split_name in OPEN_MIC:
        table = prefix_with_exhibition(table)

    if not isinstance(split, Split):
        split = choose_split(split_name, table)
    classes = [*split.train, *split.validation, *split.test]
    if all(table.vocabulary.find(label) is None for label in classes):
        raise FewtagError(
            f"The data has no class of the split {split_name}: its labels are "
            f"{listing(table.labels)}. Choose another --split."
        )
    table = _without_unknown_answers(table, classes)
    return Dataset(table.with_labels(classes), split)


def _read_source(source: Path, reading: Reading) -> LabelTable:
    table = read_labels(source, reading)
    is_publishers = source.is_dir() or table.format in _PUBLISHERS_FORMATS
    missing = reading.missing or ("skip" if is_publishers else "stop")
    return locate_images(table, folder_of(source), missing=missing)


def _check_row_splits(table: LabelTable) -> None:
    """Refuse a misspelt split, and an image that is in two."""
    split_of_image: dict[Path, str] = {}
    for row in table.rows:
        if row.split and row.split not in PARTS:
            raise FewtagError(
                f"{row.origin} has the split {row.split!r}. Write train, validation or test."
            )
        first_split = split_of_image.setdefault(row.image, row.split)
        if first_split != row.split:
            raise FewtagError(f"{row.origin}: {row.reference} is in two splits. Keep it in one.")


def _without_unknown_answers(table: LabelTable, classes: Sequence[str]) -> LabelTable:
    """Leave out each image with an unknown answer: episodes and their metrics need them all."""
    is_incomplete = np.zeros(len(table.rows), bool)
    for label in classes:
        column = table.vocabulary.find(label)
        if column is None:
            continue
        is_unknown = table.answers[:, column] == Answer.UNKNOWN
        # A class with no answer at all is never drawn, so it costs no image.
        if not is_unknown.all():
            is_incomplete |= is_unknown
    if is_incomplete.all():
        raise FewtagError(
            "Every image has a label whose answer is unknown. Episodes need them all."
        )
    if is_incomplete.any():
        log.warning("Left out %d images that have unknown answers.", is_incomplete.sum())
    return table.select(np.flatnonzero(~is_incomplete))
