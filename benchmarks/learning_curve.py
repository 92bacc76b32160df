"""What answers to `fewtag ask` gain, beside logistic regression. See `docs/accuracy.md`.

    python benchmarks/learning_curve.py DATA/{coco,aerial,fashion,safety,blood,magnets} \\
        --plot docs/learning-curve.png

The folder is up to 1,000 pictures of `pool/`, the truth answers the questions about it, and F1 is
measured on `query/`. With names there is no example at first. With codes, each label starts from
one random example, which counts as an answer.
"""

from collections import defaultdict
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression
from workbench import Figures, Workbench, mean_f1, parser_of, print_rows

from fewtag._common.arrays import Floats, Indices, Mask, unit
from fewtag.core.task import FOLDER_SAMPLE, Task
from fewtag.labels.table import Answer
from fewtag.regions.model import RegionsModel

ROUNDS = (0, 3, 6, 10, 15, 20, 30, 40)
REPORTED = (0, 10, 20, 40)
JUDGED_AT = 20
SURE_FROM = 0.9
# Until a label has a yes and a no, the peer tags this share of the pictures by its name.
PEER_SHARE = 0.1


def first_answers(truth: Mask, naming: str) -> Mask:
    """Return (pictures, labels): the examples to start from."""
    random = np.random.default_rng(0)
    given = np.zeros_like(truth)
    if naming == "codes":
        for label, shows in enumerate(truth.T):
            given[random.choice(np.flatnonzero(shows)), label] = True
    return given


def ours(bench: Workbench, rows: Indices, naming: str) -> tuple[list[float], list[float]]:
    """Return F1 at each of `REPORTED`, and the figures of `honesty` at `JUDGED_AT`."""
    pictures = bench.pictures(rows)
    folder = bench.prepare(pictures)
    truth = bench.present[rows]
    names = bench.names(bench.labels if naming == "names" else None)
    volunteered = first_answers(truth, naming)
    answered = volunteered.copy()

    def fit() -> RegionsModel:
        examples = np.flatnonzero(answered.any(1))
        answers = np.where(answered, np.where(truth, Answer.YES, Answer.NO), Answer.UNKNOWN)
        asked = answered & ~volunteered
        task = Task(
            pictures[examples], answers[examples].astype(np.uint8), names, asked=asked[examples]
        )
        return bench.method.fit(task, folder)

    curve = []
    judged = []
    model = fit()
    for per_label in ROUNDS:
        count = per_label * truth.shape[1] - answered.sum()
        if count > 0:
            for picture, label in model.ask(pictures, ~answered, count):
                answered[picture, label] = True
            model = fit()
        if per_label in REPORTED:
            scores = model.predict(bench.tagged).scores
            curve.append(mean_f1(bench.truth, scores >= model.cuts))
        if per_label == JUDGED_AT:
            judged = honesty(model, scores, bench.truth)
    return curve, judged


def honesty(model: RegionsModel, scores: Floats, truth: Mask) -> list[float]:
    """Return the share of sure tags that are right, then precision and recall, stated and true."""
    tags = scores >= model.cuts
    pairs = []
    for label, check in enumerate(model.checks):
        if check.precision is not None:
            right = (tags[:, label] & truth[:, label]).sum()
            precision = right / max(tags[:, label].sum(), 1)
            pairs.append([check.precision, precision, check.recall, right / truth[:, label].sum()])
    is_sure = scores >= SURE_FROM
    sure_and_right = truth[is_sure].mean() if is_sure.any() else np.nan
    return [100 * figure for figure in (sure_and_right, *np.mean(pairs, 0))]


def peer(bench: Workbench, rows: Indices, naming: str) -> list[float]:
    """Return the curve of logistic regression that asks about the pictures nearest its cut."""
    folder = unit(bench.pictures(rows).features().whole)
    query = unit(bench.tagged.features().whole)
    truth = bench.present[rows]
    answered = first_answers(truth, naming)
    guides = bench.names(bench.labels).vectors if naming == "names" else answered.T @ folder
    tags = np.zeros((len(REPORTED), *bench.truth.shape), bool)
    for label, guide in enumerate(guides):
        known = answered[:, label]
        direction = guide
        offset = -np.quantile(folder @ guide, 1 - PEER_SHARE)
        for per_label in ROUNDS:
            by_doubt = np.abs(folder @ direction + offset).argsort()
            if not truth[known, label].any():
                by_doubt = np.argsort(-folder @ guide)
            known[by_doubt[~known[by_doubt]][: max(per_label - known.sum(), 0)]] = True
            if len(set(truth[known, label])) == 2:
                model = LogisticRegression(C=10, class_weight="balanced", max_iter=1000)
                model.fit(folder[known], truth[known, label])
                direction = model.coef_[0]
                offset = model.intercept_[0]
            if per_label in REPORTED:
                tags[REPORTED.index(per_label), :, label] = query @ direction + offset >= 0
    return [mean_f1(bench.truth, at_one_point) for at_one_point in tags]


def plot(curves: Figures, path: Path) -> None:
    """Draw each row's mean over the sets."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(6, 3.6), layout="constrained")
    axes = figure.subplots(1, 1)
    for row, cells in curves.items():
        colour = "tab:blue" if row.startswith("fewtag") else "tab:gray"
        line = "-" if row.endswith("names") else "--"
        axes.plot(REPORTED, np.mean(list(cells.values()), 0), f"o{line}", color=colour, label=row)
    axes.set(xlabel="answers per label", ylabel="F1, in percent", xticks=REPORTED)
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False)
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = parser_of(__doc__)
    parser.add_argument("--plot", type=Path)
    arguments = parser.parse_args()
    curves: Figures = defaultdict(dict)
    judged: Figures = defaultdict(dict)
    for root in arguments.sets:
        bench = Workbench(root, arguments)
        rows = np.random.default_rng(0).permutation(bench.pool)[:FOLDER_SAMPLE]
        for naming in ("names", "codes"):
            curve, figures = ours(bench, rows, naming)
            curves[f"fewtag, from {naming}"][root] = np.array(curve)
            judged[f"from {naming}"][root] = np.array(figures)
            curves[f"logistic regression, from {naming}"][root] = np.array(
                peer(bench, rows, naming)
            )
    print_rows(f"F1 at {REPORTED}", arguments.sets, curves)
    print_rows(
        "sure tags right / precision stated / true / recall stated / true", arguments.sets, judged
    )
    if arguments.plot:
        plot(curves, arguments.plot)


if __name__ == "__main__":
    main()
