"""Fitting the default method many times on one set, with the work on its folder done once.

A set is a folder with `query/` (the pictures to tag), `pool/`, `labels.csv` (the truth), five draws
of examples for each number of shots, `examples-{1,5}shot-{0..4}.csv`, and perhaps `boxes.csv`.
"""

import argparse
from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
from sklearn.metrics import average_precision_score, f1_score

from fewtag._common.arrays import Floats, Indices, Mask
from fewtag._common.progress import silent
from fewtag.cli.console import print_table
from fewtag.core.task import Background, Mark, Names, Task
from fewtag.encoders.views import Pictures
from fewtag.formats.registry import read_labels
from fewtag.images.collection import collect
from fewtag.labels.names import Vocabulary
from fewtag.labels.results import Box
from fewtag.labels.table import Answer, LabelTable
from fewtag.regions.boxes import area
from fewtag.regions.folder import PreparedFolder
from fewtag.regions.method import CALIBRATOR
from fewtag.tagging.background import encode, sample_folder
from fewtag.tagging.model import open_model
from fewtag.tagging.naming import read_names

Figures = dict[str, dict[Path, Floats]]
"""A table's cells, by row and by set. A cell is a few numbers."""


def truth_of(root: Path) -> LabelTable:
    """Return the set's labels, with its boxes if it has any."""
    table = read_labels(root / "labels.csv")
    if not (root / "boxes.csv").exists():
        return table
    boxes = {row.image: row.boxes for row in read_labels(root / "boxes.csv").rows}
    return replace(table, rows=[replace(row, boxes=boxes.get(row.image, ())) for row in table.rows])


def mean_f1(truth: Mask, tags: Mask) -> float:
    """Return the mean over the labels, in percent. Both are (images, labels)."""
    pairs = zip(truth.T, tags.T, strict=True)
    return 100 * float(np.mean([f1_score(*pair, zero_division=0) for pair in pairs]))


@dataclass(frozen=True)
class Outcome:
    """scores, tags: (images, labels). boxes: (images, labels, 4)."""

    scores: Floats
    tags: Mask | None
    boxes: Floats | None = None

    def figures(self, truth: Mask) -> list[float]:
        """Return mAP and F1, in percent."""
        f1 = np.nan if self.tags is None else mean_f1(truth, self.tags)
        return [100 * average_precision_score(truth, self.scores), f1]


class Workbench:
    """Gives the scores and tags that `fewtag tag SET/query` does."""

    def __init__(self, root: Path, arguments: argparse.Namespace) -> None:
        self.root = root
        self.table = truth_of(root)
        model, self.encoder = open_model(
            None, None, arguments.encoder, "auto", count=False, fast=arguments.fast
        )
        self.method = model.method
        self.methods = [self.method]
        if arguments.left_out:
            with CALIBRATOR.open(arguments.left_out / f"without-{root.name}.safetensors") as stored:
                self.methods.append(copy(self.method))
                _, self.methods[-1].calibrator = stored
        self.labels = sorted(read_labels(root / "examples-5shot-0.csv").labels)
        self.present = self.table.only_labels(self.labels).present
        self.row_of = {row.image: number for number, row in enumerate(self.table.rows)}
        is_query = np.array([row.split == "test" for row in self.table.rows])
        self.query = np.flatnonzero(is_query)
        self.pool = np.flatnonzero(~is_query)
        self.truth = self.present[self.query]
        self.tagged = self.pictures(self.query)

    @cached_property
    def folder(self) -> PreparedFolder:
        """Return `query/` as the unlabelled folder."""
        sample = sample_folder(collect(self.root / "query"), self.encoder, silent)
        return self.prepare(sample.pictures)

    def prepare(self, folder: Pictures) -> PreparedFolder:
        """Return any pictures as the unlabelled folder."""
        return self.method.prepare(Background.of(folder, self.encoder.main))

    def pictures(self, rows: Indices) -> Pictures:
        """Return the pictures of some rows of the truth."""
        return encode([self.table.rows[row].image for row in rows], self.encoder, "", silent)[0]

    def draw(self, shots: int, number: int) -> Indices:
        """Return a fixed draw. Beyond five shots it is topped up from `pool/`, as far as it can."""
        examples = read_labels(self.root / f"examples-{min(shots, 5)}shot-{number}.csv")
        chosen = [self.row_of[row.image] for row in examples.rows]
        random = np.random.default_rng(number)
        for shows in self.present.T if shots > 5 else []:
            free = random.permutation(np.setdiff1d(self.pool[shows[self.pool]], chosen))
            chosen += free[: max(shots - shows[chosen].sum(), 0)].tolist()
        return np.array(chosen)

    def names(self, texts: Sequence[str] | None) -> Names | None:
        """Return the names as the encoder reads them. No `texts` stands for codes."""
        if not self.encoder.main.reads_text:
            return None
        codes = [f"K{number}" for number in range(len(self.labels))]
        return read_names(Vocabulary(texts or codes), self.encoder, silent)

    def task(self, rows: Indices, present: Mask, texts: Sequence[str] | None) -> Task:
        """Return the task that a table of examples gives."""
        answers = np.where(present, Answer.YES, Answer.UNLISTED).astype(np.uint8)
        answers[~present.any(1)] = Answer.NO
        return Task(self.pictures(rows), answers, self.names(texts))

    def by_name(self, texts: Sequence[str]) -> Task:
        """Return a task with no examples."""
        return self.task(self.query[:0], np.zeros((0, len(texts)), bool), texts)

    def boxed(self, task: Task, rows: Indices) -> Task:
        """Return the task with one box, the largest, for each label of each example."""
        marks = []
        for example, label in np.argwhere(task.present).tolist():
            boxes = self.true_boxes(rows[example], label)
            marks.append(Mark(example, label, boxes[area(np.array(boxes)).argmax()]))
        answers = np.where(task.present, Answer.YES, Answer.NO).astype(np.uint8)
        return replace(task, answers=answers, marks=marks)

    def true_boxes(self, row: int, label: int) -> list[Box]:
        """Return the publishers' boxes of one label in one picture."""
        return [box for name, box in self.table.rows[row].boxes if name == self.labels[label]]

    def run(
        self, task: Task, folder: PreparedFolder | None = None, tagged: Pictures | None = None
    ) -> list[Outcome]:
        """Return the outcome with the shipped calibrator, then with one that never saw the set."""
        outcomes = []
        for method in self.methods:
            model = method.fit(task, folder or self.folder)
            prediction = model.predict(self.tagged if tagged is None else tagged)
            tags = prediction.scores >= model.cuts
            outcomes.append(Outcome(prediction.scores, tags, prediction.boxes))
        return outcomes


def parser_of(description: str | None) -> argparse.ArgumentParser:
    """Return a parser with the options that `Workbench` reads."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("sets", nargs="+", type=Path)
    parser.add_argument("--encoder")
    parser.add_argument("--fast", action="store_true")
    parser.add_argument("--left-out", type=Path, help="the work folder of calibrator.py")
    return parser


def print_rows(title: str, sets: Sequence[Path], rows: Figures) -> None:
    """Print a table with a column for each set, and one for the mean of those that have a cell."""

    def text(cell: Floats | None) -> str:
        numbers = [] if cell is None else [number for number in cell if not np.isnan(number)]
        return " / ".join(f"{number:.1f}" for number in numbers) or "-"

    lines = []
    for name, cells in rows.items():
        mean = np.mean(list(cells.values()), 0)
        lines.append([name, *(text(cells.get(root)) for root in sets), text(mean)])
    if lines:
        print_table([title, *(root.name for root in sets), "mean"], lines)
        print(flush=True)
