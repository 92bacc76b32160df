"""Measure tagging on labelled sets, beside two peers. `docs/accuracy.md` holds the output.

    python benchmarks/accuracy.py DATA/coco DATA/aerial DATA/fashion

A set is a folder with `query/` (the images to tag), `labels.csv` (their truth) and five draws of
examples for each number of shots, `examples-{1,5}shot-{0..4}.csv`.
"""

import argparse
import csv
import re
import tempfile
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import compress, product
from pathlib import Path

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, f1_score
from torch.nn.functional import normalize

from fewtag import Tagger
from fewtag.cli.console import print_table
from fewtag.encoders.devices import choose_device
from fewtag.formats.registry import read_labels
from fewtag.labels.table import LabelTable
from fewtag.tagging.model import open_model

Answers = tuple[np.ndarray, np.ndarray | None]
"""Scores and, if there are any, tags: each (images, labels)."""


@dataclass
class Draw:
    """Examples (examples, labels) and the truth (images, labels) about the images to tag."""

    labels: list[str]
    shots: int
    examples: list[Path]
    present: np.ndarray
    images: list[Path]
    truth: np.ndarray


def read_draw(root: Path, shots: int, number: int) -> Draw:
    examples = read_labels(root / f"examples-{shots}shot-{number}.csv")
    labels = sorted(examples.labels)
    truth = read_labels(root / "labels.csv").only_labels(labels)
    truth = truth.select(
        [at for at, row in enumerate(truth.rows) if row.image.parent.name == "query"]
    )
    present = examples.only_labels(labels).present
    return Draw(labels, shots, paths(examples), present, paths(truth), truth.present)


def topped_up(draw: Draw, root: Path, shots: int) -> Draw:
    """`draw` with more examples from `pool/`, up to `shots` of each label where it has them."""
    pool = read_labels(root / "labels.csv").only_labels(draw.labels)
    images, present, random = paths(pool), pool.present, np.random.default_rng(0)
    chosen = [images.index(example) for example in draw.examples]
    for column in present.T:
        order = random.permutation(np.flatnonzero(column))
        free = [at for at in order if images[at].parent.name == "pool" and at not in chosen]
        chosen += free[: max(shots - column[chosen].sum(), 0)]
    return replace(
        draw, shots=shots, examples=[images[at] for at in chosen], present=present[chosen]
    )


def paths(table: LabelTable) -> list[Path]:
    return [row.image for row in table.rows]


def partly_written(draw: Draw) -> np.ndarray:
    """Each label on only as many examples as there are shots, the least crowded ones."""
    written, counts = draw.present.copy(), np.zeros(len(draw.labels))
    for row in written.sum(1).argsort(kind="stable"):
        written[row] &= counts < draw.shots
        counts += written[row]
    return written


class Contestants:
    def __init__(self, options: dict[str, str | None]) -> None:
        self.options = options
        _, self.encoder = open_model(options["model"], None, options["encoder"], choose_device())

    def fewtag(
        self,
        draw: Draw,
        coded: bool,
        folder: Sequence[Path] | None,
        images: Sequence[Path],
        present: np.ndarray | None = None,
    ) -> Answers:
        names = [f"K{at:04}" for at in range(len(draw.labels))] if coded else draw.labels
        present = draw.present if present is None else present
        cells = [";".join(compress(names, row)) for row in present]
        with tempfile.TemporaryDirectory() as scratch:
            with (table := Path(scratch, "examples.csv")).open("w", newline="") as file:
                rows = [row for row in zip(draw.examples, cells, strict=True) if row[1]]
                csv.writer(file).writerows([("image", "labels"), *rows])
            results = list(Tagger.fit(table, folder, **self.options).tag(images))
        scores = [[result.scores[name] for name in names] for result in results]
        return np.array(scores), np.array(
            [[name in one.labels for name in names] for one in results]
        )

    def logistic_regression(self, draw: Draw) -> Answers:
        examples, images = self._vectors(draw.examples), self._vectors(draw.images)
        scores = np.zeros(draw.truth.shape)
        for column, present in enumerate(draw.present.T):
            if not present.all():
                model = LogisticRegression(C=10, class_weight="balanced", max_iter=1000)
                scores[:, column] = model.fit(examples, present).decision_function(images)
        return scores, scores >= 0

    def zero_shot(self, draw: Draw) -> Answers:
        texts = self.encoder.texts([f"a photo of a {label}." for label in draw.labels])
        return self._vectors(draw.images) @ normalize(texts).numpy().T, None

    def _vectors(self, images: Sequence[Path]) -> np.ndarray:
        blocks = self.encoder.blocks(images)
        return normalize(torch.cat([block.features.whole for block in blocks])).numpy()


