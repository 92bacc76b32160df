"""Flawed parts caught and sound parts rejected, on a production line. See `docs/accuracy.md`.

    python benchmarks/production_line.py DATA/{magnets,solar}

A part is rejected if it gets any tag.
"""

from collections import defaultdict
from dataclasses import replace

import numpy as np
from sklearn.metrics import roc_auc_score
from workbench import Figures, Workbench, parser_of, print_rows

from fewtag.core.task import Task

SOUND_EXAMPLES = 20


def tasks(bench: Workbench, draw: int) -> dict[str, Task]:
    """Return a task for each kind of examples."""
    flawed = bench.draw(5, draw)
    sound_rows = bench.pool[~bench.present[bench.pool].any(1)]
    sound = np.random.default_rng(draw).choice(sound_rows, SOUND_EXAMPLES, replace=False)
    both = np.concatenate([flawed, sound])
    sound_alone = bench.task(sound, np.zeros((len(sound), 1), bool), ["K0"])
    return {
        "five of each flaw": bench.task(flawed, bench.present[flawed], bench.labels),
        "those, and 20 sound parts": bench.task(both, bench.present[both], bench.labels),
        "20 sound parts, --unusual": replace(sound_alone, unusual=0),
        "no example, --unusual": replace(bench.by_name(["K0"]), unusual=0),
    }


def main() -> None:
    parser = parser_of(__doc__)
    parser.add_argument("--draws", type=int, default=3)
    arguments = parser.parse_args()
    figures: Figures = defaultdict(dict)
    for root in arguments.sets:
        bench = Workbench(root, arguments)
        is_flawed = bench.truth.any(1)
        by_draw = defaultdict(list)
        for draw in range(arguments.draws):
            for row, task in tasks(bench, draw).items():
                outcome = bench.run(task)[0]
                rejected = outcome.tags.any(1)
                auroc = roc_auc_score(is_flawed, outcome.scores.max(1))
                by_draw[row].append(
                    [rejected[is_flawed].mean(), rejected[~is_flawed].mean(), auroc]
                )
        for row, cells in by_draw.items():
            figures[row][root] = 100 * np.mean(cells, 0)
    print_rows("caught / rejected / AUROC", arguments.sets, figures)


if __name__ == "__main__":
    main()
