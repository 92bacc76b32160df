"""What `--fast` costs in accuracy, beside the peers' logistic regression."""

from pathlib import Path

import numpy as np

import fewtag
from fewtag._common.arrays import Floats, unit
from fewtag.cli.console import print_table
from timed.bench import Bench, Examples, in_child, read_examples
from timed.peer_script import fit_label

_SETS = ("coco", "aerial", "fashion")
_DRAWS = 2
_EVERY_PICTURE = 10_000


def of_fast(bench: Bench) -> dict[str, float]:
    """Print the mAP at five examples with names, over two draws. Return each row's mean."""
    figures_by_set = []
    for name in _SETS:
        folder = bench.folder(name, _EVERY_PICTURE)
        draws = [bench.examples(name, draw=draw) for draw in range(_DRAWS)]
        figures_by_set.append(in_child(_mean_precisions, bench.data / name, folder, draws))
    rows = []
    titles = ("the peers", "fewtag --fast", "fewtag")
    for title, figures in zip(titles, np.transpose(figures_by_set), strict=True):
        rows.append([title, *(f"{figure:.1f}" for figure in (*figures, figures.mean()))])
    print_table(["5-shot mAP", *_SETS, "mean"], rows)
    print("\nThe aim for --fast is 8 above the peers, who get the default encoder's vectors here.")
    return dict(zip(titles, np.mean(figures_by_set, 0), strict=True))


def _mean_precisions(root: Path, folder: Path, draws: list[Examples]) -> Floats:
    """Return (3,): the mAP in percent of the peers, of `--fast` and of the default."""
    from sklearn.metrics import average_precision_score

    paths = sorted(folder.iterdir())
    labels_by_path = read_examples(root / "labels.csv")
    true_labels = [labels_by_path[root / "query" / path.name] for path in paths]
    figures = []
    for examples in draws:
        # A label that no picture shows has no precision.
        labels = sorted(set().union(*examples.values()) & set().union(*true_labels))
        truth = np.array([np.isin(labels, shown) for shown in true_labels])
        all_scores = [_peer_scores(examples, paths, labels)]
        for fast in (True, False):
            results = fewtag.Tagger.fit(examples, folder, fast=fast).tag(paths)
            all_scores.append([[result.scores[label] for label in labels] for result in results])
        figures.append([average_precision_score(truth, scores) for scores in all_scores])
    return 100 * np.mean(figures, 0)


def _peer_scores(examples: Examples, paths: list[Path], labels: list[str]) -> Floats:
    """Return (paths, labels)."""
    _, vectors = fewtag.embed([*examples, *paths])
    example_vectors, query_vectors = np.split(unit(vectors), [len(examples)])
    columns = []
    for label in labels:
        model = fit_label(example_vectors, [label in shown for shown in examples.values()])
        columns.append(model.decision_function(query_vectors))
    return np.stack(columns, 1)
