"""Are scores probabilities, and are unseeable labels flagged? `docs/accuracy.md` holds the output.

python benchmarks/reliability.py DATA/coco DATA/aerial DATA/fashion --plot reliability.png
"""

import argparse
from collections import defaultdict
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import torch
from accuracy import read_draw
from matplotlib.figure import Figure
from sklearn.calibration import calibration_curve
from sklearn.metrics import average_precision_score
from workbench import Workbench

from fewtag.cli.console import print_table
from fewtag.core.checks import check_labels
from fewtag.core.thresholds import probabilities
from fewtag.encoders.devices import choose_device
from fewtag.tagging.model import open_model

BINS, DRAWS, GOOD_FROM = 10, 5, 0.7
NAMINGS = {"names": True, "codes": False}


def calibration_error(chances: np.ndarray, truth: np.ndarray) -> float:
    bins = np.minimum(chances * BINS, BINS - 1).astype(int)
    return np.abs(np.bincount(bins, chances - truth)).sum() / len(chances)


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="+", type=Path)
    parser.add_argument("--plot", type=Path, required=True)
    arguments = parser.parse_args()
    model, encoder = open_model(None, None, None, choose_device())
    method, random = model.method, np.random.default_rng(0)
    pairs, shares = defaultdict(lambda: defaultdict(list)), defaultdict(lambda: defaultdict(list))
    for root in arguments.sets:
        bench = Workbench(root, method, encoder)
        for shots, number, naming in product((1, 5), range(DRAWS), NAMINGS):
            draw = read_draw(root, shots, number)
            at_random = random.random(draw.present.shape).argsort(0) < shots
            for real in (True, False) if shots == 5 else (True,):
                fitted = bench.fit(
                    method, draw if real else replace(draw, present=at_random), NAMINGS[naming]
                )
                rule = method.calibrate(fitted.state, fitted.evidence)
                chances = probabilities(rule, fitted.scores)
                flagged = np.array([check.unreliable for check in check_labels(fitted.evidence)])
                if real:
                    pairs[f"{naming}, {shots}-shot"][root].append(
                        [chances.flatten().numpy(), draw.truth.flatten()]
                    )
                if real and shots == 5:
                    good = average_precision_score(draw.truth, chances, average=None) > GOOD_FROM
                    shares[f"{naming}: labels with AP above 70 flagged"][root] += list(
                        flagged[good]
                    )
                elif not real:
                    shares[f"{naming}: random labels flagged"][root] += list(flagged)
                    shares[f"{naming}: images given a random label"][root].append(
                        float((chances >= rule["cut"]).float().mean())
                    )

    figure = Figure(figsize=(12, 3.3), layout="constrained")
    errors = {}
    for axes, (cell, by_set) in zip(
        figure.subplots(1, len(pairs), sharey=True), pairs.items(), strict=True
    ):
        axes.plot([0, 1], [0, 1], ":", color="grey")
        for root, parts in by_set.items():
            chances, truth = np.concatenate(parts, 1)
            errors.setdefault(f"calibration error, {cell}", {})[root] = calibration_error(
                chances, truth
            )
            axes.plot(*calibration_curve(truth, chances, n_bins=BINS)[::-1], ".-", label=root.name)
        axes.set(title=cell, xlabel="score")
    figure.axes[0].set_ylabel("share that has the label")
    figure.axes[0].legend()
    figure.savefig(arguments.plot, dpi=80)
    rows = {
        row: [100 * np.mean(one) for one in by_set.values()]
        for row, by_set in (errors | shares).items()
    }
    print_table(
        ["in percent", *(root.name for root in arguments.sets), "mean"],
        (
            [row, *(f"{value:.1f}" for value in (*values, np.mean(values)))]
            for row, values in rows.items()
        ),
    )


if __name__ == "__main__":
    main()
