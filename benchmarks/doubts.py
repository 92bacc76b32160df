"""What checking the doubts buys, and how often a cut for a precision keeps its promise.

python benchmarks/doubts.py DATA/{coco,aerial,fashion,steel,magnets,cartons,signs}
"""

import numpy as np
from sets import from_arguments

from fewtag._common.arrays import Floats, Mask
from fewtag.cli.console import print_table
from fewtag.evaluation.precision import certain_cut
from fewtag.tagging.decision import DOUBT_FROM

LEVELS = (0.4, 0.3, DOUBT_FROM, 0.1, 0.05)
PRECISION, CONFIDENCE, SPLITS = 0.95, 0.9, 50


def handed_over(scores: Floats, tags: Mask, truth: Mask, level: float) -> list[float]:
    """Shares of: decisions and pictures handed over, the rest that is wrong, mistakes found."""
    doubts, wrong = np.where(tags, 1 - scores, scores) >= level, tags != truth
    return [doubts.mean(), doubts.any(1).mean(), wrong[~doubts].mean(), doubts[wrong].mean()]


def promises(scores: Floats, truth: Mask, random: np.random.Generator) -> list[tuple[float, float]]:
    """Precision and recall on one half of the pictures, of each cut that the other half gave."""
    found = []
    for _ in range(SPLITS):
        known, unseen = np.array_split(random.permutation(len(scores)), 2)
        for own, right in zip(scores.T, truth.T, strict=True):
            if (cut := certain_cut(own[known], right[known], PRECISION, CONFIDENCE)) is not None:
                kept = right[unseen][own[unseen] >= cut]
                found.append((kept.mean(), kept.sum() / right[unseen].sum()))
    return found


def main() -> None:
    sets, draws = from_arguments(__doc__)
    random, curves, by_set, cuts = np.random.default_rng(0), [], [], []
    for one in sets:
        curve, found, tried = [], [], 0
        for draw in draws:
            tagger = one.fit(draw)
            # Cuts need many pictures, so the pool is tagged too where that is cheap.
            parts = ["query", "pool"] if len(tagger.views) == 1 else ["query"]
            labels, results = tagger.labels, one.tagged(tagger, *parts)
            scores = np.array([list(result.scores.values()) for result in results])
            tags = np.array([[label in result.labels for label in labels] for result in results])
            truth = one.truth(results, labels)
            query = np.array([one.root / "query" in result.image.parents for result in results])
            own = scores[query], tags[query], truth[query]
            curve.append([handed_over(*own, level) for level in (2, *LEVELS)])
            found += promises(scores, truth, random)
            tried += SPLITS * len(labels)
            # Where a picture has one label, the best is judged as a group's would be.
            if (truth.sum(1) == 1).all():
                best = scores.argmax(1)[:, None]
                pair = (np.take_along_axis(part, best, 1) for part in (scores, truth))
                cuts.append(
                    (f"{one.root.name}, best label, draw {draw}", SPLITS, promises(*pair, random))
                )
        curves.append(np.mean(curve, 0))
        at_default = curves[-1][1 + LEVELS.index(DOUBT_FROM)]
        by_set.append([one.root.name, *(f"{x:.1%}" for x in (curves[-1][0][2], *at_default))])
        cuts.append((one.root.name, tried, found))
    shares = [
        "decisions handed over",
        "pictures with a doubt",
        "wrong among the rest",
        "mistakes found",
    ]
    print_table(["set", "wrong, unchecked", *shares], by_set)
    levels = zip(("none", *map(str, LEVELS)), np.mean(curves, 0), strict=True)
    print_table(
        ["doubt from", *shares], [[name, *(f"{x:.1%}" for x in row)] for name, row in levels]
    )
    cuts.append(("all", sum(one[1] for one in cuts), [pair for one in cuts for pair in one[2]]))
    rows = []
    for name, tried, found in cuts:
        precision, recall = np.array(found).reshape(-1, 2).T
        figures = (
            ((precision >= PRECISION).mean(), precision.mean(), recall.mean()) if found else ()
        )
        rows.append([name, str(tried), str(len(found)), *([f"{x:.1%}" for x in figures] or "---")])
    print_table(["set", "tried", "cuts found", "reach it unseen", "precision", "recall"], rows)


if __name__ == "__main__":
    main()
