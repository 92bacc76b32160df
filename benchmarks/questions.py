"""A simulated user answers the review's questions. `docs/review.md` holds the output.

    python benchmarks/questions.py DATA/coco DATA/aerial DATA/fashion --plot questions.png

The user starts from a 1-shot draw with codes for names, and answers from the truth about `pool/`.
A round has as many questions as there are labels. The queue shares them out; the other ways ask
one for each label. The answers so far then tag `query/`, as examples would.
"""

import argparse
from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from accuracy import Draw, figures, read_draw
from workbench import Workbench

from fewtag.cli.console import print_table
from fewtag.encoders.devices import choose_device
from fewtag.formats.registry import read_labels
from fewtag.labels.names import Vocabulary
from fewtag.labels.table import Answer
from fewtag.regions.lexicon import Lookup
from fewtag.regions.method import Regions
from fewtag.review.gallery import Gallery
from fewtag.review.questions import best_questions, turns
from fewtag.review.ranker import Ranker
from fewtag.tagging.fitting import answer_weights
from fewtag.tagging.model import open_model
from fewtag.training.plots import Panel, plot

MEASURED_AT = (0, 3, 6, 10)
STRATEGIES = ("the queue", "each label's questions", "top score", "random")


class Simulation:
    def __init__(self, bench: Workbench, method: Regions) -> None:
        self.bench, self.method, pool = (
            bench,
            method,
            sorted((bench.root / "pool").resolve().iterdir()),
        )
        self.gallery = Gallery(pool, [], bench.encoder)
        list(self.gallery.encode())
        self.ranker, self.table = (
            Ranker(method, self.gallery),
            read_labels(bench.root / "labels.csv"),
        )
        parts = self.gallery.features.blocks()
        self.words = torch.cat([bench.glossary.matches(bench.backdrop.see(one)) for one in parts])

    def curve(self, draw: Draw, strategy: str, random: np.random.Generator) -> list[float]:
        gallery, table = self.gallery, self.table.only_labels(draw.labels)
        truth = np.zeros((len(gallery), len(draw.labels)), bool)
        for row, present in zip(table.rows, table.present, strict=True):
            if row.image in gallery.numbers:
                truth[gallery.numbers[row.image]] = present
        answers = np.zeros(truth.shape, np.uint8)
        answers[[gallery.numbers[one] for one in draw.examples]] = np.where(
            draw.present, Answer.YES, Answer.UNLISTED
        )
        codes, curve = Vocabulary(f"K{at}" for at in range(len(draw.labels))), []
        for done in range(MEASURED_AT[-1] + 1):
            if done in MEASURED_AT:
                curve.append(self.measure(draw, answers))
            if done == MEASURED_AT[-1]:
                break
            chances = (
                random.random(truth.shape)
                if strategy == "random"
                else self.ranker.rank(codes, answers).chances
            )
            order = list(range(len(draw.labels)))
            if strategy == "the queue":
                order = turns(answers, (answers < Answer.NO).sum(0), len(order))
            for label, count in Counter(order).items():
                said, p = answers[:, label], chances[:, label]
                free = np.flatnonzero(said < Answer.NO)
                if strategy in ("top score", "random"):
                    asked = [free[p[free].argmax()]]
                else:
                    asked = best_questions(p, said, free, gallery.features.whole, count)
                said[asked] = np.where(truth[asked, label], Answer.YES, Answer.NO)
        return curve

    def measure(self, draw: Draw, answers: np.ndarray) -> float:
        bench, rows = self.bench, torch.from_numpy(np.flatnonzero(answers.any(1)))
        said, examples = torch.from_numpy(answers)[rows], self.gallery.features[rows]
        task = replace(
            bench.task(draw, False),
            examples=examples,
            present=said == Answer.YES,
            weights=answer_weights(said),
        )
        lookup = Lookup(self.method.lexicon, bench.glossary.usual, self.words[rows])
        lesson = self.method.learn(task, bench.backdrop, bench.backdrop.see(examples), lookup)
        scores = self.method.score_windows(lesson.state, bench.packed)
        return figures(draw, (scores.numpy(), None))[0]


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="+", type=Path)
    parser.add_argument("--draws", type=int, default=5)
    parser.add_argument("--plot", type=Path, required=True)
    arguments = parser.parse_args()
    model, encoder = open_model(None, None, None, choose_device())
    curves: dict[str, dict[str, np.ndarray]] = defaultdict(dict)
    for root in arguments.sets:
        bench, numbers = Workbench(root, model.method, encoder), range(arguments.draws)
        simulation = Simulation(bench, model.method)
        for strategy in STRATEGIES:
            each = [
                simulation.curve(read_draw(root, 1, one), strategy, np.random.default_rng(one))
                for one in numbers
            ]
            curves[root.name][strategy] = np.mean(each, 0)
        draws = [read_draw(root, 5, number) for number in numbers]
        five = [
            figures(one, (bench.fit(model.method, one, False).scores.numpy(), None))[0]
            for one in draws
        ]
        curves[root.name]["five examples per label"] = np.full(len(MEASURED_AT), np.mean(five))
    rows = list(next(iter(curves.values())))
    curves["mean"] = {row: np.mean([one[row] for one in curves.values()], 0) for row in rows}
    plot(
        arguments.plot,
        "questions per label",
        MEASURED_AT,
        [Panel(f"mAP, {name}", lines) for name, lines in curves.items()],
    )
    print_table(
        ["mAP", *curves],
        ([row, *(f"{one[row][-1]:.1f}" for one in curves.values())] for row in rows),
    )


if __name__ == "__main__":
    main()
