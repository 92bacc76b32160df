"""Episodes as users bring them: a folder, a few examples, and names that may or may not help."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fewtag._common.errors import FewtagError
from fewtag.labels.table import Answer

Indices = NDArray[np.intp]
EPISODES_PER_FOLDER = 6
_SHOTS = (0, 1, 1, 1, 1, 2, 3, 5, 5, 5, 10)
_FEWEST_PER_LABEL = 12
_MOST_WAYS = 14
_FOLDER_SIZES = (30, 120, 250, 250, 400, 400)


@dataclass(frozen=True)
class Folder:
    """images: (images,), rows of the pool. labels: (labels,), the columns that it was drawn for."""

    images: Indices
    labels: Indices


@dataclass(frozen=True)
class Episode:
    """
    examples: (examples,), rows of the pool outside the folder.
    answers: (examples, ways), what the person wrote. truth: (images, ways), for the folder.
    names: (ways,), the column whose name each label has, or -1 for a code.
    with_words: whether there is a lexicon, as there is only for one encoder.
    """

    examples: Indices
    answers: NDArray[np.uint8]
    truth: NDArray[np.bool_]
    names: Indices
    with_words: bool


class Sampler:
    """Folder i and episode i depend on the pool, the seed and i, and on nothing else."""

    def __init__(self, present: NDArray[np.bool_], seed: int) -> None:
        self.present, self.seed = present, seed
        self.usable = np.flatnonzero(present.sum(0) >= _FEWEST_PER_LABEL)
        if not self.can_use(present):
            raise FewtagError(
                f"regions trains on at least 2 labels with {_FEWEST_PER_LABEL} images each."
            )

    @staticmethod
    def can_use(present: NDArray[np.bool_]) -> bool:
        return bool((present.sum(0) >= _FEWEST_PER_LABEL).sum() >= 2)

    def folder(self, episode: int) -> Folder:
        """Its labels are as common as in the pool, or absent, rare, common or everywhere."""
        random = np.random.default_rng([self.seed, 0, episode // EPISODES_PER_FOLDER])
        labels = random.permutation(self.usable)[: 2 * _MOST_WAYS]
        size = min(int(random.choice(_FOLDER_SIZES)), len(self.present) // 2)
        shown = self.present[:, labels]
        # A third of the images is kept back for the examples.
        free = random.random(len(shown)) > 1 / 3
        free &= ~shown[:, random.random(len(labels)) < 0.06].any(1) | (free.sum() < 4 * size)
        kind, chances = random.random(), np.ones(len(shown))
        if kind < 0.06:
            chances += 1e6 * shown[:, shown.sum(0).argmax() if random.random() < 0.3 else 0]
            size = min(size, max(int((free & (chances > 1)).sum()), 8))
        elif kind < 0.6:
            lifted = random.random(len(labels)) < random.uniform(0.1, 0.5)
            wanted = np.exp(random.uniform(np.log(0.05), np.log(1.5), len(labels))) * lifted
            chances = random.uniform(0.05, 0.5) + shown @ (wanted / shown.mean(0))
        chances = chances * free + 1e-12
        return Folder(
            random.choice(len(shown), size, replace=False, p=chances / chances.sum()), labels
        )

    def episode(self, index: int, folder: Folder) -> Episode:
        random = np.random.default_rng([self.seed, 1, index])
        ways = int(random.choice([1, 2, 4, 8, *[_MOST_WAYS] * 4]))
        # Labels that the folder shows teach more, so they are likelier.
        chances = self.present[np.ix_(folder.images, folder.labels)].mean(0) ** 0.5 + 0.08
        labels = random.choice(
            folder.labels, min(ways, len(chances)), replace=False, p=chances / chances.sum()
        )
        present, shots = self.present[:, labels], int(random.choice(_SHOTS))
        naming = (
            "real" if not shots else random.choice(["real", "code", "mixed"], p=[0.4, 0.35, 0.25])
        )
        names = labels.copy() if naming != "code" else np.full(len(labels), -1)
        if naming == "mixed":
            changed = random.random(len(labels)) < 0.6
            names[changed] = random.choice(
                [*self.usable, *[-1] * (len(self.usable) // 4)], changed.sum()
            )
        # Some labels are broad, and cover several kinds of thing.
        for column in np.flatnonzero(random.random(len(labels)) < 0.12 * (shots > 0)):
            present[:, column] |= self.present[:, random.choice(folder.labels, 3)].any(1)
        # Some labels are given at random, as ones that the encoder cannot see are.
        for column in np.flatnonzero(random.random(len(labels)) < 0.05 * (shots > 0)):
            present[:, column] = random.permutation(present[:, column])
        outside = random.permutation(np.setdiff1d(np.arange(len(present)), folder.images))
        examples: list[int] = []
        for column in random.permutation(len(labels)):
            missing = max(shots - int(present[examples, column].sum()), 0)
            examples += [
                one for one in outside[present[outside, column]][: 2 * shots] if one not in examples
            ][:missing]
        if shots and random.random() < 0.3:
            examples += list(outside[~present[outside].any(1)][: random.integers(1, 3 * shots + 1)])
        answers = _written(present[examples], shots, random)
        return Episode(
            np.array(examples, np.intp),
            answers,
            present[folder.images],
            names,
            random.random() < 0.9,
        )


def _written(
    present: NDArray[np.bool_], shots: int, random: np.random.Generator
) -> NDArray[np.uint8]:
    """The answers (examples, ways) of a person who lists all, some, or only what was asked."""
    style = random.choice(["listed", "firm", "partial", "asked"], p=[0.55, 0.1, 0.2, 0.15])
    answers = np.where(present, Answer.YES, Answer.NO if style == "firm" else Answer.UNLISTED)
    answers[~present.any(1)] = Answer.NO
    if style == "partial":
        answers[present & (present.cumsum(0) > shots)] = Answer.UNLISTED
    if style == "asked":
        asked = random.random(present.shape) < random.uniform(0, 0.4)
        answers = np.where(present, Answer.YES, np.where(asked, Answer.NO, Answer.UNKNOWN))
    return answers.astype(np.uint8)
