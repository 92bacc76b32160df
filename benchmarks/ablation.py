"""What each part of the default method adds. `docs/method.md` holds the output.

    python benchmarks/ablation.py DATA/coco DATA/aerial --draws 3

A part is switched off by its settings, and nothing is trained again. A cell is the change in mAP:
the mean over the sets on which the part acts, with a 95% interval over their draws.
"""

from collections import defaultdict
from dataclasses import replace
from itertools import product

import numpy as np
from scipy.stats import t as student
from workbench import Workbench, parser_of

from fewtag.cli.console import print_table
from fewtag.regions.settings import Settings

CELLS = [("names", 1), ("names", 5), ("codes", 1), ("codes", 5)]
SWITCHES = {
    "tiles": {"smallest_to_tile": 10**9},
    "the patch encoder": {"patch_prior": 0.0},
    "softmax regression": {"softmax_prior": 0.0},
    "the concept posterior": {"concept_weight": 0.0},
    "the examples' own windows": {"visual_weight": 0.0, "visual_weight_beside_name": 0.0},
    "label competition": {"competition": 0.0},
    "learning from the folder": {"pseudo_label_weight": 0.0, "self_training_weight": 0.0},
    "the whole-image correction": {"correction_penalty": 1e6},
}
# The other parts are measured without these two, which would multiply the time.
COSTLY = ("tiles", "the patch encoder")


def gains(bench: Workbench, draws: int) -> dict[tuple[str, str], list[float]]:
    """By part and cell, for each draw."""
    found = defaultdict(list)

    def mean_ap(task, *without: str) -> float:
        changes = {key: one for part in without for key, one in SWITCHES[part].items()}
        # No switch changes the work on the folder, so that is done once.
        vars(bench.folder.settings).update(vars(Settings(**changes)))
        return bench.run(task)[0].figures(bench.truth)[0]

    for (naming, shots), number in product(CELLS, range(draws)):
        rows, cell = bench.draw(shots, number), f"{naming}, {shots}-shot"
        task = bench.task(rows, bench.present[rows], bench.labels if naming == "names" else None)
        plain, full = mean_ap(task, *COSTLY), mean_ap(task)
        for part in SWITCHES:
            if part not in COSTLY:
                found[part, cell].append(plain - mean_ap(task, *COSTLY, part))
            elif full != plain:
                found[part, cell].append(full - mean_ap(task, part))
        if naming == "codes" and (bench.root / "boxes.csv").exists():
            boxed = bench.boxed(task, rows)
            found["boxes", cell].append(mean_ap(boxed) - mean_ap(replace(boxed, marks=())))
    return found


def main() -> None:
    parser = parser_of(__doc__)
    parser.add_argument("--draws", type=int, default=3)
    arguments = parser.parse_args()
    table, acts_on = defaultdict(lambda: defaultdict(list)), defaultdict(dict)
    for root in arguments.sets:
        for (part, cell), each in gains(Workbench(root, arguments), arguments.draws).items():
            if np.abs(each).max() > 1e-6:
                table[part][cell].append(np.pad(each, (0, arguments.draws - len(each))))
                acts_on[part][root.name] = None

    def text(by_set: list[np.ndarray]) -> str:
        if not by_set:
            return "-"
        error = np.sqrt(np.var(by_set, 1, ddof=1).sum() / arguments.draws) / len(by_set)
        freedom = len(by_set) * (arguments.draws - 1)
        return f"{np.mean(by_set):+.1f} ± {student.ppf(0.975, freedom) * error:.1f}"

    cells = [f"{naming}, {shots}-shot" for naming, shots in CELLS]
    lines = [
        [part, ", ".join(acts_on[part]), *(text(table[part][cell]) for cell in cells)]
        for part in table
    ]
    print_table(["gain in mAP", "acts on", *cells], lines)


if __name__ == "__main__":
    main()
