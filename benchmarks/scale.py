"""Time and peak memory of `fewtag tag` as the folder grows. `docs/speed.md` holds the output.

    python benchmarks/scale.py 20000 200000

The encoder is tiny and random, so that what is measured is everything around it.
"""

import argparse
import json
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image
from timing import FEWTAG, measure
from transformers import ResNetConfig, ResNetModel

from fewtag.cli.console import print_table

SIDE, PER_FOLDER = 16, 1_000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("counts", nargs="+", type=int)
    random, rows, made = np.random.default_rng(0), [], 0
    with tempfile.TemporaryDirectory() as name:
        root = Path(name)
        config = ResNetConfig(embedding_size=8, hidden_sizes=[16], depths=[1], layer_type="basic")
        ResNetModel(config).save_pretrained(root / "encoder")
        settings = {"size": SIDE, "do_normalize": False}
        (root / "encoder/preprocessor_config.json").write_text(json.dumps(settings))
        (root / "examples.csv").write_text("image,labels\nimages/0/0.bmp,a\nimages/0/1.bmp,b\n")
        options = ["--examples", root / "examples.csv", "--encoder", root / "encoder"]
        for count in sorted(parser.parse_args().counts):
            for number in range(made, count):
                path = root / f"images/{number // PER_FOLDER}/{number}.bmp"
                path.parent.mkdir(parents=True, exist_ok=True)
                Image.fromarray(random.integers(256, size=(SIDE, SIDE, 3), dtype="u1")).save(path)
            made = count
            command = (*FEWTAG, "tag", root / "images", *options, "--out", root / "tags.csv")
            costs = [measure(*command, cache=root / f"cache {count}") for _ in range(2)]
            cells = [f"{cost.seconds:.0f} s, {cost.megabytes:,.0f} MB" for cost in costs]
            rows.append([f"{count:,}", *cells])
    print_table(["Files", "first run", "second run"], rows)


if __name__ == "__main__":
    main()
