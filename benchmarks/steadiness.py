"""How many pictures change their tags when 30 more join a folder of 200.

    python benchmarks/steadiness.py DATA/{coco,aerial,fashion}

Both folders are fitted with the same five examples of each label.
"""

import argparse
from pathlib import Path

import numpy as np

from fewtag import Tagger

OLD_PICTURES = 200
NEW_PICTURES = 30


def changed_pictures(root: Path, part: str, draw: int) -> int:
    """Return how many of the old pictures get other tags."""
    paths = np.random.default_rng(draw).permutation(sorted((root / part).iterdir())).tolist()
    examples = root / f"examples-5shot-{draw}.csv"
    old = paths[:OLD_PICTURES]
    before = Tagger.fit(examples, old).tag(old)
    after = Tagger.fit(examples, paths[: OLD_PICTURES + NEW_PICTURES]).tag(old)
    pairs = zip(before, after, strict=True)
    return sum(set(first.labels) != set(second.labels) for first, second in pairs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="+", type=Path)
    parser.add_argument("--draws", type=int, default=3)
    parser.add_argument("--part", choices=["query", "pool"], default="query")
    arguments = parser.parse_args()
    for root in arguments.sets:
        counts = [changed_pictures(root, arguments.part, draw) for draw in range(arguments.draws)]
        print(f"{root.name}: {np.mean(counts):.1f} of {OLD_PICTURES}", flush=True)


if __name__ == "__main__":
    main()
