"""Rebuild the built-in background statistics from a folder of everyday photos.

python benchmarks/background.py DATA/coco/pool src/fewtag/encoders/generic.safetensors
"""

import argparse
from pathlib import Path

from fewtag.cli.console import show_progress
from fewtag.encoders.features import Features
from fewtag.encoders.generic import STATISTICS, summarise
from fewtag.images.collection import collect
from fewtag.tagging.model import open_model


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path)
    parser.add_argument("out", type=Path)
    arguments = parser.parse_args()
    model, encoder = open_model(None, None, None, "auto", count=False)
    blocks = encoder.blocks(collect(arguments.photos), progress=show_progress)
    features = Features.concat([block.features for block in blocks])
    header = {"encoder": model.design.encoder.fingerprint, "images": len(features)}
    STATISTICS.save(arguments.out, header, summarise(features))


if __name__ == "__main__":
    main()
