"""The labelled pictures that the calibrator trains on, and folders drawn from them."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from fewtag._common.arrays import Indices, Mask
from fewtag._common.progress import Progress
from fewtag.core.task import Names
from fewtag.encoders.cached import CachedEncoder
from fewtag.encoders.features import Features
from fewtag.labels.results import Box
from fewtag.labels.table import LabelTable
from fewtag.regions.boxes import area
from fewtag.tagging.naming import read_plain_names

FEWEST_PER_LABEL = 8
_FILLED_SHARES = (0.05, 0.3, 0.5, 0.7, 0.9, 1.0, 1.0)


@dataclass(frozen=True)
class Pool:
    """The training pictures of one domain. present: (images, labels).

    boxes: by image and label. families: (images,), equal for shots of one thing, if known.
    """

    features: Features
    present: Mask
    names: Names | None
    boxes: Mapping[tuple[int, int], Box] = field(default_factory=dict)
    families: Indices | None = None

    @classmethod
    def of(
        cls, table: LabelTable, features: Features, encoder: CachedEncoder, progress: Progress
    ) -> "Pool":
        """Return the table as a pool. Each label keeps the largest of its boxes in a picture."""
        boxes = {}
        for image, row in enumerate(table.rows):
            for label, box in sorted(row.boxes, key=lambda pair: float(area(np.array(pair[1])))):
                boxes[image, table.vocabulary.column(label)] = box
        names = None
        if encoder.main.reads_text:
            names = read_plain_names(table.vocabulary.texts(), encoder, progress)
        return cls(features, table.present, names, boxes)

    @property
    def usable_labels(self) -> Indices:
        """Return the labels that enough pictures show."""
        return np.flatnonzero(self.present.sum(0) >= FEWEST_PER_LABEL)


@dataclass(frozen=True)
class DrawnFolder:
    """rows: its pictures in the pool. outside: others, from which examples may come.

    theme: a label that was given a chosen share of the folder, as in an album.
    """

    rows: Indices
    outside: Indices
    theme: int | None = None


def draw_folder(pool: Pool, size: int, themed: bool, random: np.random.Generator) -> DrawnFolder:
    """Return up to `size` pictures, whose labels are as common as in the pool, or far from it."""
    families = np.arange(len(pool.present)) if pool.families is None else pool.families
    is_outside = (random.random(families.max() + 1) < 1 / 3)[families]
    outside = np.flatnonzero(is_outside)
    candidates = np.flatnonzero(~is_outside)
    shown = pool.present[np.ix_(candidates, pool.usable_labels)]

    kind = random.choice(["as the pool", "lacking", "skewed", "themed"], p=[0.25, 0.25, 0.2, 0.3])
    if themed or kind == "themed":
        commonness = np.sqrt(shown.sum(0))
        column = random.choice(shown.shape[1], p=commonness / commonness.sum())
        rows = _with_share(candidates, shown[:, column], size, random)
        return DrawnFolder(rows, outside, int(pool.usable_labels[column]))

    chances = np.ones(len(candidates))
    if kind != "as the pool":
        shows_a_lacking_label = shown[:, random.random(shown.shape[1]) < 0.08].any(1)
        if shows_a_lacking_label.mean() < 0.5:
            chances[shows_a_lacking_label] = 0
    if kind == "skewed":
        wanted_shares = np.exp(random.uniform(np.log(0.05), np.log(1.5), shown.shape[1]))
        wanted_shares[random.random(shown.shape[1]) > random.uniform(0.05, 0.3)] = 0
        chances *= random.uniform(0.05, 0.5) + shown @ (wanted_shares / shown.mean(0).clip(1e-3))
    size = min(size, int(np.count_nonzero(chances)))
    return DrawnFolder(random.choice(candidates, size, False, chances / chances.sum()), outside)


def _with_share(rows: Indices, shows: Mask, size: int, random: np.random.Generator) -> Indices:
    """Return up to `size` of `rows`, of which a random share are those that `shows` marks."""
    share = random.choice(_FILLED_SHARES)
    positives = random.permutation(rows[shows])[: max(round(share * size), 1)]
    negatives = random.permutation(rows[~shows])[: round(len(positives) * (1 - share) / share)]
    return random.permutation(np.concatenate([positives, negatives]))
