"""What each part of the default method adds. `docs/method.md` holds the output.

    python benchmarks/ablation.py DATA/coco DATA/aerial DATA/fashion

A part is switched off in the shipped weights, which are not trained again.
"""

import argparse
import copy
from collections import defaultdict
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import torch
from accuracy import figures, read_draw
from torch import Tensor
from torch.nn.functional import normalize
from workbench import Workbench

from fewtag.cli.console import print_table
from fewtag.core import thresholds
from fewtag.core.method import Task
from fewtag.encoders.devices import choose_device
from fewtag.papers.count import top_labels
from fewtag.papers.methods.set_operations import analytic
from fewtag.regions.lexicon import Lexicon
from fewtag.regions.method import Regions
from fewtag.regions.mixer import Mixer
from fewtag.tagging.model import open_model
from fewtag.tagging.registry import METHODS

SWITCHES = {
    "without the examples' own regions": {"regions": 1e-6, "regions_beside_name": 1e-6},
    "without rivalry": {"rivalry": 1e-6},
    "without learning from the folder": {"harvest": 1e-6, "self_training": 1e-6},
    "without the whole-image correction": {"whole_penalty": 1e6},
}
ADDED_SHARE = 0.2
PERFECT_COUNT = "with a perfect label count as decision"
CELLS = [*product(("names", "codes"), (1, 5)), ("swapped", 5)]


def variants(method: Regions) -> dict[str, Regions]:
    made = {
        name: copy.deepcopy(method)
        for name in ("without the lexicon", *SWITCHES, "with an untrained mixer")
    }
    made["without the lexicon"].lexicon = Lexicon(0, method.space.dim)
    made["with an untrained mixer"].mixer = Mixer()
    for name, settings in SWITCHES.items():
        for key, value in settings.items():
            made[name].mixer.logs[key].fill_(np.log(value))
    return {"the default": method} | made


def by_set_operations(task: Task, images: Tensor) -> Tensor:
    """(images, labels): nearness to what pairs of positives share and the negatives lack."""
    usual = normalize(task.background.whole).mean(0)
    examples, directions = normalize(task.examples.whole) - usual, []
    for present in task.present.T:
        shared = analytic("intersection", examples[present, None], examples[present]).mean((0, 1))
        directions.append(analytic("subtraction", shared, examples[~present].mean(0)))
    return (normalize(images) - usual) @ torch.stack(directions).T


def standard(scores: Tensor) -> Tensor:
    return (scores - scores.mean(0)) / scores.std(0).clamp_min(1e-9)


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="+", type=Path)
    parser.add_argument("--draws", type=int, default=5)
    arguments = parser.parse_args()
    model, encoder = open_model(None, None, None, choose_device())
    methods, found = variants(model.method), defaultdict(lambda: defaultdict(list))
    for root in arguments.sets:
        bench = Workbench(root, model.method, encoder)
        for shots, number in product((1, 5), range(arguments.draws)):
            draw = read_draw(root, shots, number)
            task = bench.task(draw, named=False)
            added = {
                "plus LaSO's intersection and subtraction": by_set_operations(
                    task, bench.images.whole
                )
            }
            for name in ("protonet", "relation", "propagation"):
                other = METHODS[name](model.method.space)
                other.start_from(task.background.whole)
                added[f"plus the paper's {name}"] = other.score_all(other.fit(task), bench.images)
            swapped = replace(draw, labels=[*draw.labels[1:], draw.labels[0]])
            namings = [naming for naming, count in CELLS if count == shots]
            for naming, (name, method) in product(namings, methods.items()):
                fitted = bench.fit(
                    method, swapped if naming == "swapped" else draw, naming != "codes"
                )
                rules = {name: method.calibrate(fitted.state, fitted.evidence)}
                if method is model.method:
                    rules["with the fixed rule as decision"] = thresholds.calibrate(fitted.evidence)
                    chances = thresholds.probabilities(rules[name], fitted.scores)
                    counted = top_labels(chances, torch.from_numpy(draw.truth.sum(1)))
                    answers = chances.numpy(), counted.numpy()
                    found[PERFECT_COUNT][naming, shots].append(figures(draw, answers))
                    for row, scores in added.items():
                        mixed = standard(fitted.scores) + ADDED_SHARE * standard(scores)
                        found[row][naming, shots].append(figures(draw, (mixed.numpy(), None)))
                for row, rule in rules.items():
                    chances = thresholds.probabilities(rule, fitted.scores)
                    answers = chances.numpy(), (chances >= rule.get("cut", 0.5)).numpy()
                    found[row][naming, shots].append(figures(draw, answers))
    headings = [f"{naming}, {shots}-shot" for naming, shots in CELLS]
    print_table(
        ["mAP / F1", *headings],
        (
            [
                row,
                *(
                    "{:.1f} / {:.1f}".format(*np.mean(found[row][cell], 0)).removesuffix(" / nan")
                    for cell in CELLS
                ),
            ]
            for row in sorted(found, key=lambda row: (row == PERFECT_COUNT, row.startswith("plus")))
        ),
    )


if __name__ == "__main__":
    main()
