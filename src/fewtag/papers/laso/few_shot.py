"""The protocol of LaSO's third test: its support sets, its queries and its measure."""

import numpy as np
import torch
from torch import Tensor

from fewtag._common.errors import FewtagError
from fewtag.labels.table import LabelTable
from fewtag.papers.laso.results import Estimate, EstimateTable, chance_map
from fewtag.papers.metrics import per_class_map

SHOTS = (1, 5)
NO_UNSEEN_CLASSES = "The few-shot test needs unseen classes, and this split has none."


class FewShotProtocol:
    """Draws the support sets, and collects the per-class mAP of classifiers fitted on them.

    support_sets: for each number of shots, several lists of rows of the `train` table.
    """

    def __init__(self, train: LabelTable, test: LabelTable, n_sets: int, seed: int) -> None:
        """Both tables have the unseen classes as their labels."""
        self.support_sets: dict[int, list[list[int]]] = {shots: [] for shots in SHOTS}
        for number in range(n_sets):
            random = np.random.default_rng([seed, number])
            for shots, rows in nested_support_sets(train, SHOTS, random).items():
                self.support_sets[shots].append(rows)

        self._truth = torch.from_numpy(test.present).float()
        self._query_draws = {
            "all": torch.arange(len(self._truth)),
            "balanced": balanced_draw(self._truth, torch.Generator().manual_seed(seed)),
        }
        # By row and column of the result: the mAP in percent on each support set.
        self._maps: dict[str, dict[str, Tensor]] = {}
        self._chance: dict[str, Estimate] = {}

    def measure(self, row: str, shots: int, scores_by_set: list[Tensor]) -> None:
        """Add a row's scores (test images, classes), from each support set with these shots."""
        for draw, images in self._query_draws.items():
            column = f"{shots}-shot, {draw}"
            truth = self._truth[images]
            maps = [per_class_map(scores[images], truth) for scores in scores_by_set]
            self._maps.setdefault(row, {})[column] = 100 * torch.cat(maps)
            self._chance[column] = chance_map(truth)

    def mean_maps(self) -> EstimateTable:
        """Return each row's mean over the support sets, and a last row for chance."""
        table: EstimateTable = {}
        for row, columns in self._maps.items():
            table[row] = {column: Estimate.from_repeats(maps) for column, maps in columns.items()}
        table["chance"] = self._chance
        return table

    def gains_over(self, baseline: str) -> EstimateTable:
        """Return each other row's mean gain over the row `baseline`, on the same support sets."""
        table: EstimateTable = {}
        for row, columns in self._maps.items():
            if row == baseline:
                continue
            table[row] = {}
            for column, maps in columns.items():
                table[row][column] = Estimate.from_repeats(maps - self._maps[baseline][column])
        return table


def nested_support_sets(
    table: LabelTable, all_shots: tuple[int, ...], random: np.random.Generator
) -> dict[int, list[int]]:
    """Return rows for each of the rising numbers of shots. Each set adds to the one before.

    Each label is topped up to the shots, and an image counts for every label that it shows.
    """
    present = table.present
    images_per_label = present.sum(0)
    most_shots = max(all_shots)
    if images_per_label.min() < most_shots:
        rarest_label = table.labels[int(images_per_label.argmin())]
        raise FewtagError(
            f"{rarest_label!r} has {images_per_label.min()} training images, and "
            f"{most_shots}-shot needs {most_shots}. Use a split without it."
        )

    support: list[int] = []
    support_sets = {}
    for shots in all_shots:
        for label in random.permutation(len(table.labels)):
            while present[support, label].sum() < shots:
                unused = np.setdiff1d(np.flatnonzero(present[:, label]), support)
                candidates = random.permutation(unused)
                # Take the image that shows the fewest labels that have their shots already.
                is_full = present[support].sum(0) >= shots
                n_overfilled = present[candidates][:, is_full].sum(1)
                support.append(int(candidates[n_overfilled.argmin()]))
        support_sets[shots] = list(support)
    return support_sets


def balanced_draw(truth: Tensor, generator: torch.Generator) -> Tensor:
    """Return rows (queries,) of `truth` (images, classes): equally many for each class."""
    truth = truth[:, truth.any(0)]
    draws_per_class = max(int(truth.sum(0).mean()), 1)
    rows = torch.multinomial(truth.T, draws_per_class, replacement=True, generator=generator)
    return rows.flatten()
