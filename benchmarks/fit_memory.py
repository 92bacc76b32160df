"""Peak memory of one fit with many examples and labels. The labels are made up.

python benchmarks/fit_memory.py DATA/coco 5000 200
"""

import argparse
import resource
from pathlib import Path

import numpy as np

from fewtag import Tagger


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pictures", type=Path)
    parser.add_argument("examples", type=int)
    parser.add_argument("labels", type=int)
    arguments = parser.parse_args()
    paths = sorted(arguments.pictures.rglob("*.jpg"))[: arguments.examples]
    random, examples = np.random.default_rng(0), {path: set[str]() for path in paths}
    for at in range(2 * max(len(paths), arguments.labels)):
        examples[paths[random.integers(len(paths))]].add(f"K{at % arguments.labels}")
    tagger = Tagger.fit({path: sorted(one) for path, one in examples.items()}, arguments.pictures)
    usage = resource.getrusage(resource.RUSAGE_SELF)
    print(f"{len(paths):,} examples of {len(tagger.labels):,} labels: ", end="")
    print(f"{usage.ru_maxrss / 1e6:.1f} GB, {usage.ru_utime + usage.ru_stime:.0f} s of CPU")


if __name__ == "__main__":
    main()
