"""Measure the situations that random draws of examples leave out. See `docs/accuracy.md`.

python benchmarks/situations.py DATA/coco DATA/aerial --left-out runs/calibrator
"""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
from accuracy import SURE_FROM
from workbench import Outcome, Workbench, parser_of, print_rows

from fewtag._common.arrays import Mask
from fewtag.core.task import Background, Task
from fewtag.regions.folder import PreparedFolder

ABSENT = [
    "volcano",
    "penguin",
    "x-ray",
    "jellyfish",
    "saxophone",
    "aurora",
    "igloo",
    "octopus",
    "harp",
    "submarine",
    "pyramid",
    "kangaroo",
]
ANSWERS = (1, 3, 10)
CONFIRMED_LABELS = 5


def run(bench: Workbench, task: Task, folder: PreparedFolder | None = None) -> list[Outcome]:
    """A whole fit for each calibrator, since which yeses count depends on it."""
    outcomes = []
    for calibrator in bench.calibrators:
        bench.method.calibrator = calibrator
        model = bench.method.fit(task, folder or bench.folder)
        scores = model.predict(bench.tagged).scores
        outcomes.append(Outcome(scores, scores >= model.cuts))
    return outcomes


def situations(bench: Workbench) -> Iterator[tuple[str, list[Outcome], Mask]]:
    """Each with its outcomes and its truth. A situation may come several times."""

    def by_name(names: list[str], folder=None) -> list[Outcome]:
        nothing = np.zeros((0, len(names)), bool)
        return run(bench, bench.task(bench.query[:0], nothing, names), folder)

    yield "names alone: F1", by_name(bench.labels), bench.truth
    alone = bench.method.prepare(Background(bench.tagged[:0], bench.generic))
    yield "names alone, with no folder: F1", by_name(bench.labels, alone), bench.truth
    nowhere = np.zeros((len(bench.query), len(ABSENT)), bool)
    yield "absent names: pictures tagged", by_name(ABSENT), nowhere
    commonest = np.argsort(-bench.truth.sum(0), kind="stable")[:CONFIRMED_LABELS]
    for label in commonest:
        truth, name = bench.truth[:, [label]], bench.labels[label]
        yield "one name: F1", (first := by_name([name])), truth
        ranking = np.argsort(-first[0].scores[:, 0])
        for count in ANSWERS:
            best = ranking[:count]
            outcomes = run(bench, bench.task(bench.query[best], truth[best], [name]))
            for outcome in outcomes:
                outcome.tags[best] = truth[best]
            yield f"and answers for its best {count}: F1", outcomes, truth


def main() -> None:
    arguments = parser_of(__doc__).parse_args()
    figures, sure = defaultdict(dict), defaultdict(dict)
    for root in arguments.sets:
        found, right = defaultdict(list), defaultdict(list)
        for row, outcomes, truth in situations(Workbench(root, arguments)):
            found[row].append(
                [
                    one.figures(truth)[1] if truth.any() else 100 * one.tags.any(1).mean()
                    for one in outcomes
                ]
            )
            confident = [one.scores >= SURE_FROM for one in outcomes]
            right[row].append([[truth[one].sum(), one.sum()] for one in confident])
        for row in found:
            figures[row][root] = np.mean(found[row], 0)
            sure[row][root] = np.sum(right[row], 0)
    print_rows("shipped / set left out" if arguments.left_out else "", arguments.sets, figures)
    print(f"Right tags of those scored {SURE_FROM} or more, over all sets:")
    for row, counts in sure.items():
        pairs = np.sum([*counts.values()], 0)
        print(f"{row.split(':')[0]}:", " / ".join(f"{good} of {count}" for good, count in pairs))


if __name__ == "__main__":
    main()
