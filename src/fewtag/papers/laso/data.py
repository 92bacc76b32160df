"""The images that LaSO is evaluated on."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from fewtag._common.errors import FewtagError
from fewtag._common.progress import Progress
from fewtag.encoders.cached import CachedEncoder
from fewtag.encoders.features import Features
from fewtag.labels.table import LabelTable
from fewtag.papers.episodes import PairSampler
from fewtag.papers.methods.laso import Laso
from fewtag.training.datasets import Dataset
from fewtag.training.pools import LoadedPool, load_features
from fewtag.training.record import TrainingRecord
from fewtag.training.splits import Split

Classes = Literal["seen", "unseen"]


@dataclass(frozen=True)
class EmbeddedImages:
    """vectors: (images, dim). `tables` has the same images under the seen and unseen classes."""

    vectors: Tensor
    tables: dict[Classes, LabelTable]

    def labels(self, classes: Classes) -> Tensor:
        """Return which image shows which of these classes (images, classes), as 0 or 1."""
        return torch.from_numpy(self.tables[classes].present).float()

    def pairs(self, classes: Classes, n_pairs: int, seed: int) -> tuple[Tensor, Tensor]:
        """Return the first rows (pairs,) and the second rows of pairs that share such a class."""
        episode = PairSampler(self.tables[classes], seed, n_pairs)[0]
        return torch.from_numpy(episode.support), torch.from_numpy(episode.query)


@dataclass(frozen=True)
class LasoExperiment:
    """A trained LaSO with its data: `train` rows to fit classifiers on, `test` rows to query."""

    laso: Laso
    encoder: CachedEncoder
    train: EmbeddedImages
    test: EmbeddedImages
    seed: int


@torch.no_grad()
def load_experiment(
    dataset: Dataset,
    laso: Laso,
    encoder: CachedEncoder,
    record: TrainingRecord,
    seed: int,
    progress: Progress,
) -> LasoExperiment:
    """Return the data set's images, embedded by a LaSO that was trained on its split."""
    train, test = load_train_and_test(dataset, encoder, record, progress)
    split = dataset.split
    return LasoExperiment(
        laso, encoder, _embed(train, laso, split), _embed(test, laso, split), seed
    )


def load_train_and_test(
    dataset: Dataset,
    encoder: CachedEncoder,
    record: TrainingRecord | None,
    progress: Progress,
    regions: bool = False,
) -> tuple[LoadedPool[Features], LoadedPool[Features]]:
    """Return the `train` rows, and those `test` rows that a checkpoint's training never saw."""
    if record is not None and dataset.split.train != record.split.train:
        raise FewtagError("The checkpoint was trained on another split. Leave --split out.")
    train_rows = _rows_of(dataset.table, "train")
    test_rows = _rows_of(dataset.table, "test")
    train = load_features(train_rows, encoder, progress, regions)
    test = load_features(test_rows, encoder, progress, regions)
    if record is None:
        return train, test

    unseen_rows = np.flatnonzero(record.may_query(test.table, test.digests))
    digests = [test.digests[row] for row in unseen_rows]
    return train, LoadedPool(test.table.select(unseen_rows), digests, test.inputs[unseen_rows])


def _rows_of(table: LabelTable, part: str) -> LabelTable:
    is_in_part = [row.split == part for row in table.rows]
    if not any(is_in_part):
        raise FewtagError(f"LaSO is evaluated with rows whose split is {part!r}. Add some.")
    return table.select(np.flatnonzero(is_in_part))


def _embed(pool: LoadedPool[Features], laso: Laso, split: Split) -> EmbeddedImages:
    tables: dict[Classes, LabelTable] = {"seen": pool.table.only_labels(split.train)}
    if split.test:
        tables["unseen"] = pool.table.only_labels(split.test)
    return EmbeddedImages(laso.embed(torch.from_numpy(pool.inputs.whole)), tables)
