"""What each part of the default method adds. See `docs/contributing/method.md`.

    python benchmarks/ablation.py DATA/*/ --draws 2

A part is switched off, and nothing is trained again. Tiles and the patch encoder are off
throughout. A cell is what the part adds to mAP and to F1, as the mean over the sets.
"""

from collections import defaultdict
from dataclasses import replace
from itertools import product
from unittest.mock import patch

import numpy as np
from workbench import Outcome, Workbench, parser_of

from fewtag._common.memo import Memo
from fewtag.cli.console import print_table
from fewtag.core.task import Task
from fewtag.core.thresholds import calibrate_by_rule
from fewtag.regions.ranking import fit_ranking
from fewtag.regions.settings import Settings

CELLS = list(product(("names", "codes"), (1, 5)))
PLAIN = Settings(alike_from=2.0)
SWITCHES = {
    "label competition": replace(PLAIN, competition=0.0),
    "pseudo-labels": replace(PLAIN, pseudo_label_weight=0.0),
    "softmax regression": replace(PLAIN, most_shared_examples=1e-9, softmax_coverage=(2.0, 3.0)),
}


def figures(bench: Workbench, task: Task, settings: Settings) -> np.ndarray:
    """Return mAP and F1 with these settings."""
    folder = bench.folder
    # No switch changes the work on the folder, so that is kept, and only the fit is forgotten.
    vars(folder.settings).update(vars(settings))
    folder.last_volunteered_fit.clear()
    return np.array(bench.run(task)[0].figures(bench.truth))


def without_concepts(bench: Workbench, task: Task) -> np.ndarray:
    """Return mAP and F1 if no word joins a probe. The calibrator still has the bank."""
    usual = bench.folder.usual(task)
    no_word = np.zeros((1, usual.bags.whole.shape[1]), np.float32)
    with (
        patch.object(usual.concepts, "posterior_mean", lambda _, shots: shots * no_word),
        patch.object(usual, "last_probes", Memo(0)),
    ):
        return figures(bench, task, PLAIN)


def by_fixed_rule(bench: Workbench, task: Task) -> np.ndarray:
    """Return mAP and F1 if the rule of the papers' methods sets the cuts."""
    ranking = fit_ranking(task, bench.folder)
    model = bench.method.fit(task, bench.folder)
    model = replace(model, calibration=calibrate_by_rule(ranking.evidence))
    scores = model.predict(bench.tagged).scores
    return np.array(Outcome(scores, scores >= model.cuts).figures(bench.truth))


def main() -> None:
    parser = parser_of(__doc__)
    parser.add_argument("--draws", type=int, default=2)
    arguments = parser.parse_args()
    gains = defaultdict(lambda: defaultdict(list))
    for root in arguments.sets:
        bench = Workbench(root, arguments)
        for (naming, shots), number in product(CELLS, range(arguments.draws)):
            rows = bench.draw(shots, number)
            names = bench.labels if naming == "names" else None
            task = replace(bench.task(rows, bench.present[rows], names), detail=1)
            whole = figures(bench, task, PLAIN)
            without = {"the calibrator, over a fixed rule": by_fixed_rule(bench, task)}
            for part, settings in SWITCHES.items():
                without[part] = figures(bench, task, settings)
            without["the concept posterior"] = without_concepts(bench, task)
            for part, reduced in without.items():
                gains[part][naming, shots].append(whole - reduced)

    lines = []
    for part, cells in gains.items():
        means = [np.mean(cells[cell], 0) for cell in CELLS]
        lines.append([part, *(f"{ap:+.1f} / {f1:+.1f}" for ap, f1 in means)])
    print_table(
        ["gain in mAP / F1", *(f"{naming}, {shots}-shot" for naming, shots in CELLS)], lines
    )


if __name__ == "__main__":
    main()
