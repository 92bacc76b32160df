"""The images that LaSO is evaluated on, and the form of its figures."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from fewtag._common.errors import FewtagError
from fewtag._common.progress import Progress
from fewtag.encoders.cached import CachedEncoder
from fewtag.labels.table import LabelTable
from fewtag.papers.episodes import PairSampler
from fewtag.papers.methods.laso import Laso
from fewtag.training.datasets import Dataset
from fewtag.training.pools import load_features
from fewtag.training.record import Record

Classes = Literal["seen", "unseen"]


@dataclass(frozen=True)
class Figure:
    """A percentage, with its 95% interval where it has one."""

    value: float
    interval: tuple[float, float] | None = None

    @classmethod
    def of(cls, value: Tensor, resampled: Tensor) -> "Figure":
        """From a share (), and its values (resamples,) under the bootstrap."""
        half = 1.96 * float(resampled.std())
        return cls(100 * float(value), (100 * (float(value) - half), 100 * (float(value) + half)))


Grid = dict[str, dict[str, Figure]]
"""Figures by row and column."""


@dataclass(frozen=True)
class Images:
    """vectors: (images, dim), embedded. `tables` has the same rows for each set of classes."""

    vectors: Tensor
    tables: dict[Classes, LabelTable]

    def labels(self, classes: Classes) -> Tensor:
        """(images, classes), 0 or 1."""
        return torch.from_numpy(self.tables[classes].present).float()

    def pairs(self, classes: Classes, count: int, seed: int) -> tuple[Tensor, Tensor]:
        """Two of (count,): images that share one of these classes."""
        episode = PairSampler(self.tables[classes], seed, count)[0]
        return torch.from_numpy(episode.support), torch.from_numpy(episode.query)


@dataclass(frozen=True)
class Subject:
    """A trained LaSO with its data: `train` rows to fit classifiers on, `test` rows to query."""

    laso: Laso
    encoder: CachedEncoder
    train: Images
    test: Images
    seed: int


@torch.no_grad()
def load_subject(
    dataset: Dataset,
    laso: Laso,
    encoder: CachedEncoder,
    record: Record,
    seed: int,
    progress: Progress,
) -> Subject:
    split = dataset.split
    if split.train != record.split.train:
        raise FewtagError("The checkpoint was trained on another split. Leave --split out.")
    wanted: dict[Classes, list[str]] = {"seen": split.train, "unseen": split.test}

    def load(rows: str) -> Images:
        chosen = [at for at, row in enumerate(dataset.table.rows) if row.split == rows]
        if not chosen:
            raise FewtagError(f"LaSO is evaluated with rows whose split is {rows!r}. Add some.")
        loaded = load_features(dataset.table.select(chosen), encoder, progress)
        kept = np.arange(len(loaded.digests))
        if rows == "test":
            kept = np.flatnonzero(record.may_query(loaded.table, loaded.digests))
        table = loaded.table.select(kept)
        tables = {name: table.only_labels(labels) for name, labels in wanted.items() if labels}
        return Images(laso.embed(torch.from_numpy(loaded.inputs.whole[kept])), tables)

    return Subject(laso, encoder, load("train"), load("test"), seed)
