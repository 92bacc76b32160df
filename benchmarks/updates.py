"""What an update keeps, and how well it learns a new label, beside fitting anew.

    python benchmarks/updates.py DATA/{coco,aerial,fashion}

A quarter of the labels are held back with their examples, and then added.
"""

import tempfile
from pathlib import Path

import numpy as np
from sets import ImageSet, from_arguments, read_table
from sklearn.metrics import average_precision_score, f1_score

from fewtag import Tagger
from fewtag.cli.console import print_table


def measure(one: ImageSet, draw: int) -> list[float]:
    examples, query = read_table(one.examples(draw)), one.root / "query"
    labels = sorted({label for own in examples.values() for label in own})
    new = labels[draw % 4 :: 4]
    old = [label for label in labels if label not in new]

    def answers(names: list[str]) -> list[tuple[Path, list[str]]]:
        rows = (
            (path, [label for label in own if label in names]) for path, own in examples.items()
        )
        return [row for row in rows if row[1]]

    with tempfile.TemporaryDirectory() as scratch:
        Tagger.fit(answers(old), query).save(path := Path(scratch, "old.fewtag"))
        first, megabytes = Tagger.load(path), path.stat().st_size / 1e6
    before, figures = one.tagged(first, "query"), []
    for tagger in (first.update(answers(new)), one.fit(draw)):
        results = one.tagged(tagger, "query")
        pairs = zip(before, results, strict=True)
        figures.append(np.mean([{*then.labels} == {*now.labels} - {*new} for then, now in pairs]))
        truth = one.truth(results, new)
        scores = np.array([[result.scores[label] for label in new] for result in results])
        tags = np.array([[label in result.labels for label in new] for result in results])
        columns = [at for at in range(len(new)) if truth[:, at].any()]
        for metric, given in ((average_precision_score, scores), (f1_score, tags)):
            figures.append(np.mean([metric(truth[:, at], given[:, at]) for at in columns]))
    return [megabytes, *(100 * figure for figure in figures)]


def main() -> None:
    sets, draws = from_arguments(__doc__)
    means = {one.root.name: np.mean([measure(one, draw) for draw in draws], 0) for one in sets}
    figures = ("old tags kept", "new mAP", "new F1")
    headings = [f"{way}: {figure}" for way in ("update", "refit") for figure in figures]
    print_table(
        ["set", "MB", *headings], [[one, *(f"{x:.1f}" for x in means[one])] for one in means]
    )


if __name__ == "__main__":
    main()
