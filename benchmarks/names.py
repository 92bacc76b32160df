"""Tagging by names alone, whatever their share of the folder. See `docs/accuracy.md`.

    python benchmarks/names.py DATA/{coco,aerial,fashion} --left-out runs/calibrator

The shares and the operations are measured on the first set.
"""

from collections import defaultdict
from itertools import pairwise

import numpy as np
from workbench import Figures, Workbench, mean_f1, parser_of, print_rows

from fewtag.cli.console import print_table

ABSENT = "volcano,penguin,x-ray,jellyfish,saxophone,aurora,igloo,octopus,harp,submarine,pyramid"
ABSENT_NAMES = [*ABSENT.split(","), "kangaroo"]
SHARES = (0, 5, 30, 70, 100)
FOLDER = 100
COMMON_LABELS = 12


def without_examples(bench: Workbench) -> dict[str, list[float]]:
    """Return figures by row, each with the shipped calibrator and perhaps with the set left out."""
    task = bench.by_name(bench.labels)
    no_folder = bench.prepare(bench.tagged[:0])
    absent = bench.run(bench.by_name(ABSENT_NAMES))
    return {
        "names alone: F1": [mean_f1(bench.truth, run.tags) for run in bench.run(task)],
        "with no folder: F1": [
            mean_f1(bench.truth, run.tags) for run in bench.run(task, no_folder)
        ],
        "absent names: pictures tagged": [100 * run.tags.any(1).mean() for run in absent],
    }


def commonest(bench: Workbench) -> tuple[list[str], np.ndarray]:
    """Return the set's commonest labels, drawn or not, and their truth (query images, labels)."""
    present = bench.table.present[bench.query]
    columns = np.argsort(-present.sum(0), kind="stable")[:COMMON_LABELS]
    return [bench.table.labels[column] for column in columns], present[:, columns]


def print_shares(bench: Workbench) -> None:
    """Print how one name fares beside two absent ones, in folders that it fills to some share."""
    random = np.random.default_rng(0)
    names, truth = commonest(bench)
    lines = []
    for share in SHARES:
        counts = np.zeros(5)
        for name, shows in zip(names, truth.T, strict=True):
            positives = random.permutation(np.flatnonzero(shows))[: share * FOLDER // 100]
            negatives = random.permutation(np.flatnonzero(~shows))[: FOLDER - share * FOLDER // 100]
            rows = random.permutation(np.concatenate([positives, negatives]))
            pictures = bench.tagged[rows]
            task = bench.by_name([name, *random.choice(ABSENT_NAMES, 2, replace=False)])
            tags = bench.run(task, bench.prepare(pictures), pictures)[0].tags
            right = (tags[:, 0] & shows[rows]).sum()
            counts += [right, len(positives), tags[:, 0].sum(), tags[:, 1:].any(1).sum(), len(rows)]
        right, shown, tagged, invented, total = counts
        recall = f"{100 * right / shown:.1f}" if shown else "-"
        wrong = f"{100 * (tagged - right) / (total - shown):.1f}" if total > shown else "-"
        lines.append([f"{share}%", recall, wrong, f"{100 * invented / total:.1f}"])
    print_table(["share", "recall", "other pictures tagged", "with an absent name"], lines)


def print_operations(bench: Workbench) -> None:
    """Print the F1 of a name that is an operation, and of that operation on its parts' tags."""
    names, truth = commonest(bench)
    forms = {
        "no {0}": lambda first, second: ~first,
        "{0} or {1}": np.logical_or,
        "{0} and {1}": np.logical_and,
    }
    figures = defaultdict(list)
    for columns in pairwise(range(len(names))):
        pair = [names[column] for column in columns]
        of_parts = bench.run(bench.by_name(pair))[0].tags
        for form, operate in forms.items():
            wanted = operate(*truth[:, columns].T)[:, None]
            if wanted.any():
                by_name = bench.run(bench.by_name([form.format(*pair)]))[0].tags
                by_hand = operate(*of_parts.T)[:, None]
                figures[form].append([mean_f1(wanted, by_name), mean_f1(wanted, by_hand)])
    lines = []
    for form, pairs in figures.items():
        lines.append([form.format("A", "B"), *(f"{f1:.1f}" for f1 in np.mean(pairs, 0))])
    print_table(["F1", "as one name", "from the tags of A and B"], lines)


def main() -> None:
    arguments = parser_of(__doc__).parse_args()
    figures: Figures = defaultdict(dict)
    for root in arguments.sets:
        for row, cell in without_examples(Workbench(root, arguments)).items():
            figures[row][root] = np.array(cell)
    print_rows("shipped / set left out" if arguments.left_out else "", arguments.sets, figures)
    arguments.left_out = None
    bench = Workbench(arguments.sets[0], arguments)
    print_shares(bench)
    print_operations(bench)


if __name__ == "__main__":
    main()
