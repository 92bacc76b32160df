"""Fitting the default method many times on one set, with the work on its folder done once.

A set is a folder with `query/` (the pictures to tag), `pool/`, `labels.csv` (the truth), five draws
of examples for each number of shots, `examples-{1,5}shot-{0..4}.csv`, and perhaps `boxes.csv`.
"""

import argparse
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from sklearn.metrics import average_precision_score, f1_score

from fewtag._common.arrays import Floats, Indices, Mask
from fewtag._common.progress import silent
from fewtag.cli.console import print_table
from fewtag.core.task import Background, Mark, Task
from fewtag.encoders.generic import generic_photos
from fewtag.encoders.views import Pictures
from fewtag.formats.registry import read_labels
from fewtag.images.collection import collect
from fewtag.labels.names import Vocabulary
from fewtag.labels.table import Answer, LabelTable
from fewtag.regions.method import CALIBRATOR, UncalibratedFit
from fewtag.regions.skipping import with_gate
from fewtag.tagging.background import encode, sample_folder
from fewtag.tagging.model import open_model
from fewtag.tagging.naming import read_names


def truth_of(root: Path) -> LabelTable:
    """With the boxes, if the set has any."""
    table = read_labels(root / "labels.csv")
    if not (root / "boxes.csv").exists():
        return table
    boxes = {row.image: row.boxes for row in read_labels(root / "boxes.csv").rows}
    return replace(table, rows=[replace(row, boxes=boxes.get(row.image, ())) for row in table.rows])


@dataclass(frozen=True)
class Outcome:
    """Each is (images, labels), but `boxes`, which is (images, labels, 4).

    tiles: the share of the tiles that was encoded, if there are any.
    """

    scores: Floats
    tags: Mask | None
    boxes: Floats | None = None
    tiles: float | None = None

    def figures(self, truth: Mask) -> list[float]:
        """mAP and F1, in percent."""
        each = [] if self.tags is None else zip(truth.T, self.tags.T, strict=True)
        f1 = [f1_score(*pair, zero_division=0) for pair in each] or [np.nan]
        return [100 * average_precision_score(truth, self.scores), 100 * np.mean(f1)]


class Workbench:
    """Gives the scores and tags that `fewtag tag SET/query` does."""

    def __init__(self, root: Path, arguments: argparse.Namespace) -> None:
        self.root, self.table, self.every_tile = root, truth_of(root), arguments.every_tile
        model, self.encoder = open_model(None, None, arguments.encoder, "auto", count=False)
        self.method, self.calibrators = model.method, [model.method.calibrator]
        if arguments.left_out:
            with CALIBRATOR.open(arguments.left_out / f"without-{root.name}.safetensors") as found:
                self.calibrators.append(found[1])
        self.labels = sorted(read_labels(root / "examples-5shot-0.csv").labels)
        self.present = self.table.only_labels(self.labels).present
        self.places = {row.image: at for at, row in enumerate(self.table.rows)}
        self.query = np.flatnonzero([row.split == "test" for row in self.table.rows])
        self.truth, self.tagged = self.present[self.query], self.pictures(self.query)
        self.generic = generic_photos(self.encoder.main)
        sample = sample_folder(collect(root / "query"), self.encoder, silent).pictures
        self.background = Background(sample, self.generic)
        self.folder = self.method.prepare(self.background)

    def pictures(self, rows: Indices) -> Pictures:
        return encode([self.table.rows[at].image for at in rows], self.encoder, "", silent)[0]

    def draw(self, shots: int, number: int) -> Indices:
        """Beyond five shots, the 5-shot draw is topped up from `pool/`, as far as that goes."""
        examples = read_labels(self.root / f"examples-{min(shots, 5)}shot-{number}.csv")
        chosen, random = [self.places[row.image] for row in examples.rows], np.random.default_rng(0)
        for column in self.present.T if shots > 5 else []:
            free = random.permutation(np.setdiff1d(np.flatnonzero(column), [*chosen, *self.query]))
            chosen += free[: max(shots - column[chosen].sum(), 0)].tolist()
        return np.array(chosen)

    def task(self, rows: Indices, present: Mask, names: Sequence[str] | None) -> Task:
        """As from a table of examples. No `names` stands for codes."""
        answers = np.where(present, Answer.YES, Answer.UNLISTED).astype(np.uint8)
        answers[~present.any(1)] = Answer.NO
        codes = [f"K{at}" for at in range(present.shape[1])]
        if not self.encoder.main.reads_text:
            return Task(self.pictures(rows), answers)
        read = read_names(Vocabulary(names or codes), self.encoder, silent)
        return Task(self.pictures(rows), answers, read)

    def boxed(self, task: Task, rows: Indices) -> Task:
        """As from a COCO file with one box, the largest, for each label of each example."""
        marks = [
            Mark(at, label, max(self.true_boxes(rows[at], label), key=_area))
            for at, label in np.argwhere(task.present).tolist()
        ]
        answers = np.where(task.present, Answer.YES, Answer.NO).astype(np.uint8)
        return replace(task, answers=answers, marks=marks)

    def true_boxes(self, row: int, label: int) -> list[tuple[float, float, float, float]]:
        return [box for name, box in self.table.rows[row].boxes if name == self.labels[label]]

    def run(self, task: Task) -> list[Outcome]:
        """With the shipped calibrator, and then with the one that never saw this set, if given."""
        ranking = UncalibratedFit.fit(task, self.folder)
        models = [ranking.calibrated(one) for one in self.calibrators]
        model = models[0] if self.every_tile else with_gate(models[0], task, self.folder)
        scores, boxes = model.uncalibrated(self.tagged)
        tiles = 1.0 if len(model.scorers[0].views) > 1 else None
        tiles = model.gate.chosen(self.tagged.features()).mean() if model.gate else tiles
        chances = [(one.calibration.probabilities(scores), one.cuts) for one in models]
        return [Outcome(p, p >= cuts, boxes, tiles) for p, cuts in chances]


def parser_of(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("sets", nargs="+", type=Path)
    parser.add_argument("--encoder")
    parser.add_argument("--left-out", type=Path, help="the work folder of calibrator.py")
    parser.add_argument("--every-tile", action="store_true", help="skip no tile")
    return parser


def print_rows(title: str, sets: Sequence[Path], rows: dict[str, dict[Path, Floats]]) -> None:
    """Each cell is a few figures. The last column is their mean over the sets that have them."""

    def text(cell: Floats | None) -> str:
        shown = [] if cell is None else [f"{one:.1f}" for one in cell if not np.isnan(one)]
        return " / ".join(shown) or "-"

    lines = [
        [name, *(text(cells.get(root)) for root in sets), text(np.mean([*cells.values()], 0))]
        for name, cells in rows.items()
    ]
    print_table([title, *(root.name for root in sets), "mean"], lines)
    print(flush=True)


def _area(box: tuple[float, float, float, float]) -> float:
    return (box[2] - box[0]) * (box[3] - box[1])
