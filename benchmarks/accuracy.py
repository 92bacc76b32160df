"""Measure tagging from fixed draws of examples, beside three peers. See `docs/accuracy.md`.

python benchmarks/accuracy.py DATA/coco DATA/aerial --left-out runs/calibrator
"""

import re
from collections import defaultdict
from collections.abc import Callable
from itertools import product

import numpy as np
from sklearn.linear_model import LogisticRegression
from workbench import Figures, Outcome, Workbench, parser_of, print_rows

from fewtag._common.arrays import Indices, Mask, unit

# The share of examples with several labels up to which a set counts as exclusive.
EXCLUSIVE_UP_TO = 0.1
Contestant = Callable[[Workbench, Indices, int], list[Outcome]]


def logistic_regression(bench: Workbench, rows: Indices, shots: int) -> list[Outcome]:
    examples = unit(bench.pictures(rows).features().whole)
    images = unit(bench.tagged.features().whole)
    scores = np.zeros(bench.truth.shape)
    for column, present in enumerate(bench.present[rows].T):
        if not present.all():
            model = LogisticRegression(C=10, class_weight="balanced", max_iter=1000)
            scores[:, column] = model.fit(examples, present).decision_function(images)
    return [Outcome(scores, scores >= 0)]


def multinomial_regression(bench: Workbench, rows: Indices, shots: int) -> list[Outcome]:
    """On centred vectors, and only for a set whose labels exclude each other."""
    if (bench.present.sum(1) > 1).mean() > EXCLUSIVE_UP_TO:
        return []
    examples = unit(bench.pictures(rows).features().whole)
    images = unit(bench.tagged.features().whole)
    example, label = bench.present[rows].nonzero()
    model = LogisticRegression(C=10, max_iter=1000)
    model.fit(unit(examples - images.mean(0))[example], label)
    return [Outcome(model.predict_proba(unit(images - images.mean(0))), None)]


def zero_shot(bench: Workbench, rows: Indices, shots: int) -> list[Outcome]:
    if not bench.encoder.main.reads_text:
        return []
    names = bench.names(bench.labels)
    return [Outcome(unit(bench.tagged.features().whole) @ names.vectors.T, None)]


def ours(naming: str, given: str = "") -> Contestant:
    def contestant(bench: Workbench, rows: Indices, shots: int) -> list[Outcome]:
        labels = bench.labels
        present = bench.present[rows]
        unreadable = naming != "codes" and not bench.encoder.main.reads_text
        if unreadable or (given == "boxes" and not (bench.root / "boxes.csv").exists()):
            return []
        if given == "partial":
            present = partly_written(present, shots)
            rows = rows[present.any(1)]
            present = present[present.any(1)]
        names = {"names": labels, "codes": None, "swapped": [*labels[1:], labels[0]]}[naming]
        task = bench.task(rows, present, names)
        return bench.run(bench.boxed(task, rows) if given == "boxes" else task)

    return contestant


def partly_written(present: Mask, shots: int) -> Mask:
    """Each label on only as many examples as there are shots, the least crowded ones."""
    written = present.copy()
    counts = np.zeros(present.shape[1])
    for row in written.sum(1).argsort(kind="stable"):
        written[row] &= counts < shots
        counts += written[row]
    return written


def centres_inside(bench: Workbench, outcome: Outcome) -> list[bool]:
    """For each right tag, whether the centre of its box lies in a true box."""
    hits = []
    for image, label in np.argwhere(outcome.tags & bench.truth):
        x, y = outcome.boxes[image, label].reshape(2, 2).mean(0)
        boxes = bench.true_boxes(bench.query[image], label)
        hits.append(any(x0 <= x <= x1 and y0 <= y <= y1 for x0, y0, x1, y1 in boxes))
    return hits


CONTESTANTS = {
    "logistic regression": logistic_regression,
    "multinomial regression": multinomial_regression,
    "zero-shot": zero_shot,
    "names": ours("names"),
    "codes": ours("codes"),
    "codes, boxes": ours("codes", "boxes"),
    "names, partial": ours("names", "partial"),
    "swapped names": ours("swapped"),
}


def main() -> None:
    parser = parser_of(__doc__)
    parser.add_argument("--draws", type=int, default=5)
    parser.add_argument("--shots", nargs="+", type=int, default=[1, 5])
    parser.add_argument("--rows", default="", help="a pattern for rows such as '5-shot, codes'")
    arguments = parser.parse_args()
    figures: Figures = defaultdict(dict)
    places: Figures = defaultdict(dict)
    for root in arguments.sets:
        bench = Workbench(root, arguments)
        for shots, name in product(arguments.shots, CONTESTANTS):
            row = f"{shots}-shot, {name}"
            if not re.search(arguments.rows, row):
                continue
            draws = [bench.draw(shots, number) for number in range(arguments.draws)]
            runs = [CONTESTANTS[name](bench, rows, shots) for rows in draws]
            if not all(runs):
                continue
            by_draw = [[outcome.figures(bench.truth) for outcome in run] for run in runs]
            shipped, *left_out = np.mean(by_draw, 0)
            figures[row][root] = np.array([*shipped, *(f1 for _, f1 in left_out)])
            if runs[0][0].boxes is not None and (root / "boxes.csv").exists():
                hits = np.concatenate([centres_inside(bench, run[0]) for run in runs])
                places[row][root] = 100 * hits.mean(keepdims=True)
    heading = "mAP / F1 / F1, set left out" if arguments.left_out else "mAP / F1"
    print_rows(heading, arguments.sets, figures)
    print_rows("box's centre in a true box", arguments.sets, places)


if __name__ == "__main__":
    main()
