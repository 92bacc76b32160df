"""Peak memory of `fewtag tag` as the folder grows. `docs/speed.md` holds the output.

    python benchmarks/scale.py 2000 20000

The encoder is tiny and random, so that what is measured is everything around it.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image
from timing import FEWTAG, measure

from fewtag.cli.console import print_table

SIDE, PER_FOLDER = 16, 1_000
ENCODER = Path(__file__).parent.parent / "tests/tiny/siglip"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("counts", nargs="+", type=int)
    random, rows, made = np.random.default_rng(0), [], 0
    with tempfile.TemporaryDirectory() as name:
        root = Path(name)
        (root / "examples.csv").write_text("image,labels\nimages/0/0.bmp,a\nimages/0/1.bmp,b\n")
        options = ["--examples", root / "examples.csv", "--encoder", ENCODER]
        for count in sorted(parser.parse_args().counts):
            for number in range(made, count):
                path = root / f"images/{number // PER_FOLDER}/{number}.bmp"
                path.parent.mkdir(parents=True, exist_ok=True)
                Image.fromarray(random.integers(256, size=(SIDE, SIDE, 3), dtype="u1")).save(path)
            made = count
            command = (*FEWTAG, "tag", root / "images", *options, "--out", root / "tags.csv")
            costs = [measure(*command, cache=root / f"cache {count}") for _ in range(2)]
            cells = [f"{cost.megabytes:,.0f} MB" for cost in costs]
            rows.append([f"{count:,}", *cells])
    print_table(["Files", "first run", "second run"], rows)


if __name__ == "__main__":
    main()