def figures(draw: Draw, answers: Answers) -> tuple[float, float]:
    scores, tags = answers
    f1 = np.nan if tags is None else f1_score(draw.truth, tags, average="macro", zero_division=0)
    return 100 * average_precision_score(draw.truth, scores), 100 * f1


def any_draw(root: Path, shots: int, number: int) -> Draw:
    """Beyond five, each draw holds the one before it."""
    if shots <= 5:
        return read_draw(root, shots, number)
    return topped_up(any_draw(root, 25 if shots > 25 else 5, number), root, shots)


def accuracy(
    sets: list[Path], draws: int, all_shots: list[int], rows: dict[str, Callable[[Draw], Answers]]
) -> None:
    lines = []
    for shots, (name, answer) in product(all_shots, rows.items()):
        cells = []
        for root in sets:
            each = (any_draw(root, shots, number) for number in range(draws))
            cells.append(np.mean([figures(draw, answer(draw)) for draw in each], 0))
        texts = [
            f"{ap:.1f} / {f1:.1f}".removesuffix(" / nan") for ap, f1 in (*cells, np.mean(cells, 0))
        ]
        lines.append([f"{shots}-shot, {name}", *texts])
    print_table(["mAP / F1", *(root.name for root in sets), "mean"], lines)


def robustness(
    sets: list[Path], contestants: Contestants, draws: int, namings: dict[str, bool]
) -> None:
    """Changes against the mixed folder at 5-shot, averaged over labels, draws and sets."""
    lines = []
    for naming, coded in namings.items():
        cells: dict[str, list[float]] = {}
        for root in sets:
            total: Counter[str] = Counter()
            for number in range(draws):
                total.update(changes(read_draw(root, 5, number), contestants, coded))
            for name in total:
                cells.setdefault(name, []).append(100 * total[name] / draws)
        for name, values in cells.items():
            texts = [f"{value:+.1f}" for value in (*values, np.mean(values))]
            lines.append([f"{naming}: {name}", *texts])
    print_table(["change in points", *(root.name for root in sets), "mean"], lines)


def changes(draw: Draw, contestants: Contestants, coded: bool) -> dict[str, float]:
    mixed = contestants.fewtag(draw, coded, draw.images, draw.images)

    def change_of_tag_rate(kept: np.ndarray) -> float:
        """Each label is fitted and tagged on its own part `kept` (images, labels) of the folder."""
        differences = []
        for column, rows in enumerate(kept.T):
            part = list(compress(draw.images, rows))
            _, tags = contestants.fewtag(draw, coded, part, part)
            differences.append(tags[:, column].mean() - mixed[1][rows, column].mean())
        return float(np.mean(differences))

    alone = contestants.fewtag(draw, coded, None, draw.images)
    return {
        "false-positive rate, label absent": change_of_tag_rate(~draw.truth),
        "recall, label everywhere": change_of_tag_rate(draw.truth),
        "F1, fitted with no folder": (figures(draw, alone)[1] - figures(draw, mixed)[1]) / 100,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="+", type=Path)
    parser.add_argument("--draws", type=int, default=5)
    parser.add_argument("--shots", nargs="+", type=int, choices=[1, 5, 25, 100], default=[1, 5])
    parser.add_argument("--robustness-draws", type=int, default=1)
    parser.add_argument("--rows", default="", help="a pattern for the rows to measure")
    for option in ("--encoder", "--method", "--model"):
        parser.add_argument(option)
    arguments = parser.parse_args()
    contestants = Contestants({key: vars(arguments)[key] for key in ("encoder", "method", "model")})

    def ours(coded: bool, partial: bool = False) -> Callable[[Draw], Answers]:
        return lambda draw: contestants.fewtag(
            draw, coded, draw.images, draw.images, partly_written(draw) if partial else None
        )

    rows = {"logistic regression": contestants.logistic_regression}
    namings = {"codes": True}
    if contestants.encoder.encoder.reads_text and not (arguments.method or arguments.model):
        rows["zero-shot"] = contestants.zero_shot
        namings = {"real names": False} | namings
    rows |= {f"fewtag, {name}": ours(coded) for name, coded in namings.items()}
    rows |= {f"fewtag, {name}, partial": ours(coded, True) for name, coded in namings.items()}
    if "real names" in namings:
        rows["fewtag, swapped names"] = lambda draw: ours(False)(
            replace(draw, labels=[*draw.labels[1:], draw.labels[0]])
        )
    rows = {name: rows[name] for name in rows if re.search(arguments.rows, name)}
    namings = {name: namings[name] for name in namings if re.search(arguments.rows, name)}
    if arguments.draws:
        accuracy(arguments.sets, arguments.draws, arguments.shots, rows)
    if arguments.robustness_draws:
        print()
        robustness(arguments.sets, contestants, arguments.robustness_draws, namings)


if __name__ == "__main__":
    main()
