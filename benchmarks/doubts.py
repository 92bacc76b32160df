"""What checking the doubts buys, and how often a cut for a precision keeps its promise.

python benchmarks/doubts.py DATA/{coco,aerial,fashion,steel,magnets,cartons,signs}
"""

from collections import defaultdict

import numpy as np
from sets import from_arguments

from fewtag._common.arrays import Floats, Mask
from fewtag.cli.console import print_table
from fewtag.evaluation.cuts import Targets, certain_cut
from fewtag.tagging.decision import DOUBT_FROM

LEVELS = (0.4, 0.3, DOUBT_FROM, 0.1, 0.05)
PRECISION, CONFIDENCE, SPLITS = 0.95, 0.9, 50
TARGETS = Targets(PRECISION, confidence=CONFIDENCE)
Outcome = tuple[float, float] | None


def handed_over(scores: Floats, tags: Mask, truth: Mask, level: float) -> list[float]:
    """Shares of: decisions and pictures handed over, the rest that is wrong, mistakes found."""
    doubts, wrong = np.where(tags, 1 - scores, scores) >= level, tags != truth
    return [doubts.mean(), doubts.any(1).mean(), wrong[~doubts].mean(), doubts[wrong].mean()]


def promises(scores: Floats, truth: Mask, random: np.random.Generator) -> list[Outcome]:
    """Precision and recall on half the pictures, of each cut that the other half gave, if any."""
    found: list[Outcome] = []
    for _ in range(SPLITS):
        known, unseen = np.array_split(random.permutation(len(scores)), 2)
        for own, right in zip(scores.T, truth.T, strict=True):
            if (cut := certain_cut(own[known], right[known], TARGETS)) is not None:
                kept = right[unseen][own[unseen] >= cut]
                found.append((kept.mean(), kept.sum() / right[unseen].sum()))
            else:
                found.append(None)
    return found


def main() -> None:
    sets, draws = from_arguments(__doc__)
    random, curves, by_set = np.random.default_rng(0), [], []
    cuts: defaultdict[str, list[Outcome]] = defaultdict(list)
    for one in sets:
        curve = []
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
            cuts[one.root.name] += promises(scores, truth, random)
            # Where a picture has one label, the best is judged as a group's would be.
            if (truth.sum(1) == 1).all():
                best = scores.argmax(1)[:, None]
                pair = (np.take_along_axis(part, best, 1) for part in (scores, truth))
                cuts[f"{one.root.name}, best label"] += promises(*pair, random)
        curves.append(np.mean(curve, 0))
        at_default = curves[-1][1 + LEVELS.index(DOUBT_FROM)]
        by_set.append([one.root.name, *(f"{x:.1%}" for x in (curves[-1][0][2], *at_default))])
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
    cuts["all"] = [one for found in cuts.values() for one in found]
    rows = []
    for name, found in cuts.items():
        precision, recall = np.array([one for one in found if one]).reshape(-1, 2).T
        reached, shares = precision >= PRECISION, ["-"] * 2
        if len(reached):
            shares = [f"{reached.mean():.1%}", f"{precision.mean():.1%} / {recall.mean():.1%}"]
        broken = f"{(~reached).sum() / len(found):.1%}"
        rows.append([name, str(len(found)), str(len(reached)), broken, *shares])
    outcomes = ["tries with a cut that falls short", "cuts that reach it", "precision / recall"]
    print_table(["set", "tries", "cuts found", *outcomes], rows)


if __name__ == "__main__":
    main()
