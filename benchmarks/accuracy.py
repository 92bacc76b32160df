"""Measure tagging from fixed draws of examples, beside three peers. See `docs/accuracy.md`.

python benchmarks/accuracy.py DATA/coco DATA/aerial --left-out runs/calibrator
"""

import re
from collections import defaultdict
from collections.abc import Callable
from itertools import product

import numpy as np
from sklearn.linear_model import LogisticRegression
from workbench import Outcome, Workbench, parser_of, print_rows

from fewtag._common.arrays import Indices, Mask, unit

SURE_FROM = 0.9
# The share of examples with several labels up to which a set counts as exclusive.
EXCLUSIVE_UP_TO = 0.1
Contestant = Callable[[Workbench, Indices, int], list[Outcome]]


def logistic_regression(bench: Workbench, rows: Indices, shots: int) -> list[Outcome]:
    examples, images = (unit(one.features().whole) for one in (bench.pictures(rows), bench.tagged))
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
    examples, images = (unit(one.features().whole) for one in (bench.pictures(rows), bench.tagged))
    example, label = bench.present[rows].nonzero()
    model = LogisticRegression(C=10, max_iter=1000)
    model.fit(unit(examples - images.mean(0))[example], label)
    return [Outcome(model.predict_proba(unit(images - images.mean(0))), None)]


def zero_shot(bench: Workbench, rows: Indices, shots: int) -> list[Outcome]:
    if not bench.encoder.main.reads_text:
        return []
    names = bench.task(rows[:0], bench.present[:0], bench.labels).names
    return [Outcome(unit(bench.tagged.features().whole) @ names.vectors.T, None)]


def ours(naming: str, given: str = "") -> Contestant:
    def contestant(bench: Workbench, rows: Indices, shots: int) -> list[Outcome]:
        labels, present = bench.labels, bench.present[rows]
        unreadable = naming != "codes" and not bench.encoder.main.reads_text
        if unreadable or (given == "boxes" and not (bench.root / "boxes.csv").exists()):
            return []
        if given == "partial":
            present = partly_written(present, shots)
            rows, present = rows[present.any(1)], present[present.any(1)]
        names = {"names": labels, "codes": None, "swapped": [*labels[1:], labels[0]]}[naming]
        task = bench.task(rows, present, names)
        return bench.run(bench.boxed(task, rows) if given == "boxes" else task)

    return contestant


def partly_written(present: Mask, shots: int) -> Mask:
    """Each label on only as many examples as there are shots, the least crowded ones."""
    written, counts = present.copy(), np.zeros(present.shape[1])
    for row in written.sum(1).argsort(kind="stable"):
        written[row] &= counts < shots
        counts += written[row]
    return written


def centres_inside(bench: Workbench, outcome: Outcome) -> list[bool]:
    """For each right tag, whether the centre of its box lies in a true box."""
    found = []
    for image, label in np.argwhere(outcome.tags & bench.truth):
        x, y = outcome.boxes[image, label].reshape(2, 2).mean(0)
        boxes = bench.true_boxes(bench.query[image], label)
        found.append(any(x0 <= x <= x1 and y0 <= y <= y1 for x0, y0, x1, y1 in boxes))
    return found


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
    figures, sure, places, tiles = (defaultdict(dict) for _ in range(4))
    for root in arguments.sets:
        bench = Workbench(root, arguments)
        for shots, name in product(arguments.shots, CONTESTANTS):
            if not re.search(arguments.rows, row := f"{shots}-shot, {name}"):
                continue
            draws = (bench.draw(shots, number) for number in range(arguments.draws))
            if not all(runs := [CONTESTANTS[name](bench, rows, shots) for rows in draws]):
                continue
            each = np.mean([[one.figures(bench.truth) for one in run] for run in runs], 0)
            figures[row][root] = np.concatenate([each[0], each[1:, 1]])
            if runs[0][0].boxes is None:
                continue
            if shares := [run[0].tiles for run in runs if run[0].tiles]:
                tiles[row][root] = 100 * np.array([np.mean(shares), min(shares), max(shares)])
            right = [
                np.concatenate([bench.truth[one.scores >= SURE_FROM] for one in outcomes])
                for outcomes in zip(*runs, strict=True)
            ]
            if all(map(len, right)):
                sure[row][root] = 100 * np.array([one.mean() for one in right])
            if (root / "boxes.csv").exists():
                hits = [hit for run in runs for hit in centres_inside(bench, run[0])]
                places[row][root] = 100 * np.mean(hits, keepdims=True)
    left_out = " / F1, set left out" if arguments.left_out else ""
    print_rows(f"mAP / F1{left_out}", arguments.sets, figures)
    print_rows(f"right at a score of {SURE_FROM} or more", arguments.sets, sure)
    print_rows("box's centre in a true box", arguments.sets, places)
    print_rows("tiles encoded: mean / least / most", arguments.sets, tiles)


if __name__ == "__main__":
    main()
